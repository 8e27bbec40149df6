"""The choice of network, and the survival head beside it."""

import torch
from torch import Tensor, nn

from survdiff.config import Settings
from survdiff.diffusion.data import Layout
from survdiff.diffusion.denoiser import Denoiser
from survdiff.diffusion.gated import GatedDenoiser
from survdiff.diffusion.layers import perceptron
from survdiff.diffusion.transformer import TransformerDenoiser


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
