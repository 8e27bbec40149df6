"""Table 1 of both cohorts. Each figure rests on five real patients or more, so none is an extreme."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import norm

from survdiff.evaluation import verdicts
from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.measures import Concern, Measure
from survdiff.evaluation.verdicts import ESTIMATES, Z
from survdiff.limits import SMALLEST_GROUP

QUANTILES = {
    "1st percentile": 0.01,
    "5th percentile": 0.05,
    "lower quartile": 0.25,
    "median": 0.5,
    "upper quartile": 0.75,
    "95th percentile": 0.95,
    "99th percentile": 0.99,
}
MOMENTS = ("mean", "standard deviation")
MOMENT_THRESHOLD = 0.2  # standard deviations: Cohen's small difference
MOST_LEVELS = 12  # nobody tabulates more of one column
MOST_NAMED = 5  # warnings; the table has the rest

Figure = tuple[
    str, float, float, float
]  # its name, the real and synthetic values, and the real standard error


def table_one(comparison: Comparison) -> pd.DataFrame:
    """`targeted` says whether a figure is of a kind that calibration aims at."""
    rows = []
    for j, name in enumerate(comparison.names):
        both = [table[:, j] for table in (comparison.real, comparison.synthetic)]
        real, synthetic = (np.sort(column[~np.isnan(column)]) for column in both)
        figures = list(_share("share missing", *map(np.isnan, both)))
        size = np.sqrt(len(real) / max(len(synthetic), 1))
        if len(real) >= 2 * SMALLEST_GROUP and len(synthetic):
            levels, counts = np.unique(real, return_counts=True)
            if comparison.codecs[j].kind == "label" or len(levels) <= 2 or j == comparison.outcome.event:
                for level in np.sort(levels[np.argsort(-counts)[:MOST_LEVELS]])[int(len(levels) == 2) :]:
                    figures += _share(
                        f"share of {comparison.label(j, level)}", real == level, synthetic == level
                    )
            else:
                figures += _of_numbers(real, synthetic)
        for figure, ours, theirs, error in figures:
            ratio = np.sqrt(len(both[0]) / len(both[1])) if figure == "share missing" else size
            targeted = figure not in QUANTILES or figure == "median"
            rows.append((name, figure, ours, error, theirs, error * ratio, targeted))
    types = {"column": object, "figure": object} | dict.fromkeys(ESTIMATES, float) | {"targeted": bool}
    table = pd.DataFrame(rows, columns=list(types)).astype(types)
    return table.assign(gap=verdicts.gaps(table))


def judge_table_one(table: pd.DataFrame, level: float) -> tuple[dict[str, Measure], list[Concern]]:
    """Shares and quantiles warn through `shape`, which misses what a few far values do to the moments."""
    parts = {"table_one_error": table[table.targeted], "quantile_error": table[~table.targeted]}
    measures = {
        name: Measure(part.gap.mean(), verdicts.mean_gap_by_chance(part)) for name, part in parts.items()
    }
    moments = table[table.figure.isin(MOMENTS)]
    spreads = moments[moments.figure == MOMENTS[1]].drop_duplicates("column").set_index("column")
    spread = moments.column.map(spreads.real)
    # A sample that lacks the rare far values of its population also understates its own error.
    wider = (moments.column.map(spreads.synthetic) / spread).clip(lower=1) ** 2
    chance = np.hypot(moments.real_std_error, moments.synthetic_std_error) * wider
    limit = np.fmax(MOMENT_THRESHOLD * spread, chance * norm.isf(level / 2 / max(len(moments), 1)))
    far = moments[(moments.synthetic - moments.real).abs() > limit].nlargest(MOST_NAMED, "gap")
    return measures, [
        Concern(
            "fidelity",
            f"the {row.figure} of {row.column!r} is {row.synthetic:.4g} against a real {row.real:.4g}, "
            f"{row.gap:.1f} real standard errors away.",
        )
        for row in far.itertuples()
    ]


def _share(name: str, real: np.ndarray, synthetic: np.ndarray) -> Iterator[Figure]:
    if SMALLEST_GROUP <= real.sum() <= len(real) - SMALLEST_GROUP:
        yield name, real.mean(), synthetic.mean(), real.std() / np.sqrt(len(real))


def _of_numbers(real: np.ndarray, synthetic: np.ndarray) -> Iterator[Figure]:
    """Both are sorted."""
    root, spread = np.sqrt(len(real)), real.std(ddof=1)
    yield MOMENTS[0], real.mean(), synthetic.mean(), spread / root
    squares = ((real - real.mean()) / spread) ** 2
    yield MOMENTS[1], spread, synthetic.std(ddof=len(synthetic) > 1), spread * squares.std() / 2 / root
    # A quantile of rounded values moves by whole steps, which its interval may not span.
    step = np.median(np.diff(np.unique(real)))
    for name, share in QUANTILES.items():
        if min(share, 1 - share) * len(real) >= SMALLEST_GROUP:
            # Woodruff's interval: that of the share, read off the quantile function.
            margin = Z * np.sqrt(share * (1 - share)) / root
            low, own, high = np.quantile(real, np.clip([share - margin, share, share + margin], 0, 1))
            yield name, own, np.quantile(synthetic, share), max((high - low) / 2 / Z, step / 2)
