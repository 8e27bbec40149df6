"""The clearest correlations of a table's summaries with the patients and with earlier tables."""

import numpy as np
from scipy.stats import norm, rankdata

from survdiff.linked.describing import summary_names
from survdiff.linked.linked_table import LinkedTable
from survdiff.linked.patients import Patients
from survdiff.linked.study import Association
from survdiff.perturbation import perturbation_in_errors

LEVEL = 0.05  # the usual one, for all of a table's correlations together
MOST_LISTED = 20  # for each table
SLIGHT_GAP = 0.03  # between two correlations, which no analyst would notice


def measure_associations(
    tables: list[LinkedTable], names: list[str], real: Patients, synthetic: Patients, rng: np.random.Generator
) -> list[Association]:
    """`names` are those of the patients' columns. One is kept if it is within two standard errors."""
    ours, theirs = (_standard_ranks(each.features) for each in (real, synthetic))
    labels = [names[j] for j in real.sources if j >= 0]
    found, error = [], 1 / np.sqrt(len(real))
    for table in tables:
        own, start = summary_names(table), len(labels)
        before, after = (x[:, start : start + len(own)].T @ x[:, :start] for x in (ours, theirs))
        before += perturbation_in_errors(len(real)) * error * rng.normal(size=before.shape)
        clear, listed = norm.isf(LEVEL / 2 / before.size) * error, {}
        for a, b in zip(*np.unravel_index(np.argsort(-np.abs(before), axis=None), before.shape), strict=True):
            if abs(before[a, b]) < clear or len(listed) == MOST_LISTED:
                break
            pair = [round(float(np.clip(x[a, b], -1, 1)), 2) for x in (before, after)]
            kept = abs(pair[0] - pair[1]) <= max(2 * error * (1 - pair[0] ** 2), SLIGHT_GAP)
            listed.setdefault(
                (a, labels[b]), Association(table.name, own[a], labels[b], pair[0], pair[1], bool(kept))
            )
        found += listed.values()
        labels += [f"{name} in {table.name}" for name in own]
    return found


def _standard_ranks(features: np.ndarray) -> np.ndarray:
    ranks = rankdata(features, axis=0) - (len(features) + 1) / 2
    return ranks / np.linalg.norm(ranks, axis=0).clip(1e-12)
