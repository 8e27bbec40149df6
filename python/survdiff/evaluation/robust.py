"""Standard errors of a Cox model that hold when the model is wrong (Lin and Wei 1989)."""

import numpy as np

from survdiff.survival.cox import relative_risk
from survdiff.survival.risk_sets import RiskSets

MOST_LEVERAGE = 0.9


def robust_errors(
    x: np.ndarray, sets: RiskSets, coefficients: np.ndarray, covariance: np.ndarray
) -> np.ndarray:
    """The sandwich estimate from score residuals, enlarged for leverage so that it nears the jackknife's."""
    risk = relative_risk(x, coefficients)
    totals = np.maximum(sets.at_risk(risk, np.ones(len(x))), 1e-100)
    means, jumps = sets.at_risk(risk, x) / totals[:, None], sets.tied / totals
    hazard, weighted = (
        np.insert(each.cumsum(0), 0, 0, 0) for each in (jumps[:, None], jumps[:, None] * means)
    )
    expected = x * (hazard[sets.after] - hazard[sets.first]) - (weighted[sets.after] - weighted[sets.first])
    residuals = sets.event[:, None] * (x - means[sets.after - 1]) - risk[:, None] * expected
    exposure = (hazard[sets.after] - hazard[sets.first])[:, 0]
    leverage = risk * (expected @ covariance * expected).sum(1) / np.maximum(exposure, 1e-100)
    return np.sqrt(np.square(residuals @ covariance / (1 - leverage.clip(0, MOST_LEVERAGE))[:, None]).sum(0))
