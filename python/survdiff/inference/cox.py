"""The Cox model as `coxph` fits it: Efron's ties, delayed entry, strata and case weights.

Calibration needs the weighted score at a given estimate, which no library offers; nor is one a core
dependency.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

MOST_ITERATIONS = 25
LARGEST_LOG_RISK = 30.0


class Hazard(NamedTuple):
    """The baseline hazard at each event time."""

    jump: np.ndarray
    expected: np.ndarray  # (rows,): each patient's expected number of events
    denominators: np.ndarray  # (events,): Efron's risk total for each event
    event_weight: np.ndarray  # (events,): the mean weight among the events at that time


class RiskSets:
    """Who is at risk at each event time of each stratum: row i at times `first[i]` up to `after[i]`."""

    def __init__(
        self, time: np.ndarray, event: np.ndarray, entry: np.ndarray | None, stratum: np.ndarray
    ) -> None:
        clock = np.unique(time[event])
        base = stratum * (len(clock) + 1)
        exits = base + np.searchsorted(clock, time, "right")
        entries = base if entry is None else base + np.searchsorted(clock, entry, "right")
        keys, tied = np.unique(exits[event], return_counts=True)
        self.first, self.after = (np.searchsorted(keys, points, "right") for points in (entries, exits))
        self.event, self.tied = event, tied
        self.strata, self.times = keys // (len(clock) + 1), clock[keys % (len(clock) + 1) - 1]
        # One slot for each event; Efron removes `fraction` of the tied patients from the slot's risk set.
        self.slot_time = np.repeat(np.arange(len(keys)), tied)
        self.fraction = (np.arange(tied.sum()) - (tied.cumsum() - tied)[self.slot_time]) / tied[
            self.slot_time
        ]

    def at_risk(self, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The weighted sum of x over each risk set."""
        change = (self._grouping(self.after, weights) - self._grouping(self.first, weights)) @ x
        return change[::-1].cumsum(0)[::-1][1:]

    def dying(self, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        return (self._grouping(self.after, weights * self.event) @ x)[1:]

    def hazard(self, risk: np.ndarray, weights: np.ndarray) -> Hazard:
        ones, slot = np.ones(len(risk)), self.slot_time
        totals = (
            self.at_risk(weights * risk, ones)[slot] - self.fraction * self.dying(weights * risk, ones)[slot]
        )
        totals = np.maximum(totals, 1e-100)
        event_weight = (self.dying(weights, ones) / self.tied)[slot]
        jump = np.bincount(slot, event_weight / totals)
        spared = np.bincount(slot, event_weight * self.fraction / totals)
        cumulative = np.r_[0, jump.cumsum()]
        exposure = cumulative[self.after] - cumulative[self.first] - self.event * spared[self.after - 1]
        return Hazard(jump, risk * exposure, totals, event_weight)

    def _grouping(self, group: np.ndarray, weights: np.ndarray) -> sparse.csc_array:
        shape = (len(self.tied) + 1, len(group))
        return sparse.csc_array((weights, group, np.arange(len(group) + 1)), shape=shape)


def relative_risk(x: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return np.exp((x @ coefficients).clip(-LARGEST_LOG_RISK, LARGEST_LOG_RISK))


def score(x: np.ndarray, sets: RiskSets, risk: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (weights * (sets.event - sets.hazard(risk, weights).expected)) @ x


class CoxFit(NamedTuple):
    coefficients: np.ndarray
    information: np.ndarray
    last_step: np.ndarray  # far from zero for a coefficient that runs off to infinity


def fit_cox(x: np.ndarray, sets: RiskSets) -> CoxFit:
    """Newton's method with step halving, for centred columns of about unit scale."""
    ones, slot = np.ones(len(x)), sets.slot_time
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
        sums = sets.at_risk(risk, x)[slot] - sets.fraction[:, None] * sets.dying(risk, x)[slot]
        means = sums / hazard.denominators[:, None]
        information = (x.T * hazard.expected) @ x - means.T @ means
        step = np.linalg.solve(information + 1e-12 * np.eye(len(step)), (sets.event - hazard.expected) @ x)
        if np.abs(step).max(initial=0) < 1e-7:
            break
    return CoxFit(coefficients, information, step)
