"""The private training loop. Its length, λ and rates are fixed beforehand, and it records no loss."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from survdiff.config import Settings
from survdiff.diffusion import objective
from survdiff.diffusion.data import TrainingRows
from survdiff.diffusion.denoiser import Denoiser
from survdiff.diffusion.forward import add_noise
from survdiff.diffusion.networks import SurvivalHead
from survdiff.diffusion.optimizer import AveragedAdamW
from survdiff.diffusion.survival_loss import tail_weights
from survdiff.privacy.accounting import Guarantee
from survdiff.privacy.gradients import clipped_sum, patient_gradients, with_noise
from survdiff.privacy.loss import PatientLoss, person_time
from survdiff.privacy.secret import SecretNoise, poisson_batch

MOST_GRADIENT_VALUES = {"cpu": 2**21, "cuda": 2**27}


@dataclass(frozen=True)
class TimeGrid:
    longest: float  # declared
    tail_start: float  # τ of eq. 9, from the noisy histogram


def train_privately(
    denoiser: Denoiser,
    head: SurvivalHead,
    cohort: TrainingRows,
    grid: TimeGrid,
    settings: Settings,
    guarantee: Guarantee,
    report: Callable[[int, int], object],
) -> None:
    device, causes = cohort.cause.device, denoiser.layout.causes
    loss = PatientLoss(denoiser, head, settings)
    optimizer = AveragedAdamW(list(loss.parameters()), settings)
    noise = SecretNoise(torch.Generator(device))
    weight = tail_weights(cohort.follow_up, grid.tail_start, grid.longest, settings.tail_decay)
    chunk = max(MOST_GRADIENT_VALUES[device.type] // len(optimizer.flat), 1)

    def influence(rows: Tensor, survival_weight: float) -> Tensor:
        draws = add_noise(cohort, rows[:, None].expand(-1, settings.noise_draws), denoiser, settings, noise)
        patients = person_time(cohort, rows, weight, grid.longest, causes)
        return clipped_sum(patient_gradients(loss, draws, patients, survival_weight), settings.clip_norm)

    for step in range(guarantee.steps):
        batch = poisson_batch(len(cohort.cause), guarantee.sample_rate).to(device)
        survival_weight = settings.survival_weight_max * objective.warmup(step, settings)
        total = torch.zeros_like(optimizer.flat, dtype=torch.float64)
        for start in range(0, len(batch), chunk):
            total += influence(batch[start : start + chunk], survival_weight)
        optimizer.schedule(step)
        # Over the nominal size of a batch: its true size is private.
        optimizer.step(
            with_noise(total, settings.clip_norm, guarantee.noise_multiplier) / settings.batch_size
        )
        report(step + 1, guarantee.steps)
    optimizer.finish()
