"""Wall-clock times on a CUDA GPU, with the eager training step and with the captured one."""

import time
from collections.abc import Callable
from typing import Any

import torch

from benchmarks import cells
from benchmarks.runner import markdown, run_jobs
from survdiff import SurvDiff, datasets

ROWS = 1_000_000


def gpu_seconds(preset: str, cuda_graph: bool) -> dict[str, Any]:
    cohort = datasets.load("metabric")
    # CUDA loads its kernels on first use, which is no part of a fit.
    SurvDiff(preset, device="cuda", steps=20, sampling_steps=2).fit(cohort, "time", "status").sample(10)
    model = SurvDiff(preset, device="cuda", seed=0, cuda_graph=cuda_graph)
    fit = _seconds(lambda: model.fit(cohort, "time", "status"))
    sample = _seconds(lambda: model.sample(ROWS, seed=0)) if preset == "default" else None
    return {"device": torch.cuda.get_device_name(), "fit": fit, "sample": sample}


def _seconds(action: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    action()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def study(seeds: int | None) -> str:
    if not torch.cuda.is_available():
        return "Unmeasured: torch finds no CUDA GPU here."
    rows = {}
    # One at a time, so that no two fits share the device.
    for preset in ("default", "paper"):
        for cuda_graph in (False, True):
            (run,) = run_jobs(gpu_seconds, [(preset, cuda_graph)])
            rows[f"{preset}, `cuda_graph={cuda_graph}`"] = {
                "device": run["device"],
                "fit, s": f"{run['fit']:.1f}",
                "1 million rows, s": cells.ABSENT if run["sample"] is None else f"{run['sample']:.1f}",
            }
    return markdown(cells.table(rows, "METABRIC"))
