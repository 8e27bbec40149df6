"""One cause's Cox estimate as a target: the score of the weighted reference patients must vanish there."""

from dataclasses import replace
from functools import reduce

import numpy as np
import torch
from scipy.linalg import solve_triangular
from torch import Tensor

from survdiff.calibration.residuals import ScoreResiduals, summarise
from survdiff.cohort.cohort import Cohort
from survdiff.cohort.views import View, Viewed
from survdiff.perturbation import perturbation_in_errors
from survdiff.runtime.tensors import constant, on_host
from survdiff.survival.cox import Cox, relative_risk
from survdiff.survival.design import Design
from survdiff.survival.estimates import Estimate, risk_sets

MODEL_RIDGE = 0.002  # the smallest, so that a model that was asked for comes before all else


class CoxRows:
    """The complete cases of one Cox model among the reference patients' rows."""

    def __init__(self, design: Design, cause: int, view: View, reference: Cohort) -> None:
        self.design, self.cause, self.view, seen = design, cause, view, view.of(reference)
        self.x, complete = design.matrix(seen.rows)
        cases, self.owner = seen.rows if complete.all() else seen.rows[complete], seen.owner[complete]
        self.sets = risk_sets(design, cases, view.outcome.follow_up(cases), cause)
        self.sampling = None if seen.weight is None else seen.weight[self.owner]
        self.strata = design.stratum_keys(cases)[0]

    def standardise(self) -> np.ndarray:
        """Take the design's centres and spreads from these rows. Returns how much each spread grew."""
        centres, spreads = self.x.mean(1), self.x.std(1, correction=0)
        self.x.sub_(centres[:, None]).div_(spreads.masked_fill_(spreads < 1e-6, 1)[:, None])
        self.design = replace(
            self.design,
            centres=(self.design.centres + on_host(centres) * self.design.spreads).tolist(),
            spreads=(on_host(spreads) * self.design.spreads).tolist(),
        )
        return on_host(spreads)

    def at(self, coefficients: np.ndarray, weights: Tensor | None = None) -> Cox:
        """`weights` are by patient."""
        risk = relative_risk(self.x, constant(coefficients, self.x))
        both = [
            each
            for each in (self.sampling, None if weights is None else weights[self.owner])
            if each is not None
        ]
        return Cox(self.x, self.sets, risk, reduce(torch.mul, both) if both else None)

    def mean_score(self, coefficients: np.ndarray, weights: Tensor) -> np.ndarray:
        """It is zero when `coxph` on the weighted rows gives these coefficients."""
        return on_host(self.at(coefficients, weights).score() / weights.sum())

    def residuals(self, coefficients: np.ndarray, weights: Tensor | None = None) -> ScoreResiduals:
        baselines = summarise(self.at(coefficients, weights), self.sets, self.strata)
        return ScoreResiduals(self.view.outcome, self.cause, self.design, coefficients.tolist(), baselines)


class CoxTarget:
    ridge = MODEL_RIDGE

    def __init__(
        self, real: Estimate, patients: int, reference: Cohort, view: View, rng: np.random.Generator
    ) -> None:
        self.labels, self.patients, self.means = real.labels, patients, np.zeros(len(real.labels))
        self.rows = CoxRows(real.design, real.cause, view, reference)
        # The features are saved, so they take their centres and spreads from the generated rows.
        spreads = self.rows.standardise()
        information = real.information / np.outer(spreads, spreads)
        root = np.linalg.cholesky(information + 1e-9 * np.diag(information.diagonal()))
        inverse_root = solve_triangular(root, np.eye(len(root)), lower=True)
        self.units, self.covariance = inverse_root * np.sqrt(patients), inverse_root.T @ inverse_root
        spread = inverse_root  # whose square is the covariance of the estimate
        if view.weights is not None:
            # Sampling weights are no counts of patients, so the errors are the sandwich's.
            scores = on_host(
                Viewed(view, self.rows.residuals(real.coefficients * spreads)).by_patient(reference)
            )
            root = np.linalg.cholesky(
                patients * np.cov(scores).reshape(root.shape) + 1e-9 * np.diag(information.diagonal())
            )
            self.units = solve_triangular(root, np.eye(len(root)), lower=True) * np.sqrt(patients)
            spread = root.T @ self.covariance
        self.std_errors = np.linalg.norm(spread, axis=0)
        noise = rng.normal(size=len(root)) @ spread * perturbation_in_errors(patients)
        self.coefficients = real.coefficients * spreads + noise
        self.features = Viewed(view, self.rows.residuals(self.coefficients))

    def exact_means(self, weights: Tensor) -> np.ndarray:
        return self.rows.mean_score(self.coefficients, weights)

    def errors(self, mean_score: np.ndarray) -> np.ndarray:
        """How far each coefficient is from the perturbed real one, in real standard errors."""
        return np.abs(self.covariance @ mean_score) * self.patients / self.std_errors
