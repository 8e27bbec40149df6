"""What in a cohort itself puts its patients at risk, whatever the generator."""

import math

import numpy as np
import pandas as pd
from scipy.special import ndtr

from survdiff.errors import warn

EXPOSED_AUC = 0.65  # clearly better than a guess, and reached only by tables that are wide for their size
FIGURES_PER_COLUMN = 3  # a mean, a spread and an effect: the least that a useful copy keeps
MOST_CHANCE_REPEATS = 0.01  # expected pairs of equal rows, below which a repeat is no coincidence


def warn_of_exposure(values: np.ndarray, channels: int) -> None:
    # The best test of membership from d averages of n patients (Sankararaman et al. 2009).
    auc = ndtr(math.sqrt(FIGURES_PER_COLUMN * channels / (2 * len(values))))
    if auc > EXPOSED_AUC:
        warn(
            f"The cohort has {channels} columns for only {len(values)} patients, so its own averages expose "
            "it: someone who holds a patient's record could tell from any faithful copy whether that "
            f"patient took part, with an AUC of about {auc:.2f}. Use fewer columns, or differential privacy."
        )
    hashes = row_hashes(values)
    if (repeats := int(hashes.duplicated().sum())) and repeats > _repeats_by_chance(values):
        warn(
            f"{repeats} rows repeat an earlier row in every column. A patient who is entered twice counts "
            "double, and is more exposed. Remove the repeats, unless they are different patients."
        )


def row_hashes(values: np.ndarray) -> pd.Series:
    return pd.util.hash_pandas_object(pd.DataFrame(np.nan_to_num(values, nan=np.inf) + 0.0), index=False)


def _repeats_by_chance(values: np.ndarray) -> float:
    """Generously, since columns that agree with each other make equal rows likelier than independent ones."""
    equal = [np.sum(pd.Series(column).value_counts(normalize=True, dropna=False) ** 2) for column in values.T]
    pairs = len(values) ** 2 / 2 * np.prod(np.sort(equal)[:8])
    return 0 if pairs < MOST_CHANCE_REPEATS else 20 * pairs + 3
