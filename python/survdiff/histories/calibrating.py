"""Find the tilt under which whole histories give the real cohort's Cox estimates and summaries."""

import math
from dataclasses import replace

import numpy as np

from survdiff.calibration.account import Account
from survdiff.calibration.balancing import Balancer
from survdiff.calibration.endpoint_targets import endpoint_models, endpoint_targets
from survdiff.calibration.models import ModelTargets, model_targets, on_all_patients
from survdiff.calibration.moments import moment_target, without_rare_codes
from survdiff.calibration.solving import reach_models
from survdiff.calibration.targets import Target
from survdiff.calibration.tilt import LOWEST_CHANCE, Tilt
from survdiff.encoding.schema import Schema
from survdiff.histories.summaries import Appended, Digest, Followed
from survdiff.histories.targets import PatientCoxTarget, Scope, scopes, summary_target, transition_targets
from survdiff.survival.terms import Factor, Model, Term

MOST_CRUDE_TERMS = 10
UNNAMED_SLACK = 0.01  # above that of the models that were asked for, which so come first


def calibrate_histories(
    schema: Schema,
    models: list[Model],
    covariates: list[int],
    real: Followed,
    reference: Followed,
    rng: np.random.Generator,
) -> tuple[Digest, Tilt]:
    """`covariates` are the constant columns that say nothing of the outcome."""
    codecs, patients = real.plan.marks.codecs(schema.frame.codecs), len(real.patients)
    own_rows = without_rare_codes(schema, real.patients)
    summaries, of_summaries = summary_target(real, reference, covariates, rng)
    others: list[Target] = [moment_target(schema, own_rows, reference.patients, rng), of_summaries]
    others += endpoint_targets(schema, models, own_rows, reference.patients, rng)
    for model, scope in _unnamed_models(models, covariates, real, reference):
        for target in transition_targets(model, scope, {}, real, reference, codecs, rng).targets:
            target.slack = UNNAMED_SLACK
            others.append(target)

    wanted = [(_named(model, scope, real, schema), scope) for model in models for scope in scopes(real)]
    further = endpoint_models(schema, models)
    summarised = Digest(summaries, [])(reference)

    def ask(k: int, dropped: dict[str, str]) -> ModelTargets:
        if k < len(wanted):
            return transition_targets(*wanted[k], dropped, real, reference, codecs, rng)
        model, view = further[k - len(wanted)]
        return model_targets(model, dropped, own_rows, reference.patients, view, codecs, rng)

    def balancer_for(asked: list[ModelTargets]) -> Balancer:
        targets, parts = [*(target for each in asked for target in each.targets), *others], [summarised]
        for target in _on_transitions(targets):
            target.features = Appended(sum(part.shape[1] for part in parts), target.residuals.shape[1])
            parts.append(target.residuals)
        return Balancer(targets, np.concatenate(parts, 1), patients)

    noise = math.sqrt(patients / len(reference.patients))
    targets, balance, accounts = reach_models(len(wanted) + len(further), ask, balancer_for, noise)
    features = [target.features for target in targets]
    return (
        Digest(summaries, [target.transition for target in _on_transitions(targets)]),
        Tilt(features, balance.intercept, balance.slopes.tolist(), LOWEST_CHANCE, Account(accounts)),
    )


def _on_transitions(targets: list[Target]) -> list[PatientCoxTarget]:
    return [target for target in targets if isinstance(target, PatientCoxTarget)]


def _named(model: Model, scope: Scope, real: Followed, schema: Schema) -> Model:
    if len(scopes(real)) == 1:
        return model
    status, causes = schema.frame.codecs[schema.outcome.event], schema.outcome.causes
    after = f" after {status.show(causes[scope.state - 1][0])}" if scope.state else ""
    return replace(model, name=f"{model.name}, for {status.show(causes[scope.cause - 1][0])}{after}")


def _unnamed_models(
    models: list[Model], covariates: list[int], real: Followed, reference: Followed
) -> list[tuple[Model, Scope]]:
    """What analysts also fit: the baseline terms alone, and those beside the patient's state."""
    plan, found = real.plan, []
    earlier = Term("state", (Factor("factor", plan.marks.state),))
    for model in models:
        if filled := on_all_patients(model, real.at_risk.values, reference.at_risk.values):
            found += [(filled, scope) for scope in scopes(real)]
    if not models:
        return found
    largest = max(models, key=lambda model: len(model.terms))
    baseline = replace(largest.without(set(range(plan.marks.size)) - set(covariates)), implied=True)
    if baseline.terms and all(baseline.terms != model.terms for model in models):
        found += [(baseline, scope) for scope in scopes(real)]
    if largest.implied:
        # Nobody said which model matters, and a smaller one is nearer to its terms' crude effects.
        terms = [term for term in baseline.terms if _has_one_coefficient(term, real)]
        crude = [replace(baseline, terms=[term]) for term in terms[:MOST_CRUDE_TERMS]]
        found += [(model, scope) for model in crude for scope in scopes(real)]
    causes = [cause for _, cause in plan.moves.transitions]
    return found + [
        (replace(baseline, terms=[earlier, *baseline.terms]), Scope(None, cause))
        for cause in sorted(set(causes))
        if causes.count(cause) > 1
    ]


def _has_one_coefficient(term: Term, real: Followed) -> bool:
    (factor,) = term.factors
    return factor.kind != "factor" or len(np.unique(real.marked.values[:, factor.column])) == 2
