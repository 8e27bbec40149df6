"""How alike survival, censoring and the patients who have events are."""

import numpy as np

from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.fidelity import ColumnMetrics
from survdiff.limits import SMALLEST_GROUP
from survdiff.survival.curves import Curve, cumulative_incidence, kaplan_meier
from survdiff.survival.risk_sets import RiskSets

GRID_POINTS = 200  # finer than a plot shows, and too coarse to give away a patient's time
RELIABLE_FOLLOW_UP = 0.95  # the quantile of time beyond which a curve rests on a handful of patients
EVENT_INTERVALS = 5  # as in the paper's Tables 7 to 9


def time_grid(comparison: Comparison, quantile: float = RELIABLE_FOLLOW_UP) -> np.ndarray:
    times = comparison.real[:, comparison.outcome.time]
    latest = np.sort(times)[-SMALLEST_GROUP] if comparison.from_histories else np.inf
    return np.linspace(0, min(np.quantile(times, quantile), latest), GRID_POINTS)


def curve_gaps(comparison: Comparison, real: np.ndarray, synthetic: np.ndarray) -> dict[str, float]:
    outcome, reliable, whole = comparison.outcome, time_grid(comparison), time_grid(comparison, 1)
    tables, horizon = (real, synthetic), whole[-1]
    follow_ups = [outcome.follow_up(table) for table in tables]
    survival = [kaplan_meier(RiskSets(time, cause > 0, entry)) for time, cause, entry in follow_ups]
    censoring = [kaplan_meier(RiskSets(time, cause == 0, entry)) for time, cause, entry in follow_ups]

    def largest_gap(curves: list[Curve]) -> float:
        return float(np.abs(curves[0].at(reliable) - curves[1].at(reliable)).max())

    gaps = {
        "km_gap": largest_gap(survival),
        "km_mse": float(np.mean((survival[0].at(whole) - survival[1].at(whole)) ** 2)),
        "rmst_gap": abs(survival[0].area(horizon) - survival[1].area(horizon)) / (horizon or 1),
        "censoring_gap": largest_gap(censoring),
    }
    if len(outcome.causes) > 1:
        gaps["incidence_gap"] = max(
            largest_gap([cumulative_incidence(follow_up, cause) for follow_up in follow_ups])
            for cause in range(1, len(outcome.causes) + 1)
        )
    return gaps


def event_time_divergence(
    comparison: Comparison, metrics: ColumnMetrics, real: np.ndarray, synthetic: np.ndarray
) -> float:
    """The paper's Tables 7 to 9: its JS over covariates, summed over five equal intervals of event times."""
    outcome = comparison.outcome
    times = comparison.real[outcome.cause_of(comparison.real) > 0, outcome.time]
    cuts = np.linspace(times.min(), times.max(), EVENT_INTERVALS + 1)[1:-1]
    events = [table[outcome.cause_of(table) > 0] for table in (real, synthetic)]
    intervals = [np.searchsorted(cuts, table[:, outcome.time]) for table in events]
    distances = []
    for interval in range(EVENT_INTERVALS):
        groups = [table[index == interval] for table, index in zip(events, intervals, strict=True)]
        if len(groups[0]) and len(groups[1]):
            distances.append(metrics.js_paper(groups[0], groups[1], comparison.covariates))
    # An interval that one table leaves empty counts as the mean of the others, not as agreement.
    return EVENT_INTERVALS * float(np.mean(distances)) if distances else np.nan
