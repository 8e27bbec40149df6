"""Constant columns that tell of the rows, as `tmerge` leaves them: an event's time, or a count of events.

They are drawn with the patient, so the rows must then bear them out.
"""

from dataclasses import dataclass

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.cohort.timeline import Timeline
from survdiff.columns.codecs import Codec
from survdiff.histories.added_columns import AddedColumns
from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.combinations import Combination, Condition
from survdiff.rules.rule import MOST_VIOLATIONS

MOST_CHANCE = 0.5  # of meeting another patient's value, as in a table with a row for every month


@dataclass(frozen=True)
class KnownCounts:
    """The times at which a row must stop are `AddedColumns.milestones`."""

    other_stops: bool = True  # whether rows also stop elsewhere
    event_count: int | None = None
    row_count: int | None = None

    @property
    def counts(self) -> list[int]:
        return [j for j in (self.event_count, self.row_count) if j is not None]

    def sentences(self, added: AddedColumns, codecs: list[Codec]) -> list[str]:
        counts = {"events": self.event_count, "rows": self.row_count}
        return [f"A row ends at {codecs[j].name}, if that is within follow-up." for j in added.milestones] + [
            f"{codecs[j].name} is the patient's number of {what}."
            for what, j in counts.items()
            if j is not None
        ]

    def outstanding(
        self, rows: np.ndarray, added: AddedColumns, final: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The events and the rows that must still come before the last row, or NaN for any number."""
        events, more = (
            np.full(len(rows), np.nan) if j is None else rows[:, j]
            for j in (self.event_count, self.row_count)
        )
        return events - (final > 0) - rows[:, added.events], more - 1 - rows[:, added.number]


def find_milestones(
    histories: Cohort, timeline: Timeline, codecs: list[Codec], constant: list[int]
) -> list[int]:
    stops, inner, own = timeline.stops(histories), ~histories.is_last, histories.rows[histories.first]
    start, end = own[:, timeline.start], stops[histories.last]

    def share_met(times: np.ndarray) -> float:
        within = (start < times) & (times < end)
        met = histories.totals(inner & (stops == times[histories.owner])) > 0
        return float(met[within].mean()) if within.sum() >= SMALLEST_GROUP else 0.0

    return [
        j
        for j in constant
        if codecs[j].kind == codecs[timeline.start].kind
        and share_met(own[:, j]) >= 1 - MOST_VIOLATIONS
        and share_met(np.roll(own[:, j], 1)) < MOST_CHANCE
    ]


def find_known_counts(
    extended: Cohort, added: AddedColumns, codecs: list[Codec], constant: list[int]
) -> KnownCounts:
    own = extended.rows[extended.first]

    def column_of(count: np.ndarray) -> int | None:
        by_chance = np.count_nonzero(count != np.roll(count, 1))
        clear = [
            j
            for j in constant
            if codecs[j].kind == "number" and np.mean(own[:, j] != count) <= MOST_VIOLATIONS
        ]
        return (
            clear[0]
            if clear and by_chance >= max(2 * SMALLEST_GROUP, 10 * MOST_VIOLATIONS * len(own))
            else None
        )

    recurring = extended.rows[:, added.events].any()
    elsewhere = ~extended.is_last & ~(extended.rows[:, added.met] == 1).any(1)
    return KnownCounts(
        not added.milestones or extended.patients_with(elsewhere) >= SMALLEST_GROUP,
        column_of(extended.totals(added.timeline.causes(extended) > 0)) if recurring else None,
        column_of(extended.sizes),
    )


def milestone_rules(extended: Cohort, added: AddedColumns, closing: list[int]) -> list[Combination]:
    """The status or flag that goes with a milestone, and with no other stop."""
    rules = []
    for flag in added.met:
        met = extended.rows[:, flag] == 1
        for j in closing:
            values, counts = np.unique(extended.rows[met, j], return_counts=True)
            usual = (float(values[counts.argmax()]),)
            for rule in (
                Combination(Condition(flag, "among", (1.0,)), Condition(j, "other", usual)),
                Combination(Condition(flag, "among", (0.0,)), Condition(j, "among", usual)),
            ):
                judged = rule.first.true_in(extended.rows)
                usual_here = extended.rows[~extended.is_last, j] == usual[0]
                telling = counts.max() >= max(SMALLEST_GROUP, usual_here.sum() / 2) and not usual_here.all()
                if telling and rule.broken(extended.rows).sum() <= MOST_VIOLATIONS * min(
                    judged.sum(), met.sum()
                ):
                    rules.append(rule)
    return rules
