"""Noise on the figures that a model stores, so that two fits one patient apart do not give that patient
away.
"""

import math

BLUR_PATIENTS = 2.0  # a figure's noise is about as large as the influence of this many patients
MOST_BLUR = 0.2


def blur_in_standard_errors(patients: int) -> float:
    """One typical patient moves a mean by 1 / sqrt(n) of its standard error."""
    return min(BLUR_PATIENTS / math.sqrt(patients), MOST_BLUR)
