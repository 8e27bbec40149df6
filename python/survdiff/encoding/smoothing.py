"""Learn a scale that follows the population and not the cohort's own patients.

A scale is a mixture of *heaps*, values that clearly recur, and of *clusters*, which are smoothed. Patients
who were rounded more coarsely than the rest are smoothed apart, and rounded again. Every stored figure rests
on at least `SMALLEST_GROUP` patients, and is perturbed.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from survdiff.columns.precision import MOST_DECIMALS, Precision, learn_precision
from survdiff.encoding.blocks import Curve, smoothed
from survdiff.encoding.gaps import Gaps, find_gaps, set_apart
from survdiff.encoding.heaps import MOST_CODES, are_codes, heaped_counts, preferred_digits
from survdiff.encoding.scales import Scale
from survdiff.encoding.tails import winsorised
from survdiff.limits import SMALLEST_GROUP
from survdiff.perturbation import perturbed_counts

MARGIN_GROWTH = 32  # so coarse that the range which `given` accepts hardly tells how far out an outlier is
WITHIN_CELL = 0.98  # of the way to the next value's cell, so that an end still rounds to its own


class Part(NamedTuple):
    """The patients to be smoothed who share a precision, in order."""

    values: np.ndarray
    low: np.ndarray  # with `high`, the cell of numbers that round to each value
    high: np.ndarray
    rounding: float = 0.0  # a step that is coarser than the column's own

    @property
    def spread(self) -> np.ndarray:
        """Ties lie evenly over their cell."""
        first, after = (np.searchsorted(self.values, self.values, side) for side in ("left", "right"))
        return self.low + (self.high - self.low) * (np.arange(len(first)) - first + 0.5) / (after - first)


def learn_scale(values: np.ndarray, rng: np.random.Generator, gaps: Gaps | None = None) -> Scale:
    """`values` are those of at least `SMALLEST_GROUP` patients. `gaps` may come from a larger group."""
    heaps, parts = _take_apart(values)
    gaps = _gaps_among(heaps, parts, rng) if gaps is None else gaps
    clusters = [cluster for part in parts for cluster in _clusters(part, gaps)]
    heaped, counts = np.unique(heaps.values, return_counts=True)
    if not clusters and not len(heaped):
        clusters = [Part(ordered := np.sort(values), ordered, ordered)]

    sizes = perturbed_counts(np.r_[counts, [len(cluster.values) for cluster in clusters]], rng)
    pieces, weights = [_at(value) for value in heaped], sizes[: len(heaped)].tolist()
    for cluster, size in zip(clusters, sizes[len(heaped) :], strict=True):
        for piece, share in _rounded(_curve(cluster, size, gaps, rng), cluster.rounding):
            pieces.append(piece)
            weights.append(size * share)
    return mixture(pieces, np.array(weights) / sum(weights))


def learn_gaps(values: np.ndarray, rng: np.random.Generator) -> Gaps:
    return _gaps_among(*_take_apart(values), rng)


def _take_apart(values: np.ndarray) -> tuple[Part, list[Part]]:
    """The patients in heaps, and the others by their precision. Rare codes are in neither."""
    distinct, counts = np.unique(values, return_counts=True)
    precision = learn_precision(distinct, counts)
    distinct, counts = _on_grid(distinct, counts, precision)
    heaps = np.where(np.isin(distinct, precision.exceptions), counts, 0)
    low, high = precision.cell(distinct)
    counts, parts, rounding = counts - heaps, [], 0.0
    has_digits = precision.calendar is None and precision.figures is None
    has_digits = has_digits and not are_codes(distinct, counts + heaps, precision.step)
    while counts.any():
        held = counts > 0
        preferred = (
            preferred_digits(distinct[held], counts[held], rounding or precision.step) if has_digits else None
        )
        coarser = np.zeros_like(counts)
        if preferred is not None:
            coarser[held] = preferred[1]
        cells = (distinct - rounding / 2, distinct + rounding / 2) if rounding else (low, high)
        own = counts - coarser
        held = own > 0
        heaped = np.zeros_like(counts)
        heaped[held] = heaped_counts(distinct[held], own[held], (cells[1] - cells[0])[held])
        # What is left beside other parts is no set of codes, however it recurs.
        dropped = (heaped < 0) & (preferred is None) & (not rounding)
        heaps, smooth = heaps + heaped.clip(0), np.where(dropped, 0, own - heaped.clip(0))
        parts.append(_part(distinct, smooth, cells, rounding))
        counts, rounding = coarser, 0.0 if preferred is None else preferred[0]
    return _part(distinct, heaps, (low, high)), parts


def _part(
    distinct: np.ndarray, counts: np.ndarray, cells: tuple[np.ndarray, np.ndarray], rounding: float = 0.0
) -> Part:
    return Part(distinct.repeat(counts), cells[0].repeat(counts), cells[1].repeat(counts), rounding)


def _on_grid(distinct: np.ndarray, counts: np.ndarray, precision: Precision) -> tuple[np.ndarray, np.ndarray]:
    """Rare exceptions are rounded like the rest, or left out where that would widen the range."""
    rounded = precision.round(distinct)
    rounded = np.where(np.abs(rounded - distinct) <= 1e-13 * np.abs(distinct), distinct, rounded)
    inside = (rounded >= distinct[0]) & (rounded <= distinct[-1])
    merged, index = np.unique(rounded[inside], return_inverse=True)
    return merged, np.bincount(index, counts[inside]).astype(int)


def _gaps_among(heaps: Part, parts: list[Part], rng: np.random.Generator) -> Gaps:
    spread = np.concatenate([part.spread for part in [heaps, *parts]])
    steps = np.concatenate([part.high - part.low for part in [heaps, *parts]])
    order = np.argsort(spread, kind="stable")
    return find_gaps(spread[order], steps[order], rng)


def _clusters(part: Part, gaps: Gaps) -> list[Part]:
    """Stragglers are left out."""
    if len(part.values) < SMALLEST_GROUP:
        return []
    apart = set_apart(part.values, float(np.median(part.high - part.low)), gaps)
    edges = [0]
    for first, after in zip([0, *apart], [*apart, len(part.values)], strict=True):
        edges += [*(first + cut for cut in gaps.cuts(part.values[first:after])), after]
    return [
        Part(part.values[first:after], part.low[first:after], part.high[first:after], part.rounding)
        for first, after in pairwise(edges)
        if after - first >= SMALLEST_GROUP
    ]


def _curve(cluster: Part, size: float, gaps: Gaps, rng: np.random.Generator) -> Curve:
    values, low, high, _ = cluster
    if values[0] == values[-1]:
        return _at(values[0])
    gaps = gaps.within(values[0], values[-1])
    ends = gaps.closed(values[[0, -1]] + WITHIN_CELL * (np.r_[low[0], high[-1]] - values[[0, -1]]))
    shared = values[SMALLEST_GROUP - 1] == values[0], values[-SMALLEST_GROUP] == values[-1]
    ordered = winsorised(gaps.closed(cluster.spread), float(high[-1] - low[-1]))
    return gaps.opened(
        *smoothed(ordered, size, (ends[0] if shared[0] else None, ends[1] if shared[1] else None), rng)
    )


def _rounded(curve: Curve, step: float) -> list[tuple[Curve, float]]:
    """A heap at each multiple of the step, with the curve's share of that cell."""
    knots, shares = curve
    if not step or knots[0] == knots[-1]:
        return [(curve, 1.0)]
    if np.ptp(knots) > MOST_CODES * step:
        # Too many to store. The knots alone are rounded, which keeps the ends within the cohort's range.
        return [((np.round(knots / step) * step, shares), 1.0)]
    multiples = np.arange(np.round(knots[0] / step), np.round(knots[-1] / step) + 1)
    masses = np.diff(np.interp((multiples + 0.5) * step, knots, shares), prepend=0)
    values = np.round(multiples * step, MOST_DECIMALS)
    return [(_at(value), mass) for value, mass in zip(values, masses, strict=True) if mass > 0]


