"""Bounded weights under which the reference rows meet every target.

A row with features f is kept with the chance c(θ₀ + θ·f), where c is a logistic function with a floor. The
slopes minimise the convex dual of entropy balancing (Hainmueller 2012) under a logit distance (Deville and
Särndal 1992), with a ridge for each target's slack:

    mean C(θ₀ + θ·(f − m)) − s θ₀ + Σ λ θ² / 2,    where C is c's integral and s the share kept.
"""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.optimize import minimize
from scipy.special import logit

from survdiff.calibration.targets import Target
from survdiff.calibration.tilt import LOWEST_CHANCE, chance
from survdiff.runtime.cores import chunks, in_order

ROUNDS = 4
MOST_ITERATIONS = 25
CURVATURE_ROWS = 8000
CHUNK_ROWS = 2048
TOLERANCE = 0.02  # standard errors
# Sampling costs one over the share kept, so that is as high as leaves the weights room to vary.
MOST_KEPT, LEAST_KEPT, ROOM_IN_SPREADS = 0.85, 0.2, 2.0


class Balance(NamedTuple):
    intercept: float
    slopes: np.ndarray
    weights: np.ndarray
    gaps: list[np.ndarray]  # by target: each feature's weighted mean, less its aim


class Balancer:
    def __init__(
        self,
        targets: list[Target],
        reference: np.ndarray,
        patients: int,
        errors: list[np.ndarray] | None = None,
    ) -> None:
        """`errors` are, by target, how far the reference's own means lie from the generator's."""
        self.targets, self.tolerance = targets, TOLERANCE / np.sqrt(patients)
        self.aims = [target.means + (0 if errors is None else errors[k]) for k, target in enumerate(targets)]
        edges = list(accumulate((target.features.size for target in targets), initial=1))
        self.parts = [slice(*pair) for pair in pairwise(edges)]
        self.slack = np.repeat([0.0, *(target.slack for target in targets)], np.diff([0, *edges]))
        units = [target.units.astype(np.float32) for target in targets]
        units = [each.diagonal() if np.count_nonzero(each) <= len(each) else each for each in units]

        def block_of(rows: slice) -> np.ndarray:
            """A row of ones, then each feature less its aim, in its target's units."""
            block = np.ones((edges[-1], len(reference[rows])), np.float32)
            for target, aim, part, unit in zip(targets, self.aims, self.parts, units, strict=True):
                gaps = target.features(reference[rows]) - aim[:, None].astype(np.float32)
                block[part] = gaps * unit[:, None] if unit.ndim == 1 else unit @ gaps
            return block

        self.rows, self.blocks = len(reference), list(in_order(block_of, chunks(len(reference), CHUNK_ROWS)))
        some = np.concatenate(self.blocks[: CURVATURE_ROWS // CHUNK_ROWS + 1], 1)[:, :CURVATURE_ROWS]
        # A rare feature may be absent from those rows, and still varies by about one.
        moments = (some @ some.T / some.shape[1]).astype(float)
        self.root = np.linalg.cholesky(
            moments + np.diag(self.slack + 1e-3 * moments.diagonal() + (0.3 - moments.diagonal()).clip(0))
        )

    def affordable_share(self) -> float:
        """From the spread of the weights that would meet the targets if there were no bounds."""
        gaps = np.r_[0, np.sum([block[1:].sum(1) for block in self.blocks], 0, float) / self.rows]
        spread = np.sqrt(gaps @ cho_solve((self.root, True), gaps))
        return float(np.clip(1 / (1 + ROOM_IN_SPREADS * spread), LEAST_KEPT, MOST_KEPT))

    def solve(self, share: float) -> Balance:
        curvature = share * (1 - share)
        wanted, solution = np.zeros((2, len(self.slack)))
        wanted[0], solution[0] = share, logit(share)
        # In these coordinates the problem is nearly round, so a few quasi-Newton steps solve it.
        point = np.sqrt(curvature) * self.root.T @ solution
        options = {"gtol": self.tolerance * share / np.sqrt(curvature), "ftol": 0, "maxfun": MOST_ITERATIONS}
        for _ in range(ROUNDS):
            point = minimize(self._potential, point, (wanted, curvature), "L-BFGS-B", True, options=options).x
            solution = self._solution(point, curvature)
            _, weights, totals = self._weighed(solution)
            left = totals / weights.sum()
            exact, before = left.copy(), wanted.copy()
            for target, aim, part in zip(self.targets, self.aims, self.parts, strict=True):
                if (means := target.exact_means(weights)) is not None:
                    exact[part] = target.units @ (means - aim)
                    # Aim the approximate features off by what they miss.
                    wanted[part] = share * (left[part] - exact[part])
            if np.abs(wanted - before).max() < 3 * self.tolerance * share:
                break
        pairs = list(zip(self.targets, self.parts, strict=True))
        slopes = np.concatenate([np.empty(0), *(solution[part] @ target.units for target, part in pairs)])
        gaps = [np.linalg.solve(target.units, exact[part]) for target, part in pairs]
        return Balance(
            float(solution[0] - slopes @ np.concatenate([np.empty(0), *self.aims])), slopes, weights, gaps
        )

    def _solution(self, point: np.ndarray, curvature: float) -> np.ndarray:
        return solve_triangular(self.root, point, trans="T", lower=True, check_finite=False) / np.sqrt(
            curvature
        )

    def _weighed(self, solution: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The sum of C, each row's chance, and the weighted sums of the gaps."""
        slopes = solution.astype(np.float32)

        def weigh(block: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            log_odds = (slopes @ block).astype(float)
            weights = chance(log_odds, LOWEST_CHANCE)
            integral = LOWEST_CHANCE * log_odds + (1 - LOWEST_CHANCE) * np.logaddexp(0, log_odds)
            return integral.sum(), weights, block @ weights.astype(np.float32)

        integrals, weights, totals = zip(*in_order(weigh, self.blocks), strict=True)
        return sum(integrals), np.concatenate(weights), np.sum(totals, 0, float)

    def _potential(self, point: np.ndarray, wanted: np.ndarray, curvature: float) -> tuple[float, np.ndarray]:
        solution = self._solution(point, curvature)
        (integral, _, totals), pull = self._weighed(solution), curvature * self.slack * solution
        gradient = totals / self.rows + pull - wanted
        gradient = solve_triangular(self.root, gradient, lower=True, check_finite=False) / np.sqrt(curvature)
        return integral / self.rows + (pull / 2 - wanted) @ solution, gradient
