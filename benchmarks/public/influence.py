"""Each patient's influence on a random analysis, quickly enough for hundreds of fits a cohort."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from benchmarks.estimators import _partial
from benchmarks.public.analyses import Analysis
from benchmarks.public.columns import Columns, Term, positive
from survdiff.inference.reliability.cox_scores import cox_scores

MOST_STEPS = 25  # Newton's method needs about six, unless the estimate is infinite

# From the parameters to each row's score, and the information.
Derivatives = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def influence_on(analysis: Analysis, table: Columns) -> np.ndarray:
    """On the last coefficient, by the column `patient`. It is NaN if the fit fails."""
    numbered = analysis._replace(terms=[*analysis.terms, Term("patient", lambda table: table["patient"])])
    x, time, outcome, split = numbered.design(table)
    patients, x = x[:, len(analysis.terms)].astype(int), np.delete(x, len(analysis.terms), 1)
    influence = np.zeros(len(table["time"]))
    with np.errstate(all="ignore"):
        x = (x - x.mean(0)) / x.std(0)
        if analysis.family == "weibull":
            fit = _weibull(x, positive(time, analysis.real_times), outcome)
        elif analysis.family in ("logistic", "propensity"):
            fit = _logistic(x, outcome)
        else:
            fit = _cox(x, time, outcome, split * (analysis.family == "stratified"))
        influence[patients] = _at_maximum(*fit)
    return influence


def _at_maximum(derivatives: Derivatives, theta: np.ndarray) -> np.ndarray | float:
    for _ in range(MOST_STEPS):
        scores, information = derivatives(theta)
        if not np.isfinite(information).all():
            break
        changes = scores @ np.linalg.pinv(information)
        step = changes.sum(0)
        if np.abs(step).max() < 1e-3:
            return changes[:, -1]
        theta = theta + step / max(1, 2 * np.abs(step).max())
    return np.nan


def _cox(
    x: np.ndarray, time: np.ndarray, event: np.ndarray, strata: np.ndarray
) -> tuple[Derivatives, np.ndarray]:
    groups = [strata == each for each in np.unique(strata[event])]
    ends = [np.searchsorted(-time[rows], -time[rows][event[rows]], "right") - 1 for rows in groups]

    def derivatives(beta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = [
            _partial(x[rows], event[rows], last, beta)[2] for rows, last in zip(groups, ends, strict=True)
        ]
        return cox_scores(x, beta, time, event, strata), np.sum(parts, 0)

    return derivatives, np.zeros(x.shape[1])


def _weibull(x: np.ndarray, time: np.ndarray, event: np.ndarray) -> tuple[Derivatives, np.ndarray]:
    design = np.c_[np.log(time / time.sum() * event.sum()), np.ones(len(x)), x]

    def derivatives(theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hazard = np.exp(design @ theta)
        scores, information = (event - hazard)[:, None] * design, (design.T * hazard) @ design
        scores[:, 0] += event / theta[0]
        information[0, 0] += event.sum() / theta[0] ** 2
        return scores, information

    return derivatives, np.eye(design.shape[1])[0]


def _logistic(x: np.ndarray, outcome: np.ndarray) -> tuple[Derivatives, np.ndarray]:
    design = np.c_[np.ones(len(x)), x]

    def derivatives(theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        risk = expit(design @ theta)
        return (outcome - risk)[:, None] * design, (design.T * (risk * (1 - risk))) @ design

    return derivatives, np.zeros(design.shape[1])
