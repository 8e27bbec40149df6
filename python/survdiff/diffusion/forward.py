"""The forward process (section 4.1): noisy training rows, and what the network should say of them."""

from typing import NamedTuple

import torch
from torch import Tensor

from survdiff.config import Settings
from survdiff.diffusion import schedule
from survdiff.diffusion.data import MASK, State, TrainingRows
from survdiff.diffusion.denoiser import Denoiser
from survdiff.diffusion.layers import select_columns
from survdiff.diffusion.noise import Noise


class Noised(NamedTuple):
    """Leading dimensions are those of the row indices that were noised."""

    features: Tensor
    tokens: Tensor
    number_target: Tensor
    number_weight: Tensor
    number_skip: Tensor  # the denoised number is skip + gain · F
    number_gain: Tensor
    category_target: Tensor  # positions in the vector of all levels
    category_weight: Tensor
    masked: Tensor  # by level: whether its channel is hidden
    shown: Tensor  # by level: one-hot of the channels that are not


def normal_scores(rank_low: Tensor, rank_high: Tensor, noise: Noise) -> Tensor:
    """Tied values spread over their rank interval, so that the network meets no point mass."""
    uniform = noise.uniform(*rank_low.shape)
    return torch.special.ndtri(torch.lerp(rank_low, rank_high, uniform).clamp(1e-6, 1 - 1e-6))


def add_noise(
    cohort: TrainingRows,
    rows: Tensor,
    denoiser: Denoiser,
    settings: Settings,
    noise: Noise,
    *,
    by_level: bool = True,
) -> Noised:
    """Eq. 2 for the numbers and eq. 3 for the categories, at one noise level a row.

    Without `by_level`, the two large parts that only the survival head needs are left empty.
    """
    layout, categories = denoiser.layout, denoiser.categories

    def uniform(width: int) -> Tensor:
        return noise.uniform(*rows.shape, width)

    noise_level = schedule.noise_level_at(quantile := uniform(1), settings)
    mask_rate = quantile if settings.masks_by_step else noise_level
    angle = schedule.angle(noise_level, settings)

    # Half of the conditional rows show the channels of the commonest request; the others, a random subset.
    kind = uniform(1)
    often = cohort.often_given or layout.covariate_numbers + layout.covariate_categories
    subset = uniform(layout.channels) < uniform(1)
    known = torch.where(
        kind < settings.conditional_share / 2,
        torch.tensor(often, dtype=torch.bool, device=rows.device),
        subset,
    )
    known &= kind < settings.conditional_share
    known_numbers, known_categories = known.split([layout.numbers, len(layout.levels)], -1)

    clean = normal_scores(cohort.rank_low[rows], cohort.rank_high[rows], noise)
    epsilon = noise.normal(*clean.shape)
    signal, spread = torch.where(known_numbers, 1, angle.cos()), torch.where(known_numbers, 0, angle.sin())
    noisy = signal * clean + spread * epsilon

    levels = cohort.categories[rows].long()
    recorded = levels != MASK  # a withheld level is never shown, and never asked for
    masked = (uniform(len(layout.levels)) < mask_rate) & ~known_categories | ~recorded
    target = levels.clamp(min=0) + categories.first
    hidden = shown = clean.new_zeros(*rows.shape, len(categories.owner) * by_level)
    if by_level:
        hidden = select_columns(masked.float(), categories.owner)
        shown.scatter_(-1, target, (~masked).float())

    state = State(noisy, known_numbers, levels.masked_fill(masked, MASK), noise_level, angle)
    return Noised(
        *denoiser.prepare(state),
        number_target=spread * clean - signal * epsilon,
        number_weight=~known_numbers / max(layout.numbers, 1),
        number_skip=signal * noisy,
        number_gain=spread,
        category_target=target,
        category_weight=(masked & recorded)
        * (1 / mask_rate).clamp(max=settings.mask_weight_max)
        / max(len(layout.levels), 1),
        masked=hidden,
        shown=shown,
    )
