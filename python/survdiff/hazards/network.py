"""The network of log hazards, and its training."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from survdiff.config import Settings
from survdiff.diffusion.layers import Linear, affine, silu_backward
from survdiff.diffusion.optimizer import AveragedAdamW
from survdiff.errors import TrainingError
from survdiff.runtime.devices import flushing_denormals

LARGEST_LOG_HAZARD = 12.0  # such a patient leaves at once; it keeps exp() finite
LEARNING_RATE = 0.03  # high, since the run is short and the weights are averaged
# A larger cohort's finer effects need less noise in each step.
SMALLEST_BATCH, LARGEST_BATCH, BATCHES_PER_PASS = 384, 1024, 32
LARGEST_EFFECT = 0.4  # the prior standard deviation of a log hazard ratio in a narrow table
LEVEL_EFFECT = 0.25  # and of one level among many, such as a hospital


class Shape(NamedTuple):
    features: int
    tokens: int  # rows of the embedding table
    ways: int  # of leaving: censoring, then each cause
    intervals: int


class Exits(NamedTuple):
    """Training rows."""

    features: Tensor
    tokens: Tensor
    reading: Tensor  # of the clock, at the exit
    cell: Tensor  # way × intervals + interval, or −1 for a patient who was still followed


class HazardNetwork(nn.Module):
    """log h[way, interval] = baseline + Σ_r wave_r(interval) · f[way, r](x), with f linear plus gated
    units.
    """

    waves: Tensor
    largest: Tensor

    def __init__(self, shape: Shape, settings: Settings, generator: torch.Generator) -> None:
        super().__init__()
        width = settings.hazard_width
        self.shape, outputs = shape, shape.ways * settings.hazard_waves
        place, order = (
            (torch.arange(shape.intervals) + 0.5) / shape.intervals,
            torch.arange(settings.hazard_waves)[:, None],
        )
        # Faster waves are damped, so one prior on the weights favours proportional hazards.
        waves = (math.pi * order * place).cos() / (1 + order) ** 1.2
        self.register_buffer("waves", waves)
        self.register_buffer("largest", torch.tensor(LARGEST_LOG_HAZARD))
        self.baseline = nn.Parameter(torch.zeros(shape.ways, shape.intervals))
        self.linear = nn.Parameter(torch.zeros(shape.features, outputs))
        self.embedding = nn.Parameter(torch.zeros(shape.tokens, outputs))
        self.gated = Linear(max(shape.features, 1), 2 * width, generator)
        self.mix = nn.Parameter(0.03 * torch.randn(width, outputs, generator=generator))

    def forward(self, features: Tensor, tokens: Tensor) -> Tensor:
        """(rows, ways, intervals)"""
        effects = features @ self.linear + functional.embedding(tokens, self.embedding).sum(1)
        if self.shape.features:
            gate, value = self.gated(features).chunk(2, 1)
            effects = effects + (functional.silu(gate) * value) @ self.mix
        log_hazard = self.baseline + effects.unflatten(1, (self.shape.ways, len(self.waves))) @ self.waves
        return log_hazard.clamp(max=self.largest)

    @torch.no_grad()
    def loss_and_gradient(
        self,
        features: Tensor,
        tokens: Tensor,
        person_time: Tensor,
        cell: Tensor,
        gradients: dict[Tensor, Tensor],
    ) -> Tensor:
        """Minus the mean Poisson log likelihood. Its gradient is written to `gradients`, by hand for speed.

        `person_time` is by row, way and interval, and `cell` as in `Exits`.
        """
        rows, effects = len(cell), features @ self.linear
        if self.shape.tokens:
            effects += functional.embedding(tokens, self.embedding).sum(1)
        if self.shape.features:
            gate, value = (half.contiguous() for half in affine(self.gated, features).chunk(2, 1))
            opening = functional.silu(gate)
            product = opening * value
            effects.addmm_(product, self.mix)
        log_hazard = (effects.view(-1, len(self.waves)) @ self.waves).view(rows, -1)
        log_hazard.add_(self.baseline.flatten()).clamp_(max=LARGEST_LOG_HAZARD)

        left, cell = (cell >= 0)[:, None].float(), cell.clamp(min=0)[:, None]
        observed = (log_hazard.gather(1, cell) * left).sum()
        expected = log_hazard.exp_().mul_(person_time.flatten(1))
        loss = (expected.sum() - observed) / rows
        slope = expected.scatter_add_(1, cell, -left).div_(rows)

        torch.sum(slope, 0, out=gradients[self.baseline].flatten())
        slope = (slope.view(-1, self.shape.intervals) @ self.waves.T).view(rows, -1)
        torch.mm(features.T, slope, out=gradients[self.linear])
        table = gradients[self.embedding].zero_()
        for column in tokens.T:
            table.index_add_(0, column, slope)
        if self.shape.features:
            torch.mm(product.T, slope, out=gradients[self.mix])
            slope = slope @ self.mix.T
            slope = torch.cat([silu_backward(slope * value, gate), slope * opening], 1)
            torch.mm(slope.T, features, out=gradients[self.gated.weight])
            torch.sum(slope, 0, out=gradients[self.gated.bias])
        return loss


@flushing_denormals()
def train_hazards(
    network: HazardNetwork,
    exits: Exits,
    edges: Tensor,
    possible: Tensor,
    settings: Settings,
    generator: torch.Generator,
    report: Callable[[int, int], object],
) -> Tensor:
    """Maximise the Poisson likelihood times a normal prior, in place. Returns the loss at each step."""
    patients, device = len(exits.cell), exits.cell.device
    person_time = (exits.reading[:, None].minimum(edges[1:]) - edges[:-1]).clamp(min=0)
    counts = (exits.cell + 1).bincount(minlength=possible.numel() + 1)[1:].view_as(possible)
    network.baseline.data = ((counts + 0.5) / (person_time.sum(0) + 0.5)).log()

    parameters = dict(network.named_parameters())
    optimizer = AveragedAdamW(
        list(parameters.values()),
        replace(settings, learning_rate=LEARNING_RATE / _breadth(network), weight_decay=0),
    )
    precisions = _precisions(network, settings, patients)
    pull = torch.cat(
        [torch.full((p.numel(),), precisions[name] / patients) for name, p in parameters.items()]
    ).to(device)
    losses, allowed = torch.zeros(settings.steps, device=device), possible.float()

    batch = min(max(patients // BATCHES_PER_PASS, SMALLEST_BATCH), LARGEST_BATCH)
    gradient, gradients = optimizer.gradient, optimizer.gradient_views()
    tables = drawn = [exits.features, exits.tokens, person_time, exits.cell]
    for step in range(settings.steps):
        if patients > 1.5 * batch:
            rows = torch.randint(patients, (batch,), generator=generator, device=device)
            drawn = [table.index_select(0, rows) for table in tables]
        features, tokens, at_risk, cell = drawn
        gradient.zero_()
        losses[step] = network.loss_and_gradient(
            features, tokens, at_risk[:, None] * allowed, cell, gradients
        )
        # A few patients with a huge hazard must not throw the weights far.
        gradient /= gradient.norm().clamp(min=1)
        optimizer.schedule(step)
        optimizer.step(gradient.addcmul_(pull, optimizer.flat))
        report(step + 1, settings.steps)
    optimizer.finish()
    if not losses.isfinite().all():
        raise TrainingError("Training the hazards diverged. Go back to the default settings.")
    return losses


def _breadth(network: HazardNetwork) -> float:
    return math.sqrt(max(network.shape.features / 16, 1))


def _precisions(network: HazardNetwork, settings: Settings, patients: int) -> dict[str, float]:
    """A prior that does not grow with the cohort, so that a larger one keeps more of what it shows."""
    # However many the covariates, together they explain only so much.
    linear = max(LARGEST_EFFECT**-2, network.shape.features / 2)
    gated = settings.hazard_penalty * _breadth(network) * (patients / 500) ** (1 / 6)
    return {
        "baseline": 0,
        "linear": linear,
        "embedding": LEVEL_EFFECT**-2,
        "mix": gated,
        "gated.weight": gated,
        "gated.bias": 1,
    }
