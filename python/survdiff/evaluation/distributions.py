"""Fidelity and survival figures, judged against pairs of resamples of the real table."""

import math

import numpy as np

from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.curve_gaps import curve_gaps, event_time_divergence
from survdiff.evaluation.fidelity import MOST_SINKHORN_ROWS, ColumnMetrics, subsample
from survdiff.evaluation.measures import Concern, Measure

RESAMPLES = 100  # about the fewest that have a quantile at the level of the test
MOST_RESAMPLED_ROWS = 2000  # bounds the time; a larger table's gaps are scaled from these
RESHUFFLED_ROWS = 3000  # in all, so that small tables are reshuffled several times and large ones once

# Below these, a difference is not worth a warning however certain it is.
SHAPE_THRESHOLD = 0.10
CORRELATION_THRESHOLD = 0.15  # likewise: less seldom changes what an analyst concludes
CURVE_THRESHOLD = 0.05  # likewise: five points of survival are what a clinician would notice
CURVES = {
    "km_gap": "Kaplan-Meier curves",
    "censoring_gap": "censoring curves",
    "incidence_gap": "cumulative incidence curves",
}


def judge_distributions(
    comparison: Comparison, level: float, rng: np.random.Generator
) -> tuple[dict[str, Measure], list[Concern]]:
    """`level` is the chance of any finding for a fresh real sample."""
    real, synthetic, metrics = comparison.real, comparison.synthetic, ColumnMetrics(comparison)
    sizes = [min(len(table), MOST_RESAMPLED_ROWS) for table in (real, synthetic)]
    # Every gap falls with the root of the sample size, so smaller resamples can stand for large tables.
    shrink = math.sqrt((1 / len(real) + 1 / len(synthetic)) / (1 / sizes[0] + 1 / sizes[1]))
    observed, gaps = _figures(comparison, metrics, real, synthetic)
    resamples = [
        _figures(comparison, metrics, *(real[rng.integers(len(real), size=size)] for size in sizes))
        for _ in range(RESAMPLES)
    ]

    measures = {}
    for name, value in observed.items():
        typical = np.ma.masked_invalid([figures[name] for figures, _ in resamples]).mean()
        measures[name] = Measure(
            value, float(np.ma.filled(typical, np.nan)) * shrink ** (2 if name == "km_mse" else 1)
        )
    measures["wasserstein"] = _wasserstein(metrics, real, synthetic, rng)

    beyond = _beyond_chance(gaps, shrink * np.array([resampled for _, resampled in resamples]), level)
    return measures, _concerns(
        comparison, metrics, gaps * beyond, [name for name in CURVES if name in observed]
    )


def _figures(
    comparison: Comparison, metrics: ColumnMetrics, real: np.ndarray, synthetic: np.ndarray
) -> tuple[dict[str, float], np.ndarray]:
    """The figures, and the gaps that are tested: each column's, the largest correlation's, each curve's."""
    shape = metrics.shape_by_column(real, synthetic)
    correlation = np.abs(metrics.correlations(real) - metrics.correlations(synthetic))
    correlation = correlation[~np.isnan(correlation)]
    figures = {
        "js_paper": metrics.js_paper(real, synthetic, list(range(real.shape[1]))),
        "js": metrics.js(real, synthetic),
        "shape": float(shape.mean()),
        "corr_error": float(correlation.sum() / max(len(correlation), 1)),
        **curve_gaps(comparison, real, synthetic),
    }
    if comparison.covariates:
        figures["event_time_divergence"] = event_time_divergence(comparison, metrics, real, synthetic)
    return figures, np.r_[
        shape, correlation.max(initial=0), [figures[name] for name in CURVES if name in figures]
    ]


def _wasserstein(
    metrics: ColumnMetrics, real: np.ndarray, synthetic: np.ndarray, rng: np.random.Generator
) -> Measure:
    """Resamples share points, which flatters a transport cost, so the reference reshuffles the two tables."""
    real, synthetic = (subsample(table, MOST_SINKHORN_ROWS, rng) for table in (real, synthetic))
    shuffles = (
        np.split(rng.permutation(np.vstack([real, synthetic])), [len(real)])
        for _ in range(min(max(RESHUFFLED_ROWS // len(real), 1), 3))
    )
    typical = np.mean([metrics.wasserstein(*pair) for pair in shuffles])
    return Measure(metrics.wasserstein(real, synthetic), float(typical))


def _beyond_chance(observed: np.ndarray, resampled: np.ndarray, level: float) -> np.ndarray:
    """Westfall and Young's maximum statistic, which holds the level over all gaps together."""
    centre, spread = resampled.mean(0), np.maximum(resampled.std(0, ddof=1), 1e-9)
    limit = np.quantile(((resampled - centre) / spread).max(1), 1 - level, method="higher")
    return (observed - centre) / spread > limit


def _concerns(
    comparison: Comparison, metrics: ColumnMetrics, gaps: np.ndarray, curves: list[str]
) -> list[Concern]:
    """`gaps` is zero where chance could explain it."""
    names, concerns = comparison.names, []
    shape, correlation, of_curves = np.split(gaps, [len(names), len(names) + 1])
    if (shape > SHAPE_THRESHOLD).any():
        worst = [j for j in np.argsort(-shape)[:8] if shape[j] > SHAPE_THRESHOLD]
        listed = ", ".join(f"{names[j]!r} ({shape[j]:.2f})" for j in worst)
        sentence = f"the distribution of {listed} is further than {SHAPE_THRESHOLD} from the real one."
        concerns.append(Concern("fidelity", sentence))
    if correlation[0] > CORRELATION_THRESHOLD:
        real, synthetic = (metrics.correlations(table) for table in (comparison.real, comparison.synthetic))
        a, b = divmod(int(np.nanargmax(np.abs(real - synthetic))), len(names))
        sentence = (
            f"the rank correlation of {names[a]!r} and {names[b]!r} is {synthetic[a, b]:.2f} against a real "
            f"{real[a, b]:.2f}, a gap above {CORRELATION_THRESHOLD}."
        )
        concerns.append(Concern("utility", sentence))
    for name, gap in zip(curves, of_curves, strict=True):
        if gap > CURVE_THRESHOLD:
            sentence = f"the {CURVES[name]} are up to {gap:.2f} apart, more than {CURVE_THRESHOLD}."
            concerns.append(Concern("utility", sentence))
    return concerns
