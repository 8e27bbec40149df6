"""The steps of a fit to several rows a patient."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from survdiff.calibration.solving import reference_size
from survdiff.cohort.endpoints import endpoint_columns, read_endpoints
from survdiff.cohort.exposure import warn_of_exposure
from survdiff.cohort.formulas import Preserve, read_models, without_clusters
from survdiff.cohort.histories import Histories, varying_columns
from survdiff.cohort.history_reading import read_histories
from survdiff.cohort.outcome import Outcome
from survdiff.cohort.roles import Roles, as_list
from survdiff.columns.codecs import Codec
from survdiff.encoding.channels import layout_of
from survdiff.encoding.learning import learn_schema
from survdiff.encoding.rarity import Learnable, is_measurement, withhold_rare_levels
from survdiff.encoding.schema import Schema
from survdiff.errors import DataError
from survdiff.fitting.endpoints import check_statuses_kept, with_endpoint_orders
from survdiff.fitting.fitted import Fitted
from survdiff.fitting.generator import train_generator
from survdiff.fitting.run import Run
from survdiff.hazards.inputs import later_columns
from survdiff.histories.calibrating import calibrate_histories
from survdiff.histories.course import Course
from survdiff.histories.learning import learn_plan, settle_varying
from survdiff.histories.plan import CoursePlan
from survdiff.histories.stage import HistoryStage
from survdiff.histories.summaries import Followed
from survdiff.histories.training import train_course
from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.book import Rules, find_rules
from survdiff.rules.ordering import build_ordering
from survdiff.rules.orders import Order
from survdiff.runtime.devices import fixed_threads, own_torch_state, torch_generator
from survdiff.runtime.progress import reporting
from survdiff.runtime.streams import salted
from survdiff.sampling.given import Given
from survdiff.sampling.source import PatientSource
from survdiff.survival.terms import Model

MOST_REFERENCE_VALUES = 30_000_000  # in the generated histories on which the tilt is solved
FEWEST_REFERENCE_PATIENTS = 2000
# A history's score residual has a long tail, so a named model needs more histories than it would rows.
NAMED_MODEL_GROWTH = 4


def fit_histories(data: pd.DataFrame, roles: Roles, preserve: Preserve, run: Run) -> Fitted:
    frame, timeline, histories, row_identifiers = read_histories(data, roles)
    outcome = _patient_outcome(timeline.outcome, histories, frame.codecs, roles)
    own = [*timeline.outcome.columns, timeline.start, *endpoint_columns(outcome)]
    models = read_models(_without_clusters(preserve), frame.codecs, own, implied=roles.implied_terms)
    declared = build_ordering(frame.codecs, replace(timeline.outcome, entry=None), roles)
    declared.check(histories.values, frame.codecs)
    run = replace(run, stream=salted(run.stream, histories.values))
    with fixed_threads(1):
        learnable = withhold_rare_levels(frame, outcome, histories.values, run.stream, histories.owner)
        check_statuses_kept(outcome, frame.codecs, codecs := learnable.frame.codecs)
        varying = settle_varying(histories, timeline, codecs, learnable.levels)
        orders = [Order(a, b, b in varying) for a, b in declared.pairs if {a, b} & set(varying)]
        plan, marked = learn_plan(
            histories, timeline, codecs, learnable.levels, varying, orders, roles.rules, run.stream
        )
        plan, patients = replace(plan, row_identifiers=row_identifiers), _patient_rows(histories, plan)
        schema = _patient_schema(learnable, patients, outcome, plan, roles, run.stream)
    warn_of_exposure(patients, layout_of(schema).channels)
    settings, tilt = run.settings_for(layout_of(schema), len(patients), histories=True), None

    with own_torch_state(settings.threads, share_out=run.shares_out(patients)):
        source, losses = train_generator(schema, patients, settings, run)
        course = Course(schema, plan, source.settings, torch_generator(run.stream, torch.device("cpu")))
        with reporting(run.progress, "Histories", "step") as report:
            train_course(course, marked, patients, settings, run.stream, report)
        stage = HistoryStage(course)
        if run.calibrated:
            models, covariates = _covariates_only(models, schema, plan, patients, own)
            real, reference = Followed(plan, patients, marked), _reference(stage, source, marked, models, run)
            digest, tilt = calibrate_histories(schema, models, covariates, real, reference, run.stream)
            stage = replace(stage, digest=digest)
    return Fitted(source, int(np.count_nonzero(timeline.causes(histories))), losses, tilt, histories=stage)


def _without_clusters(preserve: Preserve) -> Preserve:
    if isinstance(preserve, Mapping):
        return {name: without_clusters(as_list(terms)) or [] for name, terms in preserve.items()}
    return without_clusters(preserve)


def _patient_outcome(outcome: Outcome, histories: Histories, codecs: list[Codec], roles: Roles) -> Outcome:
    """How follow-up ends. A start that all patients share is no delayed entry."""
    if outcome.entry is not None and np.ptp(histories.values[histories.first, outcome.entry]) == 0:
        outcome = replace(outcome, entry=None)
    outcome = read_endpoints(codecs, outcome, histories.values[histories.last], roles)
    for j in sorted(set(endpoint_columns(outcome)).intersection(varying_columns(histories)))[:1]:
        raise DataError(
            f"Column {codecs[j].name!r}, named in endpoints, varies within patients. Repeat each patient's "
            "endpoint in every row, or make it a level of the status in a table of intervals."
        )
    return outcome


def _patient_rows(histories: Histories, plan: CoursePlan) -> np.ndarray:
    patients = np.asfortranarray(histories.values[histories.first])
    for j in {*plan.marks.ending, *(track.position for track in plan.closing)} & set(plan.varying):
        patients[:, j] = histories.values[histories.last, j]
    return patients


def _patient_schema(
    learnable: Learnable,
    patients: np.ndarray,
    outcome: Outcome,
    plan: CoursePlan,
    roles: Roles,
    rng: np.random.Generator,
) -> Schema:
    codecs, levels = learnable.frame.codecs, list(learnable.levels)
    for j in plan.varying:
        distinct, counts = np.unique(patients[~np.isnan(patients[:, j]), j], return_counts=True)
        common = distinct[(counts >= SMALLEST_GROUP) | (j == outcome.event)].tolist()
        if is_measurement(codecs[j], counts, counts.sum()) and j != outcome.event:
            levels[j] = None
        elif common or counts.sum() < len(patients):
            levels[j] = common
    # This row holds a closing column's last value beside the others' first, so no order binds the two.
    closing = {plan.marks.codecs(codecs)[track.position].name for track in plan.closing}
    order = [pair for pair in roles.order if closing.isdisjoint(pair)]
    if plan.timeline.visit is not None and np.ptp(patients[:, plan.timeline.visit]) > 0:
        order.append((roles.visit, roles.time))
    ordering = build_ordering(codecs, outcome, replace(roles, order=order))
    rules = find_rules(codecs, outcome, patients, ordering.pairs) if roles.rules else Rules()
    rules = with_endpoint_orders(rules, outcome, patients, ordering.pairs)
    own_rows = Learnable(learnable.frame, patients, levels)
    return learn_schema(own_rows, outcome, ordering.with_rules(rules, outcome), rules, rng)


def _covariates_only(
    models: list[Model], schema: Schema, plan: CoursePlan, patients: np.ndarray, own: list[int]
) -> tuple[list[Model], list[int]]:
    """The models, with no implied term that follows from other columns, and the constant covariates."""
    opening = {track.position for track in plan.opening}
    left_out = {rule.target for rule in schema.rules.derivations}.union(
        later_columns(schema, patients)
    ) - opening
    left_out |= {
        *(rule.target for rule in plan.rules.derivations if not plan.marks.says_only_when(rule.columns[:-1])),
        *(track.position for track in plan.closing),
    }
    left_out |= {*plan.marks.milestones, *plan.promises.counts}
    covariates = sorted(set(range(plan.marks.width)) - {*left_out, *plan.varying, *own})
    return [model.without(left_out) if model.implied else model for model in models], covariates


def _reference(
    stage: HistoryStage, source: PatientSource, marked: Histories, models: list[Model], run: Run
) -> Followed:
    patients = len(marked.sizes)
    growth = 1 if all(model.implied for model in models) else NAMED_MODEL_GROWTH
    affordable = max(MOST_REFERENCE_VALUES * patients // marked.values.size, FEWEST_REFERENCE_PATIENTS)
    size = min(reference_size(growth * patients, len(source.schema.columns)), affordable)
    everyone = Given(source.schema, size, {}, {})
    with reporting(run.progress, "Calibrating", "patient") as report:
        return stage.draw(source, everyone, run.stream, report, evenly=True)
