"""Do pooled joint tests hold their level, and do contrasts, medians and cumulative incidence cover?"""

from typing import Any

import numpy as np
import pandas as pd
from lifelines import KaplanMeierFitter
from lifelines.utils import CensoringType
from scipy.optimize import brentq

import survdiff
from benchmarks.runner import markdown, run_jobs
from survdiff.survival.cox import fit_cox
from survdiff.survival.risk_sets import RiskSets

PATIENTS = 400
COPIES = 5

# Resampling stands in for a generator without bias, so it measures the rule alone, and cheaply.
COHORTS = {"resampled": 1000, "SurvDiff": 20}

# Log hazard ratios for cause 1, whose baseline hazard is 1. Site, region and noise have no effect.
ARM, STAGES = -0.4, np.array([0, 0.3, 0.6])
COMPETING_HAZARD = 0.3

# Near the median time to a first event.
HORIZON = 0.5

LEVELS = {"stage": "abc", "site": "abcd", "region": "abc"}


class Curve(KaplanMeierFitter):
    """What `survdiff.pool` reads from lifelines' curves, which would take most of the study's time."""

    def __init__(self, rows: pd.DataFrame, cause: int | None) -> None:
        self.durations, self._censoring_type, self._jitter_level = (
            rows.time.to_numpy(),
            CensoringType.RIGHT,
            0,
        )
        times, place = np.unique(self.durations, return_inverse=True)
        status = rows.status.to_numpy()
        counts = {"observed": np.bincount(place, status > 0), "entrance": 0}
        counts["at_risk"] = np.bincount(place)[::-1].cumsum()[::-1]
        if cause:
            self.label_cmprisk = f"observed_{cause}"
            counts[self.label_cmprisk] = np.bincount(place, status == cause)
        self.event_table = pd.DataFrame(counts, times)


def simulate(rng: np.random.Generator) -> pd.DataFrame:
    codes = {name: rng.integers(len(levels), size=PATIENTS) for name, levels in LEVELS.items()}
    arm = rng.integers(2, size=PATIENTS)
    first = rng.exponential(np.exp(-ARM * arm - STAGES[codes["stage"]]))
    times = np.c_[rng.uniform(0, 3, PATIENTS), first, rng.exponential(1 / COMPETING_HAZARD, PATIENTS)]
    labels = {name: np.array(list(LEVELS[name]))[code] for name, code in codes.items()}
    outcome = {"time": times.min(1), "status": times.argmin(1)}
    return pd.DataFrame({"arm": arm, "noise": rng.normal(size=PATIENTS), **labels, **outcome})


def true_curve(arm: int) -> dict[str, float]:
    """Each arm is an equal mixture of three exponential distributions."""
    first = np.exp(ARM * arm + STAGES)
    total = first + COMPETING_HAZARD
    return {
        "median": brentq(lambda time: np.exp(-total * time).mean() - 0.5, 0, 10),
        "cumulative incidence": (first / total * (1 - np.exp(-total * HORIZON))).mean(),
    }


def cox(rows: pd.DataFrame) -> tuple[pd.Series, np.ndarray]:
    columns = {"arm": rows.arm, "noise": rows.noise, "noise_squared": rows.noise**2}
    for name, levels in LEVELS.items():
        columns |= {f"{name}[T.{level}]": rows[name].to_numpy() == level for level in levels[1:]}
    x = np.array(list(columns.values()), float)
    sets = RiskSets(rows.time.to_numpy(), rows.status.to_numpy() == 1, None, np.zeros(len(rows), int))
    fit = fit_cox(x - x.mean(1, keepdims=True), sets)
    return pd.Series(fit.coefficients, list(columns)), np.linalg.inv(fit.information)


def covered(table: pd.DataFrame, truth: Any) -> float:
    """An interval that could not be worked out counts as a miss."""
    return 100 * float(((table.conf_low <= truth) & (truth <= table.conf_high)).mean())


def pooling_trial(generator: str, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    real = simulate(rng)
    if generator == "resampled":
        copies = [real.sample(frac=1, replace=True, random_state=rng) for _ in range(COPIES)]
    else:
        model = survdiff.SurvDiff(seed=seed, device="cpu").fit(real, "time", "status", censored=0)
        rows = model.sample(COPIES * PATIENTS, seed=seed)
        copies = [part for _, part in rows.groupby(rows.index // PATIENTS)]

    pooled = survdiff.pool(map(cox, copies), PATIENTS)
    by_term = survdiff.anova(pooled).p_value[["site", "region"]]
    nested = survdiff.anova(pooled.drop(["noise", "noise_squared"]), pooled).p_value
    stages = survdiff.contrast(pooled, {"stage[T.c]": 1, "stage[T.b]": -1})
    figures = {
        "type-1 error: a factor's levels": 100 * float((by_term < 0.05).mean()),
        "type-1 error: nested models": 100 * float(nested.item() < 0.05),
        "coverage: contrast of two levels": covered(stages, STAGES[2] - STAGES[1]),
    }
    arms = [dict(list(copy.groupby("arm"))) for copy in copies]
    measures = {"median": (None, {"quantiles": 0.5}), "cumulative incidence": (1, {"times": HORIZON})}
    for name, (cause, points) in measures.items():
        curves = [{arm: Curve(rows, cause) for arm, rows in copy.items()} for copy in arms]
        table = survdiff.pool(curves, PATIENTS, **points)
        truth = np.array([true_curve(arm)[name] for arm in (0, 1)])
        difference = survdiff.contrast(table, dict(zip(table.index, (-1, 1), strict=True)))
        figures[f"coverage: {name}"] = covered(table, truth)
        figures[f"coverage: {name}, difference of arms"] = covered(difference, truth[1] - truth[0])
    return figures


def study(seeds: int | None) -> str:
    """Monte Carlo errors come from the spread over cohorts, since a cohort's figures are dependent."""
    columns = {}
    for generator, cohorts in COHORTS.items():
        count = cohorts if generator == "resampled" else seeds or cohorts
        trials = pd.DataFrame(run_jobs(pooling_trial, [(generator, seed) for seed in range(count)]))
        figures = trials.mean().map("{:.1f}".format) + trials.sem().map(" ± {:.1f}".format)
        columns[f"{generator}, {len(trials)} cohorts"] = figures
    return markdown(pd.DataFrame(columns).rename_axis("%"))
