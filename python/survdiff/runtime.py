"""Where and how torch runs: device, threads and random streams."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral

import numpy as np
import torch
from threadpoolctl import threadpool_limits


def choose_device(device: str | torch.device) -> torch.device:
    """Resolve "auto", and refuse a device that this machine lacks."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind = str(device).partition(":")[0]
    if kind not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'auto', 'cpu' or 'cuda', not {device!r}.")
    if kind == "cuda" and not torch.cuda.is_available():
        raise ValueError("device is 'cuda', but torch finds no CUDA GPU here. Use device 'auto' or 'cpu'.")
    return torch.device(device)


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
def matmul_precision(precision: str) -> Iterator[None]:
    """Set torch's precision of matrix products, and put the caller's own choice back afterwards."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision(precision)
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


def random_stream(seed: int | None, purpose: str) -> np.random.Generator:
    """A stream of its own for each purpose, so that one seed may serve both fit and sample."""
    if seed is None:
        return np.random.default_rng()
    if isinstance(seed, bool) or not isinstance(seed, Integral):
        raise ValueError(f"seed must be a whole number or None, not {seed!r}.")
    return np.random.default_rng([*purpose.encode(), int(seed < 0), abs(int(seed))])


def torch_generator(stream: np.random.Generator, device: torch.device) -> torch.Generator:
    return torch.Generator(device).manual_seed(int(stream.integers(2**63)))
