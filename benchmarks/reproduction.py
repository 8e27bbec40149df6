"""Our runs beside the paper's published figures, with its five downstream models."""

import pandas as pd

from benchmarks import cells, schedule
from benchmarks.cohorts import COHORTS
from benchmarks.published import published
from benchmarks.runner import markdown
from benchmarks.scoring import MODELS, downstream, measured, score

FIGURES = ("js_paper", "wasserstein", "shape", "event_time_divergence", "rmst_gap", "km_mse")
PREDICTION = ("c_index", "brier")
BASELINES = ("nflow", "tvae", "ctgan", "survival_gan", "tabdiff", "ashhad")
GENERATORS = ("real", "default", "paper", "cart", "arf", *BASELINES, "private", "dpgan")
# A holdout decides most of a C-index, so all generators keep to the seeds that the slowest ones have.
SHARED_SEEDS = 1


def study(seeds: int | None) -> str:
    return "\n\n".join(
        map(markdown, [_presets(seeds), _baselines(seeds), _prediction(seeds), _by_model(seeds)])
    )


def _presets(seeds: int | None) -> pd.DataFrame:
    rows = {}
    for cohort in COHORTS:
        rows[f"{cohort.upper()}, published"] = cells.quoted_row(published().loc["paper", cohort], FIGURES)
        for preset in ("paper", "default"):
            if cases := schedule.cases(preset, cohort, seeds):
                rows[f"{cohort.upper()}, {preset} preset"] = cells.measured_row(
                    measured(score, cases), FIGURES
                )
    return cells.table(rows, "cohort and source")


def _baselines(seeds: int | None) -> pd.DataFrame:
    rows: dict[str, dict[str, str]] = {}
    for generator in BASELINES:
        row = rows[cells.NAMES[generator]] = {}
        for figure in ("js_paper", "shape"):
            for cohort in COHORTS:
                cases = schedule.cases(generator, cohort, seeds)
                ours = measured(score, cases)[figure].mean() if cases else None
                row[f"{figure}, {cohort.upper()}"] = _beside_published(ours, generator, cohort, figure)
    return cells.table(rows, "baseline")


def _beside_published(ours: float | None, generator: str, cohort: str, figure: str) -> str:
    theirs = cells.number(published()[figure].get((generator, cohort)), figure)
    return f"{cells.number(ours, figure)} {theirs and f'[{theirs}]'}".strip()


def _downstream(generator: str, cohort: str, seeds: int | None) -> pd.Series:
    """Means over seeds, by model, training table and figure. Empty for a generator that is not run."""
    cases = schedule.cases(generator, cohort, seeds)[: seeds or SHARED_SEEDS]
    if not cases:
        return pd.Series()
    means = measured(downstream, cases).mean()
    return means.set_axis(means.index.str.split(expand=True))


def _prediction(seeds: int | None) -> pd.DataFrame:
    """Each cell is the measured mean of the five models, with the published one in brackets."""
    rows: dict[str, dict[str, str]] = {}
    for generator in GENERATORS:
        run, source = ("default", "real") if generator == "real" else (generator, "synthetic")
        row = rows[cells.NAMES.get(generator, "real rows")] = {}
        for figure in PREDICTION:
            for cohort in COHORTS:
                means = _downstream(run, cohort, seeds)
                ours = means[:, source, figure].mean() if len(means) else None
                row[f"{figure}, {cohort.upper()}"] = _beside_published(ours, generator, cohort, figure)
    return cells.table(rows, "trained on")


def _by_model(seeds: int | None) -> pd.DataFrame:
    rows = {}
    sources = {
        "real rows": ("default", "real"),
        "default preset": ("default", "synthetic"),
        "paper preset": ("paper", "synthetic"),
    }
    for cohort in COHORTS:
        for label, (generator, source) in sources.items():
            if len(means := _downstream(generator, cohort, seeds)):
                rows[f"{cohort.upper()}, {label}"] = {
                    model: " / ".join(cells.number(means[model, source, name], name) for name in PREDICTION)
                    for model in MODELS
                }
    return cells.table(rows, "c_index / brier")