def _at(value: float) -> Curve:
    return np.array([value]), np.ones(1)


def allowed_range(scale: Scale, values: np.ndarray, precision: Precision) -> tuple[float, float]:
    """A range that holds every patient, from the scale's ends and a margin that grows in leaps."""
    low, high = scale.values[0], scale.values[-1]
    unit = (high - low) / 2 or max(abs(high), 1)
    needed = np.maximum([low - values.min(), values.max() - high], unit) / unit
    below, above = unit * MARGIN_GROWTH ** np.ceil(np.log(needed) / np.log(MARGIN_GROWTH))
    lowest = precision.floor(float(low - below))
    return lowest if values.min() < 0 else max(lowest, 0.0), -precision.floor(float(-high - above))


def mixture(pieces: list[Curve], weights: np.ndarray) -> Scale:
    grid = np.unique(np.concatenate([knots for knots, _ in pieces]))
    before, up_to = np.zeros((2, len(grid)))
    for (knots, shares), weight in zip(pieces, weights, strict=True):
        if knots[0] == knots[-1]:
            before += weight * (grid > knots[0])
            up_to += weight * (grid >= knots[0])
        else:
            # Where knots coincide, `interp` gives the last one's share, and in reverse the first one's.
            smooth = np.interp(grid, knots, shares)
            tied = np.isin(grid, knots[1:][np.diff(knots) == 0])
            before += weight * np.where(tied, np.interp(-grid, -knots[::-1], shares[::-1]), smooth)
            up_to += weight * smooth
    kept = np.c_[before < up_to, np.ones(len(grid), bool)].ravel()
    return Scale(np.c_[before, up_to].ravel()[kept].clip(0, 1).tolist(), grid.repeat(2)[kept].tolist())
