"""Do intervals from synthetic rows cover the truth? Trials of 500 patients from a known Cox model."""

import copy
import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import survdiff
from benchmarks.runner import markdown, run_jobs
from survdiff.survival.cox import fit_cox
from survdiff.survival.risk_sets import RiskSets

PATIENTS = 500
COPIES = 10
TRIALS = 300

# Log hazard ratios. The second study adds terms that calibration is not told of.
TRUTH = {"arm": -0.4, "age": 0.35, "marker": 0.25, "sex": 0.0, "noise": 0.0}
UNPRESERVED = {"arm_by_marker": 0.3, "age_squared": 0.15, "arm_by_sex": 0.0, "noise_squared": 0.0}
METHODS = ("real data", "naive", "pooled", "pooled, calibrated")


class Cox(NamedTuple):
    """What `survdiff.pool` reads from a lifelines fit."""

    params_: pd.Series
    standard_errors_: pd.Series


def with_products(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(
        arm_by_marker=table.arm * table.marker,
        age_squared=table.age**2,
        arm_by_sex=table.arm * table.sex,
        noise_squared=table.noise**2,
    )


def simulate(seed: int, truth: dict[str, float]) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    age, other, noise = rng.normal(size=(3, PATIENTS))
    arm, sex = rng.integers(2, size=(2, PATIENTS))
    table = pd.DataFrame(
        {"arm": arm, "age": age, "marker": 0.4 * age + 0.9 * other, "sex": sex, "noise": noise}
    )
    risk = np.exp(with_products(table)[list(truth)] @ pd.Series(truth))
    event, censoring = (rng.exponential(size=PATIENTS) / risk) ** (1 / 1.3), rng.uniform(0, 2.5, PATIENTS)
    return table.assign(time=np.minimum(event, censoring), status=(event <= censoring).astype(int))


def cox(table: pd.DataFrame, terms: list[str]) -> Cox:
    """The same fit as lifelines', which would take most of the study's time."""
    x = with_products(table)[terms].to_numpy(float)
    sets = RiskSets(table.time.to_numpy(), table.status.to_numpy() > 0, None, np.zeros(len(table), int))
    fit = fit_cox((x - x.mean(0)).T, sets)
    return Cox(
        pd.Series(fit.coefficients, terms), pd.Series(np.diag(np.linalg.inv(fit.information)), terms) ** 0.5
    )


def without_calibration(model: survdiff.SurvDiff) -> survdiff.SurvDiff:
    """What `calibrate=False` gives for the same seed, without training the network again."""
    plain = copy.copy(model)
    plain._result = dataclasses.replace(model._fitted, tilt=None)
    return plain


def coverage_trial(terms: str, seed: int) -> list[dict[str, Any]]:
    truth = TRUTH if terms == "preserved" else TRUTH | UNPRESERVED
    real = simulate(seed, truth)
    calibrated = survdiff.SurvDiff(seed=seed, device="cpu").fit(real, "time", "status")

    def copies(model: survdiff.SurvDiff) -> list[Cox]:
        rows = model.sample(COPIES * PATIENTS, seed=seed)
        return [cox(part, list(truth)) for _, part in rows.groupby(rows.index // PATIENTS)]

    plain = copies(without_calibration(calibrated))
    single = [
        pd.DataFrame({"estimate": fit.params_, "std_error": fit.standard_errors_})
        for fit in (cox(real, list(truth)), plain[0])
    ]
    pooled = [survdiff.pool(fits, PATIENTS) for fits in (plain, copies(calibrated))]
    return [
        {"method": method, "term": term, "truth": value, **table.loc[term, ["estimate", "std_error"]]}
        for method, table in zip(METHODS, single + pooled, strict=True)
        for term, value in (TRUTH if terms == "preserved" else UNPRESERVED).items()
    ]


def summarise(trials: list[list[dict[str, Any]]]) -> pd.DataFrame:
    """Monte Carlo errors come from the spread over trials, since one trial's terms are not independent."""
    rows = pd.DataFrame([row | {"trial": number} for number, trial in enumerate(trials) for row in trial])
    error = rows.estimate - rows.truth
    covered = error.abs() < 1.959964 * rows.std_error
    figures = {
        "bias, % of the effect": (100 * error / rows.truth).where(rows.truth != 0),
        "coverage, %": 100.0 * covered,
        "coverage of effects, %": (100.0 * covered).where(rows.truth != 0),
        "type-1 error, %": (100.0 * ~covered).where(rows.truth == 0),
        "power, %": (100.0 * (rows.estimate.abs() > 1.959964 * rows.std_error)).where(rows.truth != 0),
    }
    by_trial = pd.DataFrame(figures).groupby([rows.method, rows.trial]).mean().groupby("method")
    return (by_trial.mean().map("{:.1f}".format) + by_trial.sem().map(" ± {:.1f}".format)).loc[list(METHODS)]


def study(seeds: int | None) -> str:
    sections, trials = [], seeds or TRIALS
    for terms in ("preserved", "unpreserved"):
        results = run_jobs(coverage_trial, [(terms, seed) for seed in range(trials)])
        sections.append(f"Terms: {terms}; {trials} trials\n\n{markdown(summarise(results))}")
    return "\n\n".join(sections)
