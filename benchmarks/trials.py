"""Simulated trials against their nominal level, their stated ratio, rpact and a plain loop in R.

rpact may live in another installation of R, whose Rscript is then named in RPACT_RSCRIPT.
"""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

import survdiff
from benchmarks import cells
from benchmarks.runner import cpu_seconds, markdown, run_jobs

TRIALS = 4000
HAZARD = np.log(2) / 12  # a month
DESIGNS = pd.DataFrame(
    [
        (400, 0.7, 1, 12, 247, 0),
        (600, 0.75, 1, 24, 380, 0),
        (300, 0.6, 1, 18, 120, 0.01),
        (450, 0.7, 2, 12, 280, 0.005),
        (200, 0.7, 1, 6, 130, 0),
        (800, 0.8, 1, 30, 500, 0.01),
        (400, 1.4, 1, 12, 250, 0.02),
    ],
    columns=["n", "hazard_ratio", "allocation", "accrual", "events", "dropout"],
)
SCRIPT = str(Path(__file__).with_suffix(".R"))


def simulated_model(strength: float) -> survdiff.SurvDiff:
    """3,000 patients, followed for five years. `strength` is the log hazard ratio of each of two scores."""
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3000, 2)).round(2)
    time = rng.exponential(1 / HAZARD / np.exp(strength * scores.sum(1)))
    cohort = pd.DataFrame(scores, columns=["first", "second"])
    cohort = cohort.assign(time=time.clip(0.01, 60).round(2), status=(time < 60).astype(int))
    return survdiff.SurvDiff(seed=1).fit(cohort, "time", "status")


def level_and_estimate(trials: int) -> dict[str, str]:
    model = survdiff.SurvDiff(seed=1).fit(survdiff.datasets.load("metabric"), "time", "status")
    design: dict[str, Any] = {"arm": "chemotherapy", "accrual": 24, "follow_up": 96, "seed": 1}
    figures, estimates = {}, []
    for test in ("logrank", "cox", "rmst"):
        level = model.power(600, hazard_ratio=1, test=test, trials=trials, **design).power[0]
        figures[f"type-1 error, {test}"] = f"{level:.1%}"

    def estimate(table: pd.DataFrame) -> bool:
        outcome = Surv.from_arrays(table.status == 1, table.time)
        estimates.append(CoxPHSurvivalAnalysis(ties="efron").fit(table[[design["arm"]]], outcome).coef_[0])
        return True

    model.power(600, hazard_ratio=0.7, test=estimate, trials=max(trials // 8, 2), **design)
    ratios = np.exp(estimates)
    return figures | {
        "mean estimate of 0.7": f"{ratios.mean():.3f} ± {ratios.std() / len(ratios) ** 0.5:.3f}"
    }


def beside_rpact(trials: int) -> dict[str, dict[str, str]]:
    other = os.environ.get("RPACT_RSCRIPT")
    settings = {name: value for name, value in os.environ.items() if not (other and name.startswith("R_"))}
    with tempfile.TemporaryDirectory() as folder:
        DESIGNS.assign(hazard=HAZARD).to_csv(path := Path(folder) / "designs.csv")
        printed = subprocess.check_output(
            [other or "Rscript", SCRIPT, "rpact", path], env=settings, text=True
        )
    model, rows = simulated_model(0), {}
    for design, line in zip(DESIGNS.to_dict("records"), printed.splitlines(), strict=True):
        power, duration = map(float, line.split())
        stated = design | {"allocation": [1, design["allocation"]]}
        own = model.power(arm="arm", trials=trials, seed=len(rows), **stated).iloc[0]
        rows[", ".join(f"{value:g}" for value in design.values())] = {
            "power": f"{own.power:.1%}",
            "rpact's power": f"{power:.1%}",
            "months": f"{own.duration:.1f}",
            "rpact's months": f"{duration:.1f}",
        }
    return rows


def adjusting(trials: int) -> dict[str, dict[str, str]]:
    model, sizes = simulated_model(0.7), [150, 200, 400, 450]
    design: dict[str, Any] = {"arm": "arm", "hazard_ratio": 0.7, "accrual": 12, "follow_up": 18, "seed": 1}
    return {
        test: {
            f"{size} patients": f"{power:.1%}"
            for size, power in zip(
                sizes, model.power(sizes, test=test, trials=trials, **design).power, strict=True
            )
        }
        for test in ("logrank", "cox")
    }


def speed(trials: int) -> dict[str, str]:
    model, seconds = simulated_model(0), {}
    with cpu_seconds(seconds, "power, with its draw"):
        model.power(600, arm="arm", hazard_ratio=0.7, accrual=12, follow_up=12, trials=trials, seed=1)
    with cpu_seconds(seconds, "a draw of 600,000 rows"):
        model.sample(600_000, seed=1)
    seconds["the loop in R"] = float(subprocess.check_output(["Rscript", SCRIPT, "loop"], text=True))
    return {name: f"{value:.1f}" for name, value in seconds.items()}


def study(seeds: int | None) -> str:
    trials = seeds or TRIALS
    tables = {
        "cohort": {"METABRIC": run_jobs(level_and_estimate, [(trials,)])[0]},
        "n, ratio, allocation, accrual, events, dropout": run_jobs(beside_rpact, [(trials,)])[0],
        "test": run_jobs(adjusting, [(max(trials // 4, 1),)])[0],
        "CPU s": {"1,000 trials of 600": run_jobs(speed, [(1000,)])[0]},
    }
    return "\n\n".join(markdown(cells.table(rows, heading)) for heading, rows in tables.items())
