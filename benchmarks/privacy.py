"""What differential privacy costs in quality and time, beside MST at the same budget."""

from benchmarks import cells, schedule
from benchmarks.runner import markdown
from benchmarks.scoring import measured, score

COHORTS = ("gbsg2", "metabric")
FIGURES = ("hr_error", "km_gap", "shape", "corr_error", "c_gap")
OURS = {1: "private-1", 3: "private-3", 8: "private"}


def rows_at(epsilon: int) -> dict[str, tuple[str, int]]:
    """Each row's generator and seeds."""
    return {
        "SurvDiff": (OURS[epsilon], 5),
        "`calibrate=False`": (f"{OURS[epsilon]}-uncalibrated", 5),
        "MST": (f"mst-{epsilon}", 1),
    }


def study(seeds: int | None) -> str:
    rows = {}
    for cohort in COHORTS:
        for epsilon in OURS:
            for label, (name, count) in rows_at(epsilon).items():
                if not all(map(schedule.is_run, name.split("-"))):
                    continue
                runs = measured(score, [(name, cohort, seed) for seed in range(seeds or count)])
                row = cells.measured_row(runs, FIGURES) | {"CPU s": f"{runs.fit_seconds.mean():.0f}"}
                rows[f"{cohort.upper()}, ε = {epsilon}, {label}"] = row
    return markdown(cells.table(rows, "cohort, budget and generator"))
