"""Calibration's features on the copies' own patients, from which a recipient grades an estimate."""

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.fitting.fitted import Fitted
from survdiff.inference.reliability.features import basis_of, patients_needed


def bases_by_copy(fitted: Fitted, drawn: Cohort) -> list[np.ndarray]:
    """`drawn` holds the copies in turn. A private or uncalibrated model has no basis."""
    if fitted.tilt is None or fitted.guarantee is not None:
        return []
    size = fitted.source.patients
    first = np.arange(min(size, patients_needed(len(fitted.tilt.slopes))))
    return [
        basis_of(fitted.tilt.by_patient(drawn.of(start + first)).T) for start in range(0, len(drawn), size)
    ]
