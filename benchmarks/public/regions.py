"""Synthetic patients of a kind that the real cohort clearly does not have."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np
import pandas as pd

from benchmarks.public.columns import Columns, as_columns, is_number, recorded

LEVEL = 0.05  # the chance of flagging any region, if both tables come from one population
CUTS = (0, 10, 30, 50, 70, 90, 100)  # percentiles; the ends make the real range a condition


def share_in_empty_regions(real: pd.DataFrame, rows: pd.DataFrame) -> float:
    """A region is one or two conditions. It is clearly empty if no real patient is in it, though it holds
    so many synthetic rows that chance would not have left it so, by Bonferroni's bound over all regions."""
    reference = as_columns(real, real)
    numbers = [name for name in real if is_number(real[name])]
    ours, theirs = (
        np.array(list(_conditions(table, reference, numbers)), np.float32)
        for table in (reference, as_columns(rows, real))
    )
    regions = len(ours) * (len(ours) + 1) / 2
    chance_of_none = (1 - (theirs @ theirs.T).astype(float) / len(rows)) ** len(real)
    empty = (ours @ ours.T == 0) & (chance_of_none < LEVEL / regions)
    involved = empty.any(0)
    met = theirs[involved]
    return float((empty[np.ix_(involved, involved)] @ met * met).any(0).mean())


def _conditions(table: Columns, real: Columns, numbers: list[str]) -> Iterator[np.ndarray]:
    for name, values in table.items():
        known = recorded(real[name])
        yield from (np.isnan(values), ~np.isnan(values))
        if name in numbers:
            for cut in np.unique(np.percentile(known, CUTS, method="nearest")):
                yield from (values < cut, values > cut)
        else:
            yield from (values == level for level in np.unique(known))
    for first, second in permutations(numbers, 2):
        yield table[first] > table[second]
