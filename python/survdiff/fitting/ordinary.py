"""The steps of a fit, in order, for any shape of cohort."""

from dataclasses import replace

import numpy as np
import pandas as pd

from survdiff.cohort.clusters import without_cluster_terms
from survdiff.cohort.cohort import Cohort
from survdiff.cohort.disclosure_risk import warn_of_exposure
from survdiff.cohort.endpoints import hint_at_endpoints
from survdiff.cohort.formulas import Preserve, read_models, without_clusters
from survdiff.cohort.loading import Loaded, load_cohort
from survdiff.cohort.roles import Roles
from survdiff.encoding.channels import layout_of
from survdiff.encoding.learning import learn_schema
from survdiff.encoding.rarity import withhold_rare_levels
from survdiff.encoding.schema import Schema
from survdiff.fitting.calibrating import calibrated
from survdiff.fitting.checking import checked
from survdiff.fitting.clustering import RealClusters, warn_of_matched_sets
from survdiff.fitting.endpoints import check_statuses_kept, with_endpoint_orders
from survdiff.fitting.fitted import Fitted
from survdiff.fitting.generator import train_generator
from survdiff.fitting.requiring import check_attainable, check_real_rows, with_required
from survdiff.fitting.run import Run
from survdiff.fitting.searching import OutputSearch
from survdiff.histories.folding import fold
from survdiff.histories.plan import CoursePlan
from survdiff.histories.training import train_course
from survdiff.rules.ordering import build_ordering
from survdiff.rules.parsing import read_requirements
from survdiff.rules.rule_set import Rules, find_rules
from survdiff.runtime.devices import own_torch_state
from survdiff.runtime.progress import reporting
from survdiff.runtime.streams import salted


def fit_cohort(data: pd.DataFrame, roles: Roles, preserve: Preserve, run: Run) -> Fitted:
    with own_torch_state(1):
        loaded = load_cohort(data, roles)
        if loaded.timeline is None:
            hint_at_endpoints(loaded.frame.codecs, loaded.outcome, loaded.cohort.rows)
        preserve = preserve if roles.patient is None else without_clusters(preserve)
        clusters, preserve = RealClusters.read(data, roles, loaded), without_cluster_terms(preserve, roles)
        models = read_models(preserve, loaded.frame.codecs, loaded.timing, implied=roles.implied_terms)
        warn_of_matched_sets(models, loaded)
        run = replace(run, stream=salted(run.stream, loaded.cohort.rows))
        schema, cohort, plan = _learn_table(loaded, roles, run.stream)
    warn_of_exposure(cohort.patients, layout_of(schema).channels)

    settings = run.settings_for(layout_of(schema), len(cohort), histories=plan is not None)
    with own_torch_state(settings.threads, share_out=run.shares_out(cohort.patients)):
        totals = {*plan.totals, *plan.known_counts.counts} if plan else ()
        source, losses = train_generator(schema, cohort.patients, settings, run, totals)
        check_attainable(source, run.stream)
        fitted = Fitted(source, loaded.events, losses)
        if plan is not None:
            with reporting(run.progress, "Histories", "step") as report:
                fitted = replace(
                    fitted, course=train_course(schema, plan, cohort, source.settings, run.stream, report)
                )
            check_attainable(fitted.generator, run.stream)
        search = OutputSearch(fitted, cohort.patients, run) if roles.rules else None
        fitted = search.emptied(fitted) if search else fitted
        if run.calibrated:
            fitted, claims = calibrated(fitted, cohort, models, loaded.timing, roles, run)
        if clusters is not None:
            fitted = clusters.added_to(fitted, cohort.patients, run.stream)
        if run.calibrated:
            claims = claims if clusters is None else replace(claims, cluster=clusters.numbers)
            fitted = checked(fitted, claims, cohort, search, run)
        if search:
            search.warn_of_unkept(fitted)
        return fitted


def _learn_table(
    loaded: Loaded, roles: Roles, rng: np.random.Generator
) -> tuple[Schema, Cohort, CoursePlan | None]:
    """The schema is that of the patients' own rows."""
    frame, outcome, cohort, plan = loaded.frame, loaded.outcome, loaded.cohort, None
    declared = build_ordering(frame.codecs, replace(outcome, entry=None), roles)
    declared.check(cohort.rows, frame.codecs)
    check_real_rows(roles, frame, cohort.rows)
    learnable = withhold_rare_levels(
        frame, outcome, cohort.rows, rng, None if cohort.is_flat else cohort.owner
    )
    check_statuses_kept(outcome, frame.codecs, codecs := learnable.frame.codecs)
    required = read_requirements(roles.require, learnable.frame, learnable.levels)
    if loaded.timeline is not None:
        plan, cohort, learnable, roles = fold(loaded, learnable, declared.pairs, roles, rng)
    ordering = build_ordering(codecs, outcome, roles)
    if cohort.is_flat:
        ordering.check(cohort.rows, codecs)
    rules = find_rules(codecs, outcome, cohort.patients, ordering.pairs) if roles.rules else Rules()
    rules = with_endpoint_orders(rules, outcome, cohort.patients, ordering.pairs)
    rules, plan = with_required(rules, required, codecs, outcome, plan)
    schema = learn_schema(learnable, outcome, ordering.with_rules(rules, outcome), rules, rng)
    return replace(schema, weights=loaded.weights), cohort, plan
