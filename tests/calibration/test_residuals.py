"""Score residuals of four patients, worked by hand.

With β = log 2, the patients with x = 1 have twice the risk. Both events fall on patients 1 and 3:

    time   risks at risk   dΛ    x̄
    1      2, 1, 1, 2      1/6   2/3
    3      1, 2            1/3   2/3
"""

import numpy as np
import pytest
import torch

from survdiff.calibration.cox_target import CoxRows
from survdiff.cohort.cohort import Cohort
from survdiff.cohort.outcome import Outcome
from survdiff.cohort.views import View
from survdiff.survival.design import Design
from survdiff.survival.terms import Factor

pytestmark = pytest.mark.quick

# x, time, status, entry
PATIENTS = np.array([[1, 1, 1, 0], [0, 2, 0, 0], [0, 3, 1, 0], [1, 4, 0, 0]], float)


def residuals_of(patients, entry=None):
    outcome = Outcome(time=1, event=2, entry=entry, censored=[0], causes=[[1]])
    design = Design([[Factor("power", 0)]], centres=[0], spreads=[1], strata=[], required=[0])
    return CoxRows(design, 1, View(outcome), Cohort.flat(torch.from_numpy(patients))).residuals(np.log([2]))


def test_patients_who_leave_at_an_event_or_after_the_last():
    first = (1 - 2 / 3) - 2 * (1 - 2 / 3) / 6
    third = (0 - 2 / 3) - (0 - 2 / 3) * (1 / 6 + 1 / 3)
    fourth = -2 * (1 - 2 / 3) * (1 / 6 + 1 / 3)
    assert residuals_of(PATIENTS)(PATIENTS)[0, [0, 2, 3]] == pytest.approx([first, third, fourth])


def test_the_hazard_is_spread_evenly_between_the_summarys_times():
    assert residuals_of(PATIENTS)(PATIENTS)[0, 1] == pytest.approx(-(0 - 2 / 3) * (1 / 6 + 1 / 3 / 2))


def test_a_patient_who_enters_at_an_event_was_not_at_risk_of_it():
    late = PATIENTS.copy()
    late[3, 3] = 1
    # The first row of the table becomes: risks 2, 1, 1; dΛ = 1/4; x̄ = 1/2.
    first, fourth = (1 - 1 / 2) - 2 * (1 - 1 / 2) / 4, -2 * (1 - 2 / 3) / 3
    assert residuals_of(late, entry=3)(late)[0, [0, 3]] == pytest.approx([first, fourth])


def test_an_incomplete_case_does_not_move_the_estimate():
    assert residuals_of(PATIENTS)(np.array([[np.nan, 3, 1, 0]])).tolist() == [[0]]
