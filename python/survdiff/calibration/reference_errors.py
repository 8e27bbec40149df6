"""How far the reference's means lie from the generator's, as told by new outcomes for the same patients."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from survdiff.calibration.targets import Features, in_chunks, mean_of
from survdiff.cohort.cohort import Cohort
from survdiff.findings.estimating import Influence
from survdiff.findings.influence import CoxInfluence
from survdiff.runtime.cores import in_order
from survdiff.runtime.tensors import on_host
from survdiff.survival.risk_sets import IntervalRisks


def reference_errors(
    features: list[Features], reference: Cohort, redraws: Iterable[Cohort]
) -> list[np.ndarray]:
    """Each feature's mean over the reference, less its mean over the reference and all its redraws."""
    gaps, tables = [_Gap(each, reference) for each in features], 1
    for table in redraws:
        same = torch.isclose(table.patients, reference.patients, 0, 0, equal_nan=True).all(0).tolist()
        for gap in gaps:
            gap.add(table, same)
        tables += 1
    return [gap.total() / tables for gap in gaps]


class _Gap:
    """The sum over redraws of the reference's mean less theirs.

    Where only the follow-up differs, an influence is found once, from the summed differences in follow-up.
    """

    def __init__(self, features: Features, reference: Cohort) -> None:
        self.features, self.reference = features, reference
        self.means: list[np.ndarray] = []
        self.summed, self.risks = 0, [reference.rows.new_zeros(1).float()] * len(in_chunks(reference))

    def add(self, table: Cohort, same: list[bool]) -> None:
        features = self.features
        if not (isinstance(features, Influence) and all(same[each.column] for each in features.variables)):
            self.means.append(mean_of(features, table))
        elif isinstance(features, CoxInfluence):
            drawn = in_order(self._risks_of, in_chunks(table))
            self.summed, self.risks = (
                self.summed + 1,
                [total + own for total, own in zip(self.risks, drawn, strict=True)],
            )

    def total(self) -> np.ndarray:
        total = np.zeros(self.features.size)
        if self.means:
            total += len(self.means) * mean_of(self.features, self.reference) - np.sum(self.means, 0)
        if self.summed:
            gaps = in_order(self._gap_in, zip(in_chunks(self.reference), self.risks, strict=True))
            total += np.sum(list(gaps), 0, float) / len(self.reference)
        return total

    def _risks_of(self, chunk: Cohort) -> Tensor:
        assert isinstance(self.features, CoxInfluence)
        risks = self.features.risks(chunk.patients)
        return torch.stack([risks.person_time, risks.failures])

    def _gap_in(self, pair: tuple[Cohort, Tensor]) -> np.ndarray:
        assert isinstance(self.features, CoxInfluence)
        gap = IntervalRisks(*(self.summed * self._risks_of(pair[0]) - pair[1]))
        return on_host(self.features.given(pair[0], gap).sum(1))
