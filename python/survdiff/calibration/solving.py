"""Find the tilt under which a reference has the real cohort's Cox estimates and moments."""

import numpy as np

from survdiff.calibration.balancing import Balance, Balancer
from survdiff.calibration.cox_target import CoxTarget
from survdiff.calibration.moments import MomentTarget, choose_moments
from survdiff.calibration.targets import Features, Target
from survdiff.calibration.tilt import LOWEST_CHANCE, Tilt, stacked
from survdiff.cohort.outcome import Outcome
from survdiff.encoding.schema import Schema
from survdiff.errors import warn
from survdiff.survival.design import complete_cases
from survdiff.survival.estimates import estimate
from survdiff.survival.terms import Term

# Sampling costs one over the share of rows kept, so the highest share that reaches the targets is used.
KEPT_SHARES = (0.8, 0.65, 0.45, 0.25)
CLOSE_ENOUGH = 0.12  # real standard errors
PRESERVED = 0.25
OUT_OF_REACH = 0.5  # a term that comes nearer is still pulled, though not called preserved
RIDGE = 0.005
MOST_RETRIES = 3
TOO_FAR = "the generator cannot reach the real estimate"
REFERENCE_PER_PATIENT = 48
SMALLEST_REFERENCE, LARGEST_REFERENCE, MOST_REFERENCE_VALUES = 10_000, 100_000, 20_000_000


def reference_size(patients: int, columns: int) -> int:
    """The pool's own noise adds a variance of patients / reference, in squared real standard errors."""
    return max(
        min(REFERENCE_PER_PATIENT * patients, LARGEST_REFERENCE, MOST_REFERENCE_VALUES // columns),
        SMALLEST_REFERENCE,
    )


def calibrate(
    schema: Schema, terms: list[Term], replaced: list[str], real: np.ndarray, reference: np.ndarray
) -> Tilt:
    outcome, moments = schema.outcome, choose_moments(schema, real, reference)
    unreachable: dict[str, str] = {}
    while True:
        kept = [term for term in terms if term.label not in unreachable]
        models, reasons = _cox_targets(kept, real, reference, outcome)
        balance, errors = _balance(models, moments, len(real), reference)
        missed = [label for label in sorted(errors, key=errors.__getitem__) if errors[label] > PRESERVED]
        if max(errors.values(), default=0) < OUT_OF_REACH or len(unreachable) == MOST_RETRIES:
            break
        # One term that the generator cannot reach, such as a proxy of the outcome, drags the others along.
        unreachable[missed[-1]] = TOO_FAR

    reasons = unreachable | dict.fromkeys(missed, TOO_FAR) | reasons
    _warn_of(reasons)
    _warn_if_mostly_incomplete(schema, models, real)
    features: list[Features] = [*(model.features for model in models), moments.features]
    preserved = [term.label for term in terms if term.label not in reasons]
    return Tilt(
        features, balance.intercept, balance.slopes.tolist(), LOWEST_CHANCE, preserved, [*replaced, *reasons]
    )


def _balance(
    models: list[CoxTarget],
    moments: MomentTarget,
    patients: int,
    reference: np.ndarray,
) -> tuple[Balance, dict[str, float]]:
    """The cheapest weights that reach the targets, and each term's largest error under them."""
    targets: list[Target] = [*models, moments]
    labels = [label for model in models for label in model.real.labels]
    # Beyond this many patients the reference's noise, not the cohort's, limits what is worth matching.
    precision = np.sqrt(min(patients, len(reference) / 10))
    balancer = Balancer(
        stacked([target.features for target in targets], reference),
        np.concatenate([target.means for target in targets]),
        np.concatenate([target.widest for target in targets]),
        RIDGE / precision,
    )

    def exact_scores(weights: np.ndarray) -> np.ndarray:
        gaps = (target.exact_gaps(weights) for target in targets)
        return np.concatenate([np.empty(0), *(each for each in gaps if each is not None)])

    best = np.inf
    for share in KEPT_SHARES:
        candidate = balancer.solve(share, exact_scores)
        misses = [model.errors(candidate.weights) / np.sqrt(patients) for model in models]
        gaps = precision * np.concatenate([*misses, candidate.gaps[len(labels) :]])
        worst = np.nan_to_num(gaps, nan=1e9).max(initial=0)
        # A target that cannot be reached at all is no reason to throw more rows away.
        if worst > 0.8 * best:
            break
        balance, errors, best = candidate, gaps[: len(labels)], worst
        if worst < CLOSE_ENOUGH:
            break
    return balance, {label: float(errors[np.array(labels) == label].max()) for label in labels}


def _warn_of(reasons: dict[str, str]) -> None:
    described = [f"{label!r} ({reason})" for label, reason in reasons.items()]
    rest = f", and {len(described) - 8} more" if len(described) > 8 else ""
    if described:
        warn(
            f"Calibration does not fully preserve {', '.join(described[:8])}{rest}. These columns are still "
            "learnt and generated. Group rare levels, or name a smaller model in preserve."
        )


def _warn_if_mostly_incomplete(schema: Schema, models: list[CoxTarget], real: np.ndarray) -> None:
    required = sorted({column for model in models for column in model.real.design.required})
    if (complete := np.count_nonzero(complete_cases(real, required))) < len(real) / 2:
        emptiest = required[int(np.isnan(real[:, required]).sum(0).argmax())]
        warn(
            f"Calibration preserves a Cox model of only the {complete} complete cases among {len(real)} "
            f"patients, above all because column {schema.frame.codecs[emptiest].name!r} is often missing. "
            "Name the model that you will fit in preserve."
        )


def _cox_targets(
    terms: list[Term], real: np.ndarray, reference: np.ndarray, outcome: Outcome
) -> tuple[list[CoxTarget], dict[str, str]]:
    models = []
    reasons: dict[str, str] = {}
    drawn_cause = outcome.cause_of(reference)
    for cause in range(1, len(outcome.causes) + 1):
        fitted, fallen = estimate(terms, real, outcome.follow_up(real), cause)
        if fitted is not None and (drawn_cause[fitted.design.matrix(reference)[1]] == cause).any():
            models.append(CoxTarget(fitted, len(real), reference, outcome))
        elif fitted is not None:
            fallen |= dict.fromkeys(fitted.labels, "the generator draws no complete case with an event")
        suffix = f", for cause {cause} of {len(outcome.causes)}" if len(outcome.causes) > 1 else ""
        reasons = {label: reason + suffix for label, reason in fallen.items()} | reasons
    return models, reasons
