"""The training objective: eq. 4, 6, 7, 10 and 11."""

import torch
from torch import Tensor

from survdiff.config import Settings
from survdiff.diffusion.denoiser import Denoiser
from survdiff.diffusion.forward import Noised

LOSSES = ("continuous", "discrete", "survival", "total", "survival_weight")


def continuous_loss(predicted: Tensor, batch: Noised) -> Tensor:
    """Eq. 4 under EDM's preconditioning, averaged over channels."""
    return ((predicted - batch.number_target).square() * batch.number_weight).sum() / len(predicted)


def discrete_loss(probabilities: Tensor, batch: Noised) -> Tensor:
    """Eq. 6 under the log-linear schedule, which weighs a masked channel by 1/u; averaged over channels."""
    log_likelihood = probabilities.gather(1, batch.category_target).log()
    return (log_likelihood * batch.category_weight).sum() / -len(probabilities)


def diffusion_losses(
    output: Tensor, batch: Noised, denoiser: Denoiser, settings: Settings
) -> tuple[Tensor, Tensor, Tensor]:
    """The two terms of eq. 7, and the denoised rows that the survival head reads."""
    predicted, logits = denoiser.split(output)
    probabilities = denoiser.categories.probabilities(logits)
    numbers = batch.number_skip + batch.number_gain * predicted
    # Eq. 6 barely holds a rare level in place, so the survival loss would make it a sign of the event.
    guesses = probabilities if settings.survival_moves_categories else probabilities.detach()
    denoised = torch.cat([numbers, batch.shown + batch.masked * guesses], 1)
    return continuous_loss(predicted, batch), discrete_loss(probabilities, batch), denoised


def balanced_weight(diffusion: Tensor, survival: Tensor, settings: Settings) -> Tensor:
    """Eq. 11, from the mean losses of the weighing steps."""
    share = settings.survival_share
    return (share * diffusion / ((1 - share) * (survival + 1e-8))).clamp(max=settings.survival_weight_max)


def warmup(step: int, settings: Settings) -> float:
    """The share of the balanced weight in force: none while it is measured, then rising to all."""
    length = max(settings.warmup_share * settings.steps, 1)
    return min(max((step + 1 - settings.weighing_steps) / length, 0), 1)
