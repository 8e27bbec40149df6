"""The plain averages that calibration matches: covariate margins, and events and censorings over time."""

from dataclasses import dataclass

import numpy as np

from survdiff.tables.outcome import Outcome
from survdiff.tables.schema import Schema

FEWEST_PATIENTS = 5
PATIENTS_PER_INTERVAL = 20
MOST_TIME_INTERVALS = 12
MOST_MOMENTS = 500


@dataclass(frozen=True)
class Moment:
    """A function of one column: x − value (0 if missing), x = value, x ≤ value, or that x is missing."""

    kind: str  # mean, equals, at_most or missing
    column: int
    value: float = 0.0
    cause: int | None = None  # counts only the patients with this outcome

    def __call__(self, values: np.ndarray, cause: np.ndarray) -> np.ndarray:
        column = values[:, self.column]
        if self.kind == "mean":
            return np.where(np.isnan(column), 0, column - self.value)
        if self.kind == "missing":
            return np.isnan(column)
        holds = column == self.value if self.kind == "equals" else column <= self.value
        return holds if self.cause is None else holds & (cause == self.cause)


def choose_moments(schema: Schema, real: np.ndarray, pool: np.ndarray) -> list[Moment]:
    """Cut points come from the generated pool. A wide table keeps the moments that come first here."""
    outcome = schema.outcome
    means, shares, quartiles = [], [], []
    for j, (codec, column) in enumerate(zip(schema.frame.codecs, schema.columns, strict=True)):
        shares += [Moment("missing", j)] if column.missing_share > 0 else []
        shares += [Moment("equals", j, level) for level in _common(real[:, j], column.levels, column.states)]
        drawn = pool[~np.isnan(pool[:, j]), j]
        if (
            codec.kind == "label"
            or j in (outcome.time, outcome.event)
            or len(drawn) == 0
            or column.states == 2 == len(column.levels)
        ):
            continue
        means += [Moment("mean", j, float(drawn.mean()))] if np.ptp(drawn) > 0 else []
        if column.scale is not None:
            quartiles += [
                Moment("at_most", j, cut) for cut in np.unique(np.quantile(drawn, [0.25, 0.5, 0.75])).tolist()
            ]

    cause = outcome.cause_of(real)
    moments = [*_time_grid(outcome, cause, pool), *means, *shares, *quartiles]
    return [moment for moment in moments[: 2 * MOST_MOMENTS] if _supported(moment, real, cause)][
        :MOST_MOMENTS
    ]


def _common(column: np.ndarray, levels: list[float], states: int) -> list[float]:
    seen, counts = np.unique(column, return_counts=True) if levels else (np.empty(0), np.empty(0))
    common = seen[(counts >= FEWEST_PATIENTS) & np.isin(seen, levels)].tolist()
    return common[1:] if len(common) == states else common


def _time_grid(outcome: Outcome, real_cause: np.ndarray, pool: np.ndarray) -> list[Moment]:
    moments, pool_cause = [], outcome.cause_of(pool)
    for cause in np.unique(pool_cause).tolist():
        patients = int(np.count_nonzero(real_cause == cause))
        intervals = min(max(patients // PATIENTS_PER_INTERVAL, 1), MOST_TIME_INTERVALS)
        # The late intervals are narrower, since there each patient moves the survival curve most.
        cuts = np.quantile(
            pool[pool_cause == cause, outcome.time], 1 - (np.arange(1, intervals) / intervals) ** 1.6
        )
        moments += [Moment("at_most", outcome.time, cut, cause) for cut in np.unique(cuts).tolist()]
    return moments


def _supported(moment: Moment, real: np.ndarray, cause: np.ndarray) -> bool:
    """Matching a share that rests on very few patients would single them out."""
    if moment.kind == "mean":
        return int(np.count_nonzero(~np.isnan(real[:, moment.column]))) >= FEWEST_PATIENTS
    return FEWEST_PATIENTS <= int(np.count_nonzero(moment(real, cause))) <= len(real) - FEWEST_PATIENTS
