"""A calibrated generator keeps each candidate row with a chance that depends on that row alone."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from survdiff.calibration.account import Account
from survdiff.calibration.targets import Features

LOWEST_CHANCE = 0.02  # so that every kind of patient can still be drawn, whatever `given` asks for


def chance(log_odds: np.ndarray, lowest: float) -> np.ndarray:
    return lowest + (1 - lowest) * expit(log_odds)


def stacked(features: list[Features], values: np.ndarray) -> np.ndarray:
    """(features, rows)"""
    return np.concatenate(
        [np.empty((0, len(values))), *(each(values) for each in features)], dtype=np.float32
    )


@dataclass(frozen=True)
class Tilt:
    """Exponential tilting with bounded weights: the log odds of keeping a row are linear in its features."""

    features: list[Features]
    intercept: float
    slopes: list[float]
    lowest_chance: float
    account: Account

    def acceptance(self, values: np.ndarray) -> np.ndarray:
        return chance(
            self.intercept + np.array(self.slopes) @ stacked(self.features, values), self.lowest_chance
        )
