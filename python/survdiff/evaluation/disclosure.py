"""Does the synthetic table tell more about the patients who were learnt from than about others?"""

from typing import NamedTuple

import numpy as np
from scipy.stats import fisher_exact, mannwhitneyu, norm

from survdiff.evaluation.comparison import Comparison, row_hashes
from survdiff.evaluation.fidelity import subsample
from survdiff.evaluation.measures import Concern, Measure
from survdiff.evaluation.neighbours import Coordinates, nearest

MOST_QUERIES = 3000
MOST_GUESSES = 1000
MOST_GUESSED_COLUMNS = 10
MOST_ROWS_FOR_GUESSING = 20_000
NEAR_QUANTILE = 0.02
EXPOSED_QUANTILE = 0.05
RIGHT_GUESS = 0.05  # in rank

# How far above a fresh sample's score a figure must be, and what it then means.
THRESHOLDS = {
    "identical_share": (
        0.01,
        "{:.0%} of synthetic rows are copies of a real patient, against {:.0%} by chance.",
    ),
    "copied_share": (
        0.05,
        "{:.0%} of real patients have an exact copy among the synthetic rows, against {:.0%} by chance.",
    ),
    "near_copy_share": (
        0.05,
        "{:.0%} of synthetic rows lie very near a real patient, against {:.0%} by chance.",
    ),
    "member_auc": (
        0.1,
        "nearness to a synthetic row reveals membership, with an AUC of {:.2f} against {:.2f}.",
    ),
    "exposed_share": (
        0.1,
        "{:.0%} of real patients have a very near synthetic row, against {:.0%} of held-out ones.",
    ),
    "dcr_share": (
        0.1,
        "{:.0%} of synthetic rows are nearer to a training than to a held-out patient, not {:.0%}.",
    ),
    "attribute_inference": (
        0.1,
        "a hidden value is guessed for {:.0%} of real patients, and {:.0%} of held-out ones.",
    ),
}


class Tested(NamedTuple):
    measure: Measure
    p_value: float


def disclosure(
    comparison: Comparison, level: float, rng: np.random.Generator
) -> tuple[dict[str, Measure], list[Concern]]:
    coordinates = Coordinates(comparison)
    real, synthetic = coordinates.place(comparison.real), coordinates.place(comparison.synthetic)
    queries = subsample(synthetic, MOST_QUERIES, rng)
    to_real = nearest(queries, real, 2)[0]
    tests = {
        "identical_share": _identical(comparison.synthetic, comparison.real),
        # Among many synthetic rows, a copy of every patient is a small share.
        "copied_share": _identical(comparison.real, comparison.synthetic),
        "near_copy_share": _near_copies(to_real[:, 0], real, rng),
    }
    untested = {}
    if comparison.holdout is not None:
        holdout = coordinates.place(comparison.holdout)
        members, others = (
            nearest(subsample(t, MOST_QUERIES, rng), synthetic)[0][:, 0] for t in (real, holdout)
        )
        tests |= _membership(members, others)
        tests["dcr_share"] = _closer_to_training(queries, real, holdout, rng)
        if comparison.covariates:
            tests["attribute_inference"] = _attribute_inference(
                comparison, comparison.holdout, coordinates, rng
            )
        from_holdout = nearest(subsample(holdout, MOST_QUERIES, rng), real, 2)[0]
        untested["nn_distance_ratio"] = Measure(_distance_ratio(to_real), _distance_ratio(from_holdout))

    concerns = [
        Concern("disclosure", THRESHOLDS[name][1].format(*measure))
        for name, (measure, p_value) in tests.items()
        if p_value < level / len(tests) and measure.value - measure.fresh_sample > THRESHOLDS[name][0]
    ]
    return {name: test.measure for name, test in tests.items()} | untested, concerns


def _more_often(hits: np.ndarray, baseline: np.ndarray, pairs: int = 1) -> Tested:
    """With `pairs` = 2 the baseline counts half, since real neighbours come in pairs."""
    counts = [[hits.sum(), (~hits).sum()], [-(-baseline.sum() // pairs), (~baseline).sum() // pairs]]
    return Tested(Measure(float(hits.mean()), float(baseline.mean())), fisher_exact(counts, "greater").pvalue)


def _identical(rows: np.ndarray, among: np.ndarray) -> Tested:
    """By chance, a row is found in a table as often as that table's own rows repeat."""
    known = row_hashes(among)
    return _more_often(row_hashes(rows).isin(known).to_numpy(), known.duplicated(keep=False).to_numpy(), 2)


def _near_copies(distances: np.ndarray, real: np.ndarray, rng: np.random.Generator) -> Tested:
    """A fresh patient is as far from the cohort as one of its members is from the rest."""
    among_real = nearest(subsample(real, MOST_QUERIES, rng), real, 2)[0][:, 1]
    near = np.quantile(among_real, NEAR_QUANTILE)
    return _more_often(distances <= near, among_real <= near, pairs=2)


def _membership(members: np.ndarray, others: np.ndarray) -> dict[str, Tested]:
    ranks = mannwhitneyu(others, members, alternative="greater")
    # The AUC averages over everyone, and would hide a tenth of the patients being copied.
    near = np.quantile(others, EXPOSED_QUANTILE, method="lower")
    return {
        "member_auc": Tested(Measure(float(ranks.statistic) / len(members) / len(others), 0.5), ranks.pvalue),
        "exposed_share": _more_often(members <= near, others <= near),
    }


def _closer_to_training(
    queries: np.ndarray, real: np.ndarray, holdout: np.ndarray, rng: np.random.Generator
) -> Tested:
    size = min(len(real), len(holdout))
    # Shuffled, so that a tie between the two tables falls either way.
    order = rng.permutation(2 * size)
    references = np.vstack([subsample(table, size, rng) for table in (real, holdout)])[order]
    shares = np.bincount(order[nearest(queries, references)[1][:, 0]], minlength=2 * size) / len(queries)
    # The exact variance when half of the references are called training patients at random.
    error = np.sqrt(size / 2 * shares.var(ddof=1))
    share = float(shares[:size].sum())
    return Tested(Measure(share, 0.5), norm.sf((share - 0.5) / max(error, 1e-9)))


def _attribute_inference(
    comparison: Comparison, holdout: np.ndarray, coordinates: Coordinates, rng: np.random.Generator
) -> Tested:
    """Someone who knows a patient's other columns takes the missing one from the nearest synthetic row."""
    synthetic = subsample(comparison.synthetic, MOST_ROWS_FOR_GUESSING, rng)
    members, others = (subsample(table, MOST_GUESSES, rng) for table in (comparison.real, holdout))
    patients, right = np.vstack([members, others]), []
    for j in subsample(np.arange(patients.shape[1]), MOST_GUESSED_COLUMNS, rng):
        guesses = synthetic[
            nearest(coordinates.place(patients, without=j), coordinates.place(synthetic, without=j))[1][:, 0]
        ]
        if coordinates.is_label[j]:
            right.append(np.isclose(guesses[:, j], patients[:, j], equal_nan=True))
        else:
            right.append(
                np.abs(coordinates.column(guesses, j) - coordinates.column(patients, j)).sum(1) <= RIGHT_GUESS
            )
    of_members, of_others = np.split(np.mean(right, 0), [len(members)])
    p_value = mannwhitneyu(of_members, of_others, alternative="greater").pvalue
    return Tested(Measure(float(of_members.mean()), float(of_others.mean())), p_value)


def _distance_ratio(distances: np.ndarray) -> float:
    first, second = distances.T
    return float(np.median(np.divide(first, second, out=np.ones(len(first)), where=second > 0)))
