"""What calibration can be asked to match."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from survdiff.cohort.cohort import Cohort
from survdiff.perturbation import perturbation_in_errors
from survdiff.runtime.cores import chunks, in_order
from survdiff.runtime.tensors import (
    constant,
    on_host,
)

CHUNK_PATIENTS = 4096  # whose features stay in the processor's cache
GPU_CHUNK_PATIENTS = 131_072  # whose kernels outlast their launch
MEAN_RIDGE = 0.02  # a plain average gives way to a model that was asked for


class Features(Protocol):
    """Functions of one patient's rows. They are all that a saved model keeps of a target."""

    @property
    def size(self) -> int: ...

    def by_patient(self, cohort: Cohort) -> Tensor:
        """(size, patients), in single precision."""


class Target(Protocol):
    """Features, and the means that they must have over the weighted reference patients."""

    @property
    def features(self) -> Features: ...

    @property
    def means(self) -> np.ndarray: ...

    @property
    def units(self) -> np.ndarray:
        """A matrix that turns the features into ones that vary by about 1 among the real patients."""

    @property
    def ridge(self) -> float:
        """The share of a gap that may remain, roughly. More follows the cohort's noise less closely."""

    def exact_means(self, weights: Tensor) -> np.ndarray | None:
        """Where the features only approximate what is wanted: the weighted means that they stand for."""


@dataclass(frozen=True)
class MeanTarget:
    """A target whose features are exactly what is wanted."""

    features: Features
    means: np.ndarray
    units: np.ndarray
    ridge: float

    def exact_means(self, weights: Tensor) -> None:
        return None


def perturbed_means(
    features: Features, means: list[float], spreads: list[float], patients: int, rng: np.random.Generator
) -> MeanTarget:
    noise = rng.normal(size=len(means)) * spreads * perturbation_in_errors(patients) / np.sqrt(patients)
    return MeanTarget(features, means + noise, np.diag(1 / np.array(spreads)), MEAN_RIDGE)


def in_units(units: np.ndarray, features: Tensor) -> Tensor:
    if np.count_nonzero(units) <= len(units):
        return features * constant(units.diagonal()[:, None], features, features.dtype)
    return constant(units, features, features.dtype) @ features


def in_chunks(cohort: Cohort) -> list[Cohort]:
    size = GPU_CHUNK_PATIENTS if cohort.rows.is_cuda else CHUNK_PATIENTS
    return cohort.remembered("chunks", lambda: [cohort.of(part) for part in chunks(len(cohort), size)])


def mean_of(features: Features, cohort: Cohort) -> np.ndarray:
    sums = in_order(lambda part: features.by_patient(part).sum(1), in_chunks(cohort))
    return on_host(torch.stack(list(sums)).double().sum(0)) / len(cohort)
