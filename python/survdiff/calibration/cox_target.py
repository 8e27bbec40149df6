"""One cause's Cox estimate as a target: the score of the weighted reference rows must vanish there."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from survdiff.blur import blur_in_standard_errors
from survdiff.calibration.residuals import summarise
from survdiff.calibration.targets import Features
from survdiff.cohort.outcome import Outcome
from survdiff.survival import cox
from survdiff.survival.estimates import Estimate, risk_sets

SLACK = 0.002


class CoxTarget:
    slack = SLACK

    def __init__(
        self, real: Estimate, patients: int, reference: np.ndarray, outcome: Outcome, rng: np.random.Generator
    ) -> None:
        self.labels, self.patients, self.means = real.labels, patients, np.zeros(len(real.labels))
        self.x, self.complete = real.design.matrix(reference)
        # The features are saved, so they take their centres and spreads from the generated rows.
        centres, spreads = self.x.mean(0), self.x.std(0)
        spreads[spreads < 1e-6] = 1
        self.x -= centres
        self.x /= spreads
        design = replace(
            real.design,
            centres=(real.design.centres + centres * real.design.spreads).tolist(),
            spreads=(spreads * real.design.spreads).tolist(),
        )
        information = real.information / np.outer(spreads, spreads)
        root = np.linalg.cholesky(information + 1e-9 * np.diag(information.diagonal()))
        inverse_root = solve_triangular(root, np.eye(len(root)), lower=True)
        self.units, self.covariance = inverse_root * np.sqrt(patients), inverse_root.T @ inverse_root
        noise = rng.normal(size=len(root)) @ inverse_root * blur_in_standard_errors(patients)
        blurred = replace(real, design=design, coefficients=real.coefficients * spreads + noise)

        cases = reference[self.complete]
        self.sets = risk_sets(design, cases, outcome.follow_up(cases), real.cause)
        self.risk = cox.relative_risk(self.x, blurred.coefficients)
        self.features: Features = summarise(
            blurred, outcome, self.x, self.sets, design.stratum_keys(cases)[0]
        )

    def exact_means(self, weights: np.ndarray) -> np.ndarray:
        """The mean score, which is zero when `coxph` on the weighted rows gives the blurred estimate."""
        return cox.score(self.x, self.sets, self.risk, weights[self.complete]) / weights.sum()

    def errors(self, mean_score: np.ndarray) -> np.ndarray:
        """How far each coefficient is from the blurred real one, in real standard errors."""
        return np.abs(self.covariance @ mean_score) * self.patients / np.sqrt(self.covariance.diagonal())
