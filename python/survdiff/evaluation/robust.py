"""Standard errors of a Cox model that hold when the model is wrong (Lin and Wei 1989)."""

import numpy as np

from survdiff.survival.cox import relative_risk
from survdiff.survival.risk_sets import RiskSets

MOST_LEVERAGE = 0.9


def robust_errors(
    x: np.ndarray,
    sets: RiskSets,
    coefficients: np.ndarray,
    covariance: np.ndarray,
    owner: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The sandwich estimate from score residuals, and the same enlarged for leverage, near the jackknife's.

    With `owner`, the residuals of each patient's rows are summed, as under `cluster(id)`.
    """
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
    influence = residuals @ covariance
    if owner is not None:
        influence = np.column_stack([np.bincount(owner, column) for column in influence.T])
        leverage = np.bincount(owner, leverage)
    enlarged = influence / (1 - leverage.clip(0, MOST_LEVERAGE))[:, None]
    return np.linalg.norm(influence, axis=0), np.linalg.norm(enlarged, axis=0)
