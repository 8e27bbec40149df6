"""A piecewise exponential model of the first event of any cause, with a shared gamma frailty."""

import numpy as np
from scipy.optimize import minimize

from survdiff.survival.follow_up import FollowUp

INTERVALS = 20  # with more, the frailty variance moves by far less than its standard error
RIDGE = 0.1  # on standardised covariates: enough to keep a separated level finite
VARIANCE_BOUNDS = (1e-4, 20.0)  # from no clustering to more than any study shows


def fit_frailty(x: np.ndarray, follow_up: FollowUp, cluster: np.ndarray) -> tuple[float, np.ndarray]:
    """The frailty's variance and the coefficients, by marginal likelihood.

    Clusters of one patient say next to nothing of a frailty, so with only those its variance stays at 0.
    """
    event, time = follow_up.cause > 0, follow_up.time
    if not event.any():
        return 0.0, np.zeros(x.shape[1])
    cuts = np.unique(np.quantile(time[event], np.arange(1, INTERVALS) / INTERVALS, method="lower"))
    edges = np.r_[0, cuts[(cuts > 0) & (cuts < time[event].max())], np.inf]
    entry = np.zeros(len(time)) if follow_up.entry is None else follow_up.entry
    at_risk = (np.minimum(time[:, None], edges[1:]) - np.maximum(entry[:, None], edges[:-1])).clip(0)
    counts = np.bincount(np.searchsorted(edges[1:], time[event]), minlength=len(edges) - 1)
    at_risk *= counts / at_risk.sum(0).clip(1e-300)
    events = np.bincount(cluster, event).astype(np.intp)
    earlier = np.arange(events.sum()) - np.repeat(events.cumsum() - events, events)
    observed, width = np.r_[x[event].sum(0), counts], x.shape[1]
    # In these units the curvature is alike in all directions, which saves most iterations.
    units = np.r_[np.full(width, event.sum()), counts.clip(1), np.count_nonzero(events) / 4] ** -0.5

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        at = scaled * units
        slopes, variance = at[:width], at[-1]
        risk, rates = np.exp((x @ slopes).clip(-30, 30)), np.exp(at[width:-1].clip(-30, 30))
        expected = risk * (at_risk @ rates)
        total = np.bincount(cluster, expected)
        frailty, logs = (1 + variance * events) / (1 + variance * total), np.log1p(variance * total)
        value = observed @ at[:-1] + np.log1p(variance * earlier).sum() - (1 / variance + events) @ logs
        fitted = np.r_[(frailty[cluster] * expected) @ x, (frailty[cluster] * risk) @ at_risk * rates]
        by_variance = (earlier / (1 + variance * earlier)).sum() + logs.sum() / variance**2
        gradient = np.r_[observed - fitted, by_variance - frailty @ total / variance]
        gradient[:width] -= RIDGE * slopes
        return RIDGE * slopes @ slopes / 2 - value, -gradient * units

    low, high = VARIANCE_BOUNDS
    high = high if len(events) < len(cluster) else 2 * low
    bounds = [(None, None)] * len(observed) + [(low / units[-1], high / units[-1])]
    start = np.r_[np.zeros(len(observed)), min(0.2, high) / units[-1]]
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x * units
    return float(best[-1]), best[:width]
