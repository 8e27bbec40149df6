"""A numeric column's margin as a bounded number of smoothed quantiles."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from survdiff.columns.precision import learn_precision

MOST_BLOCKS = 96
SMALLEST_BLOCK = 3  # patients behind each stored quantile
SMALLEST_TIME_BLOCK = 2  # late in follow-up, three events are a visible step of the survival curve
LIFE_TABLE_INTERVALS = 160
MOST_WHOLE_CODES = 1024
MOST_FRACTIONAL_CODES = 64
MOST_UNREPEATED_SHARE = 0.1  # of rows, in a column that is read as a set of codes


@dataclass(frozen=True)
class Scale:
    """A piecewise linear quantile function. A flat stretch is a tied value; a jump is a gap between codes."""

    shares: list[float]
    values: list[float]

    def quantile(self, share: np.ndarray) -> np.ndarray:
        return np.interp(share, self.shares, self.values)

    def rank_interval(self, values: np.ndarray, step: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """The shares whose quantiles round to each value."""
        return self._share(values - step / 2, "left"), self._share(values + step / 2, "right")

    def _share(self, points: np.ndarray, side: str) -> np.ndarray:
        shares, values = np.array(self.shares), np.array(self.values)
        after = np.searchsorted(values, points, "left" if side == "left" else "right")
        low, high = np.maximum(after - 1, 0), np.minimum(after, len(values) - 1)
        width = values[high] - values[low]
        fraction = np.divide(points - values[low], width, out=np.zeros(len(points)), where=width > 0)
        return shares[low] + fraction * (shares[high] - shares[low])


def learn_scale(values: np.ndarray) -> Scale:
    """Values that recur are codes, and gain no neighbours; others are smoothed."""
    distinct, counts = np.unique(values, return_counts=True)
    if _are_codes(distinct, counts):
        return _code_scale(distinct, counts)
    return _smooth_scale(np.repeat(distinct, counts), counts, SMALLEST_BLOCK)


def learn_time_scale(times: np.ndarray) -> Scale:
    """Quantiles are sparse late in follow-up, where each event moves the curve most, so add a life table."""
    distinct, counts = np.unique(times, return_counts=True)
    if _are_codes(distinct, counts):
        return _code_scale(distinct, counts)
    ordered, step = np.repeat(distinct, counts), learn_precision(distinct).step
    smooth = _smooth_scale(ordered, counts, SMALLEST_TIME_BLOCK)
    first, last = smooth.values[0], smooth.values[-1]
    edges = even_edges(first, last, LIFE_TABLE_INTERVALS, step)[1:-1]
    shares = np.searchsorted(ordered, edges) / len(ordered)
    return Scale(
        np.sort(np.r_[smooth.shares, shares]).tolist(), np.sort(np.r_[smooth.values, edges]).tolist()
    )


def even_edges(low: float, high: float, bins: int, step: float) -> np.ndarray:
    """Inner edges fall halfway between recorded values, so that no value is shared by two bins."""
    inner = np.linspace(low, high, bins + 1)[1:-1]
    inner = (np.floor(inner / step) + 0.5) * step if step else inner
    return np.unique(np.r_[low, inner.clip(low, high), high])


def outer_range(values: np.ndarray) -> tuple[float, float]:
    """The observed range, rounded outwards so that it does not give away the extreme patients' values."""
    low, high = float(values.min()), float(values.max())
    if low == high:
        return low, high
    grain = 10.0 ** math.floor(math.log10((high - low) / 10))
    return min(math.floor(low / grain) * grain, low), max(math.ceil(high / grain) * grain, high)


def _are_codes(distinct: np.ndarray, counts: np.ndarray) -> bool:
    most = MOST_WHOLE_CODES if (distinct % 1 == 0).all() else MOST_FRACTIONAL_CODES
    return len(distinct) <= most and (counts == 1).sum() <= MOST_UNREPEATED_SHARE * counts.sum()


def _code_scale(distinct: np.ndarray, counts: np.ndarray) -> Scale:
    # Of the codes that only one patient has, the middle one of each three stands for its neighbours.
    kept = counts > 1
    kept[np.flatnonzero(~kept)[1:-1:SMALLEST_BLOCK]] = True
    codes = distinct[kept]
    nearest = np.searchsorted((codes[1:] + codes[:-1]) / 2, distinct)
    edges = np.r_[0, np.bincount(nearest, counts).cumsum() / counts.sum()]
    return Scale(np.repeat(edges, 2)[1:-1].tolist(), np.repeat(codes, 2).tolist())


def _smooth_scale(ordered: np.ndarray, counts: np.ndarray, block: int) -> Scale:
    """Means of blocks of neighbouring patients, with narrow blocks in the tails and ties kept whole."""
    size, ends = len(ordered), counts.cumsum()
    tied = counts >= max(SMALLEST_BLOCK, size / 200)
    tied[[0, -1]] |= counts[[0, -1]] > 1
    ties = dict(zip((ends - counts)[tied], ends[tied], strict=True))

    reach = -ndtri(1 / (size + 1))
    wanted = np.round(size * ndtr(np.linspace(-reach, reach, MOST_BLOCKS))).astype(int)
    knots, start = [(0.0, ordered[:2].mean())], 0
    while start < size:
        if start in ties:
            knots += [(start / size, ordered[start]), (ties[start] / size, ordered[start])]
            start = ties[start]
            continue
        limit = min((first for first in ties if first > start), default=size)
        stop = min(wanted[wanted >= start + block].min(initial=size), limit)
        stop = limit if limit - stop < block else stop
        if stop - start >= block:
            knots.append(((start + stop) / 2 / size, ordered[start:stop].mean()))
        start = stop
    knots.append((1.0, ordered[-2:].mean()))

    shares, values = np.array(knots).T
    # A lone extreme beside a tie must not pull the end of the scale past that tie.
    if len(values) > 2:
        values[0], values[-1] = min(values[:2]), max(values[-2:])
    return Scale(shares.tolist(), np.maximum.accumulate(values).clip(ordered[0], ordered[-1]).tolist())
