"""How much of a structure that main effects cannot show is kept, in the test suite's simulated trials."""

import pandas as pd
from tests.trials import STRUCTURES

from benchmarks import cells
from benchmarks.generators import OURS
from benchmarks.runner import markdown, run_jobs
from survdiff import SurvDiff

PATIENTS = 1500
ROWS = 20_000
SEEDS = 5
# The tests use the first seeds, and the default preset was sized with the tests at hand.
FIRST_SEED = 100
GENERATORS = {
    "default": "SurvDiff",
    "no-findings": "`findings=False`",
    "uncalibrated": "`calibrate=False`",
}


def structure_estimates(generator: str, structure: str, seed: int) -> dict[str, float]:
    simulate, estimate = STRUCTURES[structure]
    trial = simulate(seed, PATIENTS)
    model = SurvDiff(seed=seed, device="cpu", **OURS[generator]).fit(trial, "time", "status")
    return {"real": float(estimate(trial)), "synthetic": float(estimate(model.sample(ROWS, seed=seed)))}


def study(seeds: int | None) -> str:
    def kept(generator: str, structure: str) -> str:
        cases = [(generator, structure, FIRST_SEED + seed) for seed in range(seeds or SEEDS)]
        runs = pd.DataFrame(run_jobs(structure_estimates, cases))
        share = runs.synthetic.mean() / runs.real.mean()
        error = (runs.synthetic - share * runs.real).sem() / abs(runs.real.mean())
        return f"{100 * share:.0f} ± {100 * error:.0f}"

    rows = {
        structure.replace("_", " "): {
            label: kept(generator, structure) for generator, label in GENERATORS.items()
        }
        for structure in STRUCTURES
    }
    return markdown(cells.table(rows, "% kept"))
