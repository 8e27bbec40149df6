"""The time-varying Cox models of a table's measured values that draws are to reproduce."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.stats import skew

from survdiff.cohort.cohort import Cohort
from survdiff.linked.measurements import Series
from survdiff.linked.patients import Patients
from survdiff.linked.prognosis import Predictor, intervals_of
from survdiff.perturbation import perturbation_in_errors
from survdiff.runtime.tensors import on_host, tensor
from survdiff.survival.cox import Cox, fit_cox, relative_risk
from survdiff.survival.risk_sets import RiskSets

# Of a cause; with fewer, the coefficients would describe single patients.
FEWEST_EVENTS, EVENTS_A_TERM = 30, 15
CLEAR, REFITTED = 3.0, 3  # z of a term's score, and how many of the clearest are fitted to choose one
MOST_ALONE, MOST_TOGETHER, MOST_COVARIATES = 6, 4, 2  # terms; every calibrated figure adds exposure
SHARES = (np.arange(200) + 0.5) / 200  # at which a margin is read


class Estimate(NamedTuple):
    """Perturbed."""

    cause: int
    terms: list[int]
    coefficients: np.ndarray
    errors: np.ndarray


class Aims(NamedTuple):
    predictors: list[Predictor]
    estimates: list[Estimate]


def find_aims(
    series: list[Series],
    visits: Cohort,
    measured: np.ndarray,
    patients: Patients,
    named: list[int],
    rng: np.random.Generator,
) -> Aims:
    """For each cause: each clear series alone, the clearest together, and those with covariates."""
    predictors = [_predictor(k, each) for k, each in enumerate(series)]
    predictors += [Predictor(k, False, 0.0, 1.0, of_patient=True) for k in patients.covariates]
    real, chosen, estimates = intervals_of(predictors, visits, measured[None], patients), list[int](), []
    x, arms = (
        real.x[0],
        [len(series) + patients.covariates.index(k) for k in named if k in patients.covariates],
    )
    for cause, events in enumerate(np.bincount(real.cause).tolist()):
        if not cause or events < FEWEST_EVENTS:
            continue
        sets, room = real.risk_sets(cause), events // EVENTS_A_TERM
        clear = _clear(x, sets, [], range(len(series)))[:MOST_ALONE]
        joint = _selected(x, sets, [], clear, min(MOST_TOGETHER, room))
        models = [[k] for k in clear] + [[joint[0], k] for k in joint[2:]]
        models += [joint[:size] for size in range(2, len(joint) + 1)]
        if joint and len(held := joint + arms) <= room:
            covariates = [k for k in range(len(series), len(x)) if k not in held]
            adjusted = _selected(x, sets, held, covariates, min(len(held) + MOST_COVARIATES, room))
            models += [adjusted] * (adjusted != joint)
        for terms in models:
            fit = fit_cox(x[terms], sets)
            if np.abs(fit.last_step).max() < 1e-3 and np.linalg.eigvalsh(fit.information)[0] > 1:
                root = np.linalg.cholesky(np.linalg.inv(fit.information))
                noise = perturbation_in_errors(len(patients)) * root @ rng.normal(size=len(terms))
                chosen += [k for k in terms if k not in chosen]
                places, errors = [chosen.index(k) for k in terms], np.linalg.norm(root, axis=1)
                estimates.append(Estimate(cause, places, fit.coefficients + noise, errors))
    return Aims([predictors[k] for k in chosen], estimates)


def _selected(x: np.ndarray, sets: RiskSets, held: list[int], candidates: list[int], most: int) -> list[int]:
    """Forward. Of the clearest by their score, which an outlier can inflate, the likeliest enters."""

    def likelihood(k: int) -> float:
        own = tensor(x[[*held, k]])
        risk = relative_risk(own, tensor(fit_cox(own, sets).coefficients))
        return float(Cox(own, sets, risk).log_likelihood())

    while len(held) < most and (clear := _clear(x, sets, held, [k for k in candidates if k not in held])):
        held = [*held, max(clear[:REFITTED], key=likelihood)]
    return held


def _clear(x: np.ndarray, sets: RiskSets, held: list[int], candidates: Iterable[int]) -> list[int]:
    """Those with a clear score test beside the `held` terms, the clearest first."""
    coefficients, z = fit_cox(x[held], sets).coefficients if held else np.zeros(0), {}
    risk = tensor(relative_risk(x[held], coefficients))
    for k in candidates:
        model = Cox(tensor(x[[*held, k]]), sets, risk)
        variance = np.linalg.inv(on_host(model.information()) + 1e-6 * np.eye(len(held) + 1))[-1, -1]
        z[k] = abs(float(model.score()[-1])) * np.sqrt(abs(variance))
    return sorted((k for k in z if z[k] > CLEAR), key=z.__getitem__, reverse=True)


def _predictor(k: int, series: Series) -> Predictor:
    """Logged if that makes it less skewed, as an analyst would."""
    values = series.margin.quantile(SHARES)
    lowest = series.margin.quantile(np.zeros(1))[0]
    logged = bool(lowest > 0 and np.ptp(values) > 0 and abs(skew(np.log(values))) < abs(skew(values)))
    values = np.log(values) if logged else values
    return Predictor(k, logged, float(values.mean()), max(float(values.std()), 1e-9 * abs(values[0]), 1e-12))
