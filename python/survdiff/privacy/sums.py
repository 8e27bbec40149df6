"""Calibration's only way to the rows: one Gaussian mechanism for each round that the accountant knows."""

from collections.abc import Callable

import numpy as np

from survdiff.privacy.gradients import ROUNDING_ROOM
from survdiff.privacy.secret import secret_normal

CHUNK_ROWS = 4096  # bounds the memory of their features


class Curator:
    """Holds the rows, and answers as many questions as it has noise multipliers."""

    def __init__(self, values: np.ndarray, multipliers: tuple[float, ...]) -> None:
        self._values, self._multipliers = values, list(multipliers)

    def noisy_sum(self, features: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`features` gives (features, rows), each row's from that row alone. They are clipped to norm 1."""
        if not self._multipliers:
            raise RuntimeError("Calibration asked for more sums than the budget was planned for.")
        noise, values = self._multipliers.pop(0), self._values
        # A warning of overflow would tell of a row.
        with np.errstate(all="ignore"):
            starts = range(0, max(len(values), 1), CHUNK_ROWS)
            total = np.sum([_clipped_sum(features(values[at : at + CHUNK_ROWS])) for at in starts], axis=0)
        return total + noise * secret_normal(len(total)).numpy()


def _clipped_sum(features: np.ndarray) -> np.ndarray:
    """A row that overflowed counts as zero. Passed on, it would announce its patient."""
    norms = np.linalg.norm(features.astype(float), axis=0)
    finite = np.isfinite(norms)
    return features[:, finite] @ (ROUNDING_ROOM / np.maximum(norms[finite], 1))
