"""Cox score residuals in NumPy. lifelines' own ignore ties and delayed entry, and take quadratic time."""

import numpy as np


def cox_scores(
    x: np.ndarray,
    coefficients: np.ndarray,
    time: np.ndarray,
    event: np.ndarray,
    strata: np.ndarray,
    entry: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """(rows, terms), weighted, with Efron's ties."""
    entry = np.full(len(x), -np.inf) if entry is None else entry
    weights = np.ones(len(x)) if weights is None else weights
    x, scores = x - x.mean(0), np.zeros(x.shape)
    order = np.argsort(strata, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        if event[rows].any():
            scores[rows] = _in_stratum(
                x[rows], coefficients, entry[rows], time[rows], event[rows], weights[rows]
            )
    return scores


def _in_stratum(
    x: np.ndarray,
    coefficients: np.ndarray,
    entry: np.ndarray,
    time: np.ndarray,
    event: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    moments, own, ties = np.unique(time[event], return_inverse=True, return_counts=True)

    def by_moment(places: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(places, column, len(moments) + 1) for column in values.T])

    # A row is at risk at the moments from `first` up to, but not at, `last`.
    first, last = (np.searchsorted(moments, each, "right") for each in (entry, time))
    risk = weights * np.exp(x @ coefficients)
    sums = risk[:, None] * np.c_[np.ones(len(x)), x]
    at_risk = (by_moment(last, sums) - by_moment(first, sums))[::-1].cumsum(0)[::-1][1:]

    # Each tied event is a step of its own, by which a further share of the tied rows has left.
    step = np.sort(own)
    gone = ((np.arange(len(step)) - (ties.cumsum() - ties)[step]) / ties[step])[:, None]
    left = at_risk[step] - gone * by_moment(own, sums[event])[step]
    means = left / left[:, :1]
    hazards = means / left[:, :1] * (np.bincount(own, weights[event]) / ties)[step, None]

    cumulative = by_moment(step + 1, hazards).cumsum(0)
    expected = cumulative[last] - cumulative[first]
    expected[event] -= by_moment(step, gone * hazards)[own]
    scores = -risk[:, None] * (x * expected[:, :1] - expected[:, 1:])
    scores[event] += weights[event, None] * (x[event] - by_moment(step, means)[own, 1:] / ties[own, None])
    return scores
