"""The paper's Table 11: random subsets of 500 and 700 patients, here on the default preset."""

from benchmarks import cells
from benchmarks.published import published
from benchmarks.runner import markdown
from benchmarks.scoring import measured, score

COHORTS = ("aids-500", "aids-700", "metabric-500", "metabric-700")
SEEDS = 5
FIGURES = ("js_paper", "wasserstein", "c_index", "brier", "rmst_gap", "km_mse", "member_auc")
QUOTED = {"paper": "published SurvDiff", "tabdiff": "published TabDiff"}


def study(seeds: int | None) -> str:
    rows = {}
    for cohort in COHORTS:
        size = cohort.upper().replace("-", " ")
        runs = measured(score, [("default", cohort, seed) for seed in range(seeds or SEEDS)])
        rows[f"{size}, SurvDiff"] = cells.measured_row(runs, FIGURES)
        for generator, label in QUOTED.items():
            rows[f"{size}, {label}"] = cells.quoted_row(published().loc[generator, cohort], FIGURES)
    return markdown(cells.table(rows, "cohort and generator"))
