"""A survival outcome as one typed thing."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from survdiff.runtime.tensors import Array, takes_arrays

ROUNDING_ERROR = float(np.sqrt(np.finfo(float).eps))  # the tolerance of coxph's `timefix`


class FollowUp(NamedTuple):
    """Each row is at risk over (entry, time]."""

    time: Array
    cause: Array  # 0 for censored, then 1, 2, ...
    entry: Array = None

    def select(self, rows: Array) -> "FollowUp":
        return FollowUp(self.time[rows], self.cause[rows], None if self.entry is None else self.entry[rows])


@takes_arrays
def merge_near_ties(time: Tensor, entry: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """Times that differ by rounding error, as 0.1 + 0.2 and 0.3 do, all become the earliest of them."""
    distinct, index = (
        (time if entry is None else torch.cat([time, entry])).double().unique(return_inverse=True)
    )
    apart = distinct.diff(prepend=distinct[:1] - torch.inf) > ROUNDING_ERROR * distinct.abs().mean().clamp(
        min=1
    )
    merged = distinct[apart][apart.cumsum(0) - 1][index]
    return merged[: len(time)], None if entry is None else merged[len(time) :]
