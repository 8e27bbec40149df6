"""The steps of a differentially private fit, in order."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from survdiff.calibration.rounds import calibrate_privately
from survdiff.cohort.endpoints import endpoint_columns
from survdiff.cohort.formulas import Preserve, read_models
from survdiff.cohort.roles import Roles
from survdiff.diffusion.noise import Noise
from survdiff.encoding.channels import layout_of, training_rows
from survdiff.encoding.schema import Schema
from survdiff.errors import warn
from survdiff.fitting.endpoints import declared_with_endpoints, warn_of_later_endpoints
from survdiff.fitting.fitted import Fitted
from survdiff.fitting.private_budget import coefficient_count, is_hopeless, reference_rows, round_shares
from survdiff.fitting.requiring import check_attainable, with_required
from survdiff.fitting.run import Run, new_networks
from survdiff.privacy import accounting, matching
from survdiff.privacy.declaration import Privacy
from survdiff.privacy.declared import read_declared
from survdiff.privacy.margins import histogram_count, learn_margins
from survdiff.privacy.sums import Curator
from survdiff.privacy.training import TimeGrid, train_privately
from survdiff.rules.parsing import read_requirements
from survdiff.rules.requirements import breaches
from survdiff.runtime.devices import torch_generator
from survdiff.runtime.progress import reporting
from survdiff.runtime.torch_state import own_torch_state
from survdiff.sampling.given import Given
from survdiff.sampling.rejection import draw_cohort
from survdiff.sampling.source import PatientSource
from survdiff.survival.terms import Model


def fit_privately(data: pd.DataFrame, roles: Roles, privacy: Privacy, preserve: Preserve, run: Run) -> Fitted:
    declared, patients = declared_with_endpoints(data, roles, privacy.domains), int(privacy.n)
    declared = _with_rules(declared, roles)
    outcomes = declared.outcome.columns + endpoint_columns(declared.outcome)
    models = read_models(preserve, declared.frame.codecs, outcomes, implied=roles.implied_terms)
    rounds = _rounds_for(models, declared, privacy) if run.calibrated else ()
    layout = layout_of(declared)
    settings = run.settings_for(layout, patients, private=True)
    guarantee = accounting.plan(
        float(privacy.epsilon),
        float(privacy.delta),
        histogram_count(declared),
        settings.histogram_share,
        settings.steps,
        min(settings.batch_size / patients, 1.0),
        rounds,
    )

    values = read_declared(data, roles, declared)
    _warn_of_surprises(declared, values, patients)
    warn_of_later_endpoints(declared, values)
    margins = learn_margins(declared, values, guarantee.histogram_noise)
    shares = torch.tensor(margins.shares, dtype=torch.float32, device=run.device)
    grid = TimeGrid(
        margins.time.values[-1] or 1, float(margins.time.quantile(np.array(settings.tail_quantile)))
    )

    with own_torch_state(settings.threads):
        denoiser, head = new_networks(layout, settings, run)
        denoiser.logit_bias.copy_((shares + 0.5 / patients).log())
        with reporting(run.progress, "Training", "step") as report:
            cohort = training_rows(margins.schema, values, patients, run.device)
            train_privately(denoiser, head, cohort, grid, settings, guarantee, report)
        noise = Noise(torch_generator(run.stream, run.device))
        matching.match_shares(denoiser, shares, settings, noise)
        schema = matching.match_scales(denoiser, margins.schema, settings, noise)
        source, tilt = PatientSource(schema, denoiser, settings, patients), None
        check_attainable(source, run.stream)
        if rounds:
            rows = reference_rows(patients, len(schema.columns))
            with reporting(run.progress, "Calibrating", "row") as report:
                reference = draw_cohort(
                    source, Given(schema, rows, {}, {}), run.stream, report, quasi_random=True
                )
            multipliers, counted = guarantee.calibration_noise, max(margins.patients, patients / 10)
            curator = Curator(values, multipliers)
            tilt = calibrate_privately(
                schema,
                models,
                reference.to(run.device),
                counted,
                curator.noisy_sum,
                multipliers,
                guarantee.histogram_noise,
            )
    return Fitted(source, events=None, history=None, tilt=tilt, guarantee=guarantee)


def _with_rules(declared: Schema, roles: Roles) -> Schema:
    """Declared rules are public, and only filter what is generated, so they cost no budget."""
    if not roles.require:
        return declared
    required = read_requirements(roles.require, declared.frame)
    rules, _ = with_required(declared.rules, required, declared.frame.codecs, declared.outcome, None)
    ordering = declared.ordering.with_rules(rules, declared.outcome)
    return replace(declared, rules=rules, ordering=replace(declared.ordering, sequence=ordering.sequence))


def _rounds_for(models: list[Model], declared: Schema, privacy: Privacy) -> tuple[float, ...]:
    domains = [privacy.domains[codec.name] for codec in declared.frame.codecs]
    coefficients = len(declared.outcome.causes) * sum(coefficient_count(model, domains) for model in models)
    if all(model.implied for model in models) and is_hopeless(privacy, coefficients):
        warn(
            f"The main effects have {coefficients} coefficients, which is too many to calibrate under this "
            "budget, so hazard ratios are not kept. Name a smaller model in preserve."
        )
        return ()
    return round_shares(privacy, coefficients)


def _warn_of_surprises(schema: Schema, values: np.ndarray, patients: int) -> None:
    """Warnings and not errors: whether a model comes out at all must not depend on one row."""
    if not patients / 2 <= len(values) <= 2 * patients:
        warn(f"The table has {len(values)} usable rows, far from the declared n of {patients}. Check n.")
    if broken := np.count_nonzero(~schema.ordering.holds(values)):
        warn(f"{broken} rows break a rule in order, or do not enter before they exit. Correct those rows.")
    if breached := breaches(schema.rules.required, values):
        warn(f"The table breaks a rule in require: {breached}. Correct them, or change the rule.")
    if not schema.outcome.cause_of(values).any():
        status = schema.frame.codecs[schema.outcome.event].name
        warn(f"Column {status!r} has no events, so the model learns only noise about them. Check its coding.")
