"""The model of one linked table."""

from dataclasses import dataclass, replace

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.cohort.frame import Frame
from survdiff.linked.clock import TableClock
from survdiff.linked.measurements import Measurements
from survdiff.linked.occasions import Occasions, Skeleton
from survdiff.linked.patients import Patients, day_lengths
from survdiff.linked.rarity import Rare
from survdiff.linked.rows import Rows
from survdiff.linked.steps import Step
from survdiff.linked.visit_features import visit_features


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

    def draw(
        self, patients: Patients, shown: Patients, rng: np.random.Generator
    ) -> tuple[Cohort, np.ndarray]:
        """The rows, and each patient's summaries. `shown` are the patients after administrative censoring."""
        skeleton = self.occasions.draw(patients, rng)
        owner, time = skeleton.visits.owner[skeleton.visit], skeleton.visits.rows[skeleton.visit, 0]
        values = np.full((len(owner), len(self.frame.codecs)), np.nan, order="F")
        if self.occasions.column is not None:
            values[:, self.occasions.column] = np.array(self.occasions.kinds, float)[skeleton.kind]
        if self.clock is not None:
            values[:, self.clock.column] = time + self.clock.zero(patients)[owner]
        measured = None
        if self.measurements is not None:
            cells = [self.rows_of(skeleton, series.kind) for series in self.measurements.series]
            present = np.zeros((len(skeleton.window), len(cells)), bool)
            for k, own in enumerate(cells):
                present[skeleton.visit[own], k] = True
            features = visit_features(skeleton.visits, patients, self.occasions.span)
            measured = self.measurements.draw(skeleton.visits, features, present, self.occasions.span, rng)
            for k, (own, series) in enumerate(zip(cells, self.measurements.series, strict=True)):
                values[own, series.column] = measured[skeleton.visit[own], k]
        rows = self.rows(skeleton, values, replace(patients, values=shown.values, end=shown.end))
        if self.clock is not None:
            rows = rows.where(time <= shown.end[owner])
        for step in self.steps:
            rows.values[:, step.target] = step.draw(rows, rng)
        whole = ~np.isnan(rows.values[:, self.complete]).any(axis=1)
        return self._as_recorded(rows.cohort.where(whole)), self.summaries(skeleton, measured, patients)

    def rows_of(self, skeleton: Skeleton, kind: int) -> np.ndarray:
        return np.flatnonzero(self._series_kinds(skeleton) == kind)

    def rows(self, skeleton: Skeleton, values: np.ndarray, patients: Patients) -> Rows:
        visits, visit = skeleton.visits, skeleton.visit
        cohort = Cohort(values, np.bincount(visits.owner[visit], minlength=len(patients)))
        return Rows(
            cohort,
            patients,
            visits.rows[visit, 0],
            self._series_kinds(skeleton),
            visit,
            skeleton.window[visit],
        )

    def summaries(self, skeleton: Skeleton, measured: np.ndarray | None, patients: Patients) -> np.ndarray:
        """By patient: the log rate of occasions and of each counted kind, then the mean of each series."""
        visits = skeleton.visits
        owner = visits.owner[skeleton.visit]
        counts = [np.bincount(owner[skeleton.kind == k], minlength=len(patients)) for k in self.counted]
        exposure = np.log1p(patients.end / self.occasions.span) * (self.clock is not None)
        rates = np.log1p(np.column_stack([visits.sizes, *counts])) - exposure[:, None]
        if self.measurements is None or measured is None:
            return rates
        return np.c_[rates, self.measurements.summaries(visits, measured)]

    def _series_kinds(self, skeleton: Skeleton) -> np.ndarray:
        """The terms of events share their series, unless `by` sets them apart."""
        return skeleton.kind * (self.by is not None or self.occasions.presence is not None)

    def _as_recorded(self, cohort: Cohort) -> Cohort:
        values, lengths = cohort.rows, day_lengths(self.frame.codecs)
        values[:, self.study_days] -= values[:, self.study_days] <= 0
        values[:, lengths > 1] = (values[:, lengths > 1] * lengths[lengths > 1]).round()
        return cohort
