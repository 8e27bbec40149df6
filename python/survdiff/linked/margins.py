"""Margins of values of which a patient has several. The patient is the unit of what may be stored."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from survdiff.columns.precision import Precision, learn_precision
from survdiff.encoding.scales import Scale
from survdiff.encoding.smoothing import learn_scale
from survdiff.limits import SMALLEST_GROUP

MOST_VALUES = 20_000  # more would not change a smoothed scale
EXTREME_RANK = 0.001  # keeps a normal score finite at the scale's ends


@dataclass(frozen=True)
class Margin:
    scale: Scale
    precision: Precision

    def quantile(self, shares: np.ndarray) -> np.ndarray:
        return self.precision.round(self.scale.quantile(shares))

    def share_below(self, values: np.ndarray) -> np.ndarray:
        """Or equal."""
        return self.scale.ranks_between(*self.precision.cell(values))[1]

    def scores(self, values: np.ndarray) -> np.ndarray:
        low, high = self.scale.ranks_between(*self.precision.cell(values))
        return ndtri(((low + high) / 2).clip(EXTREME_RANK, 1 - EXTREME_RANK))

    def at_scores(self, scores: np.ndarray) -> np.ndarray:
        return self.quantile(ndtr(scores))


def learn_margin(
    values: np.ndarray, owner: np.ndarray, rng: np.random.Generator, weights: np.ndarray | None = None
) -> Margin:
    """The values are those of at least `SMALLEST_GROUP` patients, and so many reach each end of the scale."""
    order = np.argsort(values, kind="stable")
    values, owner = values[order], owner[order]
    low, high = (
        values[::way][np.sort(np.unique(owner[::way], return_index=True)[1])[:SMALLEST_GROUP][-1]]
        for way in (1, -1)
    )
    distinct, patients = patients_by_value(values, owner)
    precision = learn_precision(distinct, patients)
    total = np.cumsum(np.ones(len(values)) if weights is None else weights[order])
    count = min(len(values), MOST_VALUES)
    picked = values[np.searchsorted(total, (np.arange(count) + 0.5) / count * total[-1])]
    if low < high:
        # The tails are folded in, since cutting them would leave heaps at two patients' own values.
        for tail, end, way in ((picked < low, low, 1), (picked > high, high, -1)):
            inner = picked[(picked >= low) & (picked <= high)][::way][: max(tail.sum(), SMALLEST_GROUP)]
            picked[tail] = rng.choice(inner, tail.sum()) if len(inner) else end
        # A scale keeps a value that recurs, so one that recurs in a few patients alone is spread out.
        place = np.searchsorted(distinct, picked)
        recurs = np.bincount(place, minlength=len(distinct)) >= SMALLEST_GROUP
        own = (recurs & (patients < SMALLEST_GROUP))[place]
        below, above = (
            distinct[(place[own] + way).clip(0, len(distinct) - 1)].clip(low, high) for way in (-1, 1)
        )
        picked[own] = precision.round(rng.uniform(below, above))
    else:
        picked[:] = np.quantile(picked, 0.5, method="lower")
    return Margin(learn_scale(picked, rng), precision)


def patients_by_value(values: np.ndarray, owner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct recorded values, and the number of patients with each."""
    known = ~np.isnan(values)
    distinct, index = np.unique(values[known], return_inverse=True)
    pairs = np.unique(owner[known] * len(distinct) + index)
    return distinct, np.bincount(pairs % max(len(distinct), 1), minlength=len(distinct))


def count_patients(owner: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(owner)))
