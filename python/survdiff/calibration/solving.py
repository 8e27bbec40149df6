"""Find the tilt under which generated patients give the real cohort's Cox estimates, findings and moments."""

from dataclasses import dataclass, field, replace

import numpy as np

from survdiff.calibration.balancing import LEAST_KEPT, Balance, Balancer
from survdiff.calibration.claims import Claims
from survdiff.calibration.diagnostics import Diagnostics
from survdiff.calibration.endpoint_targets import endpoint_models, endpoint_targets
from survdiff.calibration.finding_targets import Screen, clearest_products, examine, finding_targets
from survdiff.calibration.listing import distinct_findings
from survdiff.calibration.models import ModelTargets, model_targets, on_all_patients, unnamed_targets
from survdiff.calibration.moments import moment_target, weighted_moments
from survdiff.calibration.sample import SMALLEST_REFERENCE, Sample
from survdiff.calibration.targets import Target
from survdiff.calibration.tilt import LOWEST_CHANCE, Tilt
from survdiff.cohort.views import View
from survdiff.columns.codecs import Codec
from survdiff.encoding.schema import Schema
from survdiff.survival.terms import Model

# All in real standard errors.
NEAR_ENOUGH = 0.125  # less than the reference's own noise
OUT_OF_REACH = 0.5  # a term that comes nearer is still pulled

EXTENDED_RIDGE = 0.03  # the extended model repeats the findings, and gives way to them
MOST_RETRIES = 3  # each solves the balance again
TOO_FAR = "the generator cannot reach the real estimate"


@dataclass(frozen=True)
class Aims:
    """What a cohort's shape asks of calibration, beside its margins and further endpoints."""

    views: dict[str, View]  # in each of which every model is matched, by what it adds to the model's name
    screens: list[Screen]
    unnamed: list[tuple[Model, View]] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)


def calibrate(
    schema: Schema, models: list[Model], aims: Aims, sample: Sample, rng: np.random.Generator
) -> tuple[Tilt, Claims]:
    """The tilt says nothing of itself until the claims have been measured on fresh rows."""
    codecs, real, reference = (
        schema.frame.codecs,
        sample.real_arrays.patients,
        sample.reference_arrays.patients,
    )
    examined, unexamined = examine(aims.screens, codecs, sample, rng)
    moments = moment_target(schema, real, reference, rng)
    others: list[Target] = [moments, *aims.targets]
    if schema.weights is not None:
        others.append(weighted_moments(moments, schema.weights, sample.real, rng))
    wanted = [
        (replace(model, name=model.name + suffix), view)
        for model in models
        for suffix, view in aims.views.items()
    ]
    filled = [(model, view) for asked, view in wanted if (model := on_all_patients(asked, view, sample))]
    others += unnamed_targets(filled + aims.unnamed, sample, codecs, rng)
    if (products := clearest_products(examined)) and models and len(real) <= SMALLEST_REFERENCE:
        # Analysts test an interaction beside the other covariates, and in a small cohort that differs.
        extended = Model("extended", max((m.terms for m in models), key=len) + products, [])
        others += unnamed_targets([(extended, View(schema.outcome))], sample, codecs, rng, EXTENDED_RIDGE)
    others += endpoint_targets(schema, models, sample, rng)

    wanted += endpoint_models(schema, models)
    asked = [model_targets(*each, sample, codecs, rng) for each in wanted]
    others += finding_targets(
        examined,
        listed := distinct_findings(examined),
        [*(t for each in asked for t in each.targets), *others],
        sample,
        rng,
    )

    balance, targets = _reach(wanted, asked, others, sample, codecs, rng)
    features = [target.features for target in targets]
    claimed = [each.select(own) for each, own in zip(examined, listed, strict=True) if own.any()]
    tilt = Tilt(features, balance.intercept, balance.slopes.tolist(), LOWEST_CHANCE, Diagnostics())
    return tilt, Claims(asked, claimed, unexamined)


def _reach(
    wanted: list[tuple[Model, View]],
    asked: list[ModelTargets],
    others: list[Target],
    sample: Sample,
    codecs: list[Codec],
    rng: np.random.Generator,
) -> tuple[Balance, list[Target]]:
    """The models' targets come first. Terms that had to be given up leave `asked`, in place."""
    dropped: list[dict[str, str]] = [{} for _ in wanted]
    for retries in range(MOST_RETRIES + 1):
        targets: list[Target] = [*(target for each in asked for target in each.targets), *others]
        balancer = Balancer(targets, sample.reference, len(sample.real), sample.reference_errors(targets))
        balance, errors = _balance(balancer, asked)
        worst = max(
            ((error, k, label) for k, own in enumerate(errors) for label, error in own.items()), default=None
        )
        if worst is None or worst[0] < max(OUT_OF_REACH, 2 * sample.noise) or retries == MOST_RETRIES:
            break
        # One term that the generator cannot reach, such as a proxy of the outcome, drags the others along.
        _, k, label = worst
        dropped[k][label] = TOO_FAR
        asked[k] = model_targets(*wanted[k], sample, codecs, rng, dropped[k])
    return balance, targets


def _balance(balancer: Balancer, asked: list[ModelTargets]) -> tuple[Balance, list[dict[str, float]]]:
    """The cheapest weights that reach the models, and by model, each term's largest error under them."""
    share, best = balancer.affordable_share(), np.inf
    while True:
        candidate = balancer.solve(share)
        found = _term_errors(asked, candidate)
        worst = max((error for own in found for error in own.values()), default=0)
        # A target that cannot be reached at all is no reason to throw more rows away.
        if worst < 0.8 * best:
            balance, errors, best = candidate, found, worst
            if worst > NEAR_ENOUGH and share > LEAST_KEPT:
                share = max(0.6 * share, LEAST_KEPT)
                continue
        return balance, errors


def _term_errors(asked: list[ModelTargets], balance: Balance) -> list[dict[str, float]]:
    gaps, errors = iter(balance.gaps), []
    for each in asked:
        own: dict[str, float] = {}
        for target in each.targets:
            for label, error in zip(
                target.labels, np.nan_to_num(target.errors(next(gaps)), nan=1e9), strict=True
            ):
                own[label] = max(own.get(label, 0), min(float(error), 1e9))
        errors.append(own)
    return errors
