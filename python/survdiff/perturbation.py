"""Noise on the figures that a model stores, so that two fits one patient apart do not give that patient
away.
"""

import math

import numpy as np

PERTURBATION_PATIENTS = 2.0  # a figure's noise is about as large as the influence of this many patients
MOST_PERTURBATION = 0.2  # standard errors, so that a small cohort's intervals keep their coverage


def perturbation_in_errors(patients: int) -> float:
    """One typical patient moves a mean by 1 / sqrt(n) of its standard error."""
    return min(PERTURBATION_PATIENTS / math.sqrt(patients), MOST_PERTURBATION)


def perturbed_counts(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An empty group stays empty, and any other keeps at least half of its patients."""
    return np.maximum(
        counts + PERTURBATION_PATIENTS * rng.normal(size=len(counts)) * (counts > 0), counts / 2
    )
