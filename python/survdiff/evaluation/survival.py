"""How alike survival, censoring and the patients who have events are."""

from typing import NamedTuple

import numpy as np

from survdiff.evaluation.fidelity import Yardstick
from survdiff.tables.comparison import Comparison
from survdiff.tables.outcome import Outcome

GRID_POINTS = 200
RELIABLE_FOLLOW_UP = 0.95  # the quantile of time beyond which a curve rests on a handful of patients
EVENT_INTERVALS = 5


class Curve(NamedTuple):
    times: np.ndarray
    values: np.ndarray
    start: float

    def at(self, grid: np.ndarray) -> np.ndarray:
        return np.r_[self.start, self.values][np.searchsorted(self.times, grid, "right")]

    def area(self, horizon: float) -> float:
        edges = np.r_[0, self.times[self.times < horizon], horizon]
        return float(np.diff(edges) @ self.at(edges[:-1]))


def life_table(values: np.ndarray, outcome: Outcome, event: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each distinct time, with its events and its number at risk."""
    times, index, leaving = np.unique(values[:, outcome.time], return_inverse=True, return_counts=True)
    at_risk = leaving[::-1].cumsum()[::-1]
    if (entry := outcome.entry_of(values)) is not None:
        at_risk = at_risk - (len(entry) - np.searchsorted(np.sort(entry), times))
    return times, np.bincount(index, event), at_risk


def kaplan_meier(values: np.ndarray, outcome: Outcome, event: np.ndarray) -> Curve:
    """With delayed entry, lifelines refuses a curve that ends early and scikit-survival takes n² time."""
    times, events, at_risk = life_table(values, outcome, event)
    return Curve(times, np.cumprod(1 - events / at_risk), start=1)


def incidence(values: np.ndarray, outcome: Outcome, survival: Curve, cause: int) -> Curve:
    """Aalen-Johansen: each drop in overall survival is shared among the causes of that time's events.

    The libraries' versions lack either delayed entry or exact ties.
    """
    causes, step = outcome.cause_of(values), np.searchsorted(survival.times, values[:, outcome.time])
    own, every = (np.bincount(step, events, len(survival.times)) for events in (causes == cause, causes > 0))
    drops = -np.diff(survival.values, prepend=1)
    return Curve(survival.times, np.cumsum(drops * own / np.maximum(every, 1)), start=0)


def time_grid(comparison: Comparison, quantile: float = RELIABLE_FOLLOW_UP) -> np.ndarray:
    return np.linspace(0, np.quantile(comparison.real[:, comparison.outcome.time], quantile), GRID_POINTS)


def curve_gaps(comparison: Comparison, real: np.ndarray, synthetic: np.ndarray) -> dict[str, float]:
    outcome, reliable, whole = comparison.outcome, time_grid(comparison), time_grid(comparison, 1)
    tables, horizon = (real, synthetic), whole[-1]
    survival = [kaplan_meier(table, outcome, outcome.cause_of(table) > 0) for table in tables]
    censoring = [kaplan_meier(table, outcome, outcome.cause_of(table) == 0) for table in tables]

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
            largest_gap(
                [
                    incidence(table, outcome, curve, cause)
                    for table, curve in zip(tables, survival, strict=True)
                ]
            )
            for cause in range(1, len(outcome.causes) + 1)
        )
    return gaps


def event_time_divergence(
    comparison: Comparison, yardstick: Yardstick, real: np.ndarray, synthetic: np.ndarray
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
            distances.append(yardstick.js_paper(groups[0], groups[1], comparison.covariates))
    # An interval that one table leaves empty counts as the mean of the others, not as agreement.
    return EVENT_INTERVALS * float(np.mean(distances)) if distances else np.nan
