"""How far the reference rows' means lie from the generator's, as told by new outcomes for the same rows."""

from collections.abc import Iterable

import numpy as np

from survdiff.calibration.targets import Features
from survdiff.findings.estimating import CHUNK_ROWS, Influence, mean_over
from survdiff.findings.influence import CoxInfluence, Spells
from survdiff.runtime.cores import chunks, in_order


def reference_errors(
    features: list[Features], reference: np.ndarray, redraws: Iterable[np.ndarray]
) -> list[np.ndarray]:
    """Each feature's mean over the reference, less its mean over the reference and all its redraws."""
    gaps = [_Gap(each, reference) for each in features]
    tables = 1
    for table in redraws:
        same = [np.array_equal(*pair, equal_nan=True) for pair in zip(table.T, reference.T, strict=True)]
        for gap in gaps:
            gap.add(table, same)
        tables += 1
    return [gap.total() / tables for gap in gaps]


class _Gap:
    """The sum over redraws of the reference's mean less theirs.

    Where only the follow-up differs, an influence is found once, from the summed differences in follow-up.
    """

    def __init__(self, features: Features, reference: np.ndarray) -> None:
        self.features, self.reference, self.chunks = features, reference, chunks(len(reference), CHUNK_ROWS)
        self.means: list[np.ndarray] = []
        self.spells, self.summed = [np.zeros(1, np.float32)] * len(self.chunks), 0

    def add(self, table: np.ndarray, same: list[bool]) -> None:
        features = self.features
        if not (isinstance(features, Influence) and all(same[each.column] for each in features.variables)):
            self.means.append(mean_over(table, features))
        elif isinstance(features, CoxInfluence):
            spells = in_order(lambda rows: np.array(features.spells(table[rows])), self.chunks)
            self.spells = [total + own for total, own in zip(self.spells, spells, strict=True)]
            self.summed += 1

    def total(self) -> np.ndarray:
        features, total = self.features, np.zeros(self.features.size)
        if self.means:
            total += len(self.means) * mean_over(self.reference, features) - np.sum(self.means, 0)
        if self.summed:
            total += np.sum(list(in_order(self._gap_in, range(len(self.chunks)))), 0, float) / len(
                self.reference
            )
        return total

    def _gap_in(self, chunk: int) -> np.ndarray:
        assert isinstance(self.features, CoxInfluence)
        values = self.reference[self.chunks[chunk]]
        gap = self.summed * np.array(self.features.spells(values)) - self.spells[chunk]
        return self.features.given(values, Spells(*gap)).sum(1)
