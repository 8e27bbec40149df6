"""Does the survival loss help? The paper's Tables 13 and 14, on the default preset without calibration."""

from benchmarks import cells
from benchmarks.runner import markdown
from benchmarks.scoring import measured, score

COHORTS = ("gbsg2", "metabric")
SEEDS = 5
BASELINE = "uncalibrated"
VARIANTS = {
    "no-survival-loss": "no survival loss",
    "full-survival-loss": "the paper preset's survival loss",
    "decay-0": "w = 1",
    "decay-0.01": "decay 0.01",
    "decay-0.15": "decay 0.15",
    "decay-0.25": "decay 0.25",
}
FIGURES = ("js_paper", "wasserstein", "c_index", "brier", "km_gap", "hr_error")


def study(seeds: int | None) -> str:
    """A variant shares its split and its random numbers with the baseline, so differences are paired."""
    sections = []
    for cohort in COHORTS:
        cases = [(name, cohort, seed) for name in (BASELINE, *VARIANTS) for seed in range(seeds or SEEDS)]
        runs = measured(score, cases)
        baseline = runs.loc[BASELINE]
        rows = {
            "λ up to 0.03, decay 0.1": {name: cells.number(baseline[name].mean(), name) for name in FIGURES}
        }
        for variant, label in VARIANTS.items():
            change = runs.loc[variant] - baseline
            rows[f"change with {label}"] = {
                name: cells.with_spread(change[name], name, of_mean=True) for name in FIGURES
            }
        sections.append(markdown(cells.table(rows, cohort.upper())))
    return "\n\n".join(sections)
