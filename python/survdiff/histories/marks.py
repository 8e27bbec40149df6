"""What a row's place in its history says, as further columns beside the user's."""

from dataclasses import dataclass

import numpy as np

from survdiff.cohort.histories import Histories, Timeline
from survdiff.columns.codecs import Codec

_NAMES = [
    "the count of earlier rows",
    "the count of earlier events",
    "the state",
    "the time since the first row",
    "the mark of the last row",
    "the time off risk after the row",
]


@dataclass(frozen=True)
class Tally:
    """The count of a patient's earlier rows that have this value."""

    column: int
    value: float


@dataclass(frozen=True)
class Marks:
    timeline: Timeline
    width: int  # the user's columns, after which the marks come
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
        return self.width + len(_NAMES) + len(self.tallies)

    @property
    def tallied(self) -> list[int]:
        return list(range(self.width + len(_NAMES), self.size))

    @property
    def ending(self) -> list[int]:
        """The columns that say how a row ends. A visit's end is the next visit."""
        outcome = self.timeline.outcome
        return [self.last] + [outcome.time, outcome.event] * (self.timeline.visit is None)

    def codecs(self, own: list[Codec]) -> list[Codec]:
        """The user's, and one for each mark, so that a rule's sentence can name it."""
        tallied = [
            f"the count of earlier rows where {own[each.column].name} is {own[each.column].show(each.value)}"
            for each in self.tallies
        ]
        kinds = dict.fromkeys([self.elapsed, self.pause], own[self.timeline.start].kind)
        return own + [
            Codec(name, kinds.get(j, "number"), {"name": "float64"})
            for j, name in enumerate(_NAMES + tallied, self.width)
        ]

    def first_rows(self, values: np.ndarray) -> np.ndarray:
        return np.c_[values, np.zeros((len(values), self.size - self.width))]

    def carry(self, before: np.ndarray, rows: np.ndarray) -> None:
        """Fill in the marks that follow from the row before and this one's start, in place."""
        timeline = self.timeline
        cause = timeline.outcome.cause_of(before) * (timeline.visit is None)
        rows[:, self.number] = before[:, self.number] + 1
        rows[:, self.events] = before[:, self.events] + (cause > 0)
        rows[:, self.state] = np.where(cause > 0, cause, before[:, self.state])
        rows[:, self.elapsed] = before[:, self.elapsed] + rows[:, timeline.start] - before[:, timeline.start]
        for j, tally in zip(self.tallied, self.tallies, strict=True):
            rows[:, j] = before[:, j] + (before[:, tally.column] == tally.value)

    def added_to(self, histories: Histories) -> Histories:
        values, timeline = self.first_rows(histories.values), self.timeline
        for number in range(1, histories.sizes.max(initial=0)):
            index = histories.first[histories.sizes > number] + number
            rows = values[index]
            self.carry(values[index - 1], rows)
            values[index] = rows
        pause = np.roll(values[:, timeline.start], -1) - timeline.stops(histories)
        values[:, self.last], values[:, self.pause] = (
            histories.is_last,
            np.where(histories.is_last, np.nan, pause),
        )
        return Histories(values, histories.sizes)
