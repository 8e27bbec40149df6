"""Cases worked by hand."""

import numpy as np
import pytest

from survdiff.survival.cox import fit_cox
from survdiff.survival.curves import kaplan_meier
from survdiff.survival.risk_sets import RiskSets, number_at_risk

pytestmark = pytest.mark.quick


def test_a_patient_who_enters_at_an_event_time_is_not_yet_at_risk():
    time, event, entry = (
        np.array([2.0, 3, 5, 6]),
        np.array([True, False, True, False]),
        np.array([0.0, 0, 2, 5]),
    )
    sets = RiskSets(time, event, entry)
    assert sets.sizes.tolist() == number_at_risk(time, entry, np.array([2.0, 5])).tolist() == [2, 1]
    assert kaplan_meier(sets).values.tolist() == [0.5, 0]


def test_times_that_differ_by_rounding_error_are_ties():
    rng = np.random.default_rng(0)
    tenths, event, x = rng.integers(1, 8, 60), rng.random(60) < 0.7, rng.normal(size=(1, 60))
    summed = np.where(np.arange(60) % 2, tenths / 10, tenths * 0.1)
    assert len(np.unique(summed)) > len(np.unique(tenths))
    rough, exact = (RiskSets(time, event) for time in (summed, tenths / 10))
    assert rough.tied.tolist() == exact.tied.tolist()
    np.testing.assert_allclose(fit_cox(x, rough).coefficients, fit_cox(x, exact).coefficients)
