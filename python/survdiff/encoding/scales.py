"""A numeric column's margin as a quantile function."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scale:
    """A piecewise linear quantile function. A flat stretch is a tied value; a jump is a gap between codes."""

    shares: list[float]
    values: list[float]

    def quantile(self, share: np.ndarray) -> np.ndarray:
        return np.interp(share, self.shares, self.values)

    def rank_interval(self, values: np.ndarray, step: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """The shares whose quantiles round to each value."""
        return self._share(values - step / 2, "left"), self._share(values + step / 2, "right")

    def _share(self, points: np.ndarray, side: str) -> np.ndarray:
        shares, values = np.array(self.shares), np.array(self.values)
        after = np.searchsorted(values, points, "left" if side == "left" else "right")
        low, high = np.maximum(after - 1, 0), np.minimum(after, len(values) - 1)
        width = values[high] - values[low]
        fraction = np.divide(points - values[low], width, out=np.zeros(len(points)), where=width > 0)
        return shares[low] + fraction * (shares[high] - shares[low])


def even_edges(low: float, high: float, bins: int, step: float) -> np.ndarray:
    """Inner edges fall halfway between recorded values, so that no value is shared by two bins."""
    inner = np.linspace(low, high, bins + 1)[1:-1]
    inner = (np.floor(inner / step) + 0.5) * step if step else inner
    return np.unique(np.r_[low, inner.clip(low, high), high])
