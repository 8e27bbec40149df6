"""One fit of one generator: its synthetic rows, and the CPU time that they cost."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.cohorts import split
from benchmarks.declarations import declaration
from benchmarks.peers import client
from benchmarks.runner import cpu_seconds
from survdiff import SurvDiff
from survdiff.runtime.devices import matmul_precision

COPIES = 20
EPSILONS = {"private-1": 1, "private-3": 3, "private": 8}

OURS: dict[str, dict[str, Any]] = {
    "default": {},
    "uncalibrated": {"calibrate": False},
    **{name: {} for name in EPSILONS},
    "paper": {"preset": "paper"},
    # The paper's Table 6, without the survival loss.
    "tabdiff": {
        "preset": "paper",
        "epochs": 4000,
        "depth": 2,
        "sigma_max": 80.0,
        "learning_rate": 0.002,
        "survival_weight_max": 0.0,
    },
    # Calibration would hide what these change, so they go without it.
    "no-survival-loss": {"calibrate": False, "survival_weight_max": 0.0},
    "full-survival-loss": {"calibrate": False, "survival_weight_max": 1.0, "survival_moves_categories": True},
    **{f"decay-{rate}": {"calibrate": False, "tail_decay": rate} for rate in (0, 0.01, 0.15, 0.25)},
}
CONTROLS = ("bootstrap", "shuffled")


def generate(generator: str, cohort: str, seed: int) -> dict[str, Any]:
    """The first copy of the cohort is timed. Further copies serve the figures that need many rows."""
    real, _ = split(cohort, seed)
    if generator in OURS:
        return _ours(generator, cohort, real, seed)
    if generator in CONTROLS:
        return _control(generator, real, seed)
    return _peer(generator, real, seed)


def _ours(generator: str, cohort: str, real: pd.DataFrame, seed: int) -> dict[str, Any]:
    _warm_up()
    options = OURS[generator]
    if generator in EPSILONS:
        options = {"privacy": declaration(cohort, EPSILONS[generator], round(len(real), -2))}
    result: dict[str, Any] = {}
    # bfloat16 products halve the time of the paper's network, on processors that have them.
    with matmul_precision("medium" if options.get("preset") == "paper" else "highest"):
        with cpu_seconds(result, "fit_seconds"):
            model = SurvDiff(seed=seed, device="cpu", **options).fit(real, "time", "status")
        with cpu_seconds(result, "sample_seconds"):
            rows = [model.sample(len(real), seed=seed)]
    # The paper's network takes minutes for each copy.
    if model.preset != "paper":
        with cpu_seconds(result, "more_seconds"):
            rows.append(model.sample((COPIES - 1) * len(real), seed=-1 - seed))
    return result | {"rows": pd.concat(rows).to_dict("list")}


@functools.cache
def _warm_up() -> None:
    """Imports on first use are no part of a fit's time, for us as for the peers."""
    SurvDiff(seed=0, steps=12, calibrate=False).fit(split("gbsg2", 0)[0], "time", "status").sample(10)


def _control(name: str, real: pd.DataFrame, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    if name == "bootstrap":
        rows = real.sample(COPIES * len(real), replace=True, random_state=rng)
    else:
        rows = pd.concat(real.apply(rng.permutation) for _ in range(COPIES))
    return {"rows": rows.to_dict("list")}


def _peer(name: str, real: pd.DataFrame, seed: int) -> dict[str, Any]:
    labels = {column: values.cat for column, values in real.select_dtypes("category").items()}
    table = real.assign(**{column: values.codes for column, values in labels.items()}).to_dict("list")
    result = client.call("generate", name=name, table=table, labels=list(labels), copies=COPIES, seed=seed)
    for column, values in labels.items():
        result["rows"][column] = values.categories[np.array(result["rows"][column], int)].tolist()
    return result
