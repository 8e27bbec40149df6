"""Random numbers that owe nothing to global state."""

import hashlib
from numbers import Integral

import numpy as np


def random_stream(seed: int | None, purpose: str) -> np.random.Generator:
    """A stream of its own for each purpose, so that one seed may serve both fit and sample."""
    if seed is None:
        return np.random.default_rng()
    if isinstance(seed, bool) or not isinstance(seed, Integral):
        raise ValueError(f"seed must be a whole number or None, not {seed!r}.")
    return np.random.default_rng([*purpose.encode(), int(seed < 0), abs(int(seed))])


def salted(stream: np.random.Generator, values: np.ndarray) -> np.random.Generator:
    """A stream that also depends on the table, though not on its units.

    Under one seed, two fits a patient apart would otherwise share their noise, which would then cancel.
    """
    digest = hashlib.sha256()
    for column in values.T:
        low, high = np.fmin.reduce(column), np.fmax.reduce(column)
        # The odd factor keeps round values away from the edges between two results.
        digest.update(
            np.nan_to_num((column - low) / (high - low or 1) * 1e6 * np.e + 0.5, nan=-1).astype("<i4")
        )
    return np.random.default_rng([int(stream.integers(2**63)), *digest.digest()])
