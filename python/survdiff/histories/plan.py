"""All that a model knows of its histories, but the weights."""

from dataclasses import dataclass, field, replace

import numpy as np

from survdiff.cohort.timeline import Timeline
from survdiff.columns.codecs import Codec
from survdiff.encoding.schema import Schema
from survdiff.histories.added_columns import AddedColumns
from survdiff.histories.design import Design
from survdiff.histories.known_counts import KnownCounts
from survdiff.histories.processes import Process
from survdiff.histories.running import Running
from survdiff.histories.schedule import Schedule
from survdiff.histories.settings import CourseSettings
from survdiff.histories.transitions import Transitions
from survdiff.rules.requirements import Requirement
from survdiff.rules.rule_set import Rules


@dataclass(frozen=True)
class Resting:
    """What a closing column holds in a row that is cut short."""

    column: int
    value: float | None


@dataclass(frozen=True)
class CoursePlan:
    """A row is drawn in this order: its `opening` columns, its stop, and its `closing` columns.

    The patient's own row holds the constant columns, the first row's opening ones and the last row's closing
    ones. In a table of intervals, the status is the first closing column, and any time off risk the last.
    """

    added: AddedColumns
    opening: list[Process]
    closing: list[Process]
    resting: list[Resting]
    schedule: Schedule
    transitions: Transitions
    known_counts: KnownCounts
    rules: Rules
    row_identifiers: list[int]
    rows: int  # of the cohort, roughly
    settings: CourseSettings = field(default_factory=CourseSettings)
    running: list[Running] = field(default_factory=list)  # each after those that it follows from
    design: Design = field(default_factory=Design)

    @property
    def timeline(self) -> Timeline:
        return self.added.timeline

    @property
    def processes(self) -> list[Process]:
        return self.opening + self.closing

    @property
    def varying(self) -> list[int]:
        own = {self.timeline.start, *self.added.ending, *(process.position for process in self.processes)}
        return sorted(j for j in own if j < self.added.width)

    @property
    def from_last_row(self) -> list[int]:
        """The columns whose last value stands in the patient's own row."""
        return sorted(
            {*self.added.ending, *(process.position for process in self.closing)} & set(self.varying)
        )

    @property
    def across_rows(self) -> list[Requirement]:
        """The declared rules that the patient's own row cannot keep, as it mixes first and last values."""
        varying, last = set(self.varying), set(self.from_last_row)
        return [
            rule for rule in self.rules.required if len({j in last for j in varying & set(rule.columns)}) > 1
        ]

    @property
    def totals(self) -> set[int]:
        """The columns whose value in the patient's own row is known only once all the rows are drawn."""
        late = set(self.from_last_row)
        return {rule.target for rule in self.running if rule.window == "all" or rule.target in late}

    def rounded(self, rule: Running, values: np.ndarray, schema: Schema) -> np.ndarray:
        """Only arithmetic needs it, and a sum keeps its value even off the column's usual steps."""
        if rule.operator not in ("sum", "mean") and not rule.as_change:
            return values
        own = (process.column for process in self.processes if process.position == rule.target)
        precision = next(own, schema.columns[rule.target]).precision
        if rule.operator == "mean":
            return precision.round(values)
        return values if precision.decimals is None else values.round(precision.decimals)

    def followers(self, in_own_row: set[int]) -> set[int]:
        """The columns that follow from others or tell of the outcome, given those that do in the own row."""
        derived = (
            rule for rule in self.rules.derivations if not self.added.says_only_when(rule.columns[:-1])
        )
        return (in_own_row - {process.position for process in self.opening}).union(
            (rule.target for rule in derived),
            (process.position for process in self.closing),
            (rule.target for rule in self.running),
            self.added.milestones,
            self.known_counts.counts,
        )

    def _goes_without_saying(self, columns: list[int]) -> bool:
        """Whether a rule ties a running column only to what it is worked out from."""
        counted = dict(zip(self.added.tallied, (tally.column for tally in self.added.tallies), strict=True))
        own = {counted.get(j, j) for j in columns} - set(range(self.added.width, self.added.size))
        return any(rule.target in own and own <= {rule.target, rule.quantity.column} for rule in self.running)

    def sentences(self, codecs: list[Codec]) -> list[str]:
        codecs = self.added.codecs(codecs)
        listed = [rule for rule in self.rules.combinations if rule.first.column not in self.added.met]
        listed = [rule for rule in listed if not self._goes_without_saying(rule.columns)]
        orders = [rule for rule in self.rules.orders if not self._goes_without_saying(rule.columns)]
        rules = replace(self.rules, combinations=listed, orders=orders, required=self.across_rows)
        return [
            *self.design.sentences(self.timeline, codecs),
            *(sentence for process in self.processes for sentence in process.sentences(codecs)),
            *(rule.sentence(codecs) for rule in self.running),
            *self.known_counts.sentences(self.added, codecs),
            *rules.sentences(codecs),
        ]
