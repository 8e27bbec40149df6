"""Bounded weights under which the reference rows meet every target.

A row with features f is kept with the chance c(θ₀ + θ·f), where c is a logistic function with a floor. The
slopes minimise the convex dual of entropy balancing (Hainmueller 2012) under a logit distance (Deville and
Särndal 1992), with a ridge for each target's ridge:

    mean C(θ₀ + θ·(f − m)) − s θ₀ + Σ λ θ² / 2,    where C is c's integral and s the share kept.
"""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import torch
from scipy.linalg import cho_solve, solve_triangular
from scipy.optimize import minimize
from scipy.special import logit
from torch import Tensor
from torch.nn import functional

from survdiff.calibration.targets import Target, in_chunks, in_units
from survdiff.calibration.tilt import LOWEST_CHANCE, chance
from survdiff.cohort.cohort import Cohort
from survdiff.runtime.cores import in_order
from survdiff.runtime.products import product
from survdiff.runtime.tensors import constant, on_host

ROUNDS = 4  # in which approximate features are aimed anew; two are enough as a rule
MOST_ITERATIONS = 25  # in each round; an aim that needs more is out of reach
CURVATURE_ROWS = 8192  # several times the features, which is enough to precondition
TOLERANCE = 0.02  # in real standard errors, and far below the reference's own noise
# Sampling costs one over the share kept, so that is as high as leaves the weights room to vary.
MOST_KEPT, LEAST_KEPT, ROOM_IN_SPREADS = 0.85, 0.2, 2.0


class Balance(NamedTuple):
    intercept: float
    slopes: np.ndarray
    weights: Tensor
    gaps: list[np.ndarray]  # by target: each feature's weighted mean, less its aim


class Balancer:
    def __init__(
        self,
        targets: list[Target],
        reference: Cohort,
        patients: int,
        errors: list[np.ndarray] | None = None,
    ) -> None:
        """`errors` are, by target, how far the reference's own means lie from the generator's."""
        self.targets, self.tolerance = targets, TOLERANCE / np.sqrt(patients)
        self.aims = [target.means + (0 if errors is None else errors[k]) for k, target in enumerate(targets)]
        edges = list(accumulate((target.features.size for target in targets), initial=1))
        self.parts = [slice(*pair) for pair in pairwise(edges)]
        self.ridge = np.repeat([0.0, *(target.ridge for target in targets)], np.diff([0, *edges]))
        aims = [constant(each[:, None], reference.rows, torch.float32) for each in self.aims]

        def block_of(chunk: Cohort) -> Tensor:
            """A row of ones, then each feature less its aim, in its target's units."""
            block = chunk.rows.new_ones(edges[-1], len(chunk), dtype=torch.float32)
            for target, aim, part in zip(targets, aims, self.parts, strict=True):
                block[part] = in_units(target.units, target.features.by_patient(chunk) - aim)
            return block

        self.rows, self.blocks = len(reference), list(in_order(block_of, in_chunks(reference)))
        self.some = torch.cat(self.blocks[: -(-CURVATURE_ROWS // self.blocks[0].shape[1])], 1)[
            :, :CURVATURE_ROWS
        ]
        self.plain_root = self._root(self.some)

    def _root(self, rows: Tensor) -> np.ndarray:
        """Of the features' second moments. A rare one may be absent from these rows, and still varies."""
        moments = on_host(product(rows, rows.T) / rows.shape[1]).astype(float)
        floor = (0.3 * moments[0, 0] - moments.diagonal()).clip(0)
        return np.linalg.cholesky(moments + np.diag(self.ridge + 1e-3 * moments.diagonal() + floor))

    def affordable_share(self) -> float:
        """From the spread of the weights that would meet the targets if there were no bounds."""
        gaps = np.r_[0, np.sum([on_host(block[1:].sum(1)) for block in self.blocks], 0, float) / self.rows]
        spread = np.sqrt(gaps @ cho_solve((self.plain_root, True), gaps))
        return float(np.clip(1 / (1 + ROOM_IN_SPREADS * spread), LEAST_KEPT, MOST_KEPT))

    def solve(self, share: float) -> Balance:
        curvature = share * (1 - share)
        wanted, solution = np.zeros((2, len(self.ridge)))
        wanted[0], solution[0] = share, logit(share)
        # In these coordinates the problem is nearly round, so a few quasi-Newton steps solve it.
        self.root = self.plain_root
        options = {"gtol": self.tolerance * share / np.sqrt(curvature), "ftol": 0, "maxfun": MOST_ITERATIONS}
        for _ in range(ROUNDS):
            point = np.sqrt(curvature) * self.root.T @ solution
            result = minimize(self._potential, point, (wanted, curvature), "L-BFGS-B", True, options=options)
            solution = self._solution(result.x, curvature)
            _, weights, totals = self._weighed(solution)
            left = totals / float(weights.sum())
            exact, before = left.copy(), wanted.copy()
            for target, aim, part in zip(self.targets, self.aims, self.parts, strict=True):
                if (means := target.exact_means(weights)) is not None:
                    exact[part] = target.units @ (means - aim)
                    # Aim the approximate features off by what they miss.
                    wanted[part] = share * (left[part] - exact[part])
            if np.abs(result.jac).max() > 3 * options["gtol"]:
                # Rows whose chance has reached a bound no longer bend the problem.
                free = weights[: self.some.shape[1]].float()
                self.root = self._root(
                    self.some * ((free - LOWEST_CHANCE) * (1 - free) / curvature).clamp(min=0.01).sqrt()
                )
            elif np.abs(wanted - before).max() < 3 * self.tolerance * share:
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

    def _weighed(self, solution: np.ndarray) -> tuple[float, Tensor, np.ndarray]:
        """The sum of C, each patient's chance, and the weighted sums of the gaps."""
        slopes = constant(solution, self.blocks[0], torch.float32)

        def weigh(block: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            log_odds = block.T.mv(slopes).double()
            weights = chance(log_odds, LOWEST_CHANCE)
            return log_odds, weights, block @ weights.float()

        log_odds, weights, totals = map(list, zip(*in_order(weigh, self.blocks), strict=True))
        integrals = functional.softplus(torch.cat(log_odds)).lerp_(torch.cat(log_odds), LOWEST_CHANCE)
        return float(integrals.sum()), torch.cat(weights), on_host(torch.stack(totals).double().sum(0))

    def _potential(self, point: np.ndarray, wanted: np.ndarray, curvature: float) -> tuple[float, np.ndarray]:
        solution = self._solution(point, curvature)
        (integral, _, totals), pull = self._weighed(solution), curvature * self.ridge * solution
        gradient = totals / self.rows + pull - wanted
        gradient = solve_triangular(self.root, gradient, lower=True, check_finite=False) / np.sqrt(curvature)
        return integral / self.rows + (pull / 2 - wanted) @ solution, gradient
