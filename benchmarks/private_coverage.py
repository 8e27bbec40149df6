"""Do pooled intervals from a private model cover the truth? Trials of 2,000 patients from a known Cox model.

The network gets a short training, which makes the study affordable and leaves calibration more to correct.
"""

from typing import Any

import numpy as np
import pandas as pd

import survdiff
from benchmarks.declarations import DELTA
from benchmarks.runner import markdown, run_jobs
from survdiff.survival.cox import fit_cox
from survdiff.survival.risk_sets import RiskSets

PATIENTS = 2000
COPIES = 5
TRIALS = 200
EPSILONS = (1, 3, 8)
TRUTH = {"arm": -0.4, "age": 0.03, "marker": 0.0, "sex": 0.0}  # log hazard ratios
DICTIONARY: dict[str, Any] = {
    "bounds": {"age": (18, 100), "marker": (0, 20), "time": (0, 5)},
    "levels": {"arm": [0, 1], "sex": [0, 1], "status": [0, 1]},
}
SHORT = {"steps": 20, "noise_draws": 2, "sampling_steps": 4}
Z = 1.959964


def simulate(seed: int) -> pd.DataFrame:
    """The marker is skewed, and has no effect beside the age, with which it rises."""
    rng = np.random.default_rng(seed)
    age, other = rng.normal(size=(2, PATIENTS))
    table = pd.DataFrame({"arm": rng.integers(2, size=PATIENTS), "age": (60 + 10 * age).clip(18, 100)})
    table["marker"] = np.exp(1 + 0.2 * age + 0.45 * other).clip(max=20)
    table["sex"] = (rng.random(PATIENTS) < 0.3).astype(int)
    risk = table @ pd.Series(TRUTH)
    event = 3.5 * (rng.exponential(size=PATIENTS) / np.exp(risk - risk.mean())) ** (1 / 1.3)
    censoring = rng.uniform(0, 5, PATIENTS)
    return table.assign(time=np.minimum(event, censoring), status=(event <= censoring).astype(int))


def cox(table: pd.DataFrame) -> pd.DataFrame:
    table = table.dropna()
    x = table[list(TRUTH)].to_numpy(float)
    fit = fit_cox(
        ((x - x.mean(0)) / x.std(0)).T, RiskSets(table.time.to_numpy(), table.status.to_numpy() > 0)
    )
    figures = {"estimate": fit.coefficients, "std_error": np.diag(np.linalg.inv(fit.information)) ** 0.5}
    return pd.DataFrame(figures, list(TRUTH)).div(x.std(0), axis=0)


def declaration(epsilon: float) -> survdiff.Privacy:
    return survdiff.Privacy(epsilon, DELTA, n=PATIENTS, **DICTIONARY)


def private_trial(epsilon: float, seed: int, short: bool) -> dict[str, Any]:
    real = simulate(1000 * seed + round(epsilon))
    model = survdiff.SurvDiff(seed=seed, device="cpu", privacy=declaration(epsilon), **SHORT if short else {})
    rows = model.fit(real, "time", "status").sample(COPIES * PATIENTS, seed=seed)
    fits = [cox(part) for _, part in rows.groupby(rows.index // PATIENTS)]
    tables = {
        "real": cox(real),
        "pooled": survdiff.pool(fits, PATIENTS, model=model),
        "unaware": survdiff.pool(fits, PATIENTS),
    }
    return {name: table[["estimate", "std_error"]].to_numpy().T.tolist() for name, table in tables.items()}


def summarise(trials: list[dict[str, Any]]) -> dict[str, str]:
    """Monte Carlo errors come from the spread over trials, since one trial's terms are not independent."""
    truth = np.array(list(TRUTH.values()))
    found = {name: np.array([trial[name] for trial in trials]) for name in trials[0]}
    covered = {name: 100 * (np.abs(each[:, 0] - truth) < Z * each[:, 1]) for name, each in found.items()}
    pooled, effects = found["pooled"], truth != 0

    def mean(figures: np.ndarray, decimals: int = 1) -> str:
        by_trial = pd.Series(figures.mean(1))
        return f"{by_trial.mean():.{decimals}f} ± {by_trial.sem():.{decimals}f}"

    return {
        "trials": str(len(trials)),
        "coverage, %": mean(covered["pooled"]),
        "of the worst term": f"{covered['pooled'].mean(0).min():.1f}",
        "without `model`": mean(covered["unaware"]),
        "of the real data": mean(covered["real"]),
        "type-1 error, %": mean(100 - covered["pooled"][:, ~effects]),
        "bias, % of the effect": mean(100 * (pooled[:, 0, effects] / truth[effects] - 1)),
        "width": mean(pooled[:, 1] / found["real"][:, 1], 2),
    }


def study(seeds: int | None) -> str:
    events, rows = int(simulate(0).status.sum()), {}
    trials = seeds or TRIALS
    for training, count in {"short": trials, "default": max(trials // 20, 1)}.items():
        # The budgets take turns, so that a stopped run has as many trials of each.
        cases = [(epsilon, seed, training == "short") for seed in range(count) for epsilon in EPSILONS]
        results = run_jobs(private_trial, cases)
        for k, epsilon in enumerate(EPSILONS):
            forecast = survdiff.interval_widths(declaration(epsilon), list(TRUTH), events, copies=COPIES)
            summary = summarise(results[k :: len(EPSILONS)])
            rows[epsilon, training] = summary | {"forecast": f"{forecast.width.iloc[0]:.2f}"}
    return markdown(pd.DataFrame(rows).T.rename_axis(["ε", "training"]))
