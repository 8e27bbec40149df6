"""Tests of a difference between the arms, one trial at a time. Each gives a z, or NaN where it has none."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import qr

from survdiff.cohort.formulas import read_terms
from survdiff.errors import DataError, DataWarning
from survdiff.survival.cox import fit_cox
from survdiff.survival.design import (
    columns_of,
    evaluate,
    expand,
    is_strata,
    level_choices,
    strata_of,
    with_knots,
)
from survdiff.survival.risk_sets import RiskSets
from survdiff.survival.terms import Factor, Term
from survdiff.trials.conduct import Trial
from survdiff.trials.population import Population, strata_among
from survdiff.trials.protocol import Protocol
from survdiff.trials.scores import z_of_contrast
from survdiff.wording import listing

PATIENTS_A_COEFFICIENT = 5  # with fewer, many trials' Cox fits would separate
RANKED_ROWS = 5000  # which show whether a column follows from the others


def _counts(trial: Trial, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct times, and at each, by arm, the events and the patients at risk."""
    times, slot = np.unique(trial.time[rows], return_inverse=True)
    labels, arm = np.unique(trial.arm, return_inverse=True)
    cell, size = slot * len(labels) + arm[rows], len(times) * len(labels)
    events, exits = (
        np.bincount(cell, weights, size).reshape(-1, len(labels)) for weights in (trial.event[rows], None)
    )
    return times, events, exits[::-1].cumsum(0)[::-1]


def restricted_means(trial: Trial, tau: float | None, stratum: np.ndarray | None = None) -> float:
    """The areas under the Kaplan-Meier curves up to `tau`, with Greenwood's variance.

    By default `tau` is the last time at which every arm is followed. No curve is carried beyond its end.
    Strata count by their size, and one that lacks an arm is left out.
    """
    own = np.zeros(len(trial.arm)) if stratum is None else stratum[trial.patients]
    strata = [counts for each in np.unique(own) if (counts := _counts(trial, own == each))[2][0].all()]
    if not strata:
        return np.nan
    if tau is None:
        tau = min(times[(at_risk > 0).all(1)][-1] for times, _, at_risk in strata)
    means, variances = [], []
    for times, events, at_risk in strata:
        survival = np.cumprod(1 - events / np.maximum(at_risk, 1), axis=0)
        if ((at_risk[times >= tau].sum(0) == 0) & (survival[-1] > 0)).any():
            return np.nan
        widths = np.diff(np.minimum(times, tau), append=tau) * at_risk[0].sum()
        later = (survival * widths[:, None])[::-1].cumsum(0)[::-1]
        means.append(later[0])
        variances.append((later**2 * events / np.maximum(at_risk * (at_risk - events), 1)).sum(0))
    mean, variance = np.sum(means, 0), np.sum(variances, 0)
    return float(z_of_contrast(mean[1:] - mean[0], np.diag(variance[1:]) + variance[0]))


def adjusted_cox(
    population: Population, protocol: Protocol, adjust: Any, n: int, margin: float
) -> Callable[[Trial], float]:
    """Wald's test of the arm. A gap in a covariate gets an indicator, so that every patient is analysed."""
    values, terms = population.rows[0], _adjusting_terms(population, protocol, adjust)
    strata = strata_among(values, [*strata_of(terms), *protocol.strata])
    terms = [term for term in terms if not is_strata(term)]
    x = _covariates(terms, values, strata, n // PATIENTS_A_COEFFICIENT)

    def test(trial: Trial) -> float:
        others = np.unique(trial.arm)[1:]
        if not trial.event.any() or not len(others):
            return np.nan
        own = x[trial.patients]
        design = np.c_[trial.arm[:, None] == others, own[:, np.ptp(own, axis=0) > 0]]
        sets = RiskSets(trial.time, trial.event, stratum=None if strata is None else strata[trial.patients])
        try:
            fit, arms = fit_cox((design - design.mean(0)).T, sets), slice(len(others))
            variance = np.linalg.inv(fit.information + 1e-9 * np.eye(design.shape[1]))
        except np.linalg.LinAlgError:
            return np.nan
        return float(z_of_contrast(np.log(margin) - fit.coefficients[arms], variance[arms, arms]))

    return test


def _adjusting_terms(population: Population, protocol: Protocol, adjust: Any) -> list[Term]:
    schema, arm = population.recruiter.schema, protocol.arms.column
    known = {*population.timing.baseline, arm}
    unknown = [j for j in range(len(schema.columns)) if j not in known]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        terms, replaced = read_terms(adjust, schema.frame.codecs, unknown, "adjust")
    columns = [{factor.column for factor in term.factors} for term in terms]
    replaced += [term.label for term, own in zip(terms, columns, strict=True) if arm in own and len(own) > 1]
    if replaced:
        raise DataError(
            f"The Cox test cannot adjust for {listing(replaced)}. It knows baseline columns, factor, log, "
            "sqrt, powers, ns, bs, products and strata. For anything else, give test a function of your own."
        )
    return [term for term, own in zip(terms, columns, strict=True) if arm not in own]


def _covariates(terms: list[Term], values: np.ndarray, strata: np.ndarray | None, most: int) -> np.ndarray:
    """Scaled columns, none of which follows from the others and the strata."""
    gaps = {j: np.isnan(values[:, j]) for j in columns_of(terms)}
    fills = {
        j: 0.0 if gap.all() else float(np.nanquantile(values[:, j], 0.5, method="lower"))
        for j, gap in gaps.items()
        if gap.any()
    }
    terms = [Term(t.label, tuple(replace(f, fill=fills.get(f.column)) for f in t.factors)) for t in terms]
    terms, products = with_knots(terms, values), [[Factor("missing", j)] for j in fills]
    x = [evaluate(product, values) for product in products]
    for term in terms:
        own = expand(level_choices(term, terms, values, np.ones(len(values))), most - len(x))
        if own is None:
            raise DataError(
                f"The Cox test has more than {most} coefficients, one for every {PATIENTS_A_COEFFICIENT} "
                "patients. Name fewer terms in adjust."
            )
        columns = [evaluate(product, values) for product in own]
        if not np.isfinite(columns).all():
            raise DataError(f"The term {term.label!r} in adjust is not finite for some patients. Change it.")
        x += columns
    scaled = [(column - column.mean()) / column.std() for column in x if np.ptp(column) > 0]
    if not scaled:
        return np.empty((len(values), 0))
    matrix = np.column_stack(scaled)
    some = pd.DataFrame(matrix[:RANKED_ROWS])
    means = some.mean() if strata is None else some.groupby(strata[:RANKED_ROWS]).transform("mean")
    triangle, order = qr((some - means).to_numpy(), mode="r", pivoting=True)
    sizes = np.abs(np.diag(triangle))
    return matrix[:, order[: np.count_nonzero(sizes > 1e-6 * np.sqrt(len(some)))]]
