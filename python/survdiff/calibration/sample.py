"""The real patients, and the generated ones that are weighted to match them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from survdiff.calibration.reference_errors import reference_errors
from survdiff.calibration.targets import Target
from survdiff.cohort.cohort import Cohort
from survdiff.runtime.tensors import on_host

MOST_NOISE = 0.4  # in real standard errors: from the reference itself, for a term that is called preserved
REFERENCE_PER_PATIENT = 48  # whose own noise is then a seventh of a real standard error
SMALLEST_REFERENCE = 10_000  # a small cohort's is cheap
LARGEST_REFERENCE, MOST_REFERENCE_VALUES = 100_000, 20_000_000  # bound the time and the memory
MOST_REDRAWS = 8  # beyond which the covariates' own noise is what remains


def reference_size(patients: int, columns: int) -> int:
    """N generated patients add a variance of patients / N, in squared real standard errors."""
    most = min(LARGEST_REFERENCE, MOST_REFERENCE_VALUES // columns)
    return max(min(REFERENCE_PER_PATIENT * patients, most), SMALLEST_REFERENCE)


@dataclass(frozen=True)
class Sample:
    """Both are on the model's device. Cuts and knots come from the reference, so that none is a patient's."""

    real: Cohort
    reference: Cohort
    redraw: Callable[[], Cohort] | None = None  # the reference again, with new outcomes
    fewest_redraws: int = 0

    @cached_property
    def real_arrays(self) -> Cohort:
        return self.real.converted(on_host)

    @cached_property
    def reference_arrays(self) -> Cohort:
        return self.reference.converted(on_host)

    @property
    def redraws(self) -> int:
        """A long cohort's standard errors are finer than the reference's own noise, which these remove."""
        wanted = math.ceil(len(self.real) / len(self.reference) / MOST_NOISE**2) - 1
        affordable = wanted if wanted <= MOST_REDRAWS else MOST_REDRAWS // 2
        return 0 if self.redraw is None else max(affordable, self.fewest_redraws)

    @property
    def noise(self) -> float:
        return math.sqrt(len(self.real) / len(self.reference) / (1 + self.redraws))

    def reference_errors(self, targets: list[Target]) -> list[np.ndarray] | None:
        if self.redraw is None or not self.redraws:
            return None
        redraws = (self.redraw() for _ in range(self.redraws))
        return reference_errors([target.features for target in targets], self.reference, redraws)
