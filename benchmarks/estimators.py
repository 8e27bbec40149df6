"""Survival estimates made without SurvDiff's code, and quick enough for hundreds of analyses a cohort.

A regression returns its last column's coefficient and model-based standard error, or `ABSENT` if it has
none. Times must be descending.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

FEWEST_EVENTS = 10  # with fewer, a standard error means little
LARGEST_ERROR = 3.0  # of a coefficient per standard deviation; beyond it the estimate is diverging

Estimate = tuple[float, float]
ABSENT = (np.nan, np.nan)
# The log likelihood, score and information, given standardised covariates and the parameters.
Derivatives = tuple[float, np.ndarray, np.ndarray]
Likelihood = Callable[[np.ndarray, np.ndarray], Derivatives]


def cox(x: np.ndarray, time: np.ndarray, event: np.ndarray, strata: np.ndarray | None = None) -> Estimate:
    """A log hazard ratio, with Breslow's ties."""
    groups = [slice(None)] if strata is None else [strata == each for each in np.unique(strata[event])]
    ends = [np.searchsorted(-time[rows], -time[rows][event[rows]], "right") - 1 for rows in groups]

    def likelihood(x: np.ndarray, beta: np.ndarray) -> Derivatives:
        parts = [_partial(x[rows], event[rows], last, beta) for rows, last in zip(groups, ends, strict=True)]
        return tuple(map(sum, zip(*parts, strict=True)))

    return _maximise(likelihood, x, []) if event.sum() >= FEWEST_EVENTS else ABSENT


def _partial(x: np.ndarray, event: np.ndarray, last_at_risk: np.ndarray, beta: np.ndarray) -> Derivatives:
    linear = x @ beta
    linear -= linear.max()
    risk = np.exp(linear).clip(1e-300)
    totals = risk.cumsum()[last_at_risk]
    means = (risk[:, None] * x).cumsum(0)[last_at_risk] / totals[:, None]
    expected = risk * np.bincount(last_at_risk, 1 / totals, len(x))[::-1].cumsum()[::-1]
    information = (x.T * expected) @ x - means.T @ means
    return np.sum(linear[event] - np.log(totals)), (event - expected) @ x, information


def weibull(x: np.ndarray, time: np.ndarray, event: np.ndarray) -> Estimate:
    """A log hazard ratio. Times must be positive."""
    events = event.sum()
    if events < FEWEST_EVENTS:
        return ABSENT
    log_time = np.log(time / time.sum() * events)  # in this unit the exponential fit has a rate of 1

    def likelihood(x: np.ndarray, theta: np.ndarray) -> Derivatives:
        design, shape = np.c_[log_time, np.ones(len(x)), x], theta[0]
        linear = design @ theta
        hazard = np.exp(linear)
        score, information = (event - hazard) @ design, (design.T * hazard) @ design
        score[0] += events / shape
        information[0, 0] += events / shape**2
        return events * np.log(shape) + linear[event].sum() - hazard.sum(), score, information

    return _maximise(likelihood, x, [1, 0])


def logistic(x: np.ndarray, outcome: np.ndarray) -> Estimate:
    """A log odds ratio."""
    cases, controls = outcome.sum(), (~outcome).sum()
    if min(cases, controls) < FEWEST_EVENTS:
        return ABSENT

    def likelihood(x: np.ndarray, theta: np.ndarray) -> Derivatives:
        design = np.c_[np.ones(len(x)), x]
        risk = expit(design @ theta)
        value = np.log(np.where(outcome, risk, 1 - risk).clip(1e-300)).sum()
        return value, (outcome - risk) @ design, (design.T * (risk * (1 - risk))) @ design

    return _maximise(likelihood, x, [np.log(cases / controls)])


def survival_at(horizon: float, time: np.ndarray, event: np.ndarray) -> Estimate:
    """The Kaplan-Meier estimate, with Greenwood's standard error."""
    if not len(time):
        return ABSENT
    moments, deaths = np.unique(time[event & (time <= horizon)], return_counts=True)
    at_risk = np.searchsorted(-time, -moments, "right")
    survival = np.prod(1 - deaths / at_risk)
    return survival, survival * np.sqrt(np.sum(deaths / at_risk / (at_risk - deaths).clip(1)))


def _maximise(likelihood: Likelihood, x: np.ndarray, baseline: list[float]) -> Estimate:
    """Newton's method with step halving. The parameters are `baseline`'s, and then one for each column."""
    x = np.asfortranarray(x)  # sums down the columns are several times quicker
    spread = x.std(0)
    if spread.min() < 1e-9:
        return ABSENT
    x = (x - x.mean(0)) / spread
    theta = np.r_[baseline, np.zeros(x.shape[1])]
    step, best = np.zeros_like(theta), -np.inf
    for _ in range(40):
        # A step too far overflows, and is halved like any other that lowers the likelihood.
        with np.errstate(all="ignore"):
            value, score, information = likelihood(x, theta)
        if not value >= best - 1e-6:
            step = step / 2
            theta = theta - step
            continue
        if np.linalg.eigvalsh(information)[0] < LARGEST_ERROR**-2:
            return ABSENT
        step, best = np.linalg.solve(information, score), value
        theta = theta + step
        if np.abs(step).max() < 1e-4:
            return theta[-1] / spread[-1], np.linalg.inv(information)[-1, -1] ** 0.5 / spread[-1]
    return ABSENT
