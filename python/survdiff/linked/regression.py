"""The one generalised linear model behind attendance, rates and values, with patients as its clusters."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from survdiff.perturbation import perturbation_in_errors

PATIENTS_A_TERM = 8  # fewer would let the coefficients describe single patients
PATIENTS_A_FREE_TERM = 25  # with so many, a term without effect adds little noise, and none is left out
ENTERS_FROM = 2.0  # robust z of a candidate's score
SELECTION_ROUNDS, TERMS_A_ROUND, MOST_FREE_TERMS = 5, 4, 40  # these bound the time on a wide table
RIDGE = 0.25  # a prior of two units on each coefficient, which only settles collinear and separated terms
MOST_STEPS, LONGEST_STEP, CLOSE_ENOUGH = 30, 2.0, 1e-3  # of Newton's method
CERTAIN = 30.0  # on the logit or log scale


@dataclass(frozen=True)
class Regression:
    intercept: float
    terms: list[int]
    slopes: list[float]

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self.intercept + features[:, self.terms] @ np.array(self.slopes)


def regress(
    features: np.ndarray,
    response: np.ndarray,
    owner: np.ndarray,
    rng: np.random.Generator,
    *,
    family: str = "normal",
    first: tuple[int, ...] | list[int] | range = (),
    offset: np.ndarray | float = 0.0,
) -> Regression:
    """The terms in `first` enter as far as the patients allow, and the others if they show an effect."""
    response, rows = response.astype(float), len(response)
    if family != "normal" and not response.any():
        return Regression(-CERTAIN, [], [])
    if family == "binary" and response.all():
        return Regression(CERTAIN, [], [])
    if not rows:
        return Regression(0.0, [], [])
    by_patient = csr_array((np.ones(rows), (np.unique(owner, return_inverse=True)[1], np.arange(rows))))
    informative = by_patient.shape[0] if family == "normal" else np.count_nonzero(by_patient @ response)
    if family == "binary":
        informative = min(informative, np.count_nonzero(by_patient @ (1 - response)))
    usable = np.ptp(features, axis=0) > 0
    room = informative // PATIENTS_A_TERM + (family == "count")
    terms = [j for j in first if usable[j]][:room]
    if usable.sum() - len(terms) <= min(informative / PATIENTS_A_FREE_TERM, MOST_FREE_TERMS):
        terms = list(dict.fromkeys([*terms, *np.flatnonzero(usable).tolist()]))[:room]

    for turn in range(SELECTION_ROUNDS + 1):
        design = np.column_stack([np.ones(rows), features[:, terms]])
        coefficients, residuals, weights, information = _fit(design, response, family, offset)
        others = np.setdiff1d(np.flatnonzero(usable), terms)
        if turn == SELECTION_ROUNDS or len(terms) >= room or not len(others):
            break
        rest = features[:, others]
        rest = rest - design @ np.linalg.solve(information, (design.T * weights) @ rest)
        scores = by_patient @ (rest * residuals[:, None])
        z = np.abs(scores.sum(axis=0)) / np.sqrt(np.square(scores).sum(axis=0) + RIDGE)
        best = np.argsort(-z)[: min(TERMS_A_ROUND, room - len(terms))]
        if not (entering := others[best[z[best] > ENTERS_FROM]].tolist()):
            break
        terms += entering

    scores = by_patient @ (design * residuals[:, None])
    noise = np.linalg.solve(information, rng.normal(size=len(scores)) @ scores)
    coefficients = coefficients + perturbation_in_errors(max(int(informative), 1)) * noise
    return Regression(float(coefficients[0]), terms, coefficients[1:].tolist())


def _fit(
    design: np.ndarray, response: np.ndarray, family: str, offset: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The coefficients, the residuals, the working weights and the information."""
    ridge, coefficients = np.r_[1e-9, np.full(design.shape[1] - 1, RIDGE)], np.zeros(design.shape[1])
    if family == "normal":
        information = design.T @ design + np.diag(ridge)
        coefficients = np.linalg.solve(information, response @ design)
        return coefficients, response - design @ coefficients, np.ones(len(design)), information
    if family == "count":
        coefficients[0] = np.log(response.sum() / np.exp(offset + np.zeros(len(design))).sum())
    for _ in range(MOST_STEPS):
        linear = design @ coefficients + offset
        mean = expit(linear) if family == "binary" else np.exp(linear.clip(max=CERTAIN))
        weights = mean * (1 - mean) if family == "binary" else mean
        information = (design.T * weights) @ design + np.diag(ridge)
        step = np.linalg.solve(information, (response - mean) @ design - ridge * coefficients)
        coefficients += step / max(1, np.abs(step).max() / LONGEST_STEP)
        if np.abs(step).max() < CLOSE_ENOUGH:
            break
    return coefficients, response - mean, weights, information


def perturbed_root(covariance: np.ndarray, patients: int, rng: np.random.Generator) -> np.ndarray:
    """A factor of a covariance that is close to this one, and has its diagonal up to the noise."""
    spread, noise = np.sqrt(np.diag(covariance).clip(0)), rng.normal(size=covariance.shape)
    error = perturbation_in_errors(patients) / np.sqrt(patients)
    covariance = covariance + error * np.outer(spread, spread) * (noise + noise.T) / np.sqrt(2)
    values, vectors = np.linalg.eigh(covariance)
    root = vectors * np.sqrt(values.clip(0))
    return root * np.sqrt(np.diag(covariance).clip(0) / np.square(root).sum(axis=1).clip(1e-12))[:, None]
