"""The paper's network: one token a channel, and a transformer on each side of a wide MLP."""

import math
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional

from survdiff.config import Settings
from survdiff.diffusion.data import MASK, Layout, State
from survdiff.diffusion.denoiser import Denoiser, Inputs
from survdiff.diffusion.layers import Linear, dropout, embedding_table, perceptron


class TransformerLayer(nn.Module):
    """One attention head and a feed-forward step, each on normalised tokens."""

    def __init__(self, settings: Settings, generator: torch.Generator) -> None:
        super().__init__()
        self.dropout, token_width = settings.dropout, settings.token_width
        self.attention_norm = nn.LayerNorm(token_width)
        self.query_key_value = Linear(token_width, 3 * token_width, generator)
        self.feed_forward_norm = nn.LayerNorm(token_width)
        widths = [token_width, settings.feed_forward_factor * token_width, token_width]
        self.feed_forward = perceptron(widths, generator)

    def forward(self, tokens: Tensor, generator: torch.Generator | None) -> Tensor:
        query, key, value = self.query_key_value(self.attention_norm(tokens)).chunk(3, -1)
        attended = (query @ key.mT / math.sqrt(tokens.shape[-1])).softmax(-1) @ value
        tokens = tokens + dropout(attended, self.dropout, generator)
        return tokens + dropout(self.feed_forward(self.feed_forward_norm(tokens)), self.dropout, generator)


class TransformerDenoiser(Denoiser):
    first_token: Tensor
    output_owner: Tensor
    frequencies: Tensor

    def __init__(self, layout: Layout, settings: Settings, generator: torch.Generator) -> None:
        super().__init__(layout, settings)
        token_width = settings.token_width
        width, flat = settings.width, layout.channels * token_width
        # A number has two rows in the table, noisy and known; a category has its levels and the mask.
        edges = torch.tensor([0, *accumulate([2] * layout.numbers + [count + 1 for count in layout.levels])])
        owner = torch.cat([torch.arange(layout.numbers), layout.numbers + self.categories.owner])
        self.register_buffer("first_token", edges[:-1], persistent=False)
        self.register_buffer("output_owner", owner, persistent=False)
        self.register_buffer("frequencies", torch.logspace(0, -4, math.ceil(width / 2)), persistent=False)

        def transformer() -> nn.ModuleList:
            count = settings.transformer_layers
            return nn.ModuleList(TransformerLayer(settings, generator) for _ in range(count))

        self.embedding = embedding_table(int(edges[-1]), token_width, generator, 0.5)
        self.number_direction = embedding_table(layout.channels, token_width, generator, 0.5)
        self.encoder = transformer()
        self.widen = Linear(flat, width, generator)
        self.level_embedding = perceptron([2 * len(self.frequencies), width, width], generator)
        self.mlp = perceptron([width, *[2 * width] * (settings.depth - 1), width, flat], generator)
        self.decoder = transformer()
        self.readout = embedding_table(layout.outputs, token_width, generator, 0.1)
        self.bias = nn.Parameter(torch.zeros(layout.outputs))

    @property
    def logit_bias(self) -> Tensor:
        return self.bias.data[self.layout.numbers :]

    def prepare(self, state: State) -> Inputs:
        log_sigma = state.angle.tan().log().expand(*state.numbers.shape[:-1], 1)
        numbers = functional.pad(state.numbers, (0, len(self.layout.levels)))
        tokens = torch.cat([state.known.long(), state.categories - MASK], -1) + self.first_token
        return Inputs(torch.cat([log_sigma / 4, numbers], -1), tokens)

    def forward(self, features: Tensor, tokens: Tensor, generator: torch.Generator | None = None) -> Tensor:
        phase = features[:, :1] * self.frequencies
        hidden = functional.embedding(tokens, self.embedding) + features[:, 1:, None] * self.number_direction
        for layer in self.encoder:
            hidden = layer(hidden, generator)
        level = self.level_embedding(torch.cat([phase.sin(), phase.cos()], -1))
        hidden = self.mlp(self.widen(hidden.flatten(1)) + level).view_as(hidden)
        for layer in self.decoder:
            hidden = layer(hidden, generator)
        return (hidden[:, self.output_owner] * self.readout).sum(-1) + self.bias
