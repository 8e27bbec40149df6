"""The steps of a fit, in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from survdiff.channels import cohort_tensors, layout_of
from survdiff.config import Settings
from survdiff.diffusion.data import Layout
from survdiff.diffusion.denoiser import Denoiser
from survdiff.diffusion.networks import SurvivalHead, build_denoiser
from survdiff.diffusion.training import train
from survdiff.fitted import Fitted
from survdiff.generation import PatientSource
from survdiff.inference.calibration import calibrate, pool_size
from survdiff.inference.terms import read_terms
from survdiff.progress import Progress, reporting
from survdiff.runtime import fixed_threads, torch_generator
from survdiff.tables.ordering import build_ordering
from survdiff.tables.roles import Roles
from survdiff.tables.schema import learn_schema
from survdiff.tables.table import read_cohort


@dataclass(frozen=True)
class Run:
    """How one fit is to be run."""

    settings_for: Callable[..., Settings]  # `config.settings_for`, with the user's choices filled in
    device: torch.device
    stream: np.random.Generator
    progress: Progress


def new_networks(layout: Layout, settings: Settings, run: Run) -> tuple[Denoiser, SurvivalHead]:
    initial = torch_generator(run.stream, torch.device("cpu"))
    denoiser = build_denoiser(layout, settings, initial)
    return denoiser.to(run.device), SurvivalHead(layout, settings, initial).to(run.device)


def fit_cohort(
    data: pd.DataFrame, roles: Roles, preserve: str | Sequence[str] | None, calibrated: bool, run: Run
) -> Fitted:
    frame, outcome, values = read_cohort(data, roles)
    terms, replaced = read_terms(preserve, frame.codecs, outcome.columns) if calibrated else ([], [])
    with fixed_threads(1):
        schema = learn_schema(frame, outcome, build_ordering(frame.codecs, outcome, roles), values)
    layout, patients = layout_of(schema), len(values)
    settings = run.settings_for(patients=patients, channels=layout.channels)

    with fixed_threads(settings.threads):
        denoiser, head = new_networks(layout, settings, run)
        with reporting(run.progress, "Training", "step") as report:
            cohort = cohort_tensors(schema, values, patients, run.device)
            history = train(denoiser, head, cohort, settings, torch_generator(run.stream, run.device), report)
        source = PatientSource(schema, denoiser, settings, patients)
        tilt = None
        if calibrated:
            with reporting(run.progress, "Calibrating", "row") as report:
                pool = source.pool(pool_size(*values.shape), run.stream, report)
            tilt = calibrate(schema, terms, replaced, values, pool)
    return Fitted(source, int(np.count_nonzero(outcome.cause_of(values))), history.cpu(), tilt)
