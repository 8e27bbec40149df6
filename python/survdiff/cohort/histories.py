"""Several rows a patient, and how to read them as intervals at risk."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from survdiff.cohort.outcome import Outcome


@dataclass(frozen=True)
class Histories:
    """Each patient's rows lie together, in the order of time."""

    values: np.ndarray
    sizes: np.ndarray  # each patient's number of rows

    @cached_property
    def owner(self) -> np.ndarray:
        """Each row's patient."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def first(self) -> np.ndarray:
        """Each patient's first row."""
        return self.sizes.cumsum() - self.sizes

    @cached_property
    def last(self) -> np.ndarray:
        return self.sizes.cumsum() - 1

    @cached_property
    def number(self) -> np.ndarray:
        """Each row's place among its patient's, from 0."""
        return np.arange(len(self.values)) - self.first[self.owner]

    @cached_property
    def is_last(self) -> np.ndarray:
        return self.number == self.sizes[self.owner] - 1

    def of(self, patients: np.ndarray) -> "Histories":
        sizes = self.sizes[patients]
        rows = np.arange(sizes.sum()) + np.repeat(self.first[patients] - sizes.cumsum() + sizes, sizes)
        return Histories(self.values[rows], sizes)

    def totals(self, column: np.ndarray) -> np.ndarray:
        return np.bincount(self.owner, column, len(self.sizes))

    def patients_with(self, rows: np.ndarray) -> int:
        return int(np.count_nonzero(self.totals(rows)))

    def earlier_total(self, column: np.ndarray) -> np.ndarray:
        """The sum over the patient's rows before each."""
        running = np.cumsum(column) - column
        return running - running[self.first][self.owner]

    def last_known(self, column: np.ndarray) -> np.ndarray:
        """The patient's latest value before each row, or NaN."""
        latest = np.maximum.accumulate(np.where(np.isnan(column), -1, np.arange(len(column))))
        before = np.r_[-1, latest][:-1]
        return np.where(before >= self.first[self.owner], column[before], np.nan)

    def one_each(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One of these rows at random from each patient who has any, so that patients are the unit."""
        shuffled = rng.permutation(np.flatnonzero(rows))
        return shuffled[np.unique(self.owner[shuffled], return_index=True)[1]]


def joined(parts: list[Histories]) -> Histories:
    return Histories(np.concatenate([p.values for p in parts]), np.concatenate([p.sizes for p in parts]))


@dataclass(frozen=True)
class Timeline:
    """With `visit`, each row is a visit and repeats the final outcome. Otherwise each is an interval."""

    outcome: Outcome
    visit: int | None

    @property
    def start(self) -> int:
        start = self.outcome.entry if self.visit is None else self.visit
        assert start is not None
        return start

    @property
    def counting_outcome(self) -> Outcome:
        """The outcome of the rows that `counting_process` gives."""
        outcome = self.outcome
        return Outcome(outcome.time, outcome.event, self.start, outcome.censored, outcome.causes)

    def stops(self, histories: Histories) -> np.ndarray:
        """A visit's values hold until the next."""
        time = histories.values[:, self.outcome.time]
        if self.visit is None:
            return time
        return np.where(histories.is_last, time, np.roll(histories.values[:, self.visit], -1))

    def causes(self, histories: Histories) -> np.ndarray:
        """The event at each row's end, or 0."""
        cause = self.outcome.cause_of(histories.values)
        return cause if self.visit is None else cause * histories.is_last

    def states(self, histories: Histories) -> np.ndarray:
        """The patient's latest event before each row, or 0."""
        cause = self.causes(histories)
        return np.nan_to_num(histories.last_known(np.where(cause > 0, cause, np.nan))).astype(np.int64)

    def counting_process(self, histories: Histories) -> Histories:
        """One row an interval at risk, as `tmerge` would write the visits. A patient may have none."""
        if self.visit is None:
            return histories
        outcome, values, stop = self.outcome, histories.values.copy("F"), self.stops(histories)
        # A visit at the very end holds for no time, so the event belongs to the visit before it.
        values[stop < values[:, outcome.time], outcome.event] = outcome.censored[0]
        values[:, outcome.time] = stop
        if outcome.entry is not None:
            values[:, self.visit] = np.maximum(values[:, self.visit], values[:, outcome.entry])
        at_risk = values[:, self.visit] < stop
        return replace(histories, values=values[at_risk], sizes=histories.totals(at_risk).astype(np.intp))


def varying_columns(histories: Histories) -> list[int]:
    """Those that differ within some patient. A missing value differs from a recorded one."""
    later = np.flatnonzero(histories.number > 0)
    return [
        j for j, column in enumerate(histories.values.T) if differs(column[later], column[later - 1]).any()
    ]


def differs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first != second) & ~(np.isnan(first) & np.isnan(second))
