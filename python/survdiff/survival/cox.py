"""The Cox model as `coxph` has it: Efron's ties, delayed entry, strata and case weights.

Calibration needs the weighted score and the residuals at a given estimate, on the model's device, which no
library offers. Covariates are (..., columns, rows). Leading axes hold separate models, whose risks and
weights are (..., 1, rows).
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from survdiff.runtime.tensors import Array, on_host, takes_arrays, tensor
from survdiff.survival.risk_sets import Risks, RiskSets

MOST_ITERATIONS = 25  # a few more than `coxph` allows; a finite estimate needs under ten
LARGEST_LOG_RISK = 30.0  # keeps sums of risks finite in single precision


@takes_arrays
def relative_risk(x: Tensor, coefficients: Tensor, largest: float = LARGEST_LOG_RISK) -> Tensor:
    return (coefficients @ x).clamp_(-largest, largest).exp_()


class Cox:
    """The parts of the partial likelihood, at given relative risks."""

    def __init__(self, x: Tensor, sets: Risks, risk: Tensor, weights: Tensor | None = None) -> None:
        self.x, self.sets, self.risk = x, sets, risk
        self.weights = torch.ones_like(risk) if weights is None else weights
        self._weighted_risk = self.weights * risk
        self.events = sets.failing(self.weights)
        self.totals = sets.at_risk(self._weighted_risk).clamp_(min=torch.finfo(risk.dtype).tiny ** (1 / 4))
        self.hazard = self.events / self.totals  # the baseline's, by slot

    @cached_property
    def expected(self) -> Tensor:
        """Each row's expected number of events."""
        return self.sets.while_at_risk(self.hazard).mul_(self.risk)

    @cached_property
    def means(self) -> Tensor:
        """x̄(t), the mean covariates of those at risk, by slot."""
        return self.sets.at_risk(self.x * self._weighted_risk).div_(self.totals)

    def log_likelihood(self) -> Tensor:
        return (self.weights * self.sets.event * self.risk.log()).double().sum(-1) - (
            self.events * self.totals.log()
        ).double().sum(-1)

    def score(self) -> Tensor:
        martingale = torch.atleast_2d((self.sets.event - self.expected).mul_(self.weights))
        return (martingale @ self.x.mT)[..., 0, :]

    def information(self) -> Tensor:
        of_rows = (self.x * (self.weights * self.expected)) @ self.x.mT
        return of_rows - (self.means * self.events) @ self.means.mT

    def residuals(self) -> Tensor:
        """By column and row, times the row's weight. `Cohort.totals` collapses them by patient."""
        return score_residuals(self.x, self.sets, self.risk, self.hazard, self.means).mul_(self.weights)


def score_residuals(x: Tensor, sets: Risks, risk: Tensor, hazard: Tensor, means: Tensor) -> Tensor:
    """δ (x − x̄(t)) − exp(xβ) ∫ (x − x̄) dΛ: how far one more such row would move the score."""
    integral = sets.while_at_risk(hazard * means).addcmul_(x, sets.while_at_risk(hazard), value=-1)
    return integral.mul_(risk).addcmul_(x, sets.event).sub_(sets.at_event(means))


def expected_events(sets: RiskSets) -> Tensor:
    """By row, where no covariate has any effect."""
    ones = torch.ones_like(sets.event)
    return Cox(ones[None], sets, ones).expected


class CoxFit(NamedTuple):
    coefficients: np.ndarray
    information: np.ndarray
    last_step: np.ndarray  # far from zero for a coefficient that runs off to infinity


def fit_cox(x: Array, sets: RiskSets, weights: Array = None, start: np.ndarray | None = None) -> CoxFit:
    """Newton's method with step halving, for centred columns of about unit scale."""
    x, weights = tensor(x).contiguous(), None if weights is None else tensor(weights)
    coefficients, step = np.zeros(len(x)), np.zeros(len(x)) if start is None else start
    information, best = np.eye(len(x)), -np.inf
    for _ in range(MOST_ITERATIONS):
        model = Cox(x, sets, relative_risk(x, tensor(coefficients + step, x.device)), weights)
        likelihood = float(model.log_likelihood())
        if likelihood < best - 1e-9 * abs(best):
            step = step / 2
            continue
        coefficients, best, information = coefficients + step, likelihood, on_host(model.information())
        step = np.linalg.solve(information + 1e-12 * np.eye(len(step)), on_host(model.score()))
        if np.abs(step).max(initial=0) < 1e-7:
            break
    return CoxFit(coefficients, information, step)
