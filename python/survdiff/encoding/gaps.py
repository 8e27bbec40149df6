"""Stretches in which nobody lies, and the clusters of patients between them."""

from dataclasses import dataclass

import numpy as np

from survdiff.encoding.scales import Scale
from survdiff.encoding.tails import FEWEST_STEPS, NEIGHBOURS, reach, tail_scale
from survdiff.limits import SMALLEST_GROUP

GAP_OVER_NEIGHBOURS = 2.5  # evenly scattered values give such a gap about once in a million
FALSE_GAP = 0.002  # the chance of any in a smooth column, for each of `WINDOW_SIZES`
WINDOW_SIZES = SMALLEST_GROUP * np.array([1, 2, 4])  # patients on each side; more would feel the slope


@dataclass(frozen=True)
class Gaps:
    """Closing the gaps gives an axis on which patients can be smoothed. Opening them leaves them empty."""

    starts: np.ndarray
    stops: np.ndarray

    def within(self, low: float, high: float) -> "Gaps":
        inside = (self._middles > low) & (self._middles < high)
        return Gaps(self.starts[inside], self.stops[inside])

    def closed(self, values: np.ndarray) -> np.ndarray:
        if not len(self.starts):
            return values
        edges, removed = np.c_[self.starts, self.stops].ravel(), self._removed.repeat(2)[1:-1]
        return np.maximum.accumulate(values - np.interp(values, edges, removed))

    def opened(self, knots: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A distribution function on the closed axis, as one that is flat in each gap."""
        seams = self.starts - self._removed[:-1]
        crossed = (seams >= knots[0]) & (seams < knots[-1])
        values = np.r_[
            knots + self._removed[np.searchsorted(seams, knots)], self.starts[crossed], self.stops[crossed]
        ]
        return np.sort(values), np.sort(np.r_[shares, np.interp(seams[crossed], knots, shares).repeat(2)])

    def cuts(self, ordered: np.ndarray) -> list[int]:
        """Where to part sorted values. Too few between two gaps stay with their neighbours."""
        cuts = [0]
        for cut in np.searchsorted(ordered, self._middles).tolist():
            if cuts[-1] + SMALLEST_GROUP <= cut <= len(ordered) - SMALLEST_GROUP:
                cuts.append(cut)
        return cuts[1:]

    @property
    def _middles(self) -> np.ndarray:
        return (self.starts + self.stops) / 2

    @property
    def _removed(self) -> np.ndarray:
        return np.r_[0, np.cumsum(self.stops - self.starts)]


def find_gaps(ordered: np.ndarray, steps: np.ndarray, rng: np.random.Generator) -> Gaps:
    """Those that chance cannot explain, however narrow. Ties are spread over their `steps` already."""
    last, room = len(ordered) - 1, np.diff(ordered) - np.maximum(steps[:-1], steps[1:])
    at = np.arange(SMALLEST_GROUP - 1, last - SMALLEST_GROUP + 1)
    at = at[room[at] > FEWEST_STEPS * steps[at]]
    # Each edge rests on a group of its own, which no other gap divides.
    groups = ordered[SMALLEST_GROUP - 1 :] - ordered[: max(last - SMALLEST_GROUP + 2, 0)]
    at = at[room[at] > np.maximum(groups[at - SMALLEST_GROUP + 1], groups[at + 1])]

    # Of k + 1 even spacings, a given one takes a share s or more with the chance (1 − s)^k. The thinner side
    # stands for both, since a tail thins by nature.
    spacings = WINDOW_SIZES[:, None] - 1
    below, above = (at - spacings).clip(0), (at + 1 + spacings).clip(max=last)
    span = 2 * (np.maximum(ordered[at] - ordered[below], ordered[above] - ordered[at + 1]) + steps[at])
    chance = (span / (span + room[at])) ** (2 * np.minimum(at - below, above - at - 1))
    clear = chance.min(0) < FALSE_GAP / len(ordered)
    # Where gaps recur, another of their width needs no proof of its own, which late windows could not give.
    at = at[clear | (room[at] > np.median(room[at[clear]]) / 2) if clear.sum() > 1 else clear]

    starts = np.array([reach(ordered[k - SMALLEST_GROUP + 1 : k + 1].mean(), ordered[k], rng) for k in at])
    stops = np.array([reach(ordered[k + 1 : k + 1 + SMALLEST_GROUP].mean(), ordered[k + 1], rng) for k in at])
    return Gaps(starts, stops)


def set_apart(ordered: np.ndarray, step: float, gaps: Gaps) -> list[int]:
    """Where to part sorted values, so that stragglers and far groups shape nobody else's scale."""
    least = _narrowest(step, np.quantile(ordered, [0.25, 0.75]))
    ordered = gaps.closed(ordered)
    centre, unit = tail_scale(ordered)
    compressed = np.arcsinh((ordered - centre) / unit)
    # One far value can hide the gap before another, as 9999 does for 999, so each part is looked at again.
    cuts: list[int] = []
    pending = [(0, len(ordered))]
    while pending:
        first, after = pending.pop()
        found = (first + _cuts(ordered[first:after], compressed[first:after], least)).tolist()
        cuts += found
        pending += zip([first, *found], [*found, after], strict=True) if found else []
    return sorted(cuts)


def wide_gaps(scale: Scale, step: float) -> list[tuple[float, float]]:
    """The stretches between a scale's clusters in which it has nobody."""
    least = _narrowest(step, scale.quantile(np.array([0.25, 0.75])))
    empty = (np.diff(scale.shares) == 0) & (np.diff(scale.values) > least)
    return [(scale.values[k], scale.values[k + 1]) for k in np.flatnonzero(empty)]


def _narrowest(step: float, quartiles: np.ndarray) -> float:
    return max(FEWEST_STEPS * step, float(np.ptp(quartiles)) / 4)


def _cuts(ordered: np.ndarray, compressed: np.ndarray, least: float) -> np.ndarray:
    gaps, last = np.diff(ordered), len(ordered) - 1
    wide = np.flatnonzero(gaps > least)
    fewer = np.minimum(wide + 1, last - wide)

    def is_clear(values: np.ndarray) -> np.ndarray:
        below = values[wide] - values[np.maximum(wide - NEIGHBOURS, 0)]
        above = values[np.minimum(wide + 1 + NEIGHBOURS, last)] - values[wide + 1]
        # A few stragglers have no density of their own, so their side does not count.
        below[wide < SMALLEST_GROUP - 1], above[wide > last - SMALLEST_GROUP] = 0, 0
        return values[wide + 1] - values[wide] > GAP_OVER_NEIGHBOURS * np.maximum(below, above)

    # The last few of a long tail are far apart by nature, but not as logarithms.
    clear = is_clear(ordered) & (is_clear(compressed) | (fewer >= SMALLEST_GROUP))
    # However scattered a small group is, a gap that could hold all the other patients sets it apart.
    majority = np.where(wide >= last / 2, ordered[wide] - ordered[0], ordered[-1] - ordered[wide + 1])
    return wide[clear | ((fewer >= SMALLEST_GROUP) & (gaps[wide] > majority))] + 1
