"""Find the tilt under which a generated pool has the real cohort's Cox estimates and moments."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from survdiff.errors import warn
from survdiff.inference import cox
from survdiff.inference.estimates import Estimate, estimate, risk_sets
from survdiff.inference.moments import choose_moments
from survdiff.inference.residuals import summarise
from survdiff.inference.terms import Term
from survdiff.inference.tilt import LOWEST_CHANCE, Tilt, chance, features
from survdiff.tables.outcome import Outcome
from survdiff.tables.schema import Schema

# Sampling costs one over the share of rows kept, so the highest share that reaches the targets is used.
KEPT_SHARES = (0.8, 0.7, 0.55, 0.4, 0.2)
CLOSE_ENOUGH = 0.08  # real standard errors
PRESERVED = 0.25
RIDGE = 0.005
ROUNDS = 4
POOL_PER_PATIENT = 40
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
    outcome, patients = schema.outcome, len(real)
    models, reasons = _pool_models(terms, real, pool, outcome)
    scores, moments = [model.residuals for model in models], choose_moments(schema, real, pool)
    cause = outcome.cause_of(real)
    coefficients = sum(len(score.coefficients) for score in scores)
    targets = np.r_[np.zeros(coefficients), [moment(real, cause).mean() for moment in moments]]

    # Beyond this many patients the pool's noise, not the cohort's, limits what is worth matching.
    precision = np.sqrt(min(patients, len(pool) / 10))
    problem = _standardised(features(pool, outcome, scores, moments), targets, RIDGE / precision)

    def exact_scores(weights: np.ndarray) -> np.ndarray:
        return np.concatenate([np.empty(0), *(model.mean_score(weights) for model in models)])

    attempts = []
    for share in KEPT_SHARES:
        solution, weights, gaps = problem.solve(share, exact_scores)
        errors = [model.errors(weights, patients) * precision / np.sqrt(patients) for model in models]
        worst = np.concatenate([gaps[coefficients:] * precision, *errors]).max(initial=0)
        attempts.append((worst, solution, errors))
        if worst < CLOSE_ENOUGH:
            break
    # A target that the generator cannot reach at all is no reason to throw more rows away.
    best = min(attempt[0] for attempt in attempts)
    _, solution, errors = next(attempt for attempt in attempts if attempt[0] <= max(1.5 * best, CLOSE_ENOUGH))

    for model, error in zip(models, errors, strict=True):
        for label in np.array(model.real.labels)[error > PRESERVED].tolist():
            reasons.setdefault(label, "the generator is too far from the real estimate")
    if reasons:
        described = [f"{label!r} ({reason})" for label, reason in reasons.items()]
        rest = f", and {len(described) - 8} more" if len(described) > 8 else ""
        warn(
            f"Calibration does not fully preserve {', '.join(described[:8])}{rest}. These columns are still "
            "learnt and generated. Group rare levels, or name a smaller model in preserve."
        )
    slopes = solution[1:] / problem.spread
    preserved = [term.label for term in terms if term.label not in reasons]
    intercept = float(solution[0] - slopes @ targets)
    return Tilt(outcome, scores, moments, intercept, slopes.tolist(), preserved, [*replaced, *reasons])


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


@dataclass(frozen=True)
class _Problem:
    """Weights that bring the mean of each feature to zero minimise a convex function."""

    gaps: np.ndarray  # (1 + features, rows): ones, then each feature less its target, over its spread
    spread: np.ndarray
    whitening: np.ndarray
    ridge: float

    def solve(
        self, share: float, exact_scores: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The intercept and slopes, the pool's weights, and the gap that is left in each feature."""
        wanted, whitened = np.zeros((2, len(self.gaps)))
        wanted[0] = share
        for _ in range(ROUNDS):
            options = {"gtol": self.ridge, "ftol": 0, "maxiter": 50}
            whitened = minimize(self._potential, whitened, (wanted,), "L-BFGS-B", jac=True, options=options).x
            solution = self._solution(whitened, share)
            weights = chance((solution.astype(np.float32) @ self.gaps).astype(float))
            left = self.gaps[1:] @ weights.astype(np.float32) / weights.sum()
            # The stored residuals are coarse, so aim them off by what they miss of the exact score.
            exact = exact_scores(weights)
            aim = share * (left[: len(exact)] - exact / self.spread[: len(exact)])
            moved = np.abs(aim - wanted[1 : len(exact) + 1]).max(initial=0)
            wanted[1 : len(exact) + 1] = aim
            if moved < 2 * self.ridge:
                break
        return solution, weights, np.abs(left)

    def _solution(self, whitened: np.ndarray, share: float) -> np.ndarray:
        return self.whitening @ whitened + np.r_[logit(share), np.zeros(len(whitened) - 1)]

    def _potential(self, whitened: np.ndarray, wanted: np.ndarray) -> tuple[float, np.ndarray]:
        solution = self._solution(whitened, wanted[0])
        log_odds = (solution.astype(np.float32) @ self.gaps).astype(float)
        softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
        value = (LOWEST_CHANCE * log_odds + (1 - LOWEST_CHANCE) * softplus).mean() - wanted @ solution
        gradient = self.gaps @ chance(log_odds).astype(np.float32) / len(log_odds) - wanted
        gradient[1:] += self.ridge * solution[1:]
        return value + self.ridge * (solution[1:] ** 2).sum() / 2, self.whitening @ gradient


def _standardised(pool_features: np.ndarray, targets: np.ndarray, ridge: float) -> _Problem:
    gaps = np.vstack([np.ones(pool_features.shape[1], np.float32), pool_features], dtype=np.float32)
    gaps[1:] -= targets[:, None]
    spread = np.array([np.sqrt(np.mean(row.astype(float) ** 2)) or 1.0 for row in gaps[1:]])
    gaps[1:] /= spread[:, None]
    variances, axes = np.linalg.eigh((gaps @ gaps.T).astype(float) / gaps.shape[1])
    return _Problem(gaps, spread, axes / np.sqrt(0.2 * variances.clip(min=0) + ridge) @ axes.T, ridge)
