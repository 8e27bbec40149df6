"""The distribution function of one cluster, from the perturbed means of disjoint blocks of neighbours."""

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import chdtrc, ndtr, ndtri

from survdiff.encoding.tails import reach
from survdiff.limits import SMALLEST_GROUP
from survdiff.perturbation import PERTURBATION_PATIENTS

BLOCKS_PER_CUBE_ROOT = 1.8  # a histogram's best number of bins grows with the cube root of n
MOST_BLOCKS = 96  # reached at 150,000 patients, where more would change no estimate
MOST_FINE_BLOCKS = 512  # ten for each of fifty scans
FALSE_MISFIT = 0.001  # the chance that a smooth cluster gets any fine blocks, which tell more of its patients
LEAST_DISPERSION = 3.0  # times that of even scatter; ties of a few patients give up to this much
LEAST_SHIFT = 0.05  # standard errors of the mean: about as much as the perturbation of a block

Curve = tuple[np.ndarray, np.ndarray]  # knots, and the share of patients up to each


def smoothed(
    ordered: np.ndarray, size: float, ends: tuple[float | None, float | None], rng: np.random.Generator
) -> Curve:
    """`size` is perturbed. An end is given where so many patients share it that it may be stored."""
    if ordered[0] == ordered[-1]:
        return ordered[:1], np.ones(1)
    coarse = _blocks(len(ordered), size)
    edges, shares = _refined(ordered, *coarse, rng)
    means, lengths = _means(ordered, edges), np.diff(edges)

    # One more patient shifts a block by about the distance between neighbours. In the outer blocks, only a
    # patient who belongs there does.
    noise = PERTURBATION_PATIENTS * rng.normal(size=len(means))
    noise[[0, -1]] /= 2
    noise *= (ordered[edges[1:] - 1] - ordered[edges[:-1]]) / lengths
    # The room is the same both ways, so the noise has no bias. It keeps the means in order.
    between = np.diff(np.r_[ordered[0], means, ordered[-1]])
    room = 0.45 * np.minimum(between[:-1], between[1:])
    means = means + room * np.tanh(noise / np.where(room > 0, room, 1))
    low, high = (
        reach(means[k], ordered[k], rng) if end is None else end for k, end in zip((0, -1), ends, strict=True)
    )
    knots, ranks = _through(means, shares, min(low, means[0]), max(high, means[-1]))
    if len(edges) > len(coarse[0]):
        return knots, ranks
    # A bend in a block follows its own patients, so only those stay that the cluster's mean needs.
    shift = np.abs(means - (knots[:-1:2] + knots[2::2]) / 2) * np.diff(shares)
    needless = 3 + 2 * np.flatnonzero(shift[1:-1] < LEAST_SHIFT * ordered.std() / np.sqrt(size))
    return np.delete(knots, needless), np.delete(ranks, needless)


def _means(ordered: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(np.add.reduceat(ordered, edges[:-1]) / np.diff(edges))


def _through(means: np.ndarray, shares: np.ndarray, low: float, high: float) -> Curve:
    """Two straight pieces for each block, which meet where the block keeps its mean."""
    scores = ndtri(shares)
    centres = -np.diff(np.exp(-(scores**2) / 2)) / np.sqrt(2 * np.pi) / np.diff(shares)
    inner = (
        PchipInterpolator(centres, means)(scores[1:-1]).clip(means[:-1], means[1:]) if len(means) > 1 else []
    )
    borders = np.r_[low, inner, high]
    widths = np.diff(borders)
    below = np.divide(borders[1:] - means, widths, out=np.full(len(means), 0.5), where=widths > 0)
    middles = shares[:-1] + below * np.diff(shares)
    return np.r_[np.c_[borders[:-1], means].ravel(), high], np.r_[np.c_[shares[:-1], middles].ravel(), 1]


def _blocks(patients: int, size: float) -> tuple[np.ndarray, np.ndarray]:
    """Edges, in patients and as shares, closer in the tails. Exact fractions would give the count away."""
    blocks = min(round(BLOCKS_PER_CUBE_ROOT * size ** (1 / 3)), MOST_BLOCKS)
    outermost = -ndtri(min(SMALLEST_GROUP / size, 0.5))
    edges, shares = [0], [0.0]
    for share in ndtr(np.linspace(-outermost, outermost, blocks - 1)).tolist():
        edge = min(max(round(patients * share), SMALLEST_GROUP), patients - SMALLEST_GROUP)
        if edge - edges[-1] >= SMALLEST_GROUP:
            edges.append(edge)
            shares.append(share)
    return np.array([*edges, patients]), np.array([*shares, 1])


def _refined(
    ordered: np.ndarray, edges: np.ndarray, shares: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """With fine blocks where patients bunch more than the curve allows, as at scans with deaths between."""
    patients, lengths = len(ordered), np.diff(edges)
    parts = (lengths // max(SMALLEST_GROUP, patients // MOST_FINE_BLOCKS)).clip(1)
    if (parts == 1).all():
        return edges, shares
    block = np.arange(len(parts)).repeat(parts)
    within = (np.arange(len(block)) - (parts.cumsum() - parts)[block]) / parts[block]
    fine = edges[block] + np.round(within * lengths[block]).astype(int)
    curve = _through(_means(ordered, edges), shares, ordered[0], ordered[-1])
    borders = np.r_[0, np.interp((ordered[fine[1:] - 1] + ordered[fine[1:]]) / 2, *curve), 1]
    found, expected = np.diff(fine, append=patients), np.maximum(patients * np.diff(borders), 1e-3)
    expected *= (lengths / np.bincount(block, expected))[block]

    # Poisson's deviance of each block with those beside it, since a short one has little power alone.
    deviance = 2 * (found * np.log(found / expected) - found + expected)
    pooled, freedom = (np.convolve(x, np.ones(3))[1:-1] for x in (np.bincount(block, deviance), parts - 1))
    misfit = (chdtrc(freedom.clip(1), pooled) < FALSE_MISFIT / len(parts)) & (
        pooled > LEAST_DISPERSION * freedom
    )
    kept = (within == 0) | misfit[block]
    jitter = rng.uniform(-1, 1, len(fine)) * (within > 0) / lengths[block]
    return np.r_[fine[kept], patients], np.r_[
        (shares[block] + (within + jitter) * np.diff(shares)[block])[kept], 1
    ]
