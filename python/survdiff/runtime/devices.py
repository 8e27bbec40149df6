"""The device on which torch runs."""

import functools
import warnings

import numpy as np
import torch

_GPU_REMEDY = "Choose device 'cpu', or install a build of torch for this GPU."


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


def torch_generator(stream: np.random.Generator, device: torch.device) -> torch.Generator:
    return torch.Generator(device).manual_seed(int(stream.integers(2**63)))
