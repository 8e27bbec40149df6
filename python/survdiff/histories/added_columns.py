"""What a row's place in its history says, as further columns beside the user's."""

from dataclasses import dataclass, replace

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.cohort.timeline import Timeline
from survdiff.columns.codecs import Codec

_NAMES = [
    "the count of earlier rows",
    "the count of earlier events",
    "the state",
    "the time since the first row",
    "the flag of the last row",
    "the time off risk after the row",
]


@dataclass(frozen=True)
class Tally:
    """The count of a patient's earlier rows that have this value."""

    column: int
    value: float


@dataclass(frozen=True)
class AddedColumns:
    timeline: Timeline
    width: int  # the user's columns, after which these come
    milestones: list[int]  # constant columns with a time at which a row stops
    tallies: list[Tally]

    @property
    def number(self) -> int:
        return self.width

    @property
    def events(self) -> int:
        return self.width + 1

    @property
    def state(self) -> int:
        return self.width + 2

    @property
    def elapsed(self) -> int:
        return self.width + 3

    @property
    def last(self) -> int:
        return self.width + 4

    @property
    def pause(self) -> int:
        return self.width + 5

    @property
    def size(self) -> int:
        return self.width + len(_NAMES) + len(self.milestones) + len(self.tallies)

    @property
    def met(self) -> list[int]:
        """By milestone: whether the row stops there, or NaN in a last row."""
        return [self.width + len(_NAMES) + k for k in range(len(self.milestones))]

    @property
    def tallied(self) -> list[int]:
        return list(range(self.size - len(self.tallies), self.size))

    @property
    def ending(self) -> list[int]:
        """The columns that say how a row ends. A visit's end is the next visit."""
        outcome = self.timeline.outcome
        return [self.last, *self.met] + [outcome.time, outcome.event] * (self.timeline.visit is None)

    def says_only_when(self, columns: list[int]) -> bool:
        """Whether these columns give a row's place in its history, and nothing else of the patient."""
        return all(j >= self.width or j == self.timeline.start for j in columns)

    def codecs(self, own: list[Codec]) -> list[Codec]:
        """The user's, and one for each added column, so that a rule's sentence can name it."""
        kinds = dict.fromkeys([self.elapsed, self.pause], own[self.timeline.start].kind)
        names = _NAMES + [f"the flag of a row that ends at {own[j].name}" for j in self.milestones]
        codecs = own + [_codec(name, kinds.get(j, "number")) for j, name in enumerate(names, self.width)]
        status = own[self.timeline.outcome.event]
        states = ["no event yet", *(str(status.show(codes[0])) for codes in self.timeline.outcome.causes)]
        codecs[self.state] = replace(codecs[self.state], kind="label", json_labels=states)
        for each in self.tallies:
            counted = codecs[each.column]
            codecs.append(
                _codec(f"the count of earlier rows where {counted.name} is {counted.show(each.value)}")
            )
        return codecs

    def next_milestone(self, rows: np.ndarray, end: np.ndarray) -> np.ndarray:
        """The time by which each row must stop: a milestone after its start, or the end of follow-up."""
        times = rows[:, self.milestones]
        return np.c_[np.where(times > rows[:, [self.timeline.start]], times, np.inf), end].min(1)

    def end(self, rows: np.ndarray, stop: np.ndarray, last: np.ndarray) -> np.ndarray:
        """The columns `last` and `met`, side by side."""
        return np.c_[last, np.where(last[:, None], np.nan, rows[:, self.milestones] == stop[:, None])]

    def first_rows(self, values: np.ndarray) -> np.ndarray:
        return np.c_[values, np.zeros((len(values), self.size - self.width))]

    def carry(self, before: np.ndarray, rows: np.ndarray) -> None:
        """Fill in the columns that follow from the row before and this one's start, in place."""
        timeline = self.timeline
        cause = timeline.outcome.cause_of(before) * (timeline.visit is None)
        rows[:, self.number] = before[:, self.number] + 1
        rows[:, self.events] = before[:, self.events] + (cause > 0)
        rows[:, self.state] = np.where(cause > 0, cause, before[:, self.state])
        rows[:, self.elapsed] = before[:, self.elapsed] + rows[:, timeline.start] - before[:, timeline.start]
        for j, tally in zip(self.tallied, self.tallies, strict=True):
            rows[:, j] = before[:, j] + (before[:, tally.column] == tally.value)

    def added_to(self, histories: Cohort) -> Cohort:
        values, timeline = self.first_rows(histories.rows), self.timeline
        stops = timeline.stops(histories)
        values[:, [self.last, *self.met]] = self.end(values, stops, histories.is_last)
        for number in range(1, histories.sizes.max(initial=0)):
            index = histories.first[histories.sizes > number] + number
            rows = values[index]
            self.carry(values[index - 1], rows)
            values[index] = rows
        values[:, self.pause] = np.where(
            histories.is_last, np.nan, np.roll(values[:, timeline.start], -1) - stops
        )
        return Cohort(values, histories.sizes)


def _codec(name: str, kind: str = "number") -> Codec:
    return Codec(name, kind, {"name": "float64"})
