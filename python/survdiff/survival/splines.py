"""The columns of R's `ns` and `bs`."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy.interpolate import BSpline
from torch import Tensor

from survdiff.runtime.tensors import constant, takes_arrays


@dataclass(frozen=True)
class Spline:
    natural: bool
    degree: int
    inner: int  # the number of interior knots
    knots: tuple[float, ...] = ()  # these and the boundary are empty until the user or `placed` gives them
    boundary: tuple[float, ...] = ()
    index: int = 0  # of one column

    @property
    def size(self) -> int:
        return self.inner + (1 if self.natural else self.degree)

    def placed(self, x: np.ndarray) -> "Spline":
        """With R's default knots. A knot beyond the boundary bends nothing within it, and is left out."""
        x = x[np.isfinite(x)]
        low, high = self.boundary or ((float(x.min()), float(x.max())) if len(x) else (0.0, 0.0))
        wanted = self.knots or _default_knots(x[(x >= low) & (x <= high)], self.inner, low, high)
        knots = tuple(float(knot) for knot in wanted if low < knot < high)
        return replace(self, inner=len(knots), knots=knots, boundary=(low, high if high > low else low + 1))

    @takes_arrays
    def __call__(self, x: Tensor) -> Tensor:
        starts, *coefficients = constant(self._pieces, x)
        piece = torch.searchsorted(starts[1:], x.contiguous(), right=True)
        result, beyond = torch.zeros_like(x), x - starts[piece]
        for coefficient in reversed(coefficients):
            result = result * beyond + coefficient[piece]
        return result

    @cached_property
    def _pieces(self) -> np.ndarray:
        """By piece: its start, and its polynomial from there. A natural spline has straight ends."""
        (low, high), order = self.boundary, self.degree + 1
        knots = np.r_[[low] * order, self.knots, [high] * order]
        # Without the first B-spline, which the intercept replaces.
        basis, starts = np.eye(len(knots) - order)[:, 1:], [low, *self.knots]
        if self.natural:
            bending = BSpline(knots, basis, self.degree)([low, high], nu=2)
            basis, starts = basis @ np.linalg.qr(bending.T, mode="complete")[0][:, 2:], [low, *starts, high]
        curve = BSpline(knots, basis[:, self.index], self.degree)
        pieces = np.array([starts, *(curve(starts, nu=k) / math.factorial(k) for k in range(order))])
        pieces[3:, [0, -1]] *= not self.natural
        return pieces


def _default_knots(x: np.ndarray, count: int, low: float, high: float) -> list[float]:
    """At even quantiles, of which those that coincide count once."""
    knots = np.unique(np.quantile(x, np.linspace(0, 1, count + 2)[1:-1])) if len(x) else np.empty(0)
    # Where many patients share an end, R moves a knot there an eighth of the way to the next.
    for end, beside, boundary in ((0, 1, low), (-1, -2, high)):
        if len(knots) > 1 and knots[end] == boundary:
            knots[end] += (knots[beside] - boundary) / 8
    return knots.tolist()
