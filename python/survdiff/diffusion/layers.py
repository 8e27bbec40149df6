"""Building blocks whose randomness comes from a generator, never from torch's global state."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from survdiff.runtime.products import can_fuse, fused


class Linear(nn.Linear):
    """`nn.Linear` with weights drawn from `generator`. A gain of zero starts the layer silent."""

    def __init__(self, inputs: int, outputs: int, generator: torch.Generator, gain: float = 1.0) -> None:
        super().__init__(inputs, outputs)
        bound = gain / math.sqrt(max(inputs, 1))
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound, generator=generator)

    def reset_parameters(self) -> None:
        """Leave the global random state alone."""


def affine(layer: nn.Linear, inputs: Tensor, *, quickly: bool = False) -> Tensor:
    """`layer(inputs)` for a small layer and many rows. `quickly` gives no gradient, and rounds otherwise."""
    if quickly and can_fuse(inputs, layer.out_features):
        return fused(inputs, layer.weight, layer.bias)
    # The product is much faster with no transpose in it.
    return (inputs @ layer.weight.T.contiguous()).add_(layer.bias)


def silu_backward(slope: Tensor, inputs: Tensor) -> Tensor:
    return torch.ops.aten.silu_backward.default(slope, inputs)


def embedding_table(rows: int, width: int, generator: torch.Generator, scale: float) -> nn.Parameter:
    return nn.Parameter(scale * torch.randn(rows, width, generator=generator))


def perceptron(widths: list[int], generator: torch.Generator) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [Linear(inputs, outputs, generator), nn.SiLU()]
    return nn.Sequential(*layers[:-1])


def select_columns(values: Tensor, columns: Tensor) -> Tensor:
    """`values[..., columns]`, by the one route that torch has a fast CPU kernel for: a matrix of floats."""
    return values.flatten(0, -2).index_select(1, columns).unflatten(0, values.shape[:-1])


def dropout(values: Tensor, rate: float, generator: torch.Generator | None) -> Tensor:
    """Training passes a generator; sampling passes none."""
    if generator is None or rate == 0:
        return values
    kept = torch.rand(values.shape, generator=generator, device=values.device) >= rate
    return values * kept / (1 - rate)
