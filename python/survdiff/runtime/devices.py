"""Where and how torch runs: device, threads and number types."""

import functools
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from survdiff.runtime.cores import Cores, using
from survdiff.wording import either

_GPU_REMEDY = "Choose device 'cpu', or install a build of torch for this GPU."
_NEWER_NAMES = {"high": ("tf32", "tf32"), "medium": ("tf32", "bf16")}  # on a GPU, and on the CPU


def choose_device(device: str | torch.device) -> torch.device:
    """Resolve "auto", and refuse a device that this machine lacks or this torch cannot use."""
    if device == "auto":
        if not torch.cuda.is_available():
            return torch.device("cpu")
        if fault := _fault_of("cuda"):
            _tell_of_fallback(fault)
        return torch.device("cpu" if fault else "cuda")
    kind = str(device).partition(":")[0]
    if kind not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'auto', 'cpu' or 'cuda', not {device!r}.")
    if kind == "cuda" and not torch.cuda.is_available():
        raise ValueError("device is 'cuda', but torch finds no CUDA GPU here. Use device 'auto' or 'cpu'.")
    if kind == "cuda" and (fault := _fault_of(device)):
        raise ValueError(f"device is 'cuda', but torch cannot use the GPU: {fault}. {_GPU_REMEDY}")
    return torch.device(device)


def _fault_of(device: str | torch.device) -> str | None:
    """Torch calls a GPU available even if it has no kernels for it, so one is tried."""
    try:
        ones = torch.ones(2, 2, device=device)
        (ones @ ones).sum().item()
    except RuntimeError as error:
        if "fork" in str(error):
            return "this is a forked worker"
        return str(error).partition("\n")[0].rstrip(".") or type(error).__name__
    return None


@functools.cache  # once is enough
def _tell_of_fallback(fault: str) -> None:
    warnings.warn(f"Torch cannot use the GPU, so the CPU is used: {fault}. {_GPU_REMEDY}", stacklevel=2)


@contextmanager
def _explaining_forks() -> Iterator[None]:
    """Once torch's autograd has run beside any accelerator, it refuses to run in a fork of that process."""
    try:
        yield
    except RuntimeError as error:
        if "fork-based multiprocessing" not in str(error):
            raise
        remedy = either(
            python="Start the workers with multiprocessing's 'spawn' method, or with joblib",
            r="Use parallel::makeCluster() and parLapply() in place of mclapply()",
        )
        raise RuntimeError(
            "On a machine with a GPU, a forked worker cannot make this kind of fit once its parent has made "
            f"one. {remedy}, or make no such fit before forking."
        ) from error


@contextmanager
def fixed_threads(count: int) -> Iterator[None]:
    """Pin the thread count, on which rounding and so a seed's rows depend. Zero leaves torch's alone."""
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        with threadpool_limits(1, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def own_torch_state(threads: int, *, share_out: bool = False) -> Iterator[None]:
    """Undo what a caller may have set around a fit or a draw: no gradients, doubles, or mixed precision.

    With `share_out`, a job whose operations have one thread runs its parts on as many as torch would use.
    """
    with ExitStack() as stack:
        if share_out and threads == 1:
            stack.enter_context(using(Cores(torch.get_num_threads(), _start_thread)))
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(_explaining_forks())
        stack.enter_context(fixed_threads(threads))
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        yield


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Weights that a prior pulls to zero pass through numbers on which Intel's processors are very slow."""
    before = bool(torch.tensor(1e-30) * 1e-10 == 0)  # torch has no getter
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(before)


def _start_thread() -> None:
    torch.set_num_threads(1)  # OpenMP and MKL keep a count for each thread


@contextmanager
def matmul_precision(precision: str) -> Iterator[None]:
    """Set torch's precision of matrix products, and put the caller's own choice back afterwards."""
    # Once a caller has used torch's newer `fp32_precision`, the older getter raises.
    backends: list[Any] = [torch.backends.cuda.matmul, getattr(torch.backends.mkldnn, "matmul", None)]
    newer = {backend: backend.fp32_precision for backend in backends if hasattr(backend, "fp32_precision")}
    if not newer:
        before = torch.get_float32_matmul_precision()
        torch.set_float32_matmul_precision(precision)
    for backend, choice in zip(newer, _NEWER_NAMES[precision], strict=False):
        backend.fp32_precision = choice
    try:
        yield
    finally:
        for backend, choice in newer.items():
            # The getter also reports a choice inherited from `torch.backends`, which must stay inherited.
            backend.fp32_precision = "none"
            if backend.fp32_precision != choice:
                backend.fp32_precision = choice
        if not newer:
            torch.set_float32_matmul_precision(before)


def torch_generator(stream: np.random.Generator, device: torch.device) -> torch.Generator:
    return torch.Generator(device).manual_seed(int(stream.integers(2**63)))
