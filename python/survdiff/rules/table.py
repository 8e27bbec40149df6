"""The real rows as the searches for rules see them."""

from collections.abc import Sequence

import numpy as np

from survdiff.cohort.outcome import Outcome
from survdiff.columns.codecs import Codec
from survdiff.columns.precision import learn_precision
from survdiff.limits import SMALLEST_GROUP

PROFILED_ROWS = 20_000  # enough to show what one row in a thousand does
SCREENED_COMPARISONS = 2**28  # keeps a wide table's screening to about a second
FEWEST_SCREENED, MOST_SCREENED = 200, 5000  # rows: fewer show no rule, and more show no further ones


class Table:
    def __init__(
        self, codecs: list[Codec], outcome: Outcome, values: np.ndarray, skipped: Sequence[int] = ()
    ) -> None:
        self.codecs, self.outcome, self.values, self.patients = codecs, outcome, values, len(values)
        self._shuffled = np.random.default_rng(0).permutation(len(values))
        ordered = np.sort(self.some(PROFILED_ROWS), 0)
        filled = (~np.isnan(ordered)).sum(0)
        self.distinct = (np.diff(ordered, axis=0) > 0).sum(0) + (filled > 0)
        self.varying = np.flatnonzero((self.distinct > 1) & (filled >= 2 * SMALLEST_GROUP)).tolist()
        self.varying = [j for j in self.varying if j not in skipped]
        self.numbers = [j for j in self.varying if codecs[j].kind != "label" and j != outcome.event]

    def some(self, most: int) -> np.ndarray:
        """At most so many rows, in no order."""
        return self.values[self._shuffled[:most]]

    def screened(self, pairs: int) -> np.ndarray:
        """As many rows as the time allows, in a first look at so many pairs of columns."""
        return self.some(int(np.clip(SCREENED_COMPARISONS // pairs, FEWEST_SCREENED, MOST_SCREENED)))

    def pair(self, first: int, second: int) -> tuple[np.ndarray, np.ndarray]:
        """Two columns, in the rows that have both."""
        a, b = self.values[:, first], self.values[:, second]
        known = ~np.isnan(a + b)
        return a[known], b[known]

    def step(self, column: int) -> float:
        values = self.values[:, column]
        return learn_precision(*np.unique(values[~np.isnan(values)], return_counts=True)).even.step
