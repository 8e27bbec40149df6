"""Can a release tell who was in the cohort? Three membership tests, on fits to complementary halves.

distance  How near a patient's nearest synthetic row is.
density   Whether a patient's own numbers are commoner in the release than the numbers around them.
shadow    Those two, the patient's cells in each two-way table, and whether the release's means and products
          lean towards the patient (Homer et al., 2008). Each is set against the same patient's scores in the
          other splits, from which the test also learns their weights (Shokri et al., 2017). It supposes a
          recipient who holds every candidate's record and can run the generator.
"""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import survdiff
from benchmarks import cells, schedule
from benchmarks.cohorts import as_numbers, in_half
from benchmarks.generators import generate
from benchmarks.runner import markdown, run_jobs
from survdiff.evaluation.disclosure.density import density_scores

COHORTS = ("gbsg2", "metabric")
FEWEST_SPLITS = 3  # one to test, one to learn the weights from, and one to set its scores against
# Each split costs two fits. The shadow test grows stronger with more, so compare rows that have as many.
SPLITS = {
    **dict.fromkeys(["default", "no-findings", "uncalibrated", "cart", "arf"], 6),
    **dict.fromkeys(["argn", "nflow", "tvae", "ctgan", "survival_gan"], FEWEST_SPLITS),
    **dict.fromkeys(["bootstrap", "shuffled"], 6),
}
FALSE_ACCUSATIONS = 0.01
NEIGHBOURS = 5
BINS = 8
SAME_PLACE = 1e-3  # keeps the log of a copy's distance finite
RIDGE = 0.01  # among standardised products, of which many repeat each other

Scores = dict[str, list[float]]


def suspicions(patients: pd.DataFrame, rows: pd.DataFrame) -> Scores:
    """Scores for each of the patients, all higher for a likely member."""
    real, released = as_numbers(patients, patients), as_numbers(rows, patients)
    ours, theirs = (_ranks(table.to_numpy(), real.to_numpy()) for table in (real, released))
    spread = ours.std(0).clip(1e-9)
    closeness = -np.log(KDTree(theirs / spread).query(ours / spread, NEIGHBOURS)[0] + SAME_PLACE)
    covariates = (table.drop(columns=["time", "status"]).to_numpy() for table in (real, released))
    times = (table[["time"]].to_numpy() for table in (real, released))
    scores = {
        "distance": closeness[:, 0],
        "density": density_scores(*covariates)
        + density_scores(*times, real.status.to_numpy(), released.status.to_numpy()),
        "neighbours": closeness.mean(1),
        "cells": _cell_shares(ours, theirs),
        "leaning": _leaning(ours, theirs),
    }
    return {name: values.tolist() for name, values in scores.items()}


def _ranks(values: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Each value's place from 0 to 1 in its real column, so that no long tail decides a score."""
    places = []
    for column, known in zip(values.T, real.T, strict=True):
        distinct, counts = np.unique(known, return_counts=True)
        places.append(np.interp(column, distinct, (counts.cumsum() - counts / 2) / len(known)))
    return np.column_stack(places)


def _cell_shares(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    own, drawn = ((BINS * ranks).astype(int) for ranks in (ours, theirs))
    total = np.zeros(len(ours))
    for i, j in combinations(range(ours.shape[1]), 2):
        counts = np.bincount(drawn[:, i] * BINS + drawn[:, j], minlength=BINS**2)
        total += np.log((counts[own[:, i] * BINS + own[:, j]] + 1) / len(theirs))
    return total


def _leaning(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    products = PolynomialFeatures(2, include_bias=False).fit(ours)
    scaler = StandardScaler().fit(products.transform(ours - 0.5))
    own, drawn = (scaler.transform(products.transform(ranks - 0.5)) for ranks in (ours, theirs))
    return own @ np.linalg.solve(own.T @ own / len(own) + RIDGE * np.eye(own.shape[1]), drawn.mean(0))


def membership_scores(generated: dict[str, Any], generator: str, cohort: str, seed: int) -> Scores:
    return suspicions(survdiff.datasets.load(cohort.partition("-")[0]), pd.DataFrame(generated["rows"]))


def shadow_scores(scores: np.ndarray, members: np.ndarray) -> np.ndarray:
    """`scores` is (fit, patient, kind). A fit's other half is never used: it would give the answer away."""
    splits, found = np.arange(len(scores)) // 2, np.empty(members.shape)

    def unusual(fit: int, tested: int) -> np.ndarray:
        others = scores[(splits != splits[fit]) & (splits != tested)]
        variances = others.var(0)
        # A few fits give a poor variance for one patient, so it is averaged with everyone's.
        return (scores[fit] - others.mean(0)) / np.sqrt((variances + variances.mean(0)).clip(1e-12) / 2)

    for tested in np.unique(splits):
        shadows = np.flatnonzero(splits != tested)
        known = np.vstack([unusual(fit, tested) for fit in shadows])
        weights = LogisticRegression().fit(known, members[shadows].ravel())
        for fit in np.flatnonzero(splits == tested):
            found[fit] = weights.decision_function(unusual(fit, tested))
    return found


def success(fits: list[Scores]) -> pd.DataFrame:
    """Each test's AUC and share of members found, by split. Fit k has learnt the patients `in_half(n, k)`."""
    scores = np.array([np.column_stack(list(fit.values())) for fit in fits])
    members = np.array([in_half(scores.shape[1], seed) for seed in range(len(fits))])
    tests = {name: np.array([fit[name] for fit in fits]) for name in ("distance", "density")}
    figures = {}
    for name, values in (tests | {"shadow": shadow_scores(scores, members)}).items():
        figures[f"{name}_auc"] = list(map(roc_auc_score, members, values))
        figures[f"{name}_found"] = list(map(_found, members, values))
    return pd.DataFrame(figures).groupby(np.arange(len(fits)) // 2).mean()


def _found(is_member: np.ndarray, values: np.ndarray) -> float:
    limit = np.quantile(values[~is_member], 1 - FALSE_ACCUSATIONS, method="higher")
    return float(np.mean(values[is_member] > limit))


def study(seeds: int | None) -> str:
    sections = []
    for cohort in COHORTS:
        rows = {}
        for generator in filter(schedule.is_run, SPLITS):
            fits = 2 * max(seeds or SPLITS[generator], FEWEST_SPLITS)
            cases = [(generator, f"{cohort}-half", seed) for seed in range(fits)]
            runs = success(run_jobs(membership_scores, cases, after=generate))
            rows[cells.NAMES[generator]] = cells.measured_row(runs, list(runs))
        table = cells.table(rows, cohort.upper()).rename(columns={"seeds": "splits"})
        sections.append(markdown(table))
    return "\n\n".join(sections)
