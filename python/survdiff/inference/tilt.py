"""A calibrated generator keeps each candidate row with a chance that depends on that row alone."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from survdiff.inference.moments import Moment
from survdiff.inference.residuals import ScoreResiduals
from survdiff.tables.outcome import Outcome

LOWEST_CHANCE = 0.02  # so that every kind of patient can still be drawn, whatever `given` asks for


def chance(log_odds: np.ndarray) -> np.ndarray:
    return LOWEST_CHANCE + (1 - LOWEST_CHANCE) * expit(log_odds)


def features(
    values: np.ndarray, outcome: Outcome, scores: list[ScoreResiduals], moments: list[Moment]
) -> np.ndarray:
    """(features, rows): every score residual, then every moment."""
    cause, start = outcome.cause_of(values), 0
    result = np.empty(
        (sum(len(score.coefficients) for score in scores) + len(moments), len(values)), np.float32
    )
    for score in scores:
        result[start : start + len(score.coefficients)] = score(values, outcome).T
        start += len(score.coefficients)
    for row, moment in enumerate(moments, start):
        result[row] = moment(values, values[:, outcome.time], cause)
    return result


@dataclass(frozen=True)
class Tilt:
    """Exponential tilting with bounded weights: the log odds of keeping a row are linear in its features."""

    outcome: Outcome
    scores: list[ScoreResiduals]
    moments: list[Moment]
    intercept: float
    slopes: list[float]
    preserved: list[str]
    not_preserved: list[str]

    def acceptance(self, values: np.ndarray) -> np.ndarray:
        return chance(
            self.intercept + np.array(self.slopes) @ features(values, self.outcome, self.scores, self.moments)
        )
