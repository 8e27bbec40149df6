"""The rows of a linked table, and the quantities of a row from which a column may follow."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from survdiff.cohort.cohort import Cohort
from survdiff.linked.patients import Patients

OPERANDS = (
    "column", "patient", "feature", "clock", "remaining", "window", "number", "turn", "at_baseline",
    "baseline", "sign", "difference", "missing", "study_day",
)  # fmt: skip
BASELINES = (-np.inf, 0.0, 1.0)  # the first row of its kind, or the last one up to day 0 or day 1


@dataclass(frozen=True)
class Operand:
    kind: str
    first: int = 0
    second: int = 0


@dataclass(frozen=True, eq=False)
class Rows:
    """In the order of patient and time. Dates and durations are in days, and study days have a day 0."""

    cohort: Cohort
    patients: Patients
    clock: np.ndarray
    kind: np.ndarray
    visit: np.ndarray
    window: np.ndarray
    _known: dict[Operand, np.ndarray] = field(default_factory=dict, init=False)

    @property
    def values(self) -> np.ndarray:
        return self.cohort.rows

    @property
    def owner(self) -> np.ndarray:
        return self.cohort.owner

    @cached_property
    def series(self) -> np.ndarray:
        """A number for each patient's rows of one kind."""
        return np.unique(self.owner * (self.kind.max(initial=0) + 1) + self.kind, return_inverse=True)[1]

    @cached_property
    def previous(self) -> np.ndarray:
        """The row before each in its series, or -1."""
        order, before = np.argsort(self.series, kind="stable"), np.full(len(self.clock), -1)
        same = np.diff(self.series[order]) == 0
        before[order[1:][same]] = order[:-1][same]
        return before

    def __getitem__(self, operand: Operand) -> np.ndarray:
        """An operand is asked for only once its columns are final."""
        if operand.kind == "column":
            return self.values[:, operand.first]
        if operand.kind == "study_day":
            return self.values[:, operand.first] - (self.values[:, operand.first] <= 0)
        if operand.kind in ("patient", "feature"):
            return self.some(operand, slice(None))
        if operand not in self._known:
            self._known[operand] = np.asarray(self._work_out(operand), float)
        return self._known[operand]

    def some(self, operand: Operand, rows: np.ndarray | slice) -> np.ndarray:
        if operand.kind in ("patient", "feature"):
            own = self.patients.values if operand.kind == "patient" else self.patients.features
            return own[self.owner[rows], operand.first]
        return self[operand][rows]

    def _work_out(self, operand: Operand) -> np.ndarray:
        first, second, values = operand.first, operand.second, self.values
        match operand.kind:
            case "remaining":
                return self.patients.end[self.owner] - self.clock
            case "number":
                return self.cohort.number
            case "turn":
                return places_in(self.series)
            case "at_baseline":
                return self._baseline_rows(second, np.ones(len(values), bool)) == np.arange(len(values))
            case "baseline":
                return np.r_[values[:, first], np.nan][
                    self._baseline_rows(second, ~np.isnan(values[:, first]))
                ]
            case "sign":
                return np.sign(values[:, first] - values[:, second])
            case "difference":
                return values[:, first] - values[:, second]
            case "missing":
                return np.isnan(values[:, first])
        return self.clock if operand.kind == "clock" else self.window

    def _baseline_rows(self, definition: int, recorded: np.ndarray) -> np.ndarray:
        rows, chosen = (
            baseline_rows(self.series, self.clock, recorded, definition),
            np.full(len(recorded), -1),
        )
        chosen[self.series[rows]] = rows
        return chosen[self.series]


def baseline_rows(groups: np.ndarray, clock: np.ndarray, recorded: np.ndarray, definition: int) -> np.ndarray:
    """One for each group that has any."""
    rows = (
        np.flatnonzero(recorded & (clock <= BASELINES[definition]))[::-1]
        if definition
        else np.flatnonzero(recorded)
    )
    return rows[np.unique(groups[rows], return_index=True)[1]]


def turns(number: np.ndarray) -> list[np.ndarray]:
    """The rows that come first for their patient, those that come second, and so on."""
    return np.split(np.argsort(number, kind="stable"), np.cumsum(np.bincount(number))[:-1])


def key_codes(columns: list[np.ndarray]) -> np.ndarray:
    """One number for each combination of values, missing ones included."""
    codes = np.zeros(len(columns[0]), int)
    for column in columns:
        own, seen = pd.factorize(column, use_na_sentinel=False)
        codes = pd.factorize(codes * len(seen) + own)[0]
    return codes


def first_of(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    _, first, index = np.unique(groups, return_index=True, return_inverse=True)
    return values[first[index]]


def places_in(groups: np.ndarray) -> np.ndarray:
    """Each row's place in its group, from 0."""
    return pd.Series(groups).groupby(groups).cumcount().to_numpy()
