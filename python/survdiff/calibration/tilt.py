"""A calibrated generator keeps each candidate patient with a chance that depends on that patient alone."""

from dataclasses import dataclass

import torch
from torch import Tensor

from survdiff.calibration.diagnostics import Diagnostics
from survdiff.calibration.targets import Features
from survdiff.cohort.cohort import Cohort
from survdiff.runtime.tensors import Array, constant, takes_arrays

LOWEST_CHANCE = 0.02  # so that every kind of patient can still be drawn, whatever `given` asks for


def chance(log_odds: Tensor, lowest: float) -> Tensor:
    return log_odds.sigmoid().mul_(1 - lowest).add_(lowest)


@dataclass(frozen=True)
class Tilt:
    """Exponential tilting with bounded weights: the log odds of being kept are linear in the features."""

    features: list[Features]
    intercept: float
    slopes: list[float]
    lowest_chance: float
    diagnostics: Diagnostics

    @takes_arrays
    def by_patient(self, cohort: Cohort) -> Array:
        """(features, patients)."""
        return torch.cat([features.by_patient(cohort) for features in self.features])

    @takes_arrays
    def acceptance(self, cohort: Cohort) -> Array:
        slopes = constant(self.slopes, cohort.rows, torch.float32).split(
            [each.size for each in self.features]
        )
        log_odds = cohort.rows.new_full((len(cohort),), self.intercept)
        for own, features in zip(slopes, self.features, strict=True):
            log_odds += own @ features.by_patient(cohort)
        return chance(log_odds, self.lowest_chance)
