"""SurvDiff beside its peers and two controls, on the same splits."""

import pandas as pd

from benchmarks import cells, schedule
from benchmarks.cohorts import COHORTS
from benchmarks.plot import plot_fidelity_against_time
from benchmarks.published import published
from benchmarks.runner import RESULTS, markdown
from benchmarks.scoring import measured, score

FIGURES = ("js_paper", "shape", "wasserstein", "km_gap", "hr_error", "corr_error", "c_gap", "member_auc")
# The paper's network draws n rows, not 20n, and at that size these would mostly be sampling noise.
NEED_MANY_ROWS = ["km_gap", "hr_error", "corr_error"]


def study(seeds: int | None) -> str:
    cases = [
        case for name in schedule.SEEDS for cohort in COHORTS for case in schedule.cases(name, cohort, seeds)
    ]
    runs = measured(score, cases).sort_index()
    runs.loc[runs.index.isin(["paper", "tabdiff"], "generator"), NEED_MANY_ROWS] = float("nan")
    runs["seconds"] = runs.fit_seconds + runs.sample_seconds
    plot_fidelity_against_time(runs, RESULTS / "fidelity-time.png")
    tables = [_quality(runs.xs(cohort, level="cohort"), cohort) for cohort in COHORTS]
    return "\n\n".join(map(markdown, [*tables, _times(runs), _ratios(runs)]))


def _quality(runs: pd.DataFrame, cohort: str) -> pd.DataFrame:
    rows, quoted = {}, published().xs(cohort, level="cohort")
    for generator in schedule.SEEDS:
        if generator in runs.index:
            rows[cells.NAMES[generator]] = cells.measured_row(runs.loc[generator], FIGURES)
        elif generator in quoted.index:
            rows[cells.NAMES[generator]] = cells.quoted_row(quoted.loc[generator], FIGURES)
    return cells.table(rows, cohort.upper())


def _times(runs: pd.DataFrame) -> pd.DataFrame:
    seconds = runs.seconds.groupby(["generator", "cohort"]).mean().dropna()
    rows: dict[str, dict[str, str]] = {}
    for generator in schedule.SEEDS:
        for cohort, value in seconds.get(generator, {}).items():
            ratio = value / seconds["default", cohort]
            cell = f"{value:,.{2 if value < 10 else 0}f} ({ratio:,.{2 if ratio < 1 else 1}f}×)"
            rows.setdefault(cells.NAMES[generator], {})[cohort.upper()] = cell
    return cells.table(rows, "CPU s for a fit and n rows")


def _ratios(runs: pd.DataFrame) -> pd.DataFrame:
    means = runs.assign(with_more=runs.seconds + runs.more_seconds).groupby(["generator", "cohort"]).mean()
    ratios = {
        "calibrated / uncalibrated, fit and n rows": ("seconds", "default", "uncalibrated"),
        "calibrated / uncalibrated, fit and 20n rows": ("with_more", "default", "uncalibrated"),
        "paper preset / default, fit": ("fit_seconds", "paper", "default"),
        "private / default, fit": ("fit_seconds", "private", "default"),
    }
    rows = {
        label: (means[cost][first] / means[cost][second])
        .dropna()
        .rename(str.upper)
        .map("{:,.2f}".format)
        .to_dict()
        for label, (cost, first, second) in ratios.items()
        if first in means.index and second in means.index
    }
    return cells.table(rows, "ratio of CPU times")
