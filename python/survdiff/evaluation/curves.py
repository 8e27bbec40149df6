"""The curves behind the survival plot, on a grid, for both languages to draw."""

import numpy as np
import pandas as pd

from survdiff.evaluation.answers import Z
from survdiff.evaluation.survival import Curve, incidence, kaplan_meier, life_table, time_grid
from survdiff.tables.comparison import Comparison


def survival_curves(comparison: Comparison) -> pd.DataFrame:
    """Columns: source, time, survival, conf_low, conf_high."""
    outcome, grid, parts = comparison.outcome, time_grid(comparison, 1), []
    for source, values in (("real", comparison.real), ("synthetic", comparison.synthetic)):
        event = outcome.cause_of(values) > 0
        times, events, risk = life_table(values, outcome, event)
        greenwood = Curve(times, np.cumsum(events / risk / np.maximum(risk - events, 1)), start=0).at(grid)
        survival = kaplan_meier(values, outcome, event).at(grid)
        # On the log scale, as in R's survfit.
        factor = np.exp(Z * np.sqrt(greenwood))
        band = {"conf_low": survival / factor, "conf_high": np.minimum(survival * factor, 1)}
        parts.append(pd.DataFrame({"source": source, "time": grid, "survival": survival} | band))
    return pd.concat(parts, ignore_index=True)


def incidence_curves(comparison: Comparison, values: np.ndarray, grid: np.ndarray) -> dict[str, np.ndarray]:
    outcome = comparison.outcome
    overall = kaplan_meier(values, outcome, outcome.cause_of(values) > 0)
    causes = range(1, len(outcome.causes) + 1)
    return {
        comparison.cause_name(cause): incidence(values, outcome, overall, cause).at(grid) for cause in causes
    }


def at_risk(comparison: Comparison, values: np.ndarray, times: np.ndarray) -> list[int]:
    time, entry = values[:, comparison.outcome.time], comparison.outcome.entry_of(values)
    return [int(np.count_nonzero((time >= t) & (True if entry is None else entry <= t))) for t in times]
