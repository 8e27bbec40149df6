"""What a CPU can show of the GPU's path: the time that stays on the host, and what TF32 does to training."""

import time
from contextlib import nullcontext
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks import cells
from benchmarks.runner import markdown, run_jobs
from survdiff import SurvDiff, datasets
from survdiff.runtime.torch_state import own_torch_state
from survdiff.sampling.plan import SamplingPlan
from survdiff.sampling.source import PatientSource

ROWS, STEPS = 1_000_000, 8
DROPPED_BITS = 13  # of a float's 23, which leaves TF32's ten


class Tf32(TorchDispatchMode):
    """Rounds the factors of each matrix product as a GPU's tensor cores do."""

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        aten = torch.ops.aten
        if operator.overloadpacket in (aten.mm, aten.bmm, aten.addmm, aten.addmm_, aten.baddbmm):
            args = (*args[:-2], *map(_rounded, args[-2:]))
        return operator(*args, **(kwargs or {}))


def _rounded(factor: Tensor) -> Tensor:
    if factor.dtype != torch.float32:
        return factor
    return ((factor.view(torch.int32) + 2 ** (DROPPED_BITS - 1)) & -(2**DROPPED_BITS)).view(torch.float32)


def rounding_gaps(preset: str) -> list[float]:
    """By step: the largest relative gap between a loss in TF32 and in full precision."""
    cohort, histories = datasets.load("gbsg2"), []
    for mode in (nullcontext, Tf32):
        model = SurvDiff(preset, device="cpu", seed=1, steps=STEPS, dropout=0, calibrate=False, threads=1)
        with mode():
            histories.append(model.fit(cohort, "time", "status", rules=False).history_)
    full, rounded = histories
    return (rounded / full - 1).abs().max(axis=1).tolist()


class Stopwatch(TorchFunctionMode):
    """Adds up the CPU time within torch's functions and operators. Its own cost counts as outside them."""

    seconds = 0.0

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        start = time.thread_time()
        result = function(*args, **(kwargs or {}))
        self.seconds += time.thread_time() - start
        return result


def outside_torch(name: str, chunk_rows: int) -> float:
    model = SurvDiff(device="cpu", seed=0).fit(datasets.load(name), "time", "status")
    start = time.thread_time()
    with (
        own_torch_state(1),
        mock.patch.object(PatientSource, "chunk_rows", chunk_rows),
        Stopwatch() as inside,
    ):
        model.sample(ROWS, seed=0)
    return 1 - inside.seconds / (time.thread_time() - start)


def study(seeds: int | None) -> str:
    presets = ["default", "paper"]
    gaps = run_jobs(rounding_gaps, [(preset,) for preset in presets])
    rounding = {
        preset: {f"step {step}": f"{gap:.2%}" for step, gap in enumerate(own, start=1)}
        for preset, own in zip(presets, gaps, strict=True)
    }
    sizes = (SamplingPlan.cpu_chunk_rows, SamplingPlan.gpu_chunk_rows)
    small, large = run_jobs(outside_torch, [("metabric", size) for size in sizes])
    table = markdown(cells.table(rounding, "TF32 against full precision"))
    shares = f"{small:.0%} in a CPU's chunks, and {large:.0%} in a GPU's"
    return f"{table}\n\nThe time outside torch, for a million METABRIC rows, is {shares}."
