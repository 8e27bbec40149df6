"""Group sequential boundaries, by Armitage, McPherson and Rowe's recursive integration.

Under no effect the score is a Brownian motion in its information. Its density among the trials that go on is
carried from look to look, on Gauss-Legendre nodes.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, roots_legendre

from survdiff.trials.scores import LARGEST_Z

NODES = 400  # which resolve looks that are 1% of the information apart
REACH = 9.0  # standard deviations, beyond which no trial is left

# Lan and DeMets's functions: the level that one side has spent by each share of the events.
SPENDING: dict[str, Callable[[float, np.ndarray], np.ndarray]] = {
    "obrien-fleming": lambda level, shares: 2 * ndtr(ndtri(level / 2) / np.sqrt(shares)),
    "pocock": lambda level, shares: level * np.log1p((np.e - 1) * shares),
}


@dataclass(frozen=True)
class _Continuing:
    """The scores of the trials that have not stopped, and the chance of each."""

    information: float = 0.0
    scores: np.ndarray = field(default_factory=lambda: np.zeros(1))
    chances: np.ndarray = field(default_factory=lambda: np.ones(1))

    def crossing(self, information: float, boundary: float) -> float:
        step = np.sqrt(information - self.information)
        return float(self.chances @ ndtr((self.scores - boundary * np.sqrt(information)) / step))

    def boundary_for(self, information: float, chance: float) -> float:
        if chance <= self.crossing(information, LARGEST_Z):
            return np.inf
        return brentq(lambda z: self.crossing(information, z) - chance, -REACH, LARGEST_Z)

    def after(self, information: float, boundary: float, sides: int) -> "_Continuing":
        high = min(boundary, REACH) * np.sqrt(information)
        low = -high if sides == 2 else -REACH * np.sqrt(information)
        (nodes, weights), step = roots_legendre(NODES), np.sqrt(information - self.information)
        scores = low + (nodes + 1) * (high - low) / 2
        density = np.exp(-(((scores[:, None] - self.scores) / step) ** 2) / 2) / (step * np.sqrt(2 * np.pi))
        return _Continuing(information, scores, density @ self.chances * weights * (high - low) / 2)


def boundaries_of(
    spending: str, alpha: float, sides: int, shares: np.ndarray, information: np.ndarray
) -> np.ndarray:
    """The level is spent by the `shares` of events, and the looks are correlated by their `information`."""
    if len(shares) == 1:
        return -ndtri(np.array([alpha / sides]))
    state, found = _Continuing(), []
    for own, chance in zip(
        information, np.diff(SPENDING[spending](alpha / sides, shares), prepend=0), strict=True
    ):
        found.append(state.boundary_for(own, chance))
        state = state.after(own, found[-1], sides)
    return np.array(found)


def level_of(boundaries: np.ndarray, sides: int, information: np.ndarray) -> float:
    state, level = _Continuing(), 0.0
    for own, boundary in zip(information, boundaries, strict=True):
        level += sides * state.crossing(own, boundary)
        state = state.after(own, boundary, sides)
    return level
