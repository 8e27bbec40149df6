"""Where to clip a patient's score, and what clipping and noise then add to the variance.

Scores ψ are whitened by the information, so variances are relative to those of the real estimate. They are
clipped to an ellipsoid, which gives g of a norm up to 1. Under the Cox model, K = Cov(g, ψ)⁻¹ turns a shift
in the mean of g into one in the coefficients. Noise s on the sum of g over n patients then adds

    Cov(ψ − K g) + K Kᵀ s² / n.
"""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from survdiff.runtime.tensors import (
    Array,
    takes_arrays,
)

QUANTILES = (0.3, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98, 0.99, 0.997, 0.9995)  # of the norms, tried as the radius
# Clipping also biases the estimate where the cohort's tails are not the generator's, so it counts for more.
CLIPPING_WEIGHT = 10.0
BEYOND = 2.0  # times the last of them is tried too, for a cohort that can afford to clip nobody
MOST_ROWS = 12_000  # enough to place the highest of those quantiles
RIDGE = 1e-4  # keeps a score that hardly varies invertible


class Clipping(NamedTuple):
    radii: np.ndarray
    gain: np.ndarray  # K
    lost: np.ndarray  # the variance that clipping adds
    noise: np.ndarray  # and that the noise adds


@takes_arrays
def clipped(features: Tensor, radius: float = 1.0) -> Array:
    """Each column of (features, rows), shortened to the radius."""
    return features * (radius / features.square().sum(0).sqrt().clamp(min=radius))


def best_clipping(scores: np.ndarray, weights: np.ndarray, noise: float, patients: float) -> Clipping:
    """`scores` are (coefficients, rows), of generated rows. `noise` is s."""
    scores, weights = scores[:, :MOST_ROWS].astype(float), weights[:MOST_ROWS] / weights[:MOST_ROWS].sum()
    identity = np.eye(len(scores))

    def covariance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return (a * weights) @ b.T - np.outer(a @ weights, b @ weights)

    # A skewed column needs more room than the others, and should alone bear the noise that this costs.
    shape = (scores**4 @ weights + RIDGE) ** 0.25
    norms = np.linalg.norm(scores / shape[:, None], axis=0)

    def at(radius: float) -> Clipping:
        radii = radius * shape
        short = clipped(scores / radii[:, None])
        gain = np.linalg.inv(covariance(short, scores) + RIDGE * np.diag(1 / radii))
        rest = scores - gain @ short
        return Clipping(radii, gain, covariance(rest, rest), gain @ gain.T * noise**2 / patients)

    def cost(clipping: Clipping) -> float:
        return np.linalg.slogdet(identity + CLIPPING_WEIGHT * clipping.lost + clipping.noise)[1]

    radii = np.quantile(norms[norms > 0], QUANTILES).tolist() if norms.any() else [1.0]
    return min(map(at, [*radii, BEYOND * radii[-1]]), key=cost)
