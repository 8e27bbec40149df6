"""For a torch that is bound to R's BLAS, since some releases of OpenBLAS crash in a batched product."""

import functools
import warnings

import torch
from torch import Tensor


@functools.cache  # the replacement lasts as long as the library object
def avoid_batched_products() -> torch.library.Library:
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings(action="ignore"):
        library.impl("bmm", _one_product_at_a_time, "CPU")
    return library


def _one_product_at_a_time(left: Tensor, right: Tensor) -> Tensor:
    # Torch asks the BLAS for a batched product only if the result is contiguous.
    padded = left.new_empty(len(left), left.shape[1], right.shape[2] + 1)
    return torch.bmm(left, right, out=padded[..., :-1]).contiguous()
