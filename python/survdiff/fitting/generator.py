"""Train the denoiser and fit the hazards of an ordinary fit."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from survdiff.config import Settings
from survdiff.diffusion.data import TrainingRows
from survdiff.diffusion.factors import common_loadings
from survdiff.diffusion.forward import normal_scores
from survdiff.diffusion.gated import GatedDenoiser
from survdiff.diffusion.noise import Noise
from survdiff.diffusion.objective import LOSSES
from survdiff.diffusion.relaxing import relax
from survdiff.diffusion.training import train
from survdiff.encoding.channels import layout_of, training_rows
from survdiff.encoding.column import ORDINARY
from survdiff.encoding.schema import Schema
from survdiff.fitting.run import Run, new_networks
from survdiff.hazards.fitting import fit_hazards
from survdiff.hazards.stage import HazardPlan, HazardStage, plan_hazards
from survdiff.perturbation import PERTURBATION_PATIENTS
from survdiff.runtime.cores import beside
from survdiff.runtime.devices import torch_generator
from survdiff.runtime.progress import Report, reporting
from survdiff.sampling.source import PatientSource


def train_generator(
    schema: Schema, values: np.ndarray, settings: Settings, run: Run, totals: Iterable[int] = ()
) -> tuple[PatientSource, Tensor]:
    """The uncalibrated generator, and its losses at each step. A history's `totals` follow the outcome."""
    patients, generator = len(values), torch_generator(run.stream, run.device)
    plan = plan_hazards(schema, values, run.stream, totals) if settings.outcome == "hazards" else None
    cohort = training_rows(schema, values, patients, run.device)
    if plan is not None:
        cohort = cohort._replace(often_given=_often_given(schema, plan))
    loadings = _perturbed_loadings(cohort, settings, Noise(generator))
    settings = replace(settings, factors=loadings.shape[1])

    denoiser, head = new_networks(layout_of(schema), settings, run)
    if isinstance(denoiser, GatedDenoiser) and denoiser.factors is not None:
        denoiser.factors.loadings.copy_(loadings)

    def train_hazards(report: Report) -> tuple[HazardStage | None, float | None]:
        if plan is None:
            return None, None
        return fit_hazards(schema, plan, values, settings, run.device, run.stream, report)

    with beside(train_hazards) as trained_hazards, reporting(run.progress, "Training", "step") as report:
        history = train(denoiser, head, cohort, settings, generator, report)
        if isinstance(denoiser, GatedDenoiser):
            relax(denoiser, cohort, ordinary_states(schema), settings, Noise(generator))
        hazards, loss = trained_hazards()
    if loss is not None and not settings.survival_weight_max:
        history[:, LOSSES.index("survival")] = loss
    return PatientSource(schema, denoiser, settings, patients, hazards=hazards), history.cpu()


def ordinary_states(schema: Schema) -> dict[int, tuple[int, int]]:
    """For each number that may also be missing or a code: its channel of states, and that of a number."""
    channels = {
        k: (schema.state_channel[j], schema.columns[j].state(ORDINARY)) for k, j in enumerate(schema.ranked)
    }
    return {k: (channel, state) for k, (channel, state) in channels.items() if channel is not None}


def _often_given(schema: Schema, plan: HazardPlan) -> tuple[bool, ...]:
    """Beside the hazards, the diffusion draws what tells of the outcome, or covariates for a given
    outcome.
    """
    channels = [[j] for j in schema.ranked] + schema.stated
    if plan.later:
        return tuple(not set(columns) <= set(plan.later) for columns in channels)
    return tuple(not {schema.outcome.time, schema.outcome.event}.isdisjoint(columns) for columns in channels)


def _perturbed_loadings(cohort: TrainingRows, settings: Settings, noise: Noise) -> Tensor:
    patients, numbers = cohort.rank_low.shape
    if not (settings.factors and numbers and settings.network == "gated"):
        return torch.zeros(numbers, 0)
    loadings = common_loadings(normal_scores(cohort.rank_low, cohort.rank_high, noise), settings.factors)
    return loadings + noise.normal(*loadings.shape) * PERTURBATION_PATIENTS / patients
