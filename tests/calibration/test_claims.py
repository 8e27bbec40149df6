"""What a model claims is measured on its output, so a fault planted after calibration must show."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter

from survdiff import DataWarning, SurvDiff
from survdiff.calibration.solving import calibrate
from survdiff.calibration.tilt import Tilt
from survdiff.model import from_bytes

SIZE = 300


@pytest.fixture(scope="module")
def real():
    rng = np.random.default_rng(3)
    arm, age = rng.integers(2, size=SIZE), rng.normal(60, 9, SIZE).round()
    event, end = rng.exponential(500 * np.exp(0.7 * arm - 0.04 * (age - 60))), rng.uniform(300, 1800, SIZE)
    return pd.DataFrame(
        {"arm": arm, "age": age, "time": np.ceil(np.minimum(event, end)), "status": 1 * (event < end)}
    )


def true_gaps(real, model):
    """By lifelines, on rows that the fit never saw."""
    ours, theirs = (
        CoxPHFitter().fit(rows, "time", "status") for rows in (real, model.sample(30 * SIZE, seed=5))
    )
    return ((theirs.params_ - ours.params_) / ours.standard_errors_).abs()


def test_a_sound_model_is_called_preserved_and_is(real):
    model = SurvDiff(seed=1).fit(real, "time", "status")
    said = model.describe()
    assert said["preserved"] == ["arm", "age"]
    assert said["checked"] == {"rows": 8000, "within": 0.5}
    assert "effect of age" in said["findings"]["kept"]
    assert from_bytes(model.to_bytes()).describe()["checked"] == said["checked"]
    assert true_gaps(real, model).max() < 0.5 + 30**-0.5


class FaultyTilt(Tilt):
    """It also drops most of the treated who die early."""

    def acceptance(self, cohort):
        arm, _, time, status = cohort.rows.T
        return super().acceptance(cohort) * (1 - 0.6 * ((arm == 1) & (status == 1) & (time < 400)))


def test_a_fault_in_the_fitted_model_is_given_with_its_gap(real):
    def faulty(*arguments):
        tilt, claims = calibrate(*arguments)
        return FaultyTilt(**vars(tilt)), claims

    with mock.patch("survdiff.fitting.calibrating.calibrate", faulty), pytest.warns(DataWarning) as heard:
        model = SurvDiff(seed=1).fit(real, "time", "status")
    said = model.describe()
    assert "arm" in said["not_preserved"]
    assert (
        "effect of arm is 1" in said["findings"]["not_kept"]
        or "effect of arm is 0" in said["findings"]["not_kept"]
    )
    assert said["gaps"]["arm"] == pytest.approx(true_gaps(real, model).arm, abs=3 * (2 / 27) ** 0.5)
    assert any(f"'arm' ({said['gaps']['arm']:g} standard errors off)" in str(each.message) for each in heard)
