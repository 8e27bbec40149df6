"""Deal drawn patients out to the places in clusters, by a Gaussian copula.

Patients only change places, so their margins, rules and calibrated estimates stay as they were drawn.
"""

import math

import numpy as np
from scipy.optimize import linear_sum_assignment

BLOCK = 300  # places that are matched at once, at a cost that grows with their cube
LEAST_EIGENVALUE = 0.05  # so that scores which nearly repeat each other are not pulled apart


def whitening(scores: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(scores.T @ scores / len(scores))
    return vectors / np.sqrt(values.clip(LEAST_EIGENVALUE)) @ vectors.T


def matched(
    scores: np.ndarray,
    correlation: np.ndarray,
    cluster: np.ndarray,
    kind: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The patient for each place. Patient i was drawn for place i, and fits any other of the same `kind`."""
    white = whitening(scores)
    strengths, directions = np.linalg.eigh(white @ correlation @ white)
    scores, wanted = scores @ white @ directions, _exchangeable(strengths, cluster, rng)
    # A direction in which clusters hardly differ should not cost closeness in the others.
    weights = np.sqrt(np.abs(strengths).clip(LEAST_EIGENVALUE, 1))
    chosen, order = np.arange(len(kind)), np.lexsort((rng.random(len(kind)), kind))
    for places in np.split(order, np.flatnonzero(np.diff(kind[order])) + 1):
        for block in np.array_split(places, math.ceil(len(places) / BLOCK)):
            own = scores[block] - scores[block].mean(0)
            cost = own**2 @ weights / 2 - wanted[block] * weights @ own.T
            chosen[block] = block[linear_sum_assignment(cost)[1]]
    return chosen


def _exchangeable(strengths: np.ndarray, cluster: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Normal scores with these correlations between any two members, as far as a cluster's size allows."""
    sizes, noise = np.bincount(cluster)[:, None], rng.normal(size=(len(cluster), len(strengths)))
    within = noise - (np.column_stack([np.bincount(cluster, column) for column in noise.T]) / sizes)[cluster]
    # Standardised, so that a few clusters differ as much as the real ones do, and not more or less by luck.
    shared = rng.normal(size=(len(sizes), len(strengths)))
    shared -= (sizes * shared).sum(0) / len(cluster)
    shared /= np.sqrt((sizes * shared**2).sum(0) / (len(cluster) - (sizes**2).sum() / len(cluster)))
    possible = strengths.clip(-1 / (sizes - 1).clip(1), 1)
    between = shared * np.sqrt((1 + (sizes - 1) * possible).clip(0) / sizes)
    return between[cluster] + within * np.sqrt(1 - possible)[cluster]
