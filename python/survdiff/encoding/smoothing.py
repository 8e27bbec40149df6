"""Learn a scale that follows the population and not the cohort's own patients.

A scale is a mixture of *heaps*, values that clearly recur, and of *clusters*, which are smoothed. Every
stored figure rests on at least `SMALLEST_GROUP` patients, and is perturbed.
"""

import numpy as np
from scipy.special import bdtrc, ndtr, ndtri

from survdiff.columns.precision import Precision, learn_precision
from survdiff.encoding.scales import Scale
from survdiff.limits import SMALLEST_GROUP
from survdiff.perturbation import PERTURBATION_PATIENTS, perturbed_counts

BLOCKS_PER_CUBE_ROOT = 1.8  # a histogram's best number of bins grows with the cube root of n
MOST_BLOCKS = 96
MOST_HEAPS = 1024
MOST_UNREPEATED_SHARE = 0.1  # of rows, in a column that is read as a set of codes
HEAP_NEIGHBOURS = 3
FALSE_HEAP = 0.02  # the chance that a smooth column gets any
GAP_NEIGHBOURS = 10
GAP_OVER_NEIGHBOURS = 2.5  # evenly scattered values give such a gap about once in a million


def learn_scale(values: np.ndarray, rng: np.random.Generator) -> Scale:
    """`values` are those of at least `SMALLEST_GROUP` patients."""
    distinct, counts = np.unique(values, return_counts=True)
    precision = learn_precision(distinct, counts)
    distinct, counts = _on_grid(distinct, counts, precision)
    step = precision.step
    heaped = heaped_counts(distinct, counts, step)
    heaped = np.where(np.isin(distinct, precision.exceptions), counts, heaped)
    smooth = np.repeat(distinct, np.where(heaped < 0, 0, counts - heaped))
    clusters = [part for part in split_at_gaps(smooth, step) if len(part) >= SMALLEST_GROUP]
    if not clusters and not heaped.any():
        clusters = [np.repeat(distinct, counts)]

    # Each piece is a distribution function: its knots, and the share of its patients up to each.
    pieces = [(np.array([value]), np.ones(1)) for value in distinct[heaped > 0]]
    sizes = perturbed_counts(np.r_[heaped[heaped > 0], [len(cluster) for cluster in clusters]], rng)
    pieces += [_smoothed(*pair, step, rng) for pair in zip(clusters, sizes[len(pieces) :], strict=True)]
    return mixture(pieces, sizes / sizes.sum())


def split_at_gaps(ordered: np.ndarray, step: float) -> list[np.ndarray]:
    """Clusters of sorted values, between which lies far more room than beside either edge."""
    if len(ordered) < SMALLEST_GROUP:
        return [ordered]
    # A gap that is narrow beside the whole column would invent nothing strange.
    least = max(2.5 * step, float(np.diff(np.quantile(ordered, [0.25, 0.75]))[0]) / 4)
    # One far value can hide the gap before another, as 9999 does for 999, so each part is looked at again.
    clusters, pending = [], [ordered]
    while pending:
        parts = _split_once(pending.pop(), least)
        if len(parts) == 1:
            clusters += parts
        else:
            pending += reversed(parts)
    return clusters


def wide_gaps(scale: Scale, step: float) -> list[tuple[float, float]]:
    """The stretches between a scale's clusters in which it has nobody."""
    values, quartiles = np.array(scale.values), scale.quantile(np.array([0.25, 0.75]))
    empty = (np.diff(scale.shares) == 0) & (np.diff(values) > max(2.5 * step, np.ptp(quartiles) / 4))
    return [(scale.values[k], scale.values[k + 1]) for k in np.flatnonzero(empty)]


def _split_once(ordered: np.ndarray, least: float) -> list[np.ndarray]:
    gaps, last = np.diff(ordered), len(ordered) - 1
    wide = np.flatnonzero(gaps > least)
    below = ordered[wide] - ordered[np.maximum(wide - GAP_NEIGHBOURS, 0)]
    above = ordered[np.minimum(wide + 1 + GAP_NEIGHBOURS, last)] - ordered[wide + 1]
    # A few stragglers have no density of their own, so their side does not count.
    below[wide < SMALLEST_GROUP - 1], above[wide > last - SMALLEST_GROUP] = 0, 0
    clear = gaps[wide] > GAP_OVER_NEIGHBOURS * np.maximum(below, above)
    # However scattered a small group is, a gap that could hold all the other patients sets it apart.
    majority = np.where(wide >= last / 2, ordered[wide] - ordered[0], ordered[-1] - ordered[wide + 1])
    clear |= (np.minimum(wide + 1, last - wide) >= SMALLEST_GROUP) & (gaps[wide] > majority)
    return np.split(ordered, wide[clear] + 1)


def _on_grid(distinct: np.ndarray, counts: np.ndarray, precision: Precision) -> tuple[np.ndarray, np.ndarray]:
    """Rare exceptions are rounded like the rest, or left out where that would widen the range."""
    rounded = precision.round(distinct)
    rounded = np.where(np.abs(rounded - distinct) <= 1e-13 * np.abs(distinct), distinct, rounded)
    inside = (rounded >= distinct[0]) & (rounded <= distinct[-1])
    merged, index = np.unique(rounded[inside], return_inverse=True)
    return merged, np.bincount(index, counts[inside]).astype(int)


