"""One fit of one generator: its synthetic rows, and the CPU time that they cost."""

import functools
from contextlib import nullcontext
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.cohorts import COPIES, split
from benchmarks.declarations import declaration
from benchmarks.peers.rows import marginal_rows, peer_rows
from benchmarks.runner import cpu_seconds
from benchmarks.versions import GENERATOR_SOURCES, PEER_SOURCES, depends_on
from survdiff import SurvDiff
from survdiff.runtime.torch_state import matmul_precision

EPSILONS = {"private-1": 1, "private-3": 3, "private": 8}
MARGINAL = {f"mst-{epsilon}": ("mst", epsilon) for epsilon in EPSILONS.values()}
EPSILONS |= {f"{name}-uncalibrated": epsilon for name, epsilon in EPSILONS.items()}
UNCALIBRATED: dict[str, Any] = {"calibrate": False}
WEAK_LOSS = {"survival_weight_max": 0.03}
FULL_LOSS = {"survival_weight_max": 1.0, "survival_moves_categories": True}
DECAYS = (0, 0.01, 0.15, 0.25)

OURS: dict[str, dict[str, Any]] = {
    "default": {},
    "no-findings": {"findings": False},
    "uncalibrated": UNCALIBRATED,
    **{name: UNCALIBRATED if name.endswith("uncalibrated") else {} for name in EPSILONS},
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
    "weak-loss": WEAK_LOSS,
    "full-loss": FULL_LOSS,
    "uncalibrated-weak-loss": UNCALIBRATED | WEAK_LOSS,
    "uncalibrated-full-loss": UNCALIBRATED | FULL_LOSS,
    **{f"decay-{rate}": UNCALIBRATED | FULL_LOSS | {"tail_decay": rate} for rate in DECAYS},
    "joint": UNCALIBRATED | {"outcome": "diffusion"},
}
CONTROLS = ("bootstrap", "shuffled")


@depends_on(lambda name, *_: GENERATOR_SOURCES if name in OURS or name in CONTROLS else PEER_SOURCES)
def generate(generator: str, cohort: str, seed: int) -> dict[str, Any]:
    """The first copy of the cohort is timed. Further copies serve the figures that need many rows."""
    real, _ = split(cohort, seed)
    if generator in OURS:
        return our_rows(generator, cohort, real, seed)
    if generator in CONTROLS:
        return control_rows(generator, real, seed)
    if generator in MARGINAL:
        return marginal_rows(*MARGINAL[generator], real, cohort, seed)
    return peer_rows(generator, real, seed)


def our_rows(generator: str, cohort: str, real: pd.DataFrame, seed: int) -> dict[str, Any]:
    _warm_up()
    options = OURS[generator]
    if generator in EPSILONS:
        options = options | {"privacy": declaration(cohort, EPSILONS[generator], round(len(real), -2))}
    result: dict[str, Any] = {}
    # bfloat16 products halve the time of the paper's network, on processors that have them.
    with matmul_precision("medium") if options.get("preset") == "paper" else nullcontext():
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
    SurvDiff(seed=0, steps=12).fit(split("gbsg2", 0)[0], "time", "status").sample(10)


def control_rows(name: str, real: pd.DataFrame, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    if name == "bootstrap":
        rows = real.sample(COPIES * len(real), replace=True, random_state=rng)
    else:
        rows = pd.concat(real.apply(rng.permutation) for _ in range(COPIES))
    return {"rows": rows.to_dict("list")}
