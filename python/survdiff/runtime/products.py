"""Matrix products over many rows.

Torch gives them to MKL, which leaves the widest instructions unused on AMD's processors. Torch's oneDNN uses
them everywhere, and adds a bias and an activation in the same pass. But it compiles a kernel for each shape.
"""

import torch
from torch import Tensor

# In multiplications: from which a product repays the call, and from which one alone repays its kernel.
WORTH_A_CALL, WORTH_A_KERNEL = 2**21, 2**28
FULL_CHUNK = 512  # divides the rows of every batch and full chunk, whose shapes recur

_WIDE = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def can_fuse(left: Tensor, outputs: int) -> bool:
    if not (_WIDE and left.is_cpu and left.dtype == torch.float32) or left.requires_grad:
        return False
    recurs = any(size % FULL_CHUNK == 0 for size in (len(left), left.shape[-1], outputs))
    return left.numel() * outputs >= (WORTH_A_CALL if recurs else WORTH_A_KERNEL)


def fused(rows: Tensor, weight: Tensor, bias: Tensor | None = None, activation: str = "none") -> Tensor:
    """`activation(rows @ weight.T + bias)`, where `can_fuse`."""
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, activation, [], "")


def fused_with(other: Tensor, operation: str, rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`rows @ weight.T + bias`, with `other` added or multiplied in."""
    return torch.ops.mkldnn._linear_pointwise.binary(rows, other, weight, bias, operation)


def product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`, for a matrix on the right."""
    if not can_fuse(left, right.shape[1]):
        return left @ right
    # With gaps in its memory, a weight is multiplied by a loop that is hundreds of times slower.
    return fused(left, right.T if right.is_contiguous() else right.T.contiguous())
