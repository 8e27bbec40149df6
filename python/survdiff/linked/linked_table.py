"""The model of one linked table."""

from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.cohort.frame import Frame
from survdiff.linked.baselines import Repeat
from survdiff.linked.clock import TableClock
from survdiff.linked.conditions import Condition
from survdiff.linked.measurements import Measurements
from survdiff.linked.occasions import Occasions, Skeleton
from survdiff.linked.patients import Patients, day_lengths
from survdiff.linked.prognosis import Prognosis
from survdiff.linked.rarity import Rare
from survdiff.linked.rows import Rows
from survdiff.linked.steps import Choice, Step, Stop
from survdiff.linked.visit_features import visit_features

# Of a row that breaks a rule, after which it is left out; enough where one draw in ten obeys.
MOST_REDRAWS = 30


class Drawn(NamedTuple):
    rows: Rows
    summaries: np.ndarray  # by patient
    visits: Cohort  # before administrative censoring
    measured: np.ndarray | None  # by visit and series
    lost: int  # rows that no draw made obey the rules


@dataclass(frozen=True)
class LinkedTable:
    name: str
    frame: Frame
    clock: TableClock | None
    by: int | None
    study_days: list[int]  # the columns that go from -1 to 1
    complete: list[int]  # the columns that are never missing
    rare: list[Rare]
    occasions: Occasions
    measurements: Measurements | None
    steps: list[Step]
    counted: list[int]  # the kinds whose counts later tables are told
    conditions: list[Condition]
    repeats: list[Repeat] = field(default_factory=list)
    prognosis: Prognosis | None = None

    def draw(self, patients: Patients, shown: Patients, rng: np.random.Generator) -> Drawn:
        """`shown` are the patients after administrative censoring."""
        skeleton = self.occasions.draw(patients, rng)
        begun, measured = self._begun(skeleton, patients, rng)
        summaries = self.summaries(skeleton, measured, patients)
        shown = replace(patients, values=shown.values, end=shown.end)
        if self.clock is not None:
            inside = skeleton.time <= shown.end[skeleton.owner]
            skeleton, begun = skeleton.where(inside), begun[inside]
        values, lost = self._filled(skeleton, begun, shown, rng), 0
        for attempt in count():
            rows, broken = self.rows(skeleton, values, shown), np.zeros(len(values), bool)
            for condition in self.conditions:
                broken |= condition.broken(rows)
            gaps = np.isnan(values[:, self.complete]).any(axis=1)
            if not (affected := np.bincount(rows.owner[broken | gaps], minlength=len(shown)) > 0).any():
                break
            hopeless = broken & (attempt >= MOST_REDRAWS)
            kept, lost = ~(gaps | hopeless), lost + int(hopeless.sum())
            skeleton, begun, values, broken = skeleton.where(kept), begun[kept], values[kept], broken[kept]
            # Only the broken rows get new draws, or patients with many rows would be the ones to suffer.
            part, own = skeleton.of(affected), affected[skeleton.owner]
            begun[broken] = self._begun(part, patients.of(affected), rng)[0][broken[own]]
            values[own] = self._filled(part, begun[own], shown.of(affected), rng, (values[own], ~broken[own]))
        return Drawn(rows, summaries, skeleton.visits, measured, lost)

    def as_recorded(self, rows: Rows) -> Cohort:
        values, lengths = rows.values.copy("F"), day_lengths(self.frame.codecs)
        values[:, self.study_days] -= values[:, self.study_days] <= 0
        values[:, lengths > 1] = (values[:, lengths > 1] * lengths[lengths > 1]).round()
        return Cohort(values, rows.cohort.sizes)

    def courses(
        self, skeleton: Skeleton, patients: Patients, number: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Several draws of the measured values, each by visit and series."""
        assert self.measurements is not None
        series, visits, span = self.measurements.series, skeleton.visits, self.occasions.span
        present = np.zeros((len(skeleton.window), len(series)), bool)
        for k, each in enumerate(series):
            present[skeleton.visit[self.rows_of(skeleton, each.kind)], k] = True
        means = self.measurements.means(visit_features(visits, patients, span))
        courses = np.array([self.measurements.draw(visits, means, present, span, rng) for _ in range(number)])
        for repeat in self.repeats:
            repeat.overwrite(courses, visits, patients)
        return courses

    def rows_of(self, skeleton: Skeleton, kind: int) -> np.ndarray:
        return np.flatnonzero(self._series_kinds(skeleton) == kind)

    def rows(self, skeleton: Skeleton, values: np.ndarray, patients: Patients) -> Rows:
        cohort, visit = Cohort(values, np.bincount(skeleton.owner, minlength=len(patients))), skeleton.visit
        return Rows(
            cohort, patients, skeleton.time, self._series_kinds(skeleton), visit, skeleton.window[visit]
        )

    def summaries(self, skeleton: Skeleton, measured: np.ndarray | None, patients: Patients) -> np.ndarray:
        """By patient: the log rate of occasions and of each counted kind, then the mean of each series."""
        visits, owner = skeleton.visits, skeleton.owner
        counts = [np.bincount(owner[skeleton.kind == k], minlength=len(patients)) for k in self.counted]
        rates = np.log1p(np.column_stack([visits.sizes, *counts])) - self.exposure(patients)
        if self.measurements is None or measured is None:
            return rates
        return np.c_[rates, self.measurements.summaries(visits, measured)]

    def exposure(self, patients: Patients) -> np.ndarray:
        """A column of what turns the log of a count into that of a rate."""
        return np.log1p(patients.end[:, None] / self.occasions.span) * (self.clock is not None)

    def _series_kinds(self, skeleton: Skeleton) -> np.ndarray:
        """The terms of events share their series, unless `by` sets them apart."""
        return skeleton.kind * (self.by is not None or self.occasions.presence is not None)

    def _begun(
        self, skeleton: Skeleton, patients: Patients, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The rows with their kinds, times and measured values, and those values by visit and series."""
        values = np.full((len(skeleton.visit), len(self.frame.codecs)), np.nan, order="F")
        if self.occasions.column is not None:
            values[:, self.occasions.column] = np.array(self.occasions.kinds, float)[skeleton.kind]
        if self.clock is not None:
            values[:, self.clock.column] = skeleton.time + self.clock.zero(patients)[skeleton.owner]
        if self.measurements is None:
            return values, None
        if self.prognosis is None:
            measured = self.courses(skeleton, patients, 1, rng)[0]
        else:
            courses = self.courses(skeleton, patients, self.prognosis.courses, rng)
            measured = self.prognosis.choose(skeleton.visits, courses, patients, rng)
        for series, column in zip(self.measurements.series, measured.T, strict=True):
            own = self.rows_of(skeleton, series.kind)
            values[own, series.column] = column[skeleton.visit[own]]
        return values, measured

    def _filled(
        self,
        skeleton: Skeleton,
        begun: np.ndarray,
        patients: Patients,
        rng: np.random.Generator,
        earlier: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> np.ndarray:
        """`earlier` are the rows as they were, and which of them keep their labels and stops."""
        rows = self.rows(skeleton, begun.copy("F"), patients)
        for step in self.steps:
            drawn = step.draw(rows, rng)
            if earlier is not None and isinstance(step, Choice | Stop):
                drawn = np.where(earlier[1], earlier[0][:, step.target], drawn)
            rows.values[:, step.target] = drawn
        return rows.values
