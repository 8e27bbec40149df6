"""The rows and the clock of one survival analysis. Whatever it finds in them is summed by patient."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from survdiff.cohort.cohort import Cohort
from survdiff.cohort.endpoints import successions
from survdiff.cohort.outcome import Outcome
from survdiff.cohort.timeline import Timeline
from survdiff.columns.codecs import Codec
from survdiff.runtime.tensors import Array, takes_arrays

FEWEST_LATER_EVENTS = 30  # with fewer, survival after an event says little of the population
MOST_TIES = 0.03  # of the later events; with more, the earlier endpoint includes the later one


@dataclass(frozen=True)
class View:
    """An outcome in the patients' own rows, where it is known, or by `timeline` in their intervals."""

    outcome: Outcome
    after: Outcome | None = None  # an earlier event, from which the outcome is timed
    with_ties: bool = False  # whether a patient counts whose follow-up ends at that event
    timeline: Timeline | None = None
    state: int | None = None  # in which the intervals are spent; by default any
    weights: int | None = None  # the column of sampling weights by which patients count

    @takes_arrays
    def of(self, cohort: Cohort) -> Cohort:
        """The same patients, with the rows that this analysis reads."""
        # None stands for the cohort itself, which would otherwise keep itself in memory.
        seen = cohort.remembered(self._key, lambda: None if (read := self._read(cohort)) is cohort else read)
        return cohort if seen is None else seen

    @cached_property
    def _key(self) -> str:
        return repr(self)

    def _read(self, cohort: Cohort) -> Cohort:
        if (timeline := self.timeline) is not None:
            intervals = (
                cohort
                if timeline.visit is None
                else cohort.remembered("intervals", lambda: timeline.counting_process(cohort))
            )
            return (
                intervals if self.state is None else intervals.where(timeline.states(intervals) == self.state)
            )
        own = cohort.own_rows
        own = own if self.weights is None else Cohort.flat(own.rows, own.rows[:, self.weights])
        time = own.rows[:, self.outcome.time]
        known = ~(time + own.rows[:, self.outcome.event]).isnan()
        if self.after is None:
            return own if known.all() else own.where(known)
        known &= (torch.le if self.with_ties else torch.lt)(own.rows[:, self.after.time], time)
        later = own.where(known & (self.after.cause_of(own.rows) > 0))
        later.rows[:, self.outcome.time] -= later.rows[:, self.after.time]
        return later

    def name(self, codecs: list[Codec]) -> str:
        time = str(codecs[self.outcome.time].name)
        return time if self.after is None else f"{time} after {codecs[self.after.time].name}"


class RowFeatures(ABC):
    """Functions of one row. Outside a view, that is the patient's own."""

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def __call__(self, values: Array) -> Array:
        """(size, rows), in single precision."""

    def by_patient(self, cohort: Cohort) -> Tensor:
        return self.by_row(cohort.own_rows)

    def by_row(self, cohort: Cohort) -> Tensor:
        """The cohort may remember what other features have worked out."""
        return self(cohort.rows)


@dataclass(frozen=True)
class Viewed:
    """Features of the rows in a view, summed by patient."""

    view: View
    features: RowFeatures

    @property
    def size(self) -> int:
        return self.features.size

    def by_patient(self, cohort: Cohort) -> Tensor:
        seen = self.view.of(cohort)
        totals = seen.totals(self.features.by_row(seen))
        return totals if seen.weight is None else totals * seen.weight.float()


def reason_views(outcome: Outcome, real: np.ndarray) -> dict[float, View]:
    """By status code: each reason for censoring, or part of a cause, as if it were the event."""
    codes = [code for group in (outcome.censored, *outcome.causes) for code in group]
    return {
        code: View(
            Outcome(outcome.time, outcome.event, outcome.entry, [c for c in codes if c != code], [[code]])
        )
        for code in outcome.reasons(real)
    }


def later_survival(outcome: Outcome, real: np.ndarray) -> list[View]:
    """Each endpoint from the event of an earlier one, such as death after recurrence."""
    views = []
    for first, second in successions(outcome, real):
        view = View(replace(second, entry=None), first, with_ties=True)
        time, cause, _ = view.outcome.follow_up(view.of(Cohort.flat(real)).rows)
        followed = time[cause > 0] > 0
        if followed.sum() >= FEWEST_LATER_EVENTS:
            # A death without progression ends progression-free survival, and starts nothing.
            views.append(replace(view, with_ties=bool(followed.mean() >= 1 - MOST_TIES)))
    return views
