"""What the models of a linked table know of each patient.

The outcome is among it. Rows that are drawn given the outcome predict it as the real ones do, just as
covariates do that are imputed from the status and the cumulative hazard.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from survdiff.cohort.outcome import Outcome
from survdiff.columns.codecs import SECONDS_A_DAY, Codec
from survdiff.encoding.column import MISSING
from survdiff.encoding.schema import Schema
from survdiff.linked.margins import EXTREME_RANK

MOST_LEVELS = 32  # of a column whose levels each get an effect; more are centres or diagnoses


@dataclass(frozen=True)
class Patients:
    values: np.ndarray  # their own rows, with dates and durations in days
    features: np.ndarray
    sources: list[int]  # each feature's column, or -1 for a summary of an earlier table
    start: np.ndarray  # of the time in which a row can lie
    end: np.ndarray
    cause: np.ndarray  # 0 for a censored patient
    covariates: list[int] = field(default_factory=list)  # in a fit, the features that precede the outcome

    @property
    def event(self) -> np.ndarray:
        return self.cause > 0

    def __len__(self) -> int:
        return len(self.end)

    def of(self, chosen: np.ndarray) -> "Patients":
        parts = (self.start, self.end, self.cause)
        return Patients(self.values[chosen], self.features[chosen], self.sources, *(x[chosen] for x in parts))

    def with_summaries(self, summaries: np.ndarray) -> "Patients":
        features, sources = np.c_[self.features, summaries], self.sources + [-1] * summaries.shape[1]
        return replace(self, features=features, sources=sources)

    def features_of(self, columns: list[int]) -> list[int]:
        return [k for j in columns for k, source in enumerate(self.sources) if source == j]


def day_lengths(codecs: list[Codec]) -> np.ndarray:
    return np.array([SECONDS_A_DAY if codec.kind in ("date", "duration") else 1.0 for codec in codecs])


def patients_of(schema: Schema, rows: np.ndarray, columns: list[int]) -> Patients:
    """With the features of these columns."""
    outcome, features, sources = schema.outcome, [], []
    event = outcome.cause_of(rows) > 0
    for j in columns:
        column, values, own = schema.columns[j], np.ascontiguousarray(rows[:, j]), []
        if column.scale is not None:
            own.append(np.where(np.isnan(values), 0, column.scores_of(np.nan_to_num(values), EXTREME_RANK)))
        if len(column.levels) <= MOST_LEVELS:
            two = len(column.levels) == 2 and column.scale is None
            own += [(values == level) - 0.0 for level in column.levels[two:]]
        if MISSING in column.other_states:
            own.append(np.isnan(values) - 0.0)
        if j == outcome.time and column.scale is not None:
            share = values / max(column.scale.values[-1], 1e-12)
            own += [share, share * event, own[0] * event]
        features += own
        sources += [j] * len(own)
    matrix = np.array(features).reshape(len(features), len(rows)).T
    return replace(bare_patients(schema.frame.codecs, outcome, rows), features=matrix, sources=sources)


def bare_patients(codecs: list[Codec], outcome: Outcome, rows: np.ndarray) -> Patients:
    """Without features."""
    days = rows / day_lengths(codecs)
    start = np.full(len(rows), -np.inf) if outcome.entry is None else days[:, outcome.entry]
    return Patients(days, days[:, :0], [], start, days[:, outcome.time], outcome.cause_of(rows))
