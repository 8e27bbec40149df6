"""Cox score residuals as a function of one row, from a coarse summary of the reference."""

from dataclasses import dataclass

import numpy as np

from survdiff.cohort.outcome import Outcome
from survdiff.survival.cox import LARGEST_LOG_RISK, relative_risk
from survdiff.survival.design import Design
from survdiff.survival.estimates import Estimate
from survdiff.survival.risk_sets import RiskSets

INTERVALS = 12


@dataclass(frozen=True)
class Baseline:
    """One stratum's cumulative hazard at a few times, and the mean covariates at risk between them."""

    stratum: list[float]
    times: list[float]
    cumulative_hazard: list[float]
    means: list[list[float]]

    def exposure(self, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By row and interval: the hazard gathered up to each time, and whether that time lies there."""
        knots = np.r_[0, self.cumulative_hazard]
        hazard = np.interp(time, np.r_[-1e-9, self.times], knots)
        interval = np.searchsorted(self.times, time).clip(max=len(self.times) - 1)
        return (hazard[:, None] - knots[:-1]).clip(0, np.diff(knots)), interval[:, None] == np.arange(
            len(self.times)
        )


@dataclass(frozen=True)
class ScoreResiduals:
    """δ (x − x̄(t)) − exp(xβ) ∫ (x − x̄) dΛ: how far one more such patient would move the estimate."""

    outcome: Outcome
    cause: int
    design: Design
    coefficients: list[float]
    baselines: list[Baseline]
    largest_log_risk: float = LARGEST_LOG_RISK

    @property
    def size(self) -> int:
        return len(self.coefficients)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        outcome = self.outcome
        residuals = np.zeros((self.size, len(values)), np.float32)
        x, complete = self.design.matrix(values)
        rows, risk = (
            np.flatnonzero(complete),
            relative_risk(x, np.array(self.coefficients), self.largest_log_risk)[:, None],
        )
        event, strata = (
            outcome.cause_of(values)[rows, None] == self.cause,
            values[:, self.design.strata][rows],
        )
        for baseline in self.baselines:
            own = (strata == baseline.stratum).all(axis=1) if self.design.strata else slice(None)
            hazards, final = baseline.exposure(values[rows[own], outcome.time])
            if outcome.entry is not None:
                hazards -= baseline.exposure(values[rows[own], outcome.entry])[0]
            # Both terms are a weight times x, less a sum over the intervals of weights times x̄.
            weights = event[own] * final - risk[own] * hazards
            residuals[:, rows[own] if len(rows) < len(values) else own] = (
                x[own].T * weights.sum(1) - np.array(baseline.means).T @ weights.T
            )
        return residuals


def summarise(
    estimate: Estimate,
    outcome: Outcome,
    x: np.ndarray,
    sets: RiskSets,
    strata: np.ndarray,
    weights: np.ndarray | None = None,
) -> ScoreResiduals:
    """`x`, `sets` and `strata` describe generated rows, so no real patient's time is kept."""
    risk, weights = relative_risk(x, estimate.coefficients), np.ones(len(x)) if weights is None else weights
    jump = sets.hazard(risk, weights).jump
    share = jump / sets.at_risk(risk, weights)
    baselines = []
    for stratum in np.unique(sets.strata):
        own = np.flatnonzero(sets.strata == stratum)
        # Even steps in events serve the early times, and even steps in hazard the late ones.
        steps = np.linspace(0, 1, INTERVALS + 1)[1:]
        running = (sets.tied[own].cumsum(), jump[own].cumsum())
        last = np.unique([np.searchsorted(total, steps * total[-1]) for total in running])
        first = np.r_[0, last[:-1] + 1]
        hazard = np.add.reduceat(jump[own], first)
        # Each row's weight in an interval's mean is its share of the hazard gathered there.
        gathered = np.r_[0, share.cumsum()]
        edges = gathered[own[0] + np.r_[first, len(own)]]
        rows = np.flatnonzero((sets.after > own[0]) & (sets.first <= own[-1]))
        ends = (gathered[end[rows], None].clip(edges[:-1], edges[1:]) for end in (sets.after, sets.first))
        reach = np.subtract(*ends)
        means = (reach * (weights * risk)[rows, None]).T @ x[rows] / hazard[:, None]
        times = sets.times[own][last].tolist()
        baselines.append(Baseline(strata[stratum].tolist(), times, hazard.cumsum().tolist(), means.tolist()))
    return ScoreResiduals(outcome, estimate.cause, estimate.design, estimate.coefficients.tolist(), baselines)
