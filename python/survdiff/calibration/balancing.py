"""Bounded weights under which each feature of a reference averages its target."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from survdiff.calibration.tilt import LOWEST_CHANCE, chance

ROUNDS = 5
CURVATURE_ROWS = 30_000


class Balance(NamedTuple):
    intercept: float
    slopes: np.ndarray
    weights: np.ndarray
    gaps: np.ndarray  # what is left between each feature's mean and its target, in the feature's spreads


class Balancer:
    """The intercept and slopes of `chance` minimise a convex function, as in logistic regression."""

    def __init__(self, features: np.ndarray, targets: np.ndarray, widest: np.ndarray, ridge: float) -> None:
        """`widest` caps each feature's spread, the unit in which it is matched."""
        # A row of ones, then each feature less its target, over its spread.
        self.gaps = np.vstack([np.ones(features.shape[1], np.float32), features], dtype=np.float32)
        self.gaps[1:] -= targets[:, None]
        spreads = [np.sqrt(np.mean(row.astype(float) ** 2)) or 1.0 for row in self.gaps[1:]]
        self.spread = np.minimum(spreads, widest)
        self.gaps[1:] /= self.spread[:, None]
        self.targets, self.tolerance = targets, ridge
        self.ridge = np.r_[0, np.full(len(targets), ridge)]

    def solve(self, share: float, exact: Callable[[np.ndarray], np.ndarray]) -> Balance:
        """Weights that average `share`. The first features only approximate what `exact(weights)` gives."""
        wanted, solution = np.zeros((2, len(self.gaps)))
        wanted[0], solution[0] = share, logit(share)
        options = {"gtol": self.tolerance, "maxiter": 12, "initial_trust_radius": 3.0}
        for _ in range(ROUNDS):
            solution = minimize(
                self._potential, solution, (wanted,), "trust-exact", True, self._curvature, options=options
            ).x
            weights = chance(self._log_odds(solution), LOWEST_CHANCE)
            left = self.gaps[1:] @ weights.astype(np.float32) / weights.sum()
            # Aim the approximate features off by what they miss.
            means = exact(weights)
            aim = share * (left[: len(means)] - means / self.spread[: len(means)])
            moved = np.abs(aim - wanted[1 : len(means) + 1]).max(initial=0)
            wanted[1 : len(means) + 1] = aim
            if moved < 4 * self.tolerance:
                break
        slopes = solution[1:] / self.spread
        return Balance(float(solution[0] - slopes @ self.targets), slopes, weights, np.abs(left))

    def _log_odds(self, solution: np.ndarray) -> np.ndarray:
        return (solution.astype(np.float32) @ self.gaps).astype(float)

    def _potential(self, solution: np.ndarray, wanted: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, pull = self._log_odds(solution), self.ridge * solution
        integral = LOWEST_CHANCE * log_odds + (1 - LOWEST_CHANCE) * np.logaddexp(0, log_odds)
        means = self.gaps @ chance(log_odds, LOWEST_CHANCE).astype(np.float32) / len(log_odds)
        return integral.mean() + (pull / 2 - wanted) @ solution, means + pull - wanted

    def _curvature(self, solution: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        gaps = self.gaps[:, :CURVATURE_ROWS]
        # Clipped, since weights that underflow make the product below many times slower.
        kept = expit((solution.astype(np.float32) @ gaps).clip(-12, 12))
        scaled = gaps * np.sqrt((1 - LOWEST_CHANCE) * kept * (1 - kept))
        return scaled @ scaled.T / gaps.shape[1] + np.diag(self.ridge)