def allowed_range(scale: Scale, values: np.ndarray, precision: Precision) -> tuple[float, float]:
    """A range that holds every patient, from the scale's ends and a margin that only ever doubles."""
    low, high = scale.values[0], scale.values[-1]
    unit = (high - low) / 2 or max(abs(high), 1)
    below, above = unit * 2 ** np.ceil(
        np.log2(np.maximum([low - values.min(), values.max() - high], unit) / unit)
    )
    lowest = precision.floor(float(low - below))
    return lowest if values.min() < 0 else max(lowest, 0.0), -precision.floor(float(-high - above))


def heaped_counts(distinct: np.ndarray, counts: np.ndarray, step: float) -> np.ndarray:
    """Each value's patients beyond a smooth column's: none, or at least `SMALLEST_GROUP`. A rare code has
    −1.
    """
    common, running = counts >= SMALLEST_GROUP, np.r_[0, counts.cumsum()]

    def beside(steps: float) -> tuple[np.ndarray, np.ndarray]:
        reach = (steps + 0.5) * step
        first, after = (
            np.searchsorted(distinct, distinct - reach),
            np.searchsorted(distinct, distinct + reach, "right"),
        )
        return running[:-1] - running[first], running[after] - running[1:]

    isolated = np.minimum(*beside(1)) == 0
    recurring = (counts == 1).sum() <= MOST_UNREPEATED_SHARE * running[-1] and len(distinct) <= MOST_HEAPS
    if recurring and counts[isolated & common].sum() > running[-1] / 2:
        return np.where(common, counts, -1)

    # Given the patients on its fuller side, a value of a smooth column has a binomial share of them.
    side, candidates = np.maximum(*beside(HEAP_NEIGHBOURS)), np.flatnonzero(common)
    chance = bdtrc(counts[candidates] - 1, (counts + side)[candidates], 1 / (HEAP_NEIGHBOURS + 1))
    clear = candidates[chance < (FALSE_HEAP / len(distinct) if step else 1)]
    clear = clear[np.argsort(-counts[clear], kind="stable")[:MOST_BLOCKS]]
    heaped = np.zeros_like(counts)
    heaped[clear] = counts[clear] - side[clear] // HEAP_NEIGHBOURS
    return np.where(heaped >= SMALLEST_GROUP, heaped, 0)


def _smoothed(
    ordered: np.ndarray, perturbed_size: float, step: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Means of disjoint blocks of neighbours, which are narrow in the tails. The outer two are the ends."""
    size = len(ordered)
    first, after = np.searchsorted(ordered, ordered, "left"), np.searchsorted(ordered, ordered, "right")
    spread = ordered + step * ((np.arange(size) - first + 0.5) / (after - first) - 0.5)

    edges, edge_shares = _blocks(size, perturbed_size)
    starts, stops = edges[:-1], edges[1:]
    means = np.add.reduceat(spread, starts) / (stops - starts)

    # One more patient shifts a block by about the distance between neighbours. The ends move inwards only,
    # and so stay within the cohort's range.
    noise = rng.normal(size=len(means))
    noise[0], noise[-1] = abs(noise[0]) / 2, -abs(noise[-1]) / 2
    spacing = (spread[stops - 1] - spread[starts]) / (stops - starts)
    if len(means) == 1:
        return np.array(
            [rng.triangular(spread[0], means[0], spread[-1]) if spacing[0] else ordered[0]]
        ), np.ones(1)
    knots = means + np.clip(PERTURBATION_PATIENTS * noise * spacing, *_room(means))
    shares = (edge_shares[:-1] + edge_shares[1:]) / 2
    shares[0], shares[-1] = 0, 1
    return knots, shares


def _blocks(size: int, perturbed_size: float) -> tuple[np.ndarray, np.ndarray]:
    """The blocks' edges, in patients and as shares. Exact fractions would give the number of patients."""
    blocks = min(round(BLOCKS_PER_CUBE_ROOT * perturbed_size ** (1 / 3)), MOST_BLOCKS)
    reach = -ndtri(min(SMALLEST_GROUP / perturbed_size, 0.5))
    edges, shares = [0], [0.0]
    for share in ndtr(np.linspace(-reach, reach, blocks - 1)).tolist():
        edge = min(max(round(size * share), SMALLEST_GROUP), size - SMALLEST_GROUP)
        if edge - edges[-1] >= SMALLEST_GROUP:
            edges.append(edge)
            shares.append(share)
    return np.array([*edges, size]), np.array([*shares, 1])


def _room(means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each knot may move down and up, and stay in order."""
    halves = 0.45 * np.diff(means)
    return -np.r_[0, halves], np.r_[halves, 0]


def mixture(pieces: list[tuple[np.ndarray, np.ndarray]], weights: np.ndarray) -> Scale:
    grid = np.unique(np.concatenate([knots for knots, _ in pieces]))
    before, up_to = np.zeros((2, len(grid)))
    for (knots, shares), weight in zip(pieces, weights, strict=True):
        if knots[0] == knots[-1]:
            before += weight * (grid > knots[0])
            up_to += weight * (grid >= knots[0])
        else:
            smooth = weight * np.interp(grid, knots, shares)
            before, up_to = before + smooth, up_to + smooth
    kept = np.c_[before < up_to, np.ones(len(grid), bool)].ravel()
    return Scale(np.c_[before, up_to].ravel()[kept].clip(0, 1).tolist(), grid.repeat(2)[kept].tolist())
