"""A finding in a cell of which the reference has a handful of rows is beyond any weights."""

from dataclasses import dataclass

import numpy as np
import torch

from survdiff.calibration.sample import Sample
from survdiff.calibration.selection import worth_matching
from survdiff.calibration.targets import MEAN_RIDGE, MeanTarget
from survdiff.cohort.cohort import Cohort

ROWS = 20_000


@dataclass(frozen=True)
class Columns:
    size: int

    def by_patient(self, cohort):
        return cohort.rows.T.float()


def test_a_cell_with_few_reference_rows_is_not_matched_however_far_off_it_is():
    rng, cells = np.random.default_rng(0), np.array([ROWS, 500, 5, 0])
    influences = (
        rng.normal(size=(ROWS, 4)) * (np.arange(ROWS)[:, None] < cells) * np.sqrt(ROWS / cells.clip(1))
    )
    cohort = Cohort.flat(torch.from_numpy(influences))
    offered = MeanTarget(Columns(4), np.full(4, 10 / np.sqrt(ROWS)), np.eye(4), MEAN_RIDGE)
    chosen = worth_matching([], [offered], np.ones(4), Sample(cohort, cohort))
    assert chosen.tolist() == [True, True, False, False]
