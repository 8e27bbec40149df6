"""Features of further endpoints, as functions of one row."""

from dataclasses import dataclass

import numpy as np

from survdiff.calibration.cox_target import CoxTarget
from survdiff.calibration.targets import Features
from survdiff.cohort.outcome import Outcome
from survdiff.cohort.views import View
from survdiff.survival.estimates import Estimate


@dataclass(frozen=True)
class Viewed:
    """Features on a view's clock. They are zero for the rows that it leaves out."""

    view: View
    features: Features

    @property
    def size(self) -> int:
        return self.features.size

    def __call__(self, values: np.ndarray) -> np.ndarray:
        result, rows = np.zeros((self.size, len(values)), np.float32), self.view.rows(values)
        if rows.any():
            result[:, rows] = self.features(self.view.of(values))
        return result


@dataclass(frozen=True)
class Courses:
    """How two endpoints end together. A course adds 1 for the first event, 2 for the second, 4 for a tie."""

    first: Outcome
    second: Outcome
    courses: list[int]

    @property
    def size(self) -> int:
        return len(self.courses)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        first, second = (each.follow_up(values) for each in (self.first, self.second))
        course = (first.cause > 0) + 2 * (second.cause > 0) + 4 * (first.time == second.time)
        return (course == np.array(self.courses)[:, None]).astype(np.float32)


class ViewedCoxTarget(CoxTarget):
    """`reference` is in the view already, and `seen` says which of all the reference rows it holds."""

    def __init__(
        self,
        real: Estimate,
        patients: int,
        reference: np.ndarray,
        view: View,
        seen: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(real, patients, reference, view.outcome, rng)
        self.features, self.seen = Viewed(view, self.features), seen

    def exact_means(self, weights: np.ndarray) -> np.ndarray:
        own = weights[self.seen]
        return super().exact_means(own) * own.sum() / weights.sum()
