"""The curves behind the survival plot, on a grid, for both languages to draw."""

import numpy as np
import pandas as pd

from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.curve_gaps import time_grid
from survdiff.evaluation.verdicts import Z
from survdiff.survival.curves import cumulative_incidence, greenwood, kaplan_meier
from survdiff.survival.risk_sets import RiskSets


def survival_curves(comparison: Comparison) -> pd.DataFrame:
    """Columns: source, time, survival, conf_low, conf_high."""
    outcome, grid, parts = comparison.outcome, time_grid(comparison, 1), []
    for source, values in comparison.tables.items():
        time, cause, entry = outcome.follow_up(values)
        sets = RiskSets(time, cause > 0, entry)
        survival = kaplan_meier(sets).at(grid)
        # On the log scale, as in R's survfit.
        factor = np.exp(Z * np.sqrt(greenwood(sets).at(grid)))
        band = {"conf_low": survival / factor, "conf_high": np.minimum(survival * factor, 1)}
        parts.append(pd.DataFrame({"source": source, "time": grid, "survival": survival} | band))
    return pd.concat(parts, ignore_index=True)


def incidence_curves(comparison: Comparison, values: np.ndarray, grid: np.ndarray) -> dict[str, np.ndarray]:
    follow_up, causes = comparison.outcome.follow_up(values), range(1, len(comparison.outcome.causes) + 1)
    return {comparison.cause_name(cause): cumulative_incidence(follow_up, cause).at(grid) for cause in causes}
