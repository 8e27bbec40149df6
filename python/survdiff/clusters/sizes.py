"""The distribution of the clusters' sizes, without any one cluster's."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv

from survdiff.limits import SMALLEST_GROUP
from survdiff.perturbation import perturbation_in_errors, perturbed_counts

LEAST_VARIATION = 0.01  # of the other sizes, so that their gamma distribution exists


@dataclass(frozen=True)
class Sizes:
    """Sizes that many clusters share, and a gamma distribution for the others."""

    common: list[int]
    shares: list[float]  # of clusters. What they leave has one of the other sizes
    other_mean: float
    other_variation: float  # the standard deviation over the mean

    @property
    def mean(self) -> float:
        return float(np.dot(self.common, self.shares) + (1 - sum(self.shares)) * self.other_mean)

    def draw(self, patients: int, rng: np.random.Generator) -> np.ndarray:
        """They add up to `patients`. Stratified quantiles give even a few clusters the right spread."""
        count = max(round(patients / self.mean), 1)
        quantiles, listed = (rng.permutation(count) + rng.random(count)) / count, sum(self.shares)
        which = np.searchsorted(np.cumsum(self.shares), quantiles)
        sizes, other = np.r_[self.common, 0][which].astype(np.intp), which == len(self.common)
        if other.any():
            drawn = gammaincinv(self.other_variation**-2, (quantiles[other] - listed) / (1 - listed)) + 1e-12
            room = self.other_mean * other.sum() if self.common else patients
            sizes[other] = np.diff(np.round(drawn.cumsum() * room / drawn.sum()), prepend=0).clip(1)
        ends = np.resize(sizes, count * math.ceil(patients / sizes.sum())).cumsum()
        return np.diff(np.r_[0, ends[ends < patients], patients])


def learn_sizes(sizes: np.ndarray, rng: np.random.Generator) -> Sizes:
    distinct, counts = np.unique(sizes, return_counts=True)
    shared = counts >= SMALLEST_GROUP
    others = sizes[~np.isin(sizes, distinct[shared])]
    if len(others) < SMALLEST_GROUP:
        if others.sum() < sizes.sum() / 2:
            weights = perturbed_counts(counts[shared], rng)
            return Sizes(distinct[shared].tolist(), (weights / weights.sum()).tolist(), 1.0, LEAST_VARIATION)
        # A few large clusters can be neither left out nor described by themselves.
        shared, others = np.zeros_like(shared), sizes
    weights = perturbed_counts(np.r_[counts[shared], len(others)], rng)
    variation = max(others.std(ddof=1) / others.mean(), LEAST_VARIATION)
    noise = rng.normal(size=2) * perturbation_in_errors(len(others)) / math.sqrt(len(others))
    return Sizes(
        distinct[shared].tolist(),
        (weights / weights.sum())[:-1].tolist(),
        max(float(others.mean() * np.exp(noise[0] * variation)), 1.0),
        max(float(variation * np.exp(noise[1])), LEAST_VARIATION),
    )
