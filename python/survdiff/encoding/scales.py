"""A numeric column's margin as a quantile function."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from survdiff.runtime.tensors import Array, Polyline, takes_arrays


@dataclass(frozen=True)
class Scale:
    """A piecewise linear quantile function. A flat stretch is a tied value; a jump is a gap between codes."""

    shares: list[float]
    values: list[float]

    @takes_arrays
    def quantile(self, share: Tensor) -> Array:
        return self._quantile(share)

    @takes_arrays
    def rank_interval(self, values: Tensor, step: float = 0.0) -> tuple[Array, Array]:
        """The shares whose quantiles round to each value."""
        values = values.double()
        return self.ranks_between(values - step / 2, values + step / 2)

    @takes_arrays
    def ranks_between(self, low: Tensor, high: Tensor) -> tuple[Array, Array]:
        return self._share(low, from_left=True), self._share(high)

    @cached_property
    def _quantile(self) -> Polyline:
        return Polyline(self.shares, self.values)

    @cached_property
    def _share(self) -> Polyline:
        return Polyline(self.values, self.shares)


def even_edges(low: float, high: float, bins: int, step: float) -> np.ndarray:
    """Inner edges fall halfway between recorded values, so that no value is shared by two bins."""
    inner = np.linspace(low, high, bins + 1)[1:-1]
    inner = (np.floor(inner / step) + 0.5) * step if step else inner
    return np.unique(np.r_[low, inner.clip(low, high), high])
