"""What calibration can be asked to match."""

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
    def widest(self) -> np.ndarray:
        """The most that each feature's spread, the unit in which it is matched, may be taken to be."""

    def exact_gaps(self, weights: np.ndarray) -> np.ndarray | None:
        """For features that only approximate what is wanted: how far that is from its aim."""
