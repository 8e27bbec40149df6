"""A lower bound on ε from planted outliers, after Steinke, Nasr and Jagielski (2023).

Each outlier has a site of its own, and is planted or not on the toss of a coin. An attacker with the model
guesses which were. Under ε, no guess is right with odds above e^ε; δ moves that by under 0.01 here.
"""

from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from scipy.special import logit
from scipy.stats import beta

import survdiff
from benchmarks.runner import markdown, run_jobs

ORDINARY, OUTLIERS = 400, 200
GUESSED_SHARE = 0.25  # at each end of the scores
DRAWS = 100
RUNS = 4
CONFIDENCE = 0.95
SILENCED = {"none": [], "gradients": ["gradients"], "histograms": ["margins"]}
CASES = [(1, "none"), (3, "none"), (8, "none"), (1, "gradients"), (1, "histograms")]


def cohort(planted: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    ordinary = {
        "site": "main",
        "marker": rng.normal(30, 8, ORDINARY),
        "time": rng.uniform(2, 10, ORDINARY),
        "status": (rng.random(ORDINARY) < 0.2).astype(int),
    }
    outliers = {"site": [f"site {j}" for j in np.flatnonzero(planted)], "marker": 100, "time": 0, "status": 1}
    return pd.concat([pd.DataFrame(ordinary), pd.DataFrame(outliers)], ignore_index=True)


def attack(epsilon: float, silenced: str, seed: int) -> dict[str, int]:
    """Right guesses, by how often a site is drawn and by how extreme its patients are."""
    rng, sites = np.random.default_rng(seed), [f"site {j}" for j in range(OUTLIERS)]
    planted = rng.random(OUTLIERS) < 0.5
    privacy = survdiff.Privacy(
        epsilon,
        1e-6,
        n=ORDINARY + OUTLIERS // 2,
        bounds={"marker": (0, 100), "time": (0, 10)},
        levels={"site": ["main", *sites], "status": [0, 1]},
    )
    with ExitStack() as stack:
        for module in SILENCED[silenced]:
            stack.enter_context(patch(f"survdiff.privacy.{module}.secret_normal", torch.zeros))
        model = survdiff.SurvDiff(seed=seed, privacy=privacy).fit(cohort(planted, rng), "time", "status")

    drawn = model.sample(DRAWS * privacy.n // 2, seed=seed).site.value_counts()
    asked = model.sample(given={"site": sites * DRAWS}, seed=seed)
    extreme = (asked.marker / 100 - asked.time / 10 + asked.status).groupby(asked.site, observed=True).mean()
    guesses = round(GUESSED_SHARE * OUTLIERS)
    right = {}
    for name, scores in {"frequency": drawn, "conditional": extreme}.items():
        ranked = planted[np.argsort(scores[sites].to_numpy(), kind="stable")]
        right[name] = int((~ranked[:guesses]).sum() + ranked[-guesses:].sum())
    return right


def lower_bound(right: int, guesses: int, level: float) -> float:
    return max(float(logit(beta.ppf(level, right, guesses - right + 1))), 0.0)


def study(seeds: int | None) -> str:
    runs, rows = seeds or RUNS, {}
    guesses = 2 * round(GUESSED_SHARE * OUTLIERS) * runs
    for epsilon, silenced in CASES:
        right = pd.DataFrame(run_jobs(attack, [(epsilon, silenced, seed) for seed in range(runs)])).sum()
        bound = lower_bound(right.max(), guesses, (1 - CONFIDENCE) / len(right))
        rows[epsilon, silenced] = {
            **{f"right, by {name}": f"{count} of {guesses}" for name, count in right.items()},
            "ε at least": f"{bound:.2f}",
            "claim refuted": "yes" if bound > epsilon else "no",
        }
    return markdown(pd.DataFrame(rows).T.rename_axis(["claimed ε", "noise turned off"]))
