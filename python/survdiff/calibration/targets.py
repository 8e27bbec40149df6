"""What calibration can be asked to match."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


class Features(Protocol):
    """Functions of one row. They are all that a saved model keeps of a target."""

    @property
    def size(self) -> int: ...

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(size, rows)"""


class Target(Protocol):
    """Features, and the means that they must have over the weighted reference rows."""

    @property
    def features(self) -> Features: ...

    @property
    def means(self) -> np.ndarray: ...

    @property
    def units(self) -> np.ndarray:
        """A matrix that turns the features into ones that vary by about 1 among the real patients."""

    @property
    def slack(self) -> float:
        """The share of a gap that may remain, roughly. More slack follows the cohort's noise less closely."""

    def exact_means(self, weights: np.ndarray) -> np.ndarray | None:
        """Where the features only approximate what is wanted: the weighted means that they stand for."""


@dataclass(frozen=True)
class MeanTarget:
    """A target whose features are exactly what is wanted."""

    features: Features
    means: np.ndarray
    units: np.ndarray
    slack: float

    def exact_means(self, weights: np.ndarray) -> None:
        return None
