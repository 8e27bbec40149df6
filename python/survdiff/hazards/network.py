"""Log hazards from a row's inputs."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from survdiff.diffusion.layers import Linear


class Shape(NamedTuple):
    features: int
    tokens: int  # rows of the embedding table
    ways: int  # of leaving
    intervals: int


class HazardNetwork(nn.Module):
    """log h[way, interval] = baseline + Σ_r wave_r(interval) · f[way, r](x), with f linear in the inputs.

    A model of format 2 has `gated` units in place of a basis.
    """

    waves: Tensor
    largest: Tensor

    def __init__(self, shape: Shape, waves: int, gated: int, generator: torch.Generator) -> None:
        super().__init__()
        self.shape, outputs = shape, shape.ways * waves
        self.register_buffer("waves", torch.zeros(waves, shape.intervals))
        self.register_buffer("largest", torch.tensor(12.0))  # such a patient leaves at once
        self.baseline = nn.Parameter(torch.zeros(shape.ways, shape.intervals))
        self.linear = nn.Parameter(torch.zeros(shape.features, outputs))
        self.embedding = nn.Parameter(torch.zeros(shape.tokens, outputs))
        self.gated = Linear(max(shape.features, 1), 2 * gated, generator) if gated else None
        self.mix = nn.Parameter(torch.zeros(gated, outputs)) if gated else None

    def forward(self, features: Tensor, tokens: Tensor) -> Tensor:
        """(rows, ways, intervals)"""
        effects = features @ self.linear
        if self.shape.tokens:
            effects += functional.embedding(tokens, self.embedding).sum(1)
        if self.gated is not None and self.shape.features:
            gate, value = self.gated(features).chunk(2, 1)
            effects += (functional.silu(gate) * value) @ self.mix
        log_hazard = effects.unflatten(1, (self.shape.ways, len(self.waves))) @ self.waves
        return log_hazard.add_(self.baseline).clamp_(max=self.largest)
