"""Can the synthetic table tell the patients who were learnt from, or members, from held-out ones?"""

import numpy as np
from scipy.stats import iqr, norm

from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.disclosure.density import density_scores
from survdiff.evaluation.disclosure.evidence import Evidence, more_often, scores_higher
from survdiff.evaluation.fidelity import subsample
from survdiff.evaluation.measures import Measure
from survdiff.evaluation.neighbours import FEW_NEIGHBOURS, MOST_QUERIES, Coordinates, nearest

# Small enough to show a copied minority, and a holdout of 100 still has five below it.
EXPOSED_QUANTILE = 0.05
FALSE_ACCUSATIONS = 0.01  # the low rate at which tests of membership are usually reported
SAME_PLACE = 1e-6  # keeps the log of a copy's distance finite
OUTLIERS = 0.1  # of patients: the unusual ones, yet enough of them for an AUC


def membership(
    comparison: Comparison, holdout: np.ndarray, coordinates: Coordinates, rng: np.random.Generator
) -> dict[str, Evidence]:
    members, others = (subsample(table, MOST_QUERIES, rng) for table in (comparison.real, holdout))
    patients = np.vstack([members, others])
    is_member, points = np.arange(len(patients)) < len(members), coordinates.place(patients)
    nearness = -nearest(points, coordinates.place(comparison.synthetic))[0][:, 0]
    density = _density(comparison, patients)
    # The AUC averages over everyone, and would hide a tenth of the patients being copied.
    near = nearness >= -np.quantile(-nearness[~is_member], EXPOSED_QUANTILE, method="lower")
    found = {
        "member_auc": scores_higher(nearness[is_member], nearness[~is_member]),
        "exposed_share": more_often(near[is_member], near[~is_member]),
        "found_share": _found(
            np.maximum(_standard(-np.log(SAME_PLACE - nearness)), _standard(density)), is_member
        ),
    }
    if density.any():
        found["density_auc"] = scores_higher(density[is_member], density[~is_member])

    isolation = nearest(points, points, FEW_NEIGHBOURS + 1)[0].sum(1)
    outlying = isolation >= np.quantile(isolation, 1 - OUTLIERS)
    if (outlying & is_member).any() and (outlying & ~is_member).any():
        # An outlier is far from every row, so its nearness is read against its isolation.
        relative = nearness / np.where(isolation > 0, isolation, 1)
        found["outlier_auc"] = scores_higher(relative[outlying & is_member], relative[outlying & ~is_member])
    return found


def closer_to_training(
    queries: np.ndarray, real: np.ndarray, holdout: np.ndarray, rng: np.random.Generator
) -> Evidence:
    size = min(len(real), len(holdout))
    # Shuffled, so that a tie between the two tables falls either way.
    order = rng.permutation(2 * size)
    references = np.vstack([subsample(table, size, rng) for table in (real, holdout)])[order]
    shares = np.bincount(order[nearest(queries, references)[1][:, 0]], minlength=2 * size) / len(queries)
    # The exact variance when half of the references are called training patients at random.
    error = np.sqrt(size / 2 * shares.var(ddof=1))
    share = float(shares[:size].sum())
    return Evidence(Measure(share, 0.5), norm.sf((share - 0.5) / max(error, 1e-9)))


def _density(comparison: Comparison, patients: np.ndarray) -> np.ndarray:
    outcome, tables = comparison.outcome, (patients, comparison.synthetic)
    numbers = [j for j, codec in enumerate(comparison.codecs) if codec.kind != "label" and j != outcome.time]
    of_times = density_scores(*(table[:, [outcome.time]] for table in tables), *map(outcome.cause_of, tables))
    return density_scores(patients[:, numbers], comparison.synthetic[:, numbers]) + of_times


def _standard(scores: np.ndarray) -> np.ndarray:
    return (scores - np.median(scores)) / (iqr(scores) or 1)


def _found(suspicion: np.ndarray, is_member: np.ndarray) -> Evidence:
    """Members above the k-th highest of h others. By chance a share k / (h + 1) of any patients is."""
    others = np.sort(suspicion[~is_member])[::-1]
    rank = max(int(FALSE_ACCUSATIONS * (len(others) + 1)), 1)
    accused = suspicion > others[rank - 1]
    (share, _), p_value = more_often(accused[is_member], accused[~is_member])
    return Evidence(Measure(share, rank / (len(others) + 1)), p_value)
