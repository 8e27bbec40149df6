"""Cox score residuals as a function of one row, from a coarse summary of the reference."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from survdiff.cohort.outcome import Outcome
from survdiff.cohort.views import RowFeatures
from survdiff.runtime.tensors import Array, constant, on_host, takes_arrays
from survdiff.survival.cox import LARGEST_LOG_RISK, Cox, relative_risk, score_residuals
from survdiff.survival.design import Design
from survdiff.survival.follow_up import FollowUp
from survdiff.survival.risk_sets import RiskSets, interval_risks

INTERVALS = 12  # the balancer makes up for what so few of them miss


@dataclass(frozen=True)
class Baseline:
    """One stratum's cumulative hazard at a few times, and the mean covariates at risk between them."""

    stratum: list[float]
    times: list[float]
    cumulative_hazard: list[float]
    means: list[list[float]]


@dataclass(frozen=True)
class ScoreResiduals(RowFeatures):
    """An incomplete case, and a row of an unknown stratum, have none."""

    outcome: Outcome
    cause: int
    design: Design
    coefficients: list[float]
    baselines: list[Baseline]
    largest_log_risk: float = LARGEST_LOG_RISK

    @property
    def size(self) -> int:
        return len(self.coefficients)

    @takes_arrays
    def __call__(self, values: Tensor) -> Array:
        x, complete = self.design.matrix(values)
        risk = relative_risk(x, constant(self.coefficients, x), self.largest_log_risk).float()
        x, follow_up = x.float(), self.outcome.follow_up(values)
        if x.shape[1] == len(values) and not self.design.strata:
            return self._within(self.baselines[0], x, risk, follow_up)
        residuals, rows = x.new_zeros(self.size, len(values)), complete.nonzero()[:, 0]
        strata = values[:, self.design.strata][rows]
        for baseline in self.baselines:
            own = (strata == constant(baseline.stratum, x)).all(1) if self.design.strata else slice(None)
            residuals[:, rows[own]] = self._within(
                baseline, x[:, own], risk[own], follow_up.select(rows[own])
            )
        return residuals

    def _within(self, baseline: Baseline, x: Tensor, risk: Tensor, follow_up: FollowUp) -> Tensor:
        sets = interval_risks(follow_up, self.cause, [min(baseline.times[0], 0) - 1e-9, *baseline.times])
        hazard = constant(np.diff(baseline.cumulative_hazard, prepend=0), x, x.dtype)
        return score_residuals(x, sets, risk, hazard, constant(baseline.means, x, x.dtype).T)


def summarise(model: Cox, sets: RiskSets, strata: Tensor) -> list[Baseline]:
    """`model` is of generated rows, so no real patient's time is kept."""
    jump, gathered = (on_host(sets.by_time(each)) for each in (model.hazard, model.hazard * model.means))
    stratum_of, tied, times = map(on_host, (sets.strata, sets.tied, sets.times))
    steps, baselines = np.linspace(0, 1, INTERVALS + 1)[1:], []
    for stratum in np.unique(stratum_of):
        own = stratum_of == stratum
        # Equal steps in events serve the early times, and equal steps in hazard the late ones.
        last = np.unique(
            [np.searchsorted(total, steps * total[-1]) for total in (tied[own].cumsum(), jump[own].cumsum())]
        )
        hazard, sums = (
            np.add.reduceat(each[..., own], np.r_[0, last[:-1] + 1], -1) for each in (jump, gathered)
        )
        parts = (strata[stratum], times[own][last], hazard.cumsum(), (sums / hazard).T)
        baselines.append(Baseline(*(part.tolist() for part in parts)))
    return baselines
