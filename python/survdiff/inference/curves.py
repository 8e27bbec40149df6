"""Rates, restricted means and quantiles of lifelines' Kaplan-Meier and Aalen-Johansen curves."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.special import ndtri

from survdiff.inference.estimates import Estimates, with_errors

# A quantile's error is read from the width of its 95% interval (Woodruff's method).
QUANTILE_WIDTH = ndtri(0.975)

# A product of fractions that should equal a quantile's level can miss it by rounding.
ROUNDING = 1e-9


class Points(NamedTuple):
    """Where curves are pooled."""

    times: list[float]
    rmean: list[float]
    quantiles: list[float]


def read_points(times: Any, rmean: Any, quantiles: Any) -> Points:
    def read(name: str, given: Any, limit: float, wanted: str) -> list[float]:
        values = np.ravel([] if given is None else given)
        if values.dtype.kind not in "iuf" or not ((values > 0) & (values < limit)).all():
            raise ValueError(f"{name} must hold {wanted}, not {given!r}.")
        return list(dict.fromkeys(map(float, values)))

    positive = "positive numbers, in the curves' unit of time"
    return Points(
        read("times", times, np.inf, positive),
        read("rmean", rmean, np.inf, positive),
        read("quantiles", quantiles, 1, "numbers between 0 and 1, such as 0.5 for the median"),
    )


def is_curve(fit: Any) -> bool:
    """A fitted curve, or a dict of them by group."""
    curves = list(fit.values()) if isinstance(fit, Mapping) else [fit]
    return bool(curves) and all(
        hasattr(curve, "label_cmprisk") or "KaplanMeierFitter" in [c.__name__ for c in type(curve).__mro__]
        for curve in curves
    )


def curve_estimates(fit: Any, points: Points, rows: float) -> Estimates:
    if not isinstance(fit, Mapping):
        return _one_curve(fit, points, "")
    groups = [_one_curve(curve, points, f"{name}: ") for name, curve in fit.items()]
    values = pd.concat([group.values for group in groups])
    covariance = block_diag(*(group.covariance for group in groups))
    # Curves of different patients are independent; those of two causes or endpoints are not.
    times = [np.sort(curve.durations) for curve in fit.values()]
    same = any(len(a) == len(b) and np.allclose(a, b, atol=1e-3) for a, b in combinations(times, 2))
    if same or sum(map(len, times)) > rows:
        return with_errors(values, np.sqrt(np.diag(covariance)))
    return Estimates(values, covariance)


def _one_curve(fit: Any, points: Points, group: str) -> Estimates:
    if getattr(getattr(fit, "_censoring_type", None), "value", None) != "right":
        raise ValueError("Only curves that were fitted to right-censored times are pooled.")
    cause = getattr(fit, "label_cmprisk", None)
    curve = _Curve(fit.event_table, cause or "observed")
    if cause:
        if points.rmean or points.quantiles:
            raise ValueError("Cumulative incidence is pooled at times. Leave out rmean and quantiles.")
        # lifelines jitters tied times, which can push an event just past the time at which it happened.
        name = f"cumulative incidence of {cause.removeprefix('observed_')}"
        figures = {f"{name} at {t:.10g}": curve.incidence(t, fit._jitter_level) for t in points.times}
    else:
        figures = {f"survival at {t:.10g}": curve.rate(t) for t in points.times}
        figures |= {f"restricted mean to {t:.10g}": curve.area(t) for t in points.rmean}
        figures |= {
            "median" if p == 0.5 else f"quantile {p:.10g}": curve.quantile(p) for p in points.quantiles
        }
    values, errors = np.array(list(figures.values())).T
    return with_errors(pd.Series(values, [group + name for name in figures]), errors)


class _Curve:
    """Worked out from the event table, since a fit's own curve may lie on a coarser timeline.

    Each figure comes with its standard error, and is NaN where follow-up ends too soon.
    """

    def __init__(self, table: pd.DataFrame, cause: str) -> None:
        self.times = table.index.to_numpy(float)
        # A patient who enters late is at risk only after that time.
        late = np.r_[0, table.entrance.to_numpy()[1:]]
        at_risk, events = table.at_risk.to_numpy(float) - late, table.observed.to_numpy(float)
        self.at_risk = np.where(at_risk > 0, at_risk, np.inf)
        self.hazard = table[cause].to_numpy(float) / self.at_risk
        self.survival = np.cumprod(1 - events / self.at_risk)
        self.before = np.r_[1, self.survival[:-1]]
        self.cumulative = np.cumsum(self.before * self.hazard)
        self.greenwood = events / self.at_risk / np.where(at_risk > events, at_risk - events, np.inf)
        self.last = np.inf if self.survival[-1] == 0 else self.times[-1]

    def incidence(self, time: float, jitter: float = 0) -> tuple[float, float]:
        if time > self.last + jitter:
            return np.nan, np.nan
        past = self.times <= time + jitter
        total = self.cumulative[past].max(initial=0)
        later, step = total - self.cumulative, self.before * self.hazard / self.at_risk
        variance = later**2 * self.greenwood + step * (self.before * (1 - self.hazard) - 2 * later)
        return total, np.sqrt(max(variance[past].sum(), 0))

    def rate(self, time: float) -> tuple[float, float]:
        incidence, error = self.incidence(time)
        return 1 - incidence, error

    def area(self, time: float) -> tuple[float, float]:
        if time > self.last:
            return np.nan, np.nan
        starts = np.minimum(self.times, time)
        later = np.cumsum((self.survival * np.diff(starts, append=time))[::-1])[::-1]
        return starts[0] + later[0], np.sqrt((later**2 * self.greenwood).sum())

    def quantile(self, share: float) -> tuple[float, float]:
        time = self._time_of(share)
        if np.isnan(time):
            return np.nan, np.nan
        margin = QUANTILE_WIDTH * self.rate(time)[1]
        width = self._time_of(share + margin) - self._time_of(max(share - margin, 0))
        # Tied times can leave no width, and that is no evidence of an exact quantile.
        return time, width / (2 * QUANTILE_WIDTH) if width > 0 else np.nan

    def _time_of(self, share: float) -> float:
        """Where the curve rests at that very level, the middle of the stretch, as in R."""
        reached, passed = (self.times[self.cumulative >= share + side * ROUNDING] for side in (-1, 1))
        return (reached[0] + (passed[0] if len(passed) else self.times[-1])) / 2 if len(reached) else np.nan
