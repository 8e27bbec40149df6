"""Two-sided tests of a difference between the arms. Each gives a p-value, or NaN where it has none."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import qr
from scipy.special import chdtrc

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
from survdiff.trials.population import Population
from survdiff.trials.protocol import Protocol
from survdiff.wording import listing

PATIENTS_A_COEFFICIENT = 5  # with fewer, many trials' Cox fits would separate
RANKED_ROWS = 5000  # which show whether a column follows from the others

Test = Callable[[Trial], float]


def chi_square(contrast: np.ndarray, variance: np.ndarray) -> float:
    sizes, axes = np.linalg.eigh(variance)
    kept = sizes > 1e-10 * sizes.max(initial=0)
    return (
        float(chdtrc(kept.sum(), ((contrast @ axes)[kept] ** 2 / sizes[kept]).sum()))
        if kept.any()
        else np.nan
    )


def _counts(trial: Trial) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct times, and at each, by arm, the events and the patients at risk."""
    times, slot = np.unique(trial.time, return_inverse=True)
    arms = trial.arm.max() + 1
    cell, size = slot * arms + trial.arm, len(times) * arms
    events, exits = (np.bincount(cell, weights, size).reshape(-1, arms) for weights in (trial.event, None))
    at_risk = exits[::-1].cumsum(0)[::-1]
    return times, events[:, at_risk[0] > 0], at_risk[:, at_risk[0] > 0]


def log_rank(trial: Trial) -> float:
    _, events, at_risk = _counts(trial)
    deaths, total = events.sum(1), at_risk.sum(1)
    shares = at_risk / total[:, None]
    weights = deaths * (total - deaths) / np.maximum(total - 1, 1)
    variance = np.diag(weights @ shares) - (shares.T * weights) @ shares
    return chi_square((events.sum(0) - deaths @ shares)[1:], variance[1:, 1:])


def restricted_means(trial: Trial, tau: float | None) -> float:
    """The areas under the Kaplan-Meier curves up to `tau`, with Greenwood's variance.

    By default `tau` is the last time at which every arm is followed. No curve is carried beyond its end.
    """
    times, events, at_risk = _counts(trial)
    survival = np.cumprod(1 - events / np.maximum(at_risk, 1), axis=0)
    if tau is None:
        tau = times[(at_risk > 0).all(1)][-1]
    elif ((at_risk[times >= tau].sum(0) == 0) & (survival[-1] > 0)).any():
        return np.nan
    widths = np.diff(np.minimum(times, tau), append=tau)
    later = (survival * widths[:, None])[::-1].cumsum(0)[::-1]
    variance = (later**2 * events / np.maximum(at_risk * (at_risk - events), 1)).sum(0)
    return chi_square(later[0, 1:] - later[0, 0], np.diag(variance[1:]) + variance[0])


def adjusted_cox(population: Population, protocol: Protocol, adjust: Any, n: int) -> Test:
    """Wald's test of the arm. A gap in a covariate gets an indicator, so that every patient is analysed."""
    values, terms = population.rows[0], _adjusting_terms(population, protocol, adjust)
    x = _covariates([term for term in terms if not is_strata(term)], values, n // PATIENTS_A_COEFFICIENT)
    keys = np.nan_to_num(values[:, strata_of(terms)], nan=np.inf)
    strata = np.unique(keys, axis=0, return_inverse=True)[1].reshape(-1) if keys.size else None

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
        return chi_square(fit.coefficients[arms], variance[arms, arms])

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


def _covariates(terms: list[Term], values: np.ndarray, most: int) -> np.ndarray:
    """Scaled columns, none of which follows from the others."""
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
    triangle, order = qr(matrix[:RANKED_ROWS] - matrix[:RANKED_ROWS].mean(0), mode="r", pivoting=True)
    sizes = np.abs(np.diag(triangle))
    return matrix[:, order[: np.count_nonzero(sizes > 1e-6 * sizes[0])]]
