"""All that a model knows of its histories, but the weights."""

from dataclasses import dataclass, field, replace

from survdiff.cohort.timeline import Timeline
from survdiff.columns.codecs import Codec
from survdiff.histories.added_columns import AddedColumns
from survdiff.histories.known_counts import KnownCounts
from survdiff.histories.processes import Process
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

    def followers(self, in_own_row: set[int]) -> set[int]:
        """The columns that follow from others or tell of the outcome, given those that do in the own row."""
        derived = (
            rule for rule in self.rules.derivations if not self.added.says_only_when(rule.columns[:-1])
        )
        return (in_own_row - {process.position for process in self.opening}).union(
            (rule.target for rule in derived),
            (process.position for process in self.closing),
            self.added.milestones,
            self.known_counts.counts,
        )

    def sentences(self, codecs: list[Codec]) -> list[str]:
        codecs = self.added.codecs(codecs)
        of_processes = filter(None, (process.sentence(codecs) for process in self.processes))
        listed = [rule for rule in self.rules.combinations if rule.first.column not in self.added.met]
        rules = replace(self.rules, combinations=listed, required=self.across_rows)
        return [*of_processes, *self.known_counts.sentences(self.added, codecs), *rules.sentences(codecs)]
