"""The choice of network, and the survival head beside it."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from survdiff.config import Settings
from survdiff.diffusion.data import Layout
from survdiff.diffusion.denoiser import Denoiser
from survdiff.diffusion.gated import GatedDenoiser, feature_count
from survdiff.diffusion.layers import perceptron
from survdiff.diffusion.transformer import TransformerDenoiser

MOST_SHORTCUT_WEIGHTS = 2**24  # 64 MB, beyond which the linear path outweighs the rest of the network


def affordable(layout: Layout, settings: Settings) -> Settings:
    """The settings without the linear path, where that would outgrow the rest of the network."""
    too_large = feature_count(layout, settings) * layout.outputs > MOST_SHORTCUT_WEIGHTS
    return replace(settings, shortcut=False) if too_large else settings


def fewest_weights(layout: Layout, settings: Settings) -> int:
    """A lower bound on the denoiser's size, within a small factor of it, that allocates nothing."""
    blocks = settings.depth * settings.width**2
    if settings.network == "gated":
        features = feature_count(layout, settings)
        return (
            blocks
            + settings.width * (features + layout.outputs)
            + settings.shortcut * features * layout.outputs
        )
    layers = settings.transformer_layers * settings.feed_forward_factor * settings.token_width**2
    return blocks + layers + settings.token_width * (layout.outputs + layout.channels * settings.width)


def build_denoiser(layout: Layout, settings: Settings, generator: torch.Generator) -> Denoiser:
    network = GatedDenoiser if settings.network == "gated" else TransformerDenoiser
    return network(layout, settings, generator)


class SurvivalHead(nn.Module):
    """f_θ of section 4.3: from denoised covariates to a risk score for each cause."""

    is_covariate: Tensor

    def __init__(self, layout: Layout, settings: Settings, generator: torch.Generator) -> None:
        super().__init__()
        pairs = zip(layout.covariate_categories, layout.levels, strict=True)
        flags = [*layout.covariate_numbers, *(flag for flag, count in pairs for _ in range(count))]
        self.register_buffer("is_covariate", torch.tensor(flags, dtype=torch.float32))
        hidden = [settings.head_width] * settings.head_layers
        self.mlp = perceptron([layout.outputs, *hidden, layout.causes], generator)

    def forward(self, denoised: Tensor) -> Tensor:
        return self.mlp(denoised * self.is_covariate)
