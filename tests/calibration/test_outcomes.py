"""Competing risks and delayed entry. The generator is undertrained, and must fail without calibration."""

from itertools import product

import numpy as np
import pytest

from economies import blind_hazards
from efron import gaps
from survdiff import SurvDiff
from trials import incidence, proportional_trial

SIZE, COPIES = 500, 30
NOISE = np.sqrt(1 / COPIES + 1 / 48 + 4 / SIZE)  # from the sample, the reference and the perturbation
UNDERTRAINED = {"seed": 1, "steps": 4, "sampling_steps": 2, "findings": False}


@blind_hazards()
def with_and_without_calibration(real, **roles):
    models = (SurvDiff(calibrate=on, **UNDERTRAINED) for on in (True, False))
    return [model.fit(real, "time", "status", **roles).sample(COPIES * SIZE, seed=1) for model in models]


@pytest.fixture(scope="module")
def competing():
    real, rng = proportional_trial(1, SIZE), np.random.default_rng(1)
    cause = np.where(rng.random(SIZE) < 0.25 + 0.4 * real.arm, "relapse", "death")
    real = real[["arm", "age", "time"]].assign(status=np.where(real.status == 1, cause, "alive"))
    return real, *with_and_without_calibration(real, censored="alive")


def test_each_cause_keeps_its_hazard_ratios(competing):
    errors = []
    for cause in ("relapse", "death"):
        real, *drawn = (table.assign(status=table.status == cause) for table in competing)
        errors.append([gaps(real, table, "arm + age").max() for table in drawn])
    calibrated, plain = np.max(errors, 0)
    assert calibrated < 3 * NOISE < plain


def test_each_cause_keeps_its_incidence_in_each_arm(competing):
    """Calibration matches each arm only through the hazard ratios, which leaves the cohort's noise out."""
    errors = []
    for cause, arm in product(("relapse", "death"), (0, 1)):
        real, *drawn = (incidence(t[t.arm == arm], cause, "alive", [5, 10, 20]) for t in competing)
        errors.append(np.abs(drawn - real).max(1) / np.sqrt(real * (1 - real) / (SIZE / 2)).max())
    calibrated, plain = np.max(errors, 0)
    assert calibrated < 2 < plain


def test_delayed_entry_keeps_the_hazard_ratios_of_the_age_scale():
    real = proportional_trial(2, SIZE, lambda x: 0.4 * x.marker - 0.5 * x.arm)
    real = real[["arm", "marker", "age", "status"]].assign(time=real.age + np.ceil(2 * real.time) / 2)
    drawn = with_and_without_calibration(real, entry="age")
    calibrated, plain = (gaps(real, table, "arm + marker", entry_col="age").max() for table in drawn)
    assert calibrated < 3 * NOISE < plain
    assert (drawn[0].age < drawn[0].time).all()
