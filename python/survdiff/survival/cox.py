"""The Cox model as `coxph` fits it: Efron's ties, delayed entry, strata and case weights.

Calibration needs the weighted score at a given estimate, which no library offers; nor is one a core
dependency.
"""

from operator import call
from typing import NamedTuple

import numpy as np

from survdiff.runtime.cores import in_order
from survdiff.survival.risk_sets import Hazard, RiskSets

MOST_ITERATIONS = 25
LARGEST_LOG_RISK = 30.0


def relative_risk(x: np.ndarray, coefficients: np.ndarray, largest: float = LARGEST_LOG_RISK) -> np.ndarray:
    return np.exp((x @ coefficients).clip(-largest, largest))


def score(x: np.ndarray, sets: RiskSets, risk: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (weights * (sets.event - sets.hazard(risk, weights).expected)) @ x


class CoxFit(NamedTuple):
    coefficients: np.ndarray
    information: np.ndarray
    last_step: np.ndarray  # far from zero for a coefficient that runs off to infinity


def fit_cox(x: np.ndarray, sets: RiskSets) -> CoxFit:
    """Newton's method with step halving, for centred columns of about unit scale."""
    x, ones = np.ascontiguousarray(x), np.ones(len(x))
    coefficients, step, best = np.zeros(x.shape[1]), np.zeros(x.shape[1]), -np.inf
    information = np.eye(x.shape[1])
    for _ in range(MOST_ITERATIONS):
        risk = relative_risk(x, coefficients + step)
        hazard = sets.hazard(risk, ones)
        likelihood = np.log(risk[sets.event]).sum() - np.log(hazard.denominators).sum()
        if likelihood < best - 1e-9 * abs(best):
            step = step / 2
            continue
        coefficients, best = coefficients + step, likelihood
        information = _information(x, sets, risk, hazard)
        step = np.linalg.solve(information + 1e-12 * np.eye(len(step)), (sets.event - hazard.expected) @ x)
        if np.abs(step).max(initial=0) < 1e-7:
            break
    return CoxFit(coefficients, information, step)


def _information(x: np.ndarray, sets: RiskSets, risk: np.ndarray, hazard: Hazard) -> np.ndarray:
    def of_patients() -> np.ndarray:
        scaled = x * np.sqrt(hazard.expected.clip(0))[:, None]
        return scaled.T @ scaled

    def of_means() -> np.ndarray:
        means, dying = (sums(risk, x)[sets.slot_time] for sums in (sets.at_risk, sets.dying))
        means -= np.multiply(dying, sets.fraction[:, None], out=dying)
        means /= hazard.denominators[:, None]
        return means.T @ means

    return np.subtract(*in_order(call, [of_patients, of_means]))
