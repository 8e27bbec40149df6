"""Time and memory as the rows and columns grow. Each size runs in a fresh process, for a true peak."""

import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd
import psutil
import torch

from benchmarks import cells
from benchmarks.runner import cpu_seconds, markdown, run_jobs
from survdiff import SurvDiff, evaluate

FITS = ((5000, 20), (100_000, 20), (2000, 200))
SAMPLES = (100_000, 1_000_000)
EVALUATIONS = (25_000,)
SCORED_ROWS = 20_000
MEGABYTE = 1e6


def wide_cohort(rows: int, columns: int) -> pd.DataFrame:
    """Covariates in groups of five that share a factor (correlation 0.5); every fifth is a category."""
    rng = np.random.default_rng(0)
    table = {}
    for j in range(columns - 2):
        if j % 5 == 0:
            factor = rng.normal(size=rows)
        values = (factor + rng.normal(size=rows)) / np.sqrt(2)
        table[f"x{j}"] = np.digitize(values, [-0.5, 0.5]) if j % 5 == 4 else values
    event, censoring = rng.exponential(np.exp(-0.5 * table["x0"])), rng.exponential(2, rows)
    return pd.DataFrame(table | {"time": np.minimum(event, censoring), "status": (event <= censoring) * 1})


def fit_cost(rows: int, columns: int) -> dict[str, float]:
    return in_fresh_process(_fit_cost, rows, columns)


def sample_cost(rows: int) -> dict[str, float]:
    return in_fresh_process(
        _sample_cost, SurvDiff(seed=0, device="cpu").fit(wide_cohort(2000, 20), "time", "status"), rows
    )


def evaluation_cost(rows: int) -> dict[str, float]:
    return in_fresh_process(_evaluation_cost, rows)


def _fit_cost(rows: int, columns: int) -> dict[str, float]:
    real, result = wide_cohort(rows, columns), {}
    with cpu_seconds(result, "seconds"):
        model = SurvDiff(seed=0, device="cpu").fit(real, "time", "status")
    result["peak"] = peak_megabytes()
    pairs = np.triu_indices(columns, 1)
    tables = real.head(SCORED_ROWS), model.sample(SCORED_ROWS, seed=0)
    before, after = (np.corrcoef(table.rank().to_numpy().T)[pairs] for table in tables)
    related = np.abs(before) > 0.2
    kept = (after[related] / before[related]).mean()
    return result | {"corr_error": np.abs(before - after).mean(), "kept": kept}


def _sample_cost(model: SurvDiff, rows: int) -> dict[str, float]:
    before, result = psutil.Process().memory_info().rss / MEGABYTE, {}
    with cpu_seconds(result, "seconds"):
        synthetic = model.sample(rows, seed=0)
    output = synthetic.memory_usage(deep=True).sum() / MEGABYTE
    return result | {"output": output, "beyond": peak_megabytes() - before - output}


def _evaluation_cost(rows: int) -> dict[str, float]:
    table, result = wide_cohort(3 * rows, 20), {}
    with cpu_seconds(result, "seconds"):
        evaluate(table[:rows], table[rows : 2 * rows], "time", "status", holdout=table[2 * rows :])
    return result | {"peak": peak_megabytes()}


def peak_megabytes() -> float:
    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        * (1 if sys.platform == "darwin" else 1024)
        / MEGABYTE
    )


def in_fresh_process(function: Callable[..., Any], *arguments: Any, cores: int = 1) -> Any:
    # A spawned process would inherit its parent's peak; the fork server is still small.
    with ProcessPoolExecutor(1, get_context("forkserver"), torch.set_num_threads, (cores,)) as pool:
        return pool.submit(function, *arguments).result()


def study(seeds: int | None) -> str:
    fits = {
        f"{rows:,} × {columns}": {
            "CPU s": f"{cost['seconds']:.1f}",
            "peak of the process, MB": f"{cost['peak']:,.0f}",
            "corr_error": cells.number(cost["corr_error"], "corr_error"),
            "true correlations kept": f"{cost['kept']:.0%}",
        }
        for (rows, columns), cost in zip(FITS, run_jobs(fit_cost, FITS), strict=True)
    }
    samples = {
        f"{rows:,} × 20": {
            "CPU s": f"{cost['seconds']:.1f}",
            "output, MB": f"{cost['output']:.0f}",
            "peak beyond the output, MB": f"{cost['beyond']:.0f}",
        }
        for rows, cost in zip(SAMPLES, run_jobs(sample_cost, [(rows,) for rows in SAMPLES]), strict=True)
    }
    costs = run_jobs(evaluation_cost, [(rows,) for rows in EVALUATIONS])
    evaluations = {
        f"{rows:,} × 20": {
            "CPU s": f"{cost['seconds']:.1f}",
            "peak of the process, MB": f"{cost['peak']:,.0f}",
        }
        for rows, cost in zip(EVALUATIONS, costs, strict=True)
    }
    tables = {"fit": fits, "sample": samples, "evaluate": evaluations}
    return "\n\n".join(markdown(cells.table(rows, heading)) for heading, rows in tables.items())
