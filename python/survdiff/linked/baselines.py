"""Baseline values that the patients' table repeats, as a trial's does for its laboratory tests."""

from dataclasses import dataclass

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.limits import SMALLEST_COHORT
from survdiff.linked.patients import Patients
from survdiff.linked.rows import BASELINES, baseline_rows

REPEATED = 0.9  # of baseline values; the two tables are often cleaned apart, and chance gives far fewer


@dataclass(frozen=True)
class Repeat:
    series: int
    column: int  # of the patients
    definition: int  # among `BASELINES`

    def overwrite(self, courses: np.ndarray, visits: Cohort, patients: Patients) -> None:
        """`courses` are by course, visit and series, and all have the same gaps."""
        rows = _baselines(visits, courses[0, :, self.series], self.definition)
        values = patients.values[visits.owner[rows], self.column]
        courses[:, rows[~np.isnan(values)], self.series] = values[~np.isnan(values)]


def find_repeats(visits: Cohort, measured: np.ndarray, patients: Patients) -> list[Repeat]:
    found = []
    for k, column in enumerate(measured.T):
        for definition in range(len(BASELINES)):
            rows = _baselines(visits, column, definition)
            theirs = patients.values[visits.owner[rows]]
            equal, known = (theirs == column[rows, None]).sum(axis=0), (~np.isnan(theirs)).sum(axis=0)
            matches = np.flatnonzero((equal >= REPEATED * known) & (equal >= SMALLEST_COHORT))
            # Two columns that are mostly zero agree by chance.
            if len(matches) and np.mean(column[rows] == np.median(column[rows])) <= 0.5:
                found.append(Repeat(k, int(matches[0]), definition))
                break
    return found


def _baselines(visits: Cohort, values: np.ndarray, definition: int) -> np.ndarray:
    return baseline_rows(visits.owner, visits.rows[:, 0], ~np.isnan(values), definition)
