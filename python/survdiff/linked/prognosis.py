"""The choice among several drawn courses of a patient's values, so that they predict the outcome in full.

A course's chance depends on its own part in the scores of time-varying Cox models, and on no other patient.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.linked.patients import Patients
from survdiff.survival.cox import LARGEST_LOG_RISK
from survdiff.survival.risk_sets import RiskSets


@dataclass(frozen=True)
class Predictor:
    series: int  # or else the patient's feature
    logged: bool
    centre: float
    spread: float
    of_patient: bool = False

    def standard(self, values: np.ndarray) -> np.ndarray:
        return ((np.log(values.clip(1e-300)) if self.logged else values) - self.centre) / self.spread


class Intervals(NamedTuple):
    """From each visit to the next, with the latest values, as `tmerge` builds them."""

    x: np.ndarray  # by course, predictor and interval; 0 before the first value
    start: np.ndarray
    stop: np.ndarray
    cause: np.ndarray  # of the event at its stop, or 0
    cohort: Cohort

    def risk_sets(self, cause: int, rows: np.ndarray | None = None) -> RiskSets:
        """Of these rows, or else of all the courses, one after another."""
        parts = (self.stop, self.cause == cause, self.start)
        return RiskSets(*(np.tile(part, len(self.x)) if rows is None else part[rows] for part in parts))


def intervals_of(
    predictors: list[Predictor], visits: Cohort, courses: np.ndarray, patients: Patients
) -> Intervals:
    """`courses` are by course, visit and series, and all have the same gaps."""
    time, end, place = visits.rows[:, 0], patients.end[visits.owner], np.arange(len(visits.rows))
    start = np.maximum(time, patients.start.clip(0)[visits.owner])
    stop = np.where(visits.is_last, end, np.roll(time, -1))
    kept = np.flatnonzero(stop > start + 1e-6 * np.abs(end))
    x = np.zeros((len(courses), len(predictors), len(kept)))
    for k, each in enumerate(predictors):
        if each.of_patient:
            x[:, k] = patients.features[visits.owner[kept], each.series]
            continue
        latest = np.maximum.accumulate(np.where(np.isnan(courses[0, :, each.series]), -1, place))[kept]
        known = latest >= visits.first[visits.owner[kept]]
        x[:, k, known] = each.standard(courses[:, latest[known], each.series])
    cohort = Cohort(time[kept, None], np.bincount(visits.owner[kept], minlength=len(patients)))
    return Intervals(x, start[kept], stop[kept], (patients.cause[visits.owner] * (stop == end))[kept], cohort)


@dataclass(frozen=True)
class Hazard:
    """A Cox model of one cause, with a constant baseline in place of its risk sets."""

    cause: int
    terms: list[int]  # among the predictors
    coefficients: list[float]
    means: list[float]
    rate: float

    def expected(self, intervals: Intervals) -> np.ndarray:
        """Events, by course and interval."""
        linear = np.array(self.coefficients) @ self._centred(intervals)
        return np.exp(linear.clip(max=LARGEST_LOG_RISK)) * self.rate * (intervals.stop - intervals.start)

    def residuals(self, intervals: Intervals) -> np.ndarray:
        return (
            self._centred(intervals) * ((intervals.cause == self.cause) - self.expected(intervals))[:, None]
        )

    def _centred(self, intervals: Intervals) -> np.ndarray:
        return intervals.x[:, self.terms] - np.array(self.means)[:, None]


@dataclass(frozen=True)
class Prognosis:
    predictors: list[Predictor]
    hazards: list[Hazard]
    slopes: list[float]
    courses: int
    most_expected: float

    def offsets(self, intervals: Intervals) -> np.ndarray:
        """A course that no patient would outlive is passed over, since one such can decide an estimate."""
        expected = np.max(
            [intervals.cohort.totals(each.expected(intervals)) for each in self.hazards], axis=0
        )
        return -(expected - self.most_expected).clip(0)

    def features(self, intervals: Intervals) -> np.ndarray:
        """By course, feature and patient. The moments come last, and keep the margins where they were."""
        parts = (*(hazard.residuals(intervals) for hazard in self.hazards), intervals.x, intervals.x**2)
        return np.concatenate([intervals.cohort.totals(part) for part in parts], axis=1)

    def chosen(self, intervals: Intervals, rng: np.random.Generator) -> np.ndarray:
        """Each patient's course."""
        logits = np.array(self.slopes) @ self.features(intervals) + self.offsets(intervals)
        return np.argmax(logits + rng.gumbel(size=logits.shape), axis=0)

    def choose(
        self, visits: Cohort, courses: np.ndarray, patients: Patients, rng: np.random.Generator
    ) -> np.ndarray:
        chosen = self.chosen(intervals_of(self.predictors, visits, courses, patients), rng)
        return courses[chosen[visits.owner], np.arange(len(visits.rows))]
