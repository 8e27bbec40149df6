"""What the real clusters have by design: constant columns, and values that each deals out alike."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from survdiff.clusters.plan import Pattern
from survdiff.clusters.scores import intraclass, normal_scores
from survdiff.columns.codecs import Codec
from survdiff.errors import DataError, warn
from survdiff.limits import SMALLEST_GROUP
from survdiff.wording import listing

NEARLY_CONSTANT = 0.99  # an intraclass correlation that matching cannot reach, as of age in two eyes
USUAL_SIZE = 0.9  # of clusters, which must be of one size for a pattern to be their design


def constant_columns(rows: np.ndarray, cluster: np.ndarray, columns: list[int]) -> list[int]:
    """Missing values aside."""
    found = []
    for j in columns:
        groups = pd.Series(rows[:, j]).groupby(cluster)
        several = groups.count() > 1
        if several.sum() < SMALLEST_GROUP or groups.first()[several].nunique() < 2:
            continue
        if groups.nunique().max() == 1 or (
            intraclass(normal_scores(rows[:, j])[:, None], cluster).item() > NEARLY_CONSTANT
        ):
            found.append(j)
    return found


def check_no_second_label(
    codecs: list[Codec], rows: np.ndarray, cluster: np.ndarray, constant: list[int], name: Hashable
) -> None:
    """A value that a whole cluster shares is common enough to be learnt, and may yet name that cluster."""
    telling = []
    for j in constant:
        groups = pd.Series(cluster).groupby(rows[:, j])
        own = (groups.nunique() == 1) & (groups.size() >= SMALLEST_GROUP)
        if codecs[j].kind == "label" and own.any() and (groups.nunique() == 1).all():
            raise DataError(
                f"Column {codecs[j].name!r} has a label for each cluster of {name!r}, so it would name the "
                "real ones. Leave it out, or group its labels."
            )
        telling += [codecs[j].name] * bool(own.any())
    if telling:
        warn(
            f"Column {listing(telling)} has values that only one cluster of {name!r} has. They may reappear, "
            "with patients like that cluster's. Group the values if a cluster must not be recognised."
        )


def patterns(rows: np.ndarray, cluster: np.ndarray, columns: list[int]) -> list[Pattern]:
    sizes = np.bincount(cluster)
    size = int(np.bincount(sizes).argmax())
    if (sizes == size).mean() < USUAL_SIZE or (sizes == size).sum() < 2 * SMALLEST_GROUP:
        return []
    rows, cluster = rows[sizes[cluster] == size], cluster[sizes[cluster] == size]

    def pattern_of(together: list[int]) -> Pattern | None:
        values = rows[:, together]
        dealt = values[np.lexsort((*values.T, cluster))].reshape(-1, size, len(together))
        return Pattern(together, dealt[0].tolist()) if (dealt == dealt[0]).all() else None

    found: list[Pattern] = []
    for j in columns:
        if np.ptp(rows[:, j]) > 0 and (alone := pattern_of([j])):
            for k, other in enumerate(found):
                if joint := pattern_of([*other.columns, j]):
                    found[k] = joint
                    break
            else:
                found.append(alone)
    return found
