"""The training loop (section 4.4)."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import torch
from torch import Tensor

from survdiff.config import Settings
from survdiff.diffusion import objective
from survdiff.diffusion.data import MASK, TrainingRows
from survdiff.diffusion.denoiser import Denoiser
from survdiff.diffusion.forward import Noised, add_noise
from survdiff.diffusion.gated import GatedDenoiser
from survdiff.diffusion.gated_gradient import GatedGradient
from survdiff.diffusion.graph import GraphedStep
from survdiff.diffusion.networks import SurvivalHead
from survdiff.diffusion.noise import Noise
from survdiff.diffusion.optimizer import AveragedAdamW
from survdiff.diffusion.survival_loss import BatchRisks, batch_risks, cox_loss, tail_weights
from survdiff.errors import TrainingError
from survdiff.runtime.cores import ahead

MOST_BLOCK_STEPS = 16  # whose noise is drawn at once; more would save no further overhead
MOST_BLOCK_VALUES = 2**21  # bounds the memory of a wide table's block
DIVERGED = 100.0  # an untrained network scores between 1 and 11

Block = TypeVar("Block", Noised, BatchRisks)


class TrainingStep:
    """One update of the denoiser and its head. It reads nothing back from the device."""

    def __init__(
        self, denoiser: Denoiser, head: SurvivalHead, settings: Settings, generator: torch.Generator
    ) -> None:
        self.denoiser, self.head, self.settings, self.generator = denoiser, head, settings, generator
        self.weighed = weighed = settings.survival_weight_max > 0
        self.optimizer = AveragedAdamW(
            [*denoiser.parameters(), *(head.parameters() if weighed else ())], settings
        )
        self.survival_weight = torch.zeros((), device=generator.device)
        self.by_hand = None
        if isinstance(denoiser, GatedDenoiser) and not weighed and not settings.dropout:
            self.by_hand = GatedGradient(denoiser, self.optimizer.gradient_views())

    def __call__(self, batch: Noised, sets: BatchRisks) -> Tensor:
        if self.by_hand is None:
            return self._by_autograd(batch, sets)
        continuous, discrete = self.by_hand(batch)
        self.optimizer.step(self.optimizer.gradient)
        nothing = torch.zeros_like(continuous)
        return torch.stack([continuous, discrete, nothing, continuous + discrete, nothing])

    def _by_autograd(self, batch: Noised, sets: BatchRisks) -> Tensor:
        output = self.denoiser(batch.features, batch.tokens, self.generator)
        continuous, discrete, denoised = objective.diffusion_losses(
            output, batch, self.denoiser, self.settings
        )
        survival = cox_loss(self.head(denoised), sets) if self.weighed else torch.zeros_like(continuous)
        total = continuous + discrete + self.survival_weight * survival  # eq. 10
        gradients = torch.autograd.grad(total, self.optimizer.parameters)
        with torch.no_grad():
            self.optimizer.step(
                torch.cat([part.flatten() for part in gradients], out=self.optimizer.gradient)
            )
            return torch.stack([continuous, discrete, survival, total, self.survival_weight])


def train(
    denoiser: Denoiser,
    head: SurvivalHead,
    cohort: TrainingRows,
    settings: Settings,
    generator: torch.Generator,
    report: Callable[[int, int], object],
) -> Tensor:
    """Train in place, and return `objective.LOSSES` for each step."""
    denoiser.logit_bias.copy_(_log_shares(cohort, denoiser))
    update = TrainingStep(denoiser, head, settings, generator)
    graphed = settings.cuda_graph and generator.device.type == "cuda"
    run_step = GraphedStep(update, generator, tf32=settings.tf32) if graphed else update
    history = torch.zeros(settings.steps, len(objective.LOSSES), device=generator.device)
    weight = torch.zeros((), device=generator.device)

    blocks = _blocks(cohort, denoiser, settings, generator, by_level=update.by_hand is None)
    # Dropout draws from the same generator, in turn with the blocks.
    for steps, batches, sets in blocks if settings.dropout else ahead(blocks):
        for index, step in enumerate(steps):
            if step == settings.weighing_steps:
                continuous, discrete, survival = history[:step, :3].mean(0)
                weight = objective.balanced_weight(continuous + discrete, survival, settings)
            torch.mul(weight, objective.warmup(step, settings), out=update.survival_weight)
            update.optimizer.schedule(step)
            history[step] = run_step(_select(batches, index), _select(sets, index))
        _check_losses(history[steps.start : steps.stop], steps.stop, settings)
        report(steps.stop, settings.steps)
    update.optimizer.finish()
    return history


def _blocks(
    cohort: TrainingRows,
    denoiser: Denoiser,
    settings: Settings,
    generator: torch.Generator,
    *,
    by_level: bool,
) -> Iterator[tuple[range, Noised, BatchRisks]]:
    """Batches for several steps at once: these networks are bound by the number of operations."""
    layout, patients = denoiser.layout, len(cohort.follow_up)
    follow_up, longest_first = cohort.follow_up.sort(descending=True, stable=True)
    threshold = float(follow_up[round((1 - settings.tail_quantile) * (patients - 1))])
    weight = tail_weights(cohort.follow_up, threshold, float(follow_up[0]), settings.tail_decay)
    length = min(
        max(MOST_BLOCK_VALUES // (settings.batch_size * max(layout.outputs, 1)), 1), MOST_BLOCK_STEPS
    )

    for start in range(0, settings.steps, length):
        steps = range(start, min(start + length, settings.steps))
        shape = (len(steps), settings.batch_size)
        ranks = torch.randint(patients, shape, generator=generator, device=generator.device)
        rows = longest_first[ranks.sort().values]
        entry = None if cohort.entry is None else cohort.entry[rows]
        sets = batch_risks(cohort.follow_up[rows], cohort.cause[rows], entry, weight[rows], layout.causes)
        yield steps, add_noise(cohort, rows, denoiser, settings, Noise(generator), by_level=by_level), sets


def _select(block: Block, index: int) -> Block:
    parts: list[Any] = [None if tensor is None else tensor[index] for tensor in block]
    return type(block)(*parts)


def _log_shares(cohort: TrainingRows, denoiser: Denoiser) -> Tensor:
    levels = denoiser.layout.levels
    counts = [
        torch.bincount(cohort.categories[:, j] - MASK, minlength=size + 1)[1:]
        for j, size in enumerate(levels)
    ]
    return ((torch.cat([cohort.cause[:0], *counts]) + 0.5) / len(cohort.cause)).log()


def _check_losses(losses: Tensor, step: int, settings: Settings) -> None:
    if not (losses.isfinite().all() and losses[:, :2].sum(1).median() < DIVERGED):
        raise TrainingError(
            f"Training diverged by step {step}: the loss is huge or not a number. "
            f"Lower learning_rate (now {settings.learning_rate:g}), or go back to the default settings."
        )
