"""The distributions of a row's values and of its stop, given its features."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from survdiff.histories.settings import CourseSettings

LOGIT_PRIOR = 2.5  # times a feature's prior, since log odds vary more than normal scores
NEVER = -1e4  # a log chance of none; finite, since −∞ would give gradients of NaN


class Heads(nn.Module):
    """Several small networks side by side, each linear plus gated units, and each blind to some features.

    A weight is its prior's standard deviation times a parameter, so one ridge serves them all.
    """

    prior: Tensor
    output_prior: Tensor

    def __init__(
        self, prior: Tensor, output_prior: Tensor, settings: CourseSettings, generator: torch.Generator
    ) -> None:
        super().__init__()
        (heads, features), outputs = prior.shape, len(output_prior)
        self.settings = settings
        self.register_buffer("prior", prior)
        self.register_buffer("output_prior", output_prior)
        self.weights = nn.Parameter(torch.zeros(features, heads, outputs + 2 * settings.hidden))
        self.weights.data[..., outputs:].normal_(0, 2 / math.sqrt(features), generator=generator)
        self.offsets = nn.Parameter(torch.zeros(heads, outputs + 2 * settings.hidden))
        self.mix = nn.Parameter(0.1 * torch.randn(heads, settings.hidden, outputs, generator=generator))

    def forward(self, features: Tensor, heads: slice = slice(None)) -> Tensor:
        """(rows, heads, outputs)"""
        prior, outputs = self.prior[heads].T[..., None], len(self.output_prior)
        weights, offsets = self.weights[:, heads], self.offsets[heads]
        linear = features @ (weights[..., :outputs] * prior * self.output_prior).flatten(1)
        hidden = features @ (weights[..., outputs:] * prior.clamp(max=self.settings.hidden_prior)).flatten(1)
        gate, value = (hidden.unflatten(1, (len(offsets), -1)) + offsets[:, outputs:]).chunk(2, 2)
        mix = self.mix[heads] * self.settings.hidden_prior * self.output_prior
        bent = torch.einsum("rhu,huo->rho", functional.silu(gate) * value, mix)
        return (
            linear.unflatten(1, (len(offsets), -1))
            + bent
            + self.settings.intercept_prior * offsets[:, :outputs]
        )


class ValueLaw(NamedTuple):
    """A state, a repeat of the latest value, or a normal score from a mixture of logistic distributions."""

    states: Tensor  # (rows, heads, states + 1) logits; the last is the repeat
    weights: Tensor  # (rows, heads, components) logits
    centres: Tensor
    widths: Tensor


class ValueNetwork(nn.Module):
    """A ridge regression gives each score's centre and spread, and the heads correct them."""

    slopes: Tensor
    intercepts: Tensor
    spreads: Tensor

    def __init__(
        self, prior: Tensor, states: int, settings: CourseSettings, generator: torch.Generator
    ) -> None:
        super().__init__()
        logits = [LOGIT_PRIOR] * (states + 1) + [0.5] * settings.components
        self.heads = Heads(prior, torch.tensor([*logits, 0.5, 0.25]), settings, generator)
        self.register_buffer("slopes", torch.zeros_like(prior))
        self.register_buffer("intercepts", torch.zeros(len(prior)))
        self.register_buffer("spreads", torch.ones(len(prior)))
        self.centres = nn.Parameter(torch.linspace(-0.6, 0.6, settings.components).repeat(len(prior), 1))
        self.log_widths = nn.Parameter(torch.zeros(len(prior), settings.components))

    def forward(self, features: Tensor, heads: slice = slice(None)) -> ValueLaw:
        outputs, spreads = self.heads(features, heads), self.spreads[heads, None]
        centre = (features @ self.slopes[heads].T + self.intercepts[heads])[..., None]
        components = self.centres.shape[1]
        shift, stretch = outputs[..., -2:-1], outputs[..., -1:].clamp(-3, 2).exp()
        return ValueLaw(
            outputs[..., : -components - 2],
            outputs[..., -components - 2 : -2],
            centre + spreads * (shift + stretch * self.centres[heads]),
            0.45 * spreads * stretch * self.log_widths[heads].exp(),
        )


def log_chance_between(law: ValueLaw, low: Tensor, high: Tensor) -> Tensor:
    """Of a score in this interval."""
    below, above = ((edge[..., None] - law.centres) / law.widths for edge in (low, high))
    each = functional.logsigmoid(above) + functional.logsigmoid(-below) + (-(below - above).expm1()).log()
    return (each + law.weights.log_softmax(-1)).logsumexp(-1)


class StopNetwork(nn.Module):
    def __init__(
        self, prior: Tensor, gaps: int, remaining: int, settings: CourseSettings, generator: torch.Generator
    ) -> None:
        super().__init__()
        damping = [
            1 / (1 + order)
            for waves in (settings.gap_waves, settings.remaining_waves)
            for order in range(waves)
        ]
        self.heads = Heads(
            prior, LOGIT_PRIOR * torch.tensor([1, 0.5, 1, *(0.5 * d for d in damping)]), settings, generator
        )
        self.by_gap, self.by_remaining = nn.Parameter(torch.zeros(gaps)), nn.Parameter(torch.zeros(remaining))

    def forward(self, features: Tensor, log_mass: Tensor, gap_band: Tensor, remaining_band: Tensor) -> Tensor:
        """Logits of each cell, then of no further stop at all, then of a visit on the last day."""
        settings = self.heads.settings
        ending, never, at_end, gap, remaining = self.heads(features)[:, 0].split(
            [1, 1, 1, settings.gap_waves, settings.remaining_waves], 1
        )
        gap = settings.intercept_prior * self.by_gap + gap @ _waves(settings.gap_waves, len(self.by_gap))
        remaining = self.by_remaining + remaining @ _waves(settings.remaining_waves, len(self.by_remaining))
        remaining = torch.cat([ending, remaining], 1)
        cells = log_mass + gap.gather(1, gap_band) + remaining.gather(1, remaining_band)
        return torch.cat([cells, ending + never - 2, at_end - 2], 1)


def _waves(count: int, bands: int) -> Tensor:
    return (math.pi * torch.arange(1, count + 1)[:, None] * (torch.arange(bands) + 0.5) / bands).cos()
