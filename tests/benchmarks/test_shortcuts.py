"""The studies take shortcuts to save time. Each must give what the plain route gives."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from benchmarks.scoring import figures
from lifelines import CoxPHFitter

import survdiff
from benchmarks import coverage
from economies import few_resamples, small_transport
from trials import proportional_trial


def test_figures_are_those_of_evaluate():
    real, holdout = proportional_trial(0, 120), proportional_trial(1, 100)
    rows = proportional_trial(2, 20 * len(real), lambda x: 0.5 * x.arm)
    ours = figures(real, holdout, rows)
    by_copies = {
        1: ours.keys() - {"c_gap", "member_auc", "km_gap", "hr_error", "corr_error"},
        5: {"member_auc"},
        20: {"km_gap", "hr_error", "corr_error"},
    }
    for copies, names in by_copies.items():
        with few_resamples(), nullcontext() if "wasserstein" in names else small_transport():
            metrics = survdiff.evaluate(
                real, rows.head(copies * len(real)), "time", "status", holdout=holdout
            ).metrics
        assert {name: ours[name] for name in names} == pytest.approx({name: metrics[name] for name in names})


def test_the_coverage_study_fits_the_cox_model_of_lifelines():
    truth = coverage.TRUTH | coverage.UNPRESERVED
    trial = coverage.simulate(0, truth)
    ours, theirs = (
        coverage.cox(trial, list(truth)),
        CoxPHFitter().fit(coverage.with_products(trial), "time", "status"),
    )
    np.testing.assert_allclose(ours.params_, theirs.params_[list(truth)], atol=1e-4)
    np.testing.assert_allclose(ours.standard_errors_, theirs.standard_errors_[list(truth)], rtol=1e-4)


@pytest.mark.usefixtures("economical")
def test_dropping_the_tilt_gives_the_uncalibrated_model():
    trial = coverage.simulate(0, coverage.TRUTH)
    calibrated, plain = (
        survdiff.SurvDiff(seed=1, steps=30, calibrate=calibrate).fit(trial, "time", "status")
        for calibrate in (True, False)
    )
    pd.testing.assert_frame_equal(
        coverage.without_calibration(calibrated).sample(seed=2), plain.sample(seed=2)
    )
    assert not calibrated.sample(seed=2).equals(plain.sample(seed=2))
