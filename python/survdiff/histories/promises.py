"""Constant columns that tell of the rows, as `tmerge` leaves them: an event's time, or a count of events.

They are drawn with the patient, so the rows must then bear them out.
"""

from dataclasses import dataclass

import numpy as np

from survdiff.cohort.histories import Histories, Timeline
from survdiff.columns.codecs import Codec
from survdiff.histories.marks import Marks
from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.combinations import Combination, Condition
from survdiff.rules.rule import MOST_LAPSES

MOST_CHANCE = 0.5  # of meeting another patient's value, as in a table with a row for every month


@dataclass(frozen=True)
class Promises:
    """The times at which a row must stop are `Marks.milestones`."""

    other_stops: bool = True  # whether rows also stop elsewhere
    event_count: int | None = None
    row_count: int | None = None

    @property
    def counts(self) -> list[int]:
        return [j for j in (self.event_count, self.row_count) if j is not None]

    def sentences(self, marks: Marks, codecs: list[Codec]) -> list[str]:
        counts = {"events": self.event_count, "rows": self.row_count}
        return [f"A row ends at {codecs[j].name}, if that is within follow-up." for j in marks.milestones] + [
            f"{codecs[j].name} is the patient's number of {what}."
            for what, j in counts.items()
            if j is not None
        ]

    def outstanding(self, rows: np.ndarray, marks: Marks, final: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The events and the rows that must still come before the last row, or NaN for any number."""
        events, more = (
            np.full(len(rows), np.nan) if j is None else rows[:, j]
            for j in (self.event_count, self.row_count)
        )
        return events - (final > 0) - rows[:, marks.events], more - 1 - rows[:, marks.number]


def find_milestones(
    histories: Histories, timeline: Timeline, codecs: list[Codec], constant: list[int]
) -> list[int]:
    stops, inner, own = timeline.stops(histories), ~histories.is_last, histories.values[histories.first]
    start, end = own[:, timeline.start], stops[histories.last]

    def share_met(times: np.ndarray) -> float:
        within = (start < times) & (times < end)
        met = histories.totals(inner & (stops == times[histories.owner])) > 0
        return float(met[within].mean()) if within.sum() >= SMALLEST_GROUP else 0.0

    return [
        j
        for j in constant
        if codecs[j].kind == codecs[timeline.start].kind
        and share_met(own[:, j]) >= 1 - MOST_LAPSES
        and share_met(np.roll(own[:, j], 1)) < MOST_CHANCE
    ]


def find_promises(marked: Histories, marks: Marks, codecs: list[Codec], constant: list[int]) -> Promises:
    own = marked.values[marked.first]

    def column_of(count: np.ndarray) -> int | None:
        by_chance = np.count_nonzero(count != np.roll(count, 1))
        clear = [
            j for j in constant if codecs[j].kind == "number" and np.mean(own[:, j] != count) <= MOST_LAPSES
        ]
        return (
            clear[0] if clear and by_chance >= max(2 * SMALLEST_GROUP, 10 * MOST_LAPSES * len(own)) else None
        )

    recurring = marked.values[:, marks.events].any()
    elsewhere = ~marked.is_last & ~(marked.values[:, marks.met] == 1).any(1)
    return Promises(
        not marks.milestones or marked.patients_with(elsewhere) >= SMALLEST_GROUP,
        column_of(marked.totals(marks.timeline.causes(marked) > 0)) if recurring else None,
        column_of(marked.sizes),
    )


def milestone_rules(marked: Histories, marks: Marks, closing: list[int]) -> list[Combination]:
    """The status or flag that goes with a milestone, and with no other stop."""
    rules = []
    for mark in marks.met:
        met = marked.values[:, mark] == 1
        for j in closing:
            values, counts = np.unique(marked.values[met, j], return_counts=True)
            usual = (float(values[counts.argmax()]),)
            for rule in (
                Combination(Condition(mark, "among", (1.0,)), Condition(j, "other", usual)),
                Combination(Condition(mark, "among", (0.0,)), Condition(j, "among", usual)),
            ):
                judged = rule.first.true_in(marked.values)
                usual_here = marked.values[~marked.is_last, j] == usual[0]
                telling = counts.max() >= max(SMALLEST_GROUP, usual_here.sum() / 2) and not usual_here.all()
                if telling and rule.broken(marked.values).sum() <= MOST_LAPSES * min(judged.sum(), met.sum()):
                    rules.append(rule)
    return rules
