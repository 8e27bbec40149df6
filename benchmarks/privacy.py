"""What differential privacy costs in quality and time."""

from benchmarks import cells
from benchmarks.generators import EPSILONS
from benchmarks.runner import markdown
from benchmarks.scoring import measured, score

COHORTS = ("aids", "metabric")
SEEDS = 5
FIGURES = ("c_index", "c_gap", "shape", "js_paper", "km_gap", "hr_error")
LABELS = {name: f"ε = {epsilon}" for name, epsilon in EPSILONS.items()} | {"default": "no privacy"}


def study(seeds: int | None) -> str:
    rows = {}
    for cohort in COHORTS:
        runs = measured(score, [(name, cohort, seed) for name in LABELS for seed in range(seeds or SEEDS)])
        for name, label in LABELS.items():
            cost = runs.loc[name].fit_seconds.mean() / runs.loc["default"].fit_seconds.mean()
            row = cells.measured_row(runs.loc[name], FIGURES)
            rows[f"{cohort.upper()}, {label}"] = row | {"time of fit": f"{cost:.1f}×"}
    return markdown(cells.table(rows, "cohort and budget"))
