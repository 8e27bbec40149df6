"""The steps of a differentially private fit, in order."""

import dataclasses

import numpy as np
import pandas as pd
import torch

from survdiff.channels import cohort_tensors, layout_of
from survdiff.diffusion.noise import Noise
from survdiff.errors import warn
from survdiff.fitted import Fitted
from survdiff.fitting import Run, new_networks
from survdiff.generation import PatientSource
from survdiff.privacy import accounting, matching
from survdiff.privacy.declaration import Privacy
from survdiff.privacy.margins import histogram_count, learn_margins
from survdiff.privacy.training import TimeGrid, train_privately
from survdiff.progress import reporting
from survdiff.runtime import fixed_threads, torch_generator
from survdiff.tables.declared import declared_schema, read_declared
from survdiff.tables.roles import Roles
from survdiff.tables.schema import Schema


def fit_privately(data: pd.DataFrame, roles: Roles, privacy: Privacy, run: Run) -> Fitted:
    declared, patients = declared_schema(data, roles, privacy.domains), int(privacy.n)
    layout = layout_of(declared)
    settings = run.settings_for(patients=patients, channels=layout.channels, private=True)
    guarantee = accounting.plan(
        float(privacy.epsilon),
        float(privacy.delta),
        histogram_count(declared),
        settings.histogram_share,
        settings.steps,
        min(settings.batch_size / patients, 1.0),
    )

    values = read_declared(data, roles, declared)
    _warn_of_surprises(declared, values, patients)
    margins = learn_margins(declared, values, guarantee.histogram_noise)
    shares = torch.tensor(margins.shares, dtype=torch.float32, device=run.device)
    grid = TimeGrid(
        margins.time.values[-1] or 1, float(margins.time.quantile(np.array(settings.tail_quantile)))
    )

    with fixed_threads(settings.threads):
        denoiser, head = new_networks(layout, settings, run)
        denoiser.logit_bias.copy_((shares + 0.5 / patients).log())
        with reporting(run.progress, "Training", "step") as report:
            cohort = cohort_tensors(margins.schema, values, patients, run.device)
            train_privately(denoiser, head, cohort, grid, settings, guarantee, report)
        noise = Noise(torch_generator(run.stream, run.device))
        matching.match_shares(denoiser, shares, settings, noise)
        schema = matching.match_scales(denoiser, margins.schema, settings, noise)
    source = PatientSource(schema, denoiser, settings, patients)
    return Fitted(source, events=None, history=None, guarantee=dataclasses.asdict(guarantee))


def _warn_of_surprises(schema: Schema, values: np.ndarray, patients: int) -> None:
    """Warnings and not errors: whether a model comes out at all must not depend on one row."""
    if not patients / 2 <= len(values) <= 2 * patients:
        warn(f"The table has {len(values)} usable rows, far from the declared n of {patients}. Check n.")
    if broken := np.count_nonzero(~schema.ordering.holds(values)):
        warn(f"{broken} rows break a rule in order, or do not enter before they exit. Correct those rows.")
    if not schema.outcome.cause_of(values).any():
        status = schema.frame.codecs[schema.outcome.event].name
        warn(f"Column {status!r} has no events, so the model learns only noise about them. Check its coding.")
