"""Real patients in disguise: copies with shifted times or a little noise."""

import numpy as np
from scipy.stats import binom

from survdiff.evaluation.disclosure.evidence import Evidence, more_often
from survdiff.evaluation.fidelity import subsample
from survdiff.evaluation.measures import Measure
from survdiff.evaluation.neighbours import MOST_QUERIES, nearest

NEAR_QUANTILE = 0.02  # of real distances, so that few fresh rows count as near
CLEAR = 0.05  # the usual level, since it decides only what is shown, and no warning
# Twins are this much nearer to each other than to any third row. At 1/2 or less, no row has two twins.
TWIN_RATIOS = (1 / 2, 1 / 3, 1 / 5, 1 / 10)


def near_copies(distances: np.ndarray, real: np.ndarray, rng: np.random.Generator) -> Evidence:
    """A fresh patient is as far from the cohort as one of its members is from the rest."""
    among_real = nearest(subsample(real, MOST_QUERIES, rng), real, 2)[0][:, 1]
    near = np.quantile(among_real, NEAR_QUANTILE)
    return more_often(distances <= near, among_real <= near, pairs=2)


def twins(placings: list[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator) -> Evidence:
    """The share of real patients with a synthetic twin, tried in each placing and at each ratio."""
    found = [evidence for real, synthetic in placings for evidence in _twins(real, synthetic, rng)]
    clearest = min(found, key=lambda evidence: evidence.p_value)
    p_value = min(clearest.p_value * len(found), 1)
    # The clearest of several shares is above chance even among fresh rows, so it is shown only if it is
    # clear.
    return Evidence((clearest if p_value < CLEAR else found[0]).measure, p_value)


def _twins(real: np.ndarray, synthetic: np.ndarray, rng: np.random.Generator) -> list[Evidence]:
    """Among fresh rows, which table a twin comes from is a lottery. A copy's twin is always a real
    patient.
    """
    n, m, pool = len(real), len(synthetic), np.vstack([real, synthetic])
    asked = [subsample(rows, MOST_QUERIES, rng) for rows in np.split(np.arange(n + m), [n])]
    distances, rows = nearest(pool[np.concatenate(asked)], pool, 3)
    # The first two are the row itself and its nearest neighbour, in either order if they are equal.
    pairs = np.sort(rows[:, :2])
    # A pair is seen unless neither of its rows was asked about.
    skip_real, skip_synthetic = 1 - len(asked[0]) / n, 1 - len(asked[1]) / m
    seen_mixed = 1 - skip_real * skip_synthetic
    unmixed = n * (n - 1) * (1 - skip_real**2) + m * (m - 1) * (1 - skip_synthetic**2)
    chance = 2 * n * m * seen_mixed / (2 * n * m * seen_mixed + unmixed)
    found = []
    for ratio in TWIN_RATIOS:
        close = np.unique(pairs[distances[:, 1] < ratio * distances[:, 2]], axis=0)
        mixed = np.count_nonzero((close[:, 0] < n) & (close[:, 1] >= n))
        expected = (len(close) - mixed) * chance / (1 - chance)
        measure = Measure(*(min(count / seen_mixed / n, 1.0) for count in (mixed, expected)))
        found.append(Evidence(measure, float(binom.sf(mixed - 1, len(close), chance))))
    return found
