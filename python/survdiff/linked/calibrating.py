"""The chances of a patient's courses under which draws meet the time-varying Cox models."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from survdiff.linked.aims import Aims, Estimate
from survdiff.linked.prognosis import Hazard, Intervals, Prognosis
from survdiff.runtime.tensors import on_host, tensor
from survdiff.survival.cox import Cox, fit_cox, relative_risk

COURSES = 6  # of each patient's values, among which one is chosen; each more costs another draw
MOST_EXPECTED = 5.0  # events in one follow-up, which one patient in 150 would outlive
RIDGE = 0.03  # of a feature's variance within patients; with less, like features get huge, opposite slopes
STEPS, LONGEST_STEP = 6, 0.7  # of Newton's method; the second is in standard deviations of a logit
FEWEST_COPIES = 16  # of the study among the fresh patients; a larger study has no bias worth removing
FARTHEST = 6.0  # standard errors that one copy counts for, since its estimate may be infinite


def calibrate(aims: Aims, drawn: Intervals, size: int, rng: np.random.Generator) -> Prognosis:
    """`drawn` are `COURSES` courses of fresh patients, and the study has `size`.

    Copies of that size give larger estimates than one long draw does, above all where a value has outliers.
    It is their mean that users pool, so the aims are moved by its gap.
    """
    prognosis = _solved(aims, drawn, None)
    if (copies := len(drawn.cohort) // size) < FEWEST_COPIES:
        return prognosis
    chosen, owner = prognosis.chosen(drawn, rng), drawn.cohort.owner
    x, gaps = drawn.x[chosen[owner], :, np.arange(len(owner))].T, [0.0] * len(aims.estimates)
    for copy in range(copies):
        rows = owner // size == copy
        sets = {cause: drawn.risk_sets(cause, rows) for cause in {each.cause for each in aims.estimates}}
        for k, (cause, terms, wanted, errors) in enumerate(aims.estimates):
            found = fit_cox(x[np.ix_(terms, rows)], sets[cause], start=wanted).coefficients
            gaps[k] += (found - wanted).clip(-FARTHEST * errors, FARTHEST * errors) / copies
    moved = [
        each._replace(coefficients=each.coefficients - gap)
        for each, gap in zip(aims.estimates, gaps, strict=True)
    ]
    return _solved(aims._replace(estimates=moved), drawn, prognosis.slopes)


def _solved(aims: Aims, drawn: Intervals, start: list[float] | None) -> Prognosis:
    hazards = [_hazard(each, drawn) for each in aims.estimates]
    prognosis, count = Prognosis(aims.predictors, hazards, [], len(drawn.x), MOST_EXPECTED), len(drawn.cohort)
    features, offsets = prognosis.features(drawn), prognosis.offsets(drawn)
    moments = features[:, -2 * len(aims.predictors) :]
    sets = {cause: drawn.risk_sets(cause) for cause in {each.cause for each in hazards}}
    pooled, slopes = np.hstack(list(drawn.x)), np.array(start or [0.0] * features.shape[1])
    ridge = RIDGE * _spread(features, softmax(offsets, axis=0)) + 1e-12
    for _ in range(STEPS // 2 if start else STEPS):
        chances = softmax(slopes @ features + offsets, axis=0)
        weights, parts = tensor(chances[:, drawn.cohort.owner].ravel()), []
        for hazard in hazards:
            x = tensor(pooled[hazard.terms])
            risk = relative_risk(x, tensor(np.array(hazard.coefficients)))
            by_row = on_host(Cox(x, sets[hazard.cause], risk, weights).residuals())
            parts.append(drawn.cohort.totals(by_row.reshape(len(x), len(chances), -1).swapaxes(0, 1)))
        # Each course's part in the scores and in the moments, times its chance.
        weighted = np.concatenate([*parts, chances[:, None] * (moments - moments.mean(axis=0))], axis=1)
        centred = features - (chances[:, None] * features).sum(axis=0)
        jacobian = (weighted @ centred.swapaxes(1, 2)).sum(axis=0) / count
        step = np.linalg.solve(jacobian + np.diag(ridge), weighted.sum(axis=0).mean(axis=1) + ridge * slopes)
        slopes -= step / max(1, np.sqrt(np.sum(chances * (step @ centred) ** 2) / count) / LONGEST_STEP)
    return replace(prognosis, slopes=slopes.tolist())


def _spread(features: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """The variance of each feature within patients."""
    centred = features - (chances[:, None] * features).sum(axis=0)
    return (chances[:, None] * centred**2).sum(axis=0).mean(axis=1)


def _hazard(estimate: Estimate, drawn: Intervals) -> Hazard:
    x = drawn.x[0, estimate.terms]
    exposure = relative_risk(x, estimate.coefficients) * (drawn.stop - drawn.start)
    means = x @ exposure / exposure.sum()
    rate = np.sum(drawn.cause == estimate.cause) / exposure.sum() * np.exp(estimate.coefficients @ means)
    return Hazard(estimate.cause, estimate.terms, estimate.coefficients.tolist(), means.tolist(), float(rate))
