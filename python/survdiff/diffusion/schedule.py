"""Noise schedules (section 4.1).

With φ = arctan σ, EDM's preconditioning for σ_data = 1 reads: the network sees cos φ · z_0 + sin φ · ε,
and its output F gives the denoised value cos φ · input + sin φ · F.
"""

import math

import torch
from torch import Tensor

from survdiff.config import Settings


def sigma(noise_level: Tensor, settings: Settings) -> Tensor:
    """The power-mean schedule of eq. 2."""
    low, high = settings.sigma_min ** (1 / settings.rho), settings.sigma_max ** (1 / settings.rho)
    return (low + noise_level * (high - low)) ** settings.rho


def angle(noise_level: Tensor, settings: Settings) -> Tensor:
    return sigma(noise_level, settings).atan()


def sampling_levels(settings: Settings) -> Tensor:
    """From 1 to 0. Steps that shorten towards the end keep strong correlations with the fewest calls."""
    positions = torch.linspace(1, 0, settings.sampling_steps + 1)
    if not settings.step_spacing:
        return noise_level_at(positions, settings)
    low, high = settings.sigma_min ** (1 / settings.rho), settings.sigma_max ** (1 / settings.rho)
    sigmas = (math.atan(settings.sigma_max) * positions**settings.step_spacing).tan()
    return ((sigmas ** (1 / settings.rho) - low) / (high - low)).clamp(0, 1)


def noise_level_at(quantile: Tensor, settings: Settings) -> Tensor:
    """Quantiles of the law of u: uniform, with `middle_share` of the mass moved to the middle levels."""
    start, end, outer = settings.middle_start, settings.middle_end, 1 - settings.middle_share
    inner = outer + settings.middle_share / (end - start)
    early = quantile / outer
    middle = start + (quantile - start * outer) / inner
    late = 1 - (1 - quantile) / outer
    return torch.maximum(torch.minimum(early, middle), late).clamp(0, 1)
