"""One history as a few numbers, by which calibration keeps or redraws it whole."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from survdiff.calibration.residuals import ScoreResiduals
from survdiff.cohort.histories import Histories
from survdiff.histories.plan import CoursePlan

COUNTS = ("rows", "waits", "transitions", "any_event", "pairs_of_events", "events")
OF_TRACKS = ("total", "squares", "changes", "slope", "pairs")


class Followed:
    """Patients with their marked histories."""

    def __init__(self, plan: CoursePlan, patients: np.ndarray, marked: Histories) -> None:
        self.plan, self.patients, self.marked = plan, patients, marked
        self._features: dict[int, np.ndarray] = {}

    @cached_property
    def at_risk(self) -> Histories:
        return self.plan.timeline.counting_process(self.marked)

    @cached_property
    def stops(self) -> np.ndarray:
        return self.plan.timeline.stops(self.marked)

    @cached_property
    def causes(self) -> np.ndarray:
        return self.plan.timeline.causes(self.marked)

    def feature(self, track: int, position: int) -> np.ndarray:
        """A track's score or indicator in each row, with NaN where it was missed."""
        own = self.plan.tracks[track]
        values = self.marked.values[:, own.position]
        if track not in self._features:
            self._features[track] = own.features(values)
        feature = self._features[track][:, position].astype(float)
        is_gap = own.may_be_missing and position == own.width - 1
        return feature if is_gap else np.where(np.isnan(values), np.nan, feature)


@dataclass(frozen=True)
class Covariate:
    """Whether a column of the patient's own row is above a cut."""

    column: int
    cut: float


@dataclass(frozen=True)
class Summary:
    """`first` and `second` are a state and a cause for a count, and otherwise a track and its feature."""

    kind: str
    first: int = 0
    second: int = 0
    until: float | None = None  # only rows that stop by then count
    among: Covariate | None = None

    def __call__(self, followed: Followed) -> np.ndarray:
        result = self._count(followed) if self.kind in COUNTS else self._of_track(followed)
        if self.among is None:
            return result
        return result * (followed.patients[:, self.among.column] > self.among.cut)

    def _count(self, followed: Followed) -> np.ndarray:
        marked = followed.marked
        if self.kind == "waits":
            return marked.totals(
                np.sqrt(marked.values[:, followed.plan.marks.elapsed] / followed.plan.rhythm.span)
            )
        rows = ~marked.is_last if self.kind == "rows" else followed.causes == self.second
        if self.kind == "transitions":
            rows &= marked.values[:, followed.plan.marks.state] == self.first
        count = marked.totals(rows if self.until is None else rows & (followed.stops <= self.until))
        if self.kind == "any_event":
            return count.clip(max=1)
        return count * (count - 1) / 2 if self.kind == "pairs_of_events" else count

    def _of_track(self, followed: Followed) -> np.ndarray:
        marked, x = followed.marked, followed.feature(self.first, self.second)
        known, filled = ~np.isnan(x), np.nan_to_num(x)
        match self.kind:
            case "total":
                return marked.totals(filled)
            case "squares":
                return marked.totals(filled**2 - known)
            case "changes":
                return marked.totals(np.nan_to_num(x - marked.last_known(x)) ** 2)
            case "slope":
                time = marked.values[:, followed.plan.marks.elapsed] / followed.plan.rhythm.span
                centre = marked.totals(time * known) / marked.totals(known).clip(1)
                return marked.totals((time - centre[marked.owner]) * filled)
        # The products of all pairs of a patient's values, which say how much of a level is the patient's own.
        return (marked.totals(filled) ** 2 - marked.totals(filled**2)) / marked.totals(known).clip(1)


@dataclass(frozen=True)
class Transition:
    """A Cox model's score residuals, summed over the patient's rows in one state, or in any."""

    state: int | None
    residuals: ScoreResiduals

    def __call__(self, followed: Followed) -> np.ndarray:
        rows = rows_in(self.state, followed)
        owner, count = followed.at_risk.owner[rows], len(followed.patients)
        residuals = self.residuals(followed.at_risk.values[rows])
        return np.column_stack([np.bincount(owner, each, count) for each in residuals])


def rows_in(state: int | None, followed: Followed) -> np.ndarray | slice:
    return slice(None) if state is None else followed.at_risk.values[:, followed.plan.marks.state] == state


@dataclass(frozen=True)
class Digest:
    """Appends a history's numbers to its patient's own row, which the tilt then judges as any other row."""

    summaries: list[Summary]
    transitions: list[Transition]

    def __call__(self, followed: Followed) -> np.ndarray:
        parts = [each(followed) for each in self.summaries] + [each(followed) for each in self.transitions]
        return np.asfortranarray(np.column_stack([followed.patients, *parts]))


@dataclass(frozen=True)
class Appended:
    """Some of those numbers, as features."""

    first: int
    size: int

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return values[:, self.first : self.first + self.size].T.astype(np.float32)
