"""Standard errors of a Cox model that hold when the model is wrong (Lin and Wei 1989)."""

import numpy as np

from survdiff.survival.cox import relative_risk
from survdiff.survival.risk_sets import RiskSets


def robust_errors(
    x: np.ndarray, sets: RiskSets, coefficients: np.ndarray, covariance: np.ndarray
) -> np.ndarray:
    """The sandwich estimate, from score residuals with Breslow's ties."""
    risk = relative_risk(x, coefficients)
    totals = np.maximum(sets.at_risk(risk, np.ones(len(x))), 1e-100)
    means, jumps = sets.at_risk(risk, x) / totals[:, None], sets.tied / totals
    hazard, weighted = (
        np.insert(each.cumsum(0), 0, 0, 0) for each in (jumps[:, None], jumps[:, None] * means)
    )
    expected = x * (hazard[sets.after] - hazard[sets.first]) - (weighted[sets.after] - weighted[sets.first])
    residuals = sets.event[:, None] * (x - means[sets.after - 1]) - risk[:, None] * expected
    return np.sqrt(np.square(residuals @ covariance).sum(0))
