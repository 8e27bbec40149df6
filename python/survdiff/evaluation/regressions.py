"""Analyses of one table, each with its estimates and robust standard errors.

Covariates are (columns, rows), of about unit scale. lifelines has the Weibull model, but is much slower,
and dozens are fitted here.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from survdiff.cohort.cohort import Cohort
from survdiff.evaluation.robust import robust_errors
from survdiff.runtime.tensors import on_host
from survdiff.survival.cox import LARGEST_LOG_RISK, fit_cox
from survdiff.survival.curves import kaplan_meier
from survdiff.survival.estimates import RUNAWAY_STEP
from survdiff.survival.follow_up import FollowUp
from survdiff.survival.risk_sets import RiskSets

# The log likelihood, each row's score, and the information.
Likelihood = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]


class Fit(NamedTuple):
    """An estimate is NaN where it runs off to infinity."""

    estimates: np.ndarray
    std_errors: np.ndarray  # the larger of the usual and the robust one


def cox(x: np.ndarray, follow_up: FollowUp) -> Fit:
    x, sets = x - x.mean(1, keepdims=True), RiskSets(follow_up.time, follow_up.cause > 0, follow_up.entry)
    fit = fit_cox(x, sets)
    covariance = np.linalg.pinv(fit.information)
    robust = robust_errors(x, sets, fit.coefficients, covariance, Cohort.flat(x.T))[1]
    return _finite(fit.coefficients, fit.last_step, covariance, robust)


def logistic(x: np.ndarray, follow_up: FollowUp) -> Fit:
    """Of having had the event."""
    x, event = _with_intercept(x), follow_up.cause > 0

    def likelihood(coefficients: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        chance = expit(log_odds := coefficients @ x)
        value = log_odds[event].sum() - np.logaddexp(0, log_odds).sum()
        return value, x * (event - chance), (x * chance * (1 - chance)) @ x.T

    return Fit(*(part[:-1] for part in _maximum(likelihood, np.zeros(len(x)))))


def weibull(x: np.ndarray, follow_up: FollowUp) -> Fit:
    """Log hazard ratios under the cumulative hazard exp(xβ) t^k. Times must be positive."""
    x, event, unit = _with_intercept(x), follow_up.cause > 0, follow_up.time.mean()
    entry = np.zeros(len(event)) if follow_up.entry is None else follow_up.entry
    at_exit, at_entry = (
        np.vstack([x, np.log(np.where(t > 0, t / unit, 1))]) for t in (follow_up.time, entry)
    )

    def likelihood(coefficients: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        shape = max(coefficients[-1], np.finfo(np.float32).eps)
        ended, begun = (np.exp((coefficients @ z).clip(max=LARGEST_LOG_RISK)) for z in (at_exit, at_entry))
        begun *= entry > 0
        scores = at_exit * (event - ended) + at_entry * begun
        scores[-1] += event / shape
        information = (at_exit * ended) @ at_exit.T - (at_entry * begun) @ at_entry.T
        information[-1, -1] += event.sum() / shape**2
        value = (coefficients @ at_exit + np.log(shape))[event].sum() - (ended - begun).sum()
        return value, scores, information

    start = np.r_[np.zeros(len(x) - 1), np.log(event.mean()), 1]
    return Fit(*(part[:-2] for part in _maximum(likelihood, start)))


def restricted_mean(follow_up: FollowUp, horizon: float) -> tuple[float, float]:
    """The area under the Kaplan-Meier curve, and its variance."""
    sets = RiskSets(follow_up.time, follow_up.cause > 0, follow_up.entry)
    curve, steps = kaplan_meier(sets), on_host(sets.tied / sets.sizes / (sets.sizes - sets.tied).clamp(min=1))
    areas = np.diff(curve.times.clip(max=horizon), append=horizon) * curve.values
    return curve.area(horizon), float(areas[::-1].cumsum()[::-1] ** 2 @ steps)


def _with_intercept(x: np.ndarray) -> np.ndarray:
    return np.vstack([x - x.mean(1, keepdims=True), np.ones(x.shape[1])])


def _maximum(likelihood: Likelihood, start: np.ndarray) -> Fit:
    latest: dict[bytes, tuple[float, np.ndarray, np.ndarray]] = {}

    def at(point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        if (key := point.tobytes()) not in latest:
            latest.clear()
            latest[key] = likelihood(point)
        return latest[key]

    best = minimize(
        lambda point: (-at(point)[0], -at(point)[1].sum(1)),
        start,
        method="trust-exact",
        jac=True,
        hess=lambda point: at(point)[2],
    ).x
    _, scores, information = at(best)
    covariance = np.linalg.pinv(information)
    influence = covariance @ scores
    return _finite(best, influence.sum(1), covariance, np.linalg.norm(influence, axis=1))


def _finite(estimates: np.ndarray, step: np.ndarray, covariance: np.ndarray, robust: np.ndarray) -> Fit:
    errors = np.fmax(np.sqrt(np.abs(np.diag(covariance))), robust)
    return Fit(np.where(np.abs(step) < RUNAWAY_STEP, estimates, np.nan), errors)
