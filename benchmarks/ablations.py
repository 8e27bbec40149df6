"""Does the survival loss measurably help the default? After the paper's Tables 13 and 14."""

import pandas as pd
from scipy.stats import ttest_1samp

from benchmarks import cells
from benchmarks.findings import unnamed_analyses
from benchmarks.generators import DECAYS
from benchmarks.runner import markdown
from benchmarks.scoring import measured, score

COHORTS = ("gbsg2", "metabric")
SEEDS = 5
LEVEL = 0.05
# By label: a variant, and the generator that it is set against. Calibration could hide what the loss does.
CONTRASTS = {
    "a weak survival loss, λ up to 0.03": ("weak-loss", "default"),
    "the paper preset's survival loss": ("full-loss", "default"),
    "uncalibrated: the weak loss": ("uncalibrated-weak-loss", "uncalibrated"),
    "uncalibrated: the paper preset's loss": ("uncalibrated-full-loss", "uncalibrated"),
    **{f"that loss: decay {rate} for 0.1": (f"decay-{rate}", "uncalibrated-full-loss") for rate in DECAYS},
    "uncalibrated: the diffusion draws the outcome": ("joint", "uncalibrated"),
}
FIGURES = ("js_paper", "wasserstein", "c_index", "brier", "km_gap", "hr_error", "gap", "finding_gap")
HIGHER_IS_BETTER = ("c_index",)


def study(seeds: int | None) -> str:
    """A variant shares its splits and seeds with its baseline, so differences are paired."""
    names, sections = dict.fromkeys(name for pair in CONTRASTS.values() for name in pair), []
    for cohort in COHORTS:
        cases = [(name, cohort, seed) for name in names for seed in range(seeds or SEEDS)]
        runs = measured(score, cases).join(measured(unnamed_analyses, cases))[list(FIGURES)]
        rows = {
            cells.NAMES[name]: {each: cells.number(runs.loc[name][each].mean(), each) for each in FIGURES}
            for name in ("default", "uncalibrated")
        }
        for label, (variant, baseline) in CONTRASTS.items():
            change = runs.loc[variant] - runs.loc[baseline]
            changes = {name: cells.with_spread(change[name], name, of_mean=True) for name in FIGURES}
            rows[f"change with {label}"] = changes | verdict(change)
        sections.append(markdown(cells.table(rows, cohort.upper())))
    return "\n\n".join(sections)


def verdict(change: pd.DataFrame) -> dict[str, str]:
    """The figures that a paired t-test finds changed. One in twenty will be, by chance."""
    gains = change * [1 if name in HIGHER_IS_BETTER else -1 for name in change]
    moved = [name for name in gains if gains[name].std() > 0 and ttest_1samp(gains[name], 0).pvalue < LEVEL]
    return {
        "better, p < .05": ", ".join(name for name in moved if gains[name].mean() > 0),
        "worse, p < .05": ", ".join(name for name in moved if gains[name].mean() < 0),
    }
