"""Torch's global settings: ours during a job, and the caller's again afterwards."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from survdiff.runtime.cores import Cores, using
from survdiff.wording import either

_NEWER_NAMES = {  # of each precision: on a GPU, and on the CPU
    "highest": ("ieee", "ieee"),
    "high": ("tf32", "tf32"),
    "medium": ("tf32", "bf16"),
}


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


class _ProcessSettings:
    """What holds for the whole process. Jobs in several threads overlap, so the last to end puts it back."""

    def __init__(self) -> None:
        self.lock, self.jobs, self.undo, self.threads = threading.Lock(), 0, ExitStack(), 1

    @contextmanager
    def pinned(self) -> Iterator[int]:
        """Yields the caller's count of threads."""
        with self.lock:
            if not self.jobs:
                self.threads = torch.get_num_threads()
                self.undo.enter_context(threadpool_limits(1, user_api="blas"))
                self.undo.callback(torch.set_default_dtype, torch.get_default_dtype())
                torch.set_default_dtype(torch.float32)
            self.jobs += 1
        try:
            yield self.threads
        finally:
            with self.lock:
                self.jobs -= 1
                if not self.jobs:
                    self.undo.close()


_PROCESS = _ProcessSettings()
_PINNED_THREADS: ContextVar[int | None] = ContextVar("pinned threads", default=None)


@contextmanager
def own_torch_state(threads: int, *, share_out: bool = False) -> Iterator[None]:
    """Undo what a caller may have set around a job: no gradients, doubles, mixed precision, or a device.

    `threads` is pinned, since rounding and so a seed's rows depend on it; zero keeps the caller's count.
    With `share_out`, a job whose operations have one thread runs its parts on as many as torch would use.
    """
    with ExitStack() as stack:
        # A thread that starts during another's job inherits its count, so torch's getter cannot be asked.
        callers = stack.enter_context(_PROCESS.pinned())
        before = _PINNED_THREADS.get() or callers
        stack.callback(_PINNED_THREADS.reset, _PINNED_THREADS.set(threads or before))
        stack.callback(torch.set_num_threads, before)
        torch.set_num_threads(threads or before)
        if share_out and threads == 1:
            stack.enter_context(using(Cores(before, _start_thread)))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(_explaining_forks())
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
