"""One history as a few numbers, by which calibration keeps or redraws it whole."""

from dataclasses import dataclass

import torch
from torch import Tensor

from survdiff.cohort.cohort import Cohort
from survdiff.histories.added_columns import AddedColumns
from survdiff.histories.processes import Process
from survdiff.runtime.tensors import stack_features

COUNTS = ("rows", "waits", "transitions", "any_event", "pairs_of_events", "events")
OF_PROCESSES = ("total", "squares", "changes", "slope", "pairs")


@dataclass(frozen=True)
class Covariate:
    """Whether a column of the patient's own row is above a cut."""

    column: int
    cut: float

    def holds(self, cohort: Cohort) -> Tensor:
        return (cohort.patients[:, self.column] > self.cut).double()


@dataclass(frozen=True)
class Summary:
    """`first` and `second` are a state and a cause for a count, and otherwise a process and its feature."""

    kind: str
    first: int = 0
    second: int = 0
    until: float | None = None  # only rows that stop by then count
    among: Covariate | None = None


@dataclass(frozen=True)
class Summaries:
    added: AddedColumns
    span: float  # about the longest follow-up
    processes: list[Process]
    summaries: list[Summary]

    @property
    def size(self) -> int:
        return len(self.summaries)

    def by_patient(self, cohort: Cohort) -> Tensor:
        return stack_features((self.of(each, cohort) for each in self.summaries), self.size, cohort.sizes)

    def of(self, summary: Summary, cohort: Cohort) -> Tensor:
        result = self._count(summary, cohort) if summary.kind in COUNTS else self._of_process(summary, cohort)
        return result if summary.among is None else result * summary.among.holds(cohort)

    def _count(self, summary: Summary, cohort: Cohort) -> Tensor:
        timeline = self.added.timeline
        if summary.kind == "waits":
            return cohort.totals((cohort.rows[:, self.added.elapsed] / self.span).sqrt())
        stops, causes = cohort.remembered(
            "endings", lambda: (timeline.stops(cohort), timeline.causes(cohort))
        )
        rows = ~cohort.is_last if summary.kind == "rows" else causes == summary.second
        if summary.kind == "transitions":
            rows &= cohort.rows[:, self.added.state] == summary.first
        count = cohort.totals(rows if summary.until is None else rows & (stops <= summary.until))
        if summary.kind == "any_event":
            return count.clamp(max=1)
        return count * (count - 1) / 2 if summary.kind == "pairs_of_events" else count

    def _of_process(self, summary: Summary, cohort: Cohort) -> Tensor:
        process = self.processes[summary.first]
        values = cohort.rows[:, process.position]
        x = cohort.remembered(process.position, lambda: process.features(values))[:, summary.second].double()
        if not (process.may_be_missing and summary.second == process.width - 1):
            x = x.masked_fill(values.isnan(), torch.nan)
        known, filled = (~x.isnan()).double(), x.nan_to_num()
        match summary.kind:
            case "total":
                return cohort.totals(filled)
            case "squares":
                return cohort.totals(filled**2 - known)
            case "changes":
                return cohort.totals((x - cohort.last_known(x)).nan_to_num() ** 2)
            case "slope":
                time = cohort.rows[:, self.added.elapsed] / self.span
                centre = cohort.totals(time * known) / cohort.totals(known).clamp(min=1)
                return cohort.totals((time - centre[cohort.owner]) * filled)
        # The products of all pairs of a patient's values, which say how much of a level is the patient's own.
        return (cohort.totals(filled) ** 2 - cohort.totals(filled**2)) / cohort.totals(known).clamp(min=1)
