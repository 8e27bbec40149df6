"""The patient, and not the row, is the unit of what a margin stores."""

import numpy as np

from survdiff.linked.margins import learn_margin


def test_a_value_that_one_patient_repeats_is_not_kept():
    rng = np.random.default_rng(0)
    heights, owner = rng.normal(170, 10, 60).round(3), np.arange(60).repeat(30)
    drawn = learn_margin(heights[owner], owner, rng).quantile(rng.random(5000))
    # 60 of some 30,000 possible values, which chance gives to one draw in 400.
    assert np.isin(drawn, heights).mean() < 0.02


def test_one_patients_extreme_rows_do_not_widen_the_range():
    rng = np.random.default_rng(0)
    owner = np.arange(100).repeat(10)
    values = rng.normal(30, 5, 1000) + 500 * (owner == 0)
    assert learn_margin(values.round(1), owner, rng).quantile(np.array([1.0]))[0] < 50
