"""The default network: a small residual MLP whose gates let it multiply one column by another."""

import math
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional

from survdiff.config import Settings
from survdiff.diffusion.data import MASK, Layout, State
from survdiff.diffusion.denoiser import Denoiser, Inputs
from survdiff.diffusion.factors import FactorDenoiser
from survdiff.diffusion.layers import Linear, affine, dropout, embedding_table, select_columns
from survdiff.runtime.products import can_fuse, fused, fused_with, product


def feature_count(layout: Layout, settings: Settings) -> int:
    time_waves = 2 * settings.time_octaves * layout.covariate_numbers.count(False)
    one_hot = sum(count for count in layout.levels if count <= settings.one_hot_levels)
    return 2 * layout.numbers + time_waves + one_hot + settings.factors + settings.level_waves + 2


class GatedBlock(nn.Module):
    """SwiGLU. Normalising its input would cost time and flatten the products that carry interactions."""

    def __init__(self, width: int, generator: torch.Generator) -> None:
        super().__init__()
        self.gate = Linear(width, width, generator)
        self.value = Linear(width, width, generator)
        self.mix = Linear(width, width, generator)

    def forward(self, hidden: Tensor) -> Tensor:
        opening = functional.silu(affine(self.gate, hidden), inplace=True)
        return affine(self.mix, opening.mul_(affine(self.value, hidden)))

    def added_to(self, hidden: Tensor) -> Tensor:
        """`hidden + self(hidden)`, in three passes."""
        opening = fused(hidden, self.gate.weight, self.gate.bias, "swish")
        gated = fused_with(opening, "mul", hidden, self.value.weight, self.value.bias)
        return fused_with(hidden, "add", gated, self.mix.weight, self.mix.bias)


class GatedDenoiser(Denoiser):
    one_hot_channel: Tensor
    one_hot_level: Tensor
    embedded: Tensor
    first_token: Tensor
    time_channel: Tensor
    time_frequencies: Tensor
    level_frequencies: Tensor

    def __init__(self, layout: Layout, settings: Settings, generator: torch.Generator) -> None:
        super().__init__(layout, settings)
        small = [(j, count) for j, count in enumerate(layout.levels) if count <= settings.one_hot_levels]
        large = [(j, count) for j, count in enumerate(layout.levels) if count > settings.one_hot_levels]
        token_edges = [0, *accumulate(count + 1 for _, count in large)]
        indices = {
            "one_hot_channel": [j for j, count in small for _ in range(count)],
            "embedded": [j for j, _ in large],
            "first_token": [edge - MASK for edge in token_edges[:-1]],
            "time_channel": [j for j, covariate in enumerate(layout.covariate_numbers) if not covariate],
        }
        for name, values in indices.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.long), persistent=False)
        levels = [level for _, count in small for level in range(count)]
        self.register_buffer("one_hot_level", torch.tensor(levels, dtype=torch.float32), persistent=False)
        self.register_buffer(
            "time_frequencies",
            settings.time_frequency * 2.0 ** torch.arange(settings.time_octaves),
            persistent=False,
        )
        self.register_buffer(
            "level_frequencies", math.pi * torch.arange(1, settings.level_waves + 1), persistent=False
        )

        features = feature_count(layout, settings)
        self.dropout, self.fused = settings.dropout, settings.fused
        self.factors = FactorDenoiser(layout.numbers, settings.factors) if settings.factors else None
        self.embedding = embedding_table(token_edges[-1], settings.width, generator, 0.01) if large else None
        self.input = Linear(features, settings.width, generator)
        self.blocks = nn.ModuleList(GatedBlock(settings.width, generator) for _ in range(settings.depth))
        # A silent output layer is the exact denoiser of independent normal scores.
        self.output = Linear(settings.width, layout.outputs, generator, gain=0)
        # The blocks are slow to learn the correlations of a wide table, which a linear path learns at once.
        # It can memorise little, so it is held flat, which spares it the weight decay.
        self.shortcut = nn.Parameter(torch.zeros(features * layout.outputs)) if settings.shortcut else None

    @property
    def logit_bias(self) -> Tensor:
        return self.output.bias.data[self.layout.numbers :]

    def prepare(self, state: State) -> Inputs:
        signal = torch.where(state.known, 1, state.angle.cos())
        # Shrinking a number by its signal spares the network from learning to ignore pure noise.
        expected = state.numbers * signal
        level = [state.angle.cos(), state.angle.sin(), (state.noise_level * self.level_frequencies).cos()]
        features = [
            expected,
            state.known.float(),
            self._time_waves(expected[..., self.time_channel], signal[..., self.time_channel]),
            select_columns(state.categories.float(), self.one_hot_channel).eq_(self.one_hot_level),
            torch.cat(level, -1).expand(*expected.shape[:-1], -1),
        ]
        if self.factors is not None:
            features[:0] = self.factors(state.numbers, state.known, state.angle)
        return Inputs(torch.cat(features, -1), state.categories[..., self.embedded] + self.first_token)

    def _time_waves(self, expected: Tensor, signal: Tensor) -> Tensor:
        """Posterior means of waves in the clean time, with which an effect can change sharply over time."""
        phase = expected[..., None] * self.time_frequencies
        damping = 1.5 * torch.exp((signal[..., None] ** 2 - 1) * self.time_frequencies**2 / 2)
        return torch.cat([phase.sin() * damping, phase.cos() * damping], -1).flatten(-2)

    def forward(self, features: Tensor, tokens: Tensor, generator: torch.Generator | None = None) -> Tensor:
        if self.factors is None:
            return self._learnt(features, tokens, generator)
        exact, features = features[:, : self.layout.numbers], features[:, self.layout.numbers :]
        return self._learnt(features, tokens, generator) + functional.pad(exact, (0, sum(self.layout.levels)))

    def embed(self, features: Tensor, tokens: Tensor, *, quickly: bool) -> Tensor:
        hidden = affine(self.input, features, quickly=quickly)
        if self.embedding is not None:
            hidden += functional.embedding(tokens, self.embedding).sum(-2)
        return hidden

    def spread_in(self, features: Tensor) -> Tensor:
        """sin φ, with which the best F grows for correlated normal scores."""
        return features[:, -len(self.level_frequencies) - 1, None]

    def _learnt(self, features: Tensor, tokens: Tensor, generator: torch.Generator | None) -> Tensor:
        sampling = self.fused and torch.is_inference_mode_enabled()
        hidden = self.embed(features, tokens, quickly=sampling)
        for block in self.blocks:
            assert isinstance(block, GatedBlock)
            if sampling and can_fuse(hidden, hidden.shape[1]):
                hidden = block.added_to(hidden)
            else:
                hidden = dropout(block(hidden), self.dropout, generator).add_(hidden)
        output = affine(self.output, hidden, quickly=sampling)
        if self.shortcut is None:
            return output
        direct = (product if sampling else torch.matmul)(features, self.shortcut.view(features.shape[1], -1))
        direct[:, : self.layout.numbers] *= self.spread_in(features)
        return output.add_(direct)
