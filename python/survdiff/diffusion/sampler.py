"""The reverse process (sections 4.2 and 4.4)."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from survdiff.config import Settings
from survdiff.diffusion import schedule
from survdiff.diffusion.categories import Categories
from survdiff.diffusion.data import MASK, State
from survdiff.diffusion.noise import Noise

Predict = Callable[[State], tuple[Tensor, Tensor]]  # each number's F, and all logits


class Fixed(NamedTuple):
    """What each row must keep. NaN and MASK mark the channels to draw."""

    numbers: Tensor
    categories: Tensor


@torch.inference_mode()
def reverse_diffusion(
    predict: Predict, categories: Categories, fixed: Fixed, settings: Settings, noise: Noise
) -> tuple[Tensor, Tensor]:
    """Draw normal scores and levels, with one network call a step."""
    device, steps, shape = fixed.numbers.device, settings.sampling_steps, fixed.numbers.shape
    noise_levels = schedule.sampling_levels(settings)
    angles = schedule.angle(noise_levels, settings)
    phi = [*angles[:-1].tolist(), 0.0]
    mask_rates = torch.linspace(1, 0, steps + 1) if settings.masks_by_step else noise_levels
    unmaskings = _unmaskings(fixed.categories, categories, mask_rates.to(device), noise.generator)
    noise_levels, angles = noise_levels.to(device)[:, None], angles.to(device)[:, None]

    known = ~fixed.numbers.isnan()
    # Scaled by 1/sqrt(1 + σ²), the prior σ_max · N(0, I) is standard normal.
    numbers, levels = noise.for_numbers(shape, math.cos(phi[0])), fixed.categories.clone()
    previous = None
    for step in range(steps):
        numbers = torch.where(known, fixed.numbers, numbers)
        drift, logits = predict(State(numbers, known, levels, noise_levels[step], angles[step]))
        for rows, channels, widest in unmaskings[step]:
            levels[rows, channels] = categories.draw(
                logits, rows, channels, widest, noise.for_categories(rows, channels)
            )

        estimate = drift
        if previous is not None:
            # Second order: extrapolate F to the middle of the step from its last two values.
            reach = (phi[step] - phi[step + 1]) / (2 * (phi[step - 1] - phi[step]))
            estimate = drift.lerp(previous, -reach)
        kept, gain = _step_coefficients(phi[step], phi[step + 1])
        spread = math.sqrt(1 - kept**2)
        fresh = noise.for_numbers(shape, spread * math.cos(phi[step + 1])).mul_(spread)
        numbers = fresh.add_(numbers, alpha=kept).add_(estimate, alpha=gain)
        previous = drift
    return torch.where(known, fixed.numbers, numbers), levels


def _step_coefficients(start: float, end: float) -> tuple[float, float]:
    """The reverse SDE between two angles, solved for a constant F. It is exact for independent scores."""
    return math.cos(start) / math.cos(end), 2 * (math.sin(start) - math.sin(end)) / math.cos(end)


def _unmaskings(
    fixed: Tensor, categories: Categories, noise_levels: Tensor, generator: torch.Generator
) -> list[list[tuple[Tensor, Tensor, int]]]:
    """For each step, the rows and channels to draw, in groups of channels with similar numbers of levels."""
    unmask_step = _unmask_steps(fixed, noise_levels, generator)
    plan: list[list[tuple[Tensor, Tensor, int]]] = [[] for _ in noise_levels[1:]]
    size_class = categories.sizes.log2() // 4
    for group in size_class.unique():
        rows, channels = ((fixed == MASK) & (size_class == group)).nonzero().T
        steps, order = unmask_step[rows, channels].sort(stable=True)
        widest = int(categories.sizes[size_class == group].max())
        for step, pairs in enumerate(order.split(steps.bincount(minlength=len(plan)).tolist())):
            if len(pairs):
                plan[step].append((rows[pairs], channels[pairs], widest))
    return plan


def _unmask_steps(fixed: Tensor, noise_levels: Tensor, generator: torch.Generator) -> Tensor:
    """The step at which each hidden channel is drawn: under eq. 5, at a uniform noise level.

    Channels drawn in one step cannot see each other, so a row's levels are spread evenly, in random order.
    """
    hidden = fixed == MASK
    keys = torch.rand(fixed.shape, generator=generator, device=fixed.device).masked_fill(~hidden, 2)
    offset = torch.rand(len(fixed), 1, generator=generator, device=fixed.device)
    positions = torch.arange(keys.shape[1], device=fixed.device).expand_as(keys)
    ranks = torch.empty_like(positions).scatter_(1, keys.argsort(), positions)
    level = (ranks + offset) / hidden.sum(1, keepdim=True).clamp(min=1)
    return torch.searchsorted(-noise_levels[1:-1], -level)
