"""The density test: are a patient's own numbers commoner in a release than the numbers around them?"""

import numpy as np

from survdiff.columns.codecs import MOST_CODES

WIDE = 0.05  # of the released rows on each side: enough for a steady density, and still local
NARROWER = 20  # so that the narrow window holds few patients but the one who is asked about
PRIOR_ROWS = 1.0  # added to both counts, so that an empty window is weak evidence in a small release


def density_scores(
    patients: np.ndarray,
    released: np.ndarray,
    patient_groups: np.ndarray | None = None,
    released_groups: np.ndarray | None = None,
) -> np.ndarray:
    """A score for each row of `patients`, higher for those whom the generator is likely to have seen.

    Both tables are (rows, columns) of numbers, with NaN for missing. Score members and others in one call.
    With groups, such as the status for the time column, a patient is set against the rows of the same group.
    """
    scores = np.zeros(len(patients))
    ours = np.zeros(len(patients)) if patient_groups is None else patient_groups
    theirs = np.zeros(len(released)) if released_groups is None else released_groups
    for values, drawn in zip(patients.T, released.T, strict=True):
        distinct = np.unique(values[~np.isnan(values)])
        for group in np.unique(ours) if len(distinct) > MOST_CODES else ():
            rows, around = (ours == group) & ~np.isnan(values), drawn[(theirs == group) & ~np.isnan(drawn)]
            if len(around):
                step = np.quantile(np.diff(distinct), 0.1, method="lower")
                scores[rows] += _excess(values[rows], np.sort(around), step)
    return scores


def _excess(values: np.ndarray, ordered: np.ndarray, step: float) -> np.ndarray:
    """The log of the rows in a narrow window, over those that a wide window leads one to expect."""

    def window(reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # It ends between two recorded values, so that rounding does not pass for a peak.
        reach = (np.floor(reach / step) + 0.5) * step
        return np.searchsorted(ordered, values + reach) - np.searchsorted(ordered, values - reach), reach

    rank = np.searchsorted(ordered, values) / len(ordered)
    low, high = (
        ordered[((rank + side).clip(0, 1) * (len(ordered) - 1)).astype(int)] for side in (-WIDE, WIDE)
    )
    reach = np.maximum((high - low) / 2, 2 * step)
    (many, wide), (few, narrow) = window(reach), window(reach / NARROWER)
    # A generator that keeps to the cohort's range never reaches a value beyond it.
    beyond = (values < ordered[0]) | (values > ordered[-1])
    return np.log((few + PRIOR_ROWS) / (many * narrow / wide + PRIOR_ROWS)) - beyond
