"""A lower bound on ε from planted outliers, after Steinke, Nasr and Jagielski (2023).

Each outlier has a site of its own, and is planted or not on the toss of a coin. An attacker with the model
guesses which were. Calibration's sums are attacked directly, by one who also knows every other row.
Under ε, no guess is right with odds above e^ε; δ moves that by under 0.01 here.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from scipy.special import logit
from scipy.stats import beta

import survdiff
from benchmarks.runner import Job, markdown, run_jobs
from survdiff.privacy.sums import Curator

ORDINARY, OUTLIERS = 400, 200
GUESSED_SHARE = 0.25  # at each end of the scores
DRAWS = 100
RUNS = 4
CONFIDENCE = 0.95
MARKERS = 20  # which give more sums than there are outliers
MODULES = {"gradients": "gradients", "histograms": "margins", "calibration": "sums"}
CLAIMS = [(1, "none"), (3, "none"), (8, "none")]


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
    with silence(silenced):
        model = survdiff.SurvDiff(seed=seed, privacy=privacy)
        model.fit(cohort(planted, rng), "time", "status", preserve="marker")

    drawn = model.sample(DRAWS * privacy.n // 2, seed=seed).site.value_counts()
    asked = model.sample(given={"site": sites * DRAWS}, seed=seed)
    extreme = (asked.marker / 100 - asked.time / 10 + asked.status).groupby(asked.site, observed=True).mean()
    scores = {"frequency": drawn, "conditional": extreme}
    return {name: right_guesses(planted, each[sites].to_numpy()) for name, each in scores.items()}


def attack_sums(epsilon: float, silenced: str, seed: int) -> dict[str, int]:
    """Right guesses, by least squares on the noisy sums. Each outlier has extreme markers of its own."""
    rng, markers = np.random.default_rng(seed), [f"marker {j}" for j in range(MARKERS)]
    planted, names = rng.random(OUTLIERS) < 0.5, [*markers, "time", "status"]
    ordinary = np.c_[
        rng.normal(size=(ORDINARY, MARKERS)), rng.uniform(2, 10, ORDINARY), rng.random(ORDINARY) < 0.5
    ]
    outliers = np.c_[
        rng.choice([-4, 4], (OUTLIERS, MARKERS)), rng.uniform(0, 10, OUTLIERS), np.ones(OUTLIERS)
    ]
    ordinary[:, :MARKERS] = ordinary[:, :MARKERS].clip(-4, 4)
    bounds = dict.fromkeys(markers, (-4, 4)) | {"time": (0, 10)}
    privacy = survdiff.Privacy(
        epsilon, 1e-6, n=ORDINARY + OUTLIERS // 2, bounds=bounds, levels={"status": [0, 1]}
    )
    shares, answers, noisy_sum = [], [], Curator.noisy_sum

    def overheard(curator: Curator, features: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        noise, total = curator._multipliers[0], noisy_sum(curator, features)
        shares.append(features(outliers) / noise)
        answers.append((total - features(ordinary).sum(1)) / noise)
        return total

    with silence(silenced), patch.object(Curator, "noisy_sum", overheard):
        # The network has no part in this attack, so it is barely trained.
        model = survdiff.SurvDiff(seed=seed, privacy=privacy, steps=10, noise_draws=2, sampling_steps=4)
        model.fit(pd.DataFrame(np.r_[ordinary, outliers[planted]], columns=names), "time", "status")
    share, answer = np.concatenate(shares), np.concatenate(answers)
    centred = answer - share.sum(1) / 2
    # The ridge is the noise's variance over a coin's.
    ridge = 1e-6 if silenced == "calibration" else 4
    scores = np.linalg.solve(share.T @ share + ridge * np.eye(OUTLIERS), share.T @ centred)
    return {"sums": right_guesses(planted, scores)}


def silence(part: str) -> AbstractContextManager[Any]:
    if part == "none":
        return nullcontext()
    return patch(f"survdiff.privacy.{MODULES[part]}.secret_normal", torch.zeros)


def right_guesses(planted: np.ndarray, scores: np.ndarray) -> int:
    ranked, guesses = planted[np.argsort(scores, kind="stable")], round(GUESSED_SHARE * OUTLIERS)
    return int((~ranked[:guesses]).sum() + ranked[-guesses:].sum())


def lower_bound(right: int, guesses: int, level: float) -> float:
    return max(float(logit(beta.ppf(level, right, guesses - right + 1))), 0.0)


def table(job: Job, cases: list[tuple[int, str]], runs: int) -> str:
    rows, guesses = {}, 2 * round(GUESSED_SHARE * OUTLIERS) * runs
    for epsilon, silenced in cases:
        right = pd.DataFrame(run_jobs(job, [(epsilon, silenced, seed) for seed in range(runs)])).sum()
        bound = lower_bound(right.max(), guesses, (1 - CONFIDENCE) / len(right))
        rows[epsilon, silenced] = {
            **{f"right, by {name}": f"{count} of {guesses}" for name, count in right.items()},
            "ε at least": f"{bound:.2f}",
            "claim refuted": "yes" if bound > epsilon else "no",
        }
    return markdown(pd.DataFrame(rows).T.rename_axis(["claimed ε", "noise turned off"]))


def study(seeds: int | None) -> str:
    of_sums = table(attack_sums, [*CLAIMS, (1, "calibration")], seeds or RUNS)
    return table(attack, [*CLAIMS, (1, "gradients"), (1, "histograms")], seeds or RUNS) + "\n\n" + of_sums
