"""Random numbers that owe nothing to global state."""

from numbers import Integral

import numpy as np


def random_stream(seed: int | None, purpose: str) -> np.random.Generator:
    """A stream of its own for each purpose, so that one seed may serve both fit and sample."""
    if seed is None:
        return np.random.default_rng()
    if isinstance(seed, bool) or not isinstance(seed, Integral):
        raise ValueError(f"seed must be a whole number or None, not {seed!r}.")
    return np.random.default_rng([*purpose.encode(), int(seed < 0), abs(int(seed))])
