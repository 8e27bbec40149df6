"""One cause's Cox estimate as a target: the score of the weighted reference rows must vanish there."""

import numpy as np

from survdiff.calibration.residuals import summarise
from survdiff.cohort.outcome import Outcome
from survdiff.survival import cox
from survdiff.survival.estimates import Estimate, risk_sets


class CoxTarget:
    def __init__(self, real: Estimate, patients: int, reference: np.ndarray, outcome: Outcome) -> None:
        self.real, self.patients = real, patients
        self.x, self.complete = real.design.matrix(reference)
        cases = reference[self.complete]
        self.sets = risk_sets(real.design, cases, outcome.follow_up(cases), real.cause)
        self.risk = cox.relative_risk(self.x, real.coefficients)
        self.features = summarise(real, outcome, self.x, self.sets, real.design.stratum_keys(cases)[0])
        self.means = np.zeros(len(real.labels))
        # A few generated rows with a huge risk can swell a residual's spread, which would loosen its match.
        self.widest = np.sqrt(np.diag(real.information) / patients)

    def exact_gaps(self, weights: np.ndarray) -> np.ndarray:
        """The mean score, which is zero when `coxph` on the weighted rows gives the real estimate."""
        return cox.score(self.x, self.sets, self.risk, weights[self.complete]) / weights.sum()

    def errors(self, weights: np.ndarray) -> np.ndarray:
        """How far each coefficient is from the real one, in real standard errors."""
        covariance = np.linalg.pinv(self.real.information, hermitian=True)
        return np.abs(covariance @ self.exact_gaps(weights)) * self.patients / np.sqrt(np.diag(covariance))
