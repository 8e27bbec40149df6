"""Noise on the figures that a model stores, so that two fits one patient apart do not give that patient
away.
"""

import math

import numpy as np

BLUR_PATIENTS = 2.0  # a figure's noise is about as large as the influence of this many patients
MOST_BLUR = 0.2


def blur_in_standard_errors(patients: int) -> float:
    """One typical patient moves a mean by 1 / sqrt(n) of its standard error."""
    return min(BLUR_PATIENTS / math.sqrt(patients), MOST_BLUR)


def blurred_counts(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An empty group stays empty, and any other keeps at least half of its patients."""
    return np.maximum(counts + BLUR_PATIENTS * rng.normal(size=len(counts)) * (counts > 0), counts / 2)
