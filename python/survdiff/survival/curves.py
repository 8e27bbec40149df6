"""Estimates of survival and of cumulative incidence.

With delayed entry, lifelines refuses a curve that ends early and scikit-survival takes n² time; their
cumulative incidence lacks either delayed entry or exact ties.
"""

from typing import NamedTuple

import numpy as np

from survdiff.runtime.tensors import on_host, tensor
from survdiff.survival.follow_up import FollowUp
from survdiff.survival.risk_sets import RiskSets


class Curve(NamedTuple):
    """A step function."""

    times: np.ndarray
    values: np.ndarray
    start: float

    def at(self, grid: np.ndarray) -> np.ndarray:
        return np.r_[self.start, self.values][np.searchsorted(self.times, grid, "right")]

    def area(self, horizon: float) -> float:
        edges = np.r_[0, self.times[self.times < horizon], horizon]
        return float(np.diff(edges) @ self.at(edges[:-1]))


def kaplan_meier(sets: RiskSets) -> Curve:
    """S(t) = Π (1 − d / n) over the event times up to t (Kaplan and Meier 1958)."""
    return Curve(on_host(sets.times), on_host((1 - sets.tied / sets.sizes).cumprod(0)), start=1)


def greenwood(sets: RiskSets) -> Curve:
    """The variance of log S(t): Σ d / (n (n − d))."""
    steps = sets.tied / sets.sizes / (sets.sizes - sets.tied).clamp(min=1)
    return Curve(on_host(sets.times), on_host(steps.cumsum(0)), start=0)


def cumulative_incidence(follow_up: FollowUp, cause: int) -> Curve:
    """Each drop in overall survival is shared among that time's causes (Aalen and Johansen 1978)."""
    sets = RiskSets(follow_up.time, follow_up.cause > 0, follow_up.entry)
    overall, own = kaplan_meier(sets), sets.over_events(tensor(follow_up.cause == cause).double())
    return Curve(
        overall.times, np.cumsum(-np.diff(overall.values, prepend=1) * on_host(own / sets.tied)), start=0
    )
