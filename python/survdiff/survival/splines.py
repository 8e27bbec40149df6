"""The columns of R's `ns` and `bs`."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import BSpline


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
        """With R's default knots, at even quantiles. Those that coincide count once."""
        x = x[np.isfinite(x)]
        low, high = self.boundary or ((float(x.min()), float(x.max())) if len(x) else (0.0, 0.0))
        inside = x[(x >= low) & (x <= high)]
        knots = self.knots or (
            np.quantile(inside, np.linspace(0, 1, self.inner + 2)[1:-1]) if len(inside) else ()
        )
        distinct = tuple(sorted({float(knot) for knot in knots if low < knot < high}))
        return replace(
            self, inner=len(distinct), knots=distinct, boundary=(low, high if high > low else low + 1)
        )

    def __call__(self, x: np.ndarray) -> np.ndarray:
        (low, high), order = self.boundary, self.degree + 1
        knots = np.r_[[low] * order, self.knots, [high] * order]
        # Without the first B-spline, which the intercept replaces.
        basis = np.eye(len(knots) - order)[:, 1:]
        if not self.natural:
            return BSpline(knots, basis[:, self.index], self.degree)(x)
        bending = BSpline(knots, basis, self.degree)([low, high], nu=2)
        straight_at_ends = np.linalg.qr(bending.T, mode="complete")[0][:, 2:]
        curve, inside = (
            BSpline(knots, basis @ straight_at_ends[:, self.index], self.degree),
            x.clip(low, high),
        )
        return curve(inside) + curve(inside, nu=1) * (x - inside)
