"""Does a label that few patients have bring their other values with it?"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import norm

from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.disclosure.evidence import Evidence
from survdiff.evaluation.fidelity import subsample
from survdiff.evaluation.measures import Measure
from survdiff.evaluation.neighbours import Coordinates
from survdiff.limits import SMALLEST_GROUP

MOST_LABELS = 200  # enough to give their mean share to within 0.02
MOST_CARRIERS = 20  # of one label, whose mean distance more would hardly change
MOST_BYSTANDERS = 500  # enough to rank a label's own patient among


def reappearing(comparison: Comparison) -> list[tuple[int, float]]:
    """The column and code of each label of under five real patients that the synthetic table holds."""
    found = []
    for j, codec in enumerate(comparison.codecs):
        if codec.kind == "label":
            codes, counts = np.unique(comparison.real[:, j], return_counts=True)
            rare = codes[(counts < SMALLEST_GROUP) & np.isin(codes, comparison.synthetic[:, j])]
            found += [(j, code) for code in rare if (j, code) not in comparison.common_labels]
    return found


def rare_label_profiles(
    comparison: Comparison, coordinates: Coordinates, rng: np.random.Generator
) -> Evidence | None:
    """How often a label's own patient is nearer than another to the rows that carry it, on the other
    columns.
    """
    real, synthetic, labels = comparison.real, comparison.synthetic, reappearing(comparison)
    if not labels:
        return None
    bystanders, shares = subsample(real, MOST_BYSTANDERS, rng), []
    for position in subsample(np.arange(len(labels)), MOST_LABELS, rng):
        j, code = labels[position]
        holders, carriers = real[real[:, j] == code], synthetic[synthetic[:, j] == code][:MOST_CARRIERS]
        points = coordinates.place(np.vstack([carriers, holders, bystanders]), without=j)
        distances = cdist(points[len(carriers) :], points[: len(carriers)], "cityblock").mean(1)
        shares.append((np.sign(distances[len(holders) :, None] - distances[: len(holders)]).mean() + 1) / 2)
    # By chance each label's share varies at most as a uniform number does.
    auc = float(np.mean(shares))
    return Evidence(Measure(auc, 0.5), float(norm.sf((auc - 0.5) * np.sqrt(12 * len(shares)))))
