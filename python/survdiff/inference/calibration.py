"""Find the tilt under which a generated pool has the real cohort's Cox estimates and moments."""

import numpy as np

from survdiff.errors import warn
from survdiff.inference import cox
from survdiff.inference.balancing import Balance, Balancer
from survdiff.inference.design import complete_cases
from survdiff.inference.estimates import Estimate, estimate, risk_sets
from survdiff.inference.moments import Moment, choose_moments
from survdiff.inference.residuals import summarise
from survdiff.inference.terms import Term
from survdiff.inference.tilt import Tilt, features
from survdiff.tables.outcome import Outcome
from survdiff.tables.schema import Schema

# Sampling costs one over the share of rows kept, so the highest share that reaches the targets is used.
KEPT_SHARES = (0.8, 0.65, 0.45, 0.25)
CLOSE_ENOUGH = 0.12  # real standard errors
PRESERVED = 0.25
OUT_OF_REACH = 0.5  # a term that comes nearer is still pulled, though not called preserved
RIDGE = 0.005
MOST_RETRIES = 3
TOO_FAR = "the generator cannot reach the real estimate"
POOL_PER_PATIENT = 48
SMALLEST_POOL, LARGEST_POOL, MOST_POOL_VALUES = 10_000, 100_000, 20_000_000


def pool_size(patients: int, columns: int) -> int:
    """The pool's own noise adds a variance of patients / pool, in squared real standard errors."""
    return max(min(POOL_PER_PATIENT * patients, LARGEST_POOL, MOST_POOL_VALUES // columns), SMALLEST_POOL)


class PoolModel:
    """One cause's real estimate, set against the pool."""

    def __init__(self, real: Estimate, pool: np.ndarray, outcome: Outcome) -> None:
        self.real = real
        self.x, self.complete = real.design.matrix(pool)
        cases = pool[self.complete]
        self.sets = risk_sets(real.design, cases, outcome, real.cause)
        self.risk = cox.relative_risk(self.x, real.coefficients)
        self.residuals = summarise(real, self.x, self.sets, real.design.stratum_keys(cases)[0])

    def mean_score(self, weights: np.ndarray) -> np.ndarray:
        """Zero when `coxph` on the weighted pool gives the real estimate."""
        return cox.score(self.x, self.sets, self.risk, weights[self.complete]) / weights.sum()

    def errors(self, weights: np.ndarray, patients: int) -> np.ndarray:
        """How far each coefficient is from the real one, in real standard errors."""
        covariance = np.linalg.pinv(self.real.information, hermitian=True)
        return np.abs(covariance @ self.mean_score(weights)) * patients / np.sqrt(np.diag(covariance))


def calibrate(
    schema: Schema, terms: list[Term], replaced: list[str], real: np.ndarray, pool: np.ndarray
) -> Tilt:
    outcome, (moments, means) = schema.outcome, choose_moments(schema, real, pool)
    unreachable: dict[str, str] = {}
    while True:
        kept = [term for term in terms if term.label not in unreachable]
        models, reasons = _pool_models(kept, real, pool, outcome)
        balance, errors = _balance(models, moments, means, len(real), pool, outcome)
        missed = [label for label in sorted(errors, key=errors.__getitem__) if errors[label] > PRESERVED]
        if max(errors.values(), default=0) < OUT_OF_REACH or len(unreachable) == MOST_RETRIES:
            break
        # One term that the generator cannot reach, such as a proxy of the outcome, drags the others along.
        unreachable[missed[-1]] = TOO_FAR

    reasons = unreachable | dict.fromkeys(missed, TOO_FAR) | reasons
    _warn_of(reasons)
    _warn_if_mostly_incomplete(schema, models, real)
    scores, slopes = [model.residuals for model in models], balance.slopes.tolist()
    preserved = [term.label for term in terms if term.label not in reasons]
    return Tilt(outcome, scores, moments, balance.intercept, slopes, preserved, [*replaced, *reasons])


def _balance(
    models: list[PoolModel],
    moments: list[Moment],
    means: list[float],
    patients: int,
    pool: np.ndarray,
    outcome: Outcome,
) -> tuple[Balance, dict[str, float]]:
    """The cheapest weights that reach the targets, and each term's largest error under them."""
    scores = [model.residuals for model in models]
    labels = [label for model in models for label in model.real.labels]
    targets = np.r_[np.zeros(len(labels)), means]
    # Beyond this many patients the pool's noise, not the cohort's, limits what is worth matching.
    precision = np.sqrt(min(patients, len(pool) / 10))
    # A few generated rows with a huge risk can swell a residual's spread, which would loosen its match.
    real_spreads = [np.sqrt(np.diag(model.real.information) / patients) for model in models]
    widest = np.concatenate([*real_spreads, np.full(len(moments), np.inf)])
    balancer = Balancer(features(pool, outcome, scores, moments), targets, widest, RIDGE / precision)

    def exact_scores(weights: np.ndarray) -> np.ndarray:
        return np.concatenate([np.empty(0), *(model.mean_score(weights) for model in models)])

    best = np.inf
    for share in KEPT_SHARES:
        candidate = balancer.solve(share, exact_scores)
        misses = [model.errors(candidate.weights, patients) / np.sqrt(patients) for model in models]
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


def _warn_if_mostly_incomplete(schema: Schema, models: list[PoolModel], real: np.ndarray) -> None:
    required = sorted({column for model in models for column in model.real.design.required})
    if (complete := np.count_nonzero(complete_cases(real, required))) < len(real) / 2:
        emptiest = required[int(np.isnan(real[:, required]).sum(0).argmax())]
        warn(
            f"Calibration preserves a Cox model of only the {complete} complete cases among {len(real)} "
            f"patients, above all because column {schema.frame.codecs[emptiest].name!r} is often missing. "
            "Name the model that you will fit in preserve."
        )


def _pool_models(
    terms: list[Term], real: np.ndarray, pool: np.ndarray, outcome: Outcome
) -> tuple[list[PoolModel], dict[str, str]]:
    models = []
    reasons: dict[str, str] = {}
    pool_cause = outcome.cause_of(pool)
    for cause in range(1, len(outcome.causes) + 1):
        fitted, fallen = estimate(terms, real, outcome, cause)
        if fitted is not None and (pool_cause[fitted.design.matrix(pool)[1]] == cause).any():
            models.append(PoolModel(fitted, pool, outcome))
        elif fitted is not None:
            fallen |= dict.fromkeys(fitted.labels, "the generator draws no complete case with an event")
        suffix = f", for cause {cause} of {len(outcome.causes)}" if len(outcome.causes) > 1 else ""
        reasons = {label: reason + suffix for label, reason in fallen.items()} | reasons
    return models, reasons
