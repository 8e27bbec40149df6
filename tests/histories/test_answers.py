"""Analyses of generated histories against those of the real ones.

A test of calibration starts from untrained networks and blind hazards, and must fail without it.
"""

import json
import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from tests.histories.studies import (
    INTERVAL_ROLES,
    VISIT_ROLES,
    illness_death_study,
    recurrent_study,
    visit_study,
    visits_as_intervals,
)

from economies import blind_hazards, untrained_histories
from efron import gaps
from helpers import assert_same_share
from survdiff import SurvDiff
from survdiff.storage.container import unpack

pytestmark = pytest.mark.filterwarnings("ignore::survdiff.DataWarning")
PATIENTS, DRAWN = 300, 9000
# Three standard deviations of the draw, the reference and the perturbation together, in real standard errors.
TOLERANCE = 3 * np.sqrt(PATIENTS / DRAWN + 1 / 48 + 4 / PATIENTS)


@untrained_histories()
@blind_hazards()
def with_and_without_calibration(real, **roles):
    return [
        SurvDiff(seed=1, steps=4, sampling_steps=3, calibrate=on).fit(real, **roles) for on in (True, False)
    ]


def drawn_from(models):
    return [model.sample(DRAWN, seed=1) for model in models]


def cox_gap(real, synthetic, formula, event=1):
    intervals = (table.assign(time=table.stop, status=table.status == event) for table in (real, synthetic))
    return gaps(*intervals, formula, entry_col="start").max()


def slope_gap(real, synthetic):
    seen, drawn = (
        (by.marker.last() - by.marker.first()).groupby(by.arm.first())
        for by in (real.groupby("id"), synthetic.groupby("id"))
    )
    return ((drawn.mean() - seen.mean()).abs() / seen.sem()).max()


def events(table):
    return table.groupby("id").status.sum()


@pytest.fixture(scope="module")
def visits():
    """The real visits, the calibrated model, its draw, and an uncalibrated draw."""
    real = visit_study(11, PATIENTS)
    models = with_and_without_calibration(real, **VISIT_ROLES, preserve="marker + arm + age + cluster(id)")
    return real, models[0], *drawn_from(models)


def test_the_current_markers_hazard_ratio_is_preserved(visits):
    real, model, *drawn = visits
    assert model.describe()["preserved"] == ["marker", "arm", "age"]
    calibrated, plain = (
        cox_gap(visits_as_intervals(real), visits_as_intervals(table), "marker + arm + age")
        for table in drawn
    )
    assert calibrated < TOLERANCE < plain


def test_each_arm_keeps_its_slope(visits):
    real, _, calibrated, plain = visits
    assert slope_gap(real, calibrated) < 2 < slope_gap(real, plain)


def test_training_alone_learns_the_slopes_the_schedule_and_the_missed_values():
    real = visit_study(11, PATIENTS)
    synthetic = SurvDiff(seed=1, calibrate=False).fit(real, **VISIT_ROLES).sample(DRAWN, seed=1)
    assert slope_gap(real, synthetic) < 2
    real, synthetic = (table[table.day > 0] for table in (real, synthetic))
    assert ((synthetic.day + 15) % 120 <= 30).mean() > 0.93  # a quarter of all days lie there
    assert_same_share(*(table.groupby("id").day.diff().dropna() > 180 for table in (real, synthetic)))
    assert_same_share(real.albumin.isna(), synthetic.albumin.isna())


def test_a_saved_model_gives_the_same_histories_and_holds_no_real_one(visits):
    real, model, *_ = visits
    again = pickle.loads(pickle.dumps(model))
    pd.testing.assert_frame_equal(again.sample(50, seed=3), model.sample(50, seed=3))
    assert again.describe()["rules"] == model.describe()["rules"]

    _, description, tensors = unpack(model.to_bytes())
    assert not {PATIENTS, len(real)} & {
        size for name, each in tensors.items() if name != "history" for size in each.shape
    }
    numbers = []
    json.loads(json.dumps(description["course"]), parse_float=lambda text: numbers.append(float(text)))
    extremes = np.r_[real.marker.nsmallest(2), real.marker.nlargest(2), real.day.max()]
    assert not np.isin(extremes, numbers).any()


@pytest.mark.quick
def test_recurrent_events_keep_their_model():
    real = recurrent_study(12, PATIENTS)
    drawn = drawn_from(with_and_without_calibration(real, **INTERVAL_ROLES))
    calibrated, plain = (cox_gap(real, table, "arm + severity") for table in drawn)
    # A frailty makes the true standard errors larger than these, by about a half.
    assert calibrated < 1.5 * TOLERANCE < plain


def test_a_default_fit_keeps_the_clustering_of_recurrent_events():
    real = recurrent_study(12, PATIENTS)
    synthetic = SurvDiff(seed=1).fit(real, **INTERVAL_ROLES).sample(DRAWN, seed=1)
    assert_same_share(events(real) == 0, events(synthetic) == 0, 1.5)
    assert_same_share(events(real) > 3, events(synthetic) > 3, 1.5)
    assert cox_gap(real, synthetic, "arm + severity") < 1.5 * TOLERANCE


def test_each_transition_keeps_its_model():
    def largest_gap(table):
        return max(
            cox_gap(real[real.relapsed == state], table[table.relapsed == state], "arm + age", event)
            for state, event in ((0, "relapse"), (0, "death"), (1, "death"))
        )

    real = illness_death_study(13, PATIENTS)
    calibrated, plain = map(largest_gap, drawn_from(with_and_without_calibration(real, **INTERVAL_ROLES)))
    assert calibrated < TOLERANCE < plain


@pytest.mark.usefixtures("economical")
@untrained_histories()
def test_a_covariate_that_flags_the_second_row_stays_in_the_default_model():
    table = illness_death_study(14, 150)
    table = table.assign(status=table.status == "death", relapsed=pd.Categorical(table.relapsed))
    model = SurvDiff(seed=1, steps=30, sampling_steps=3).fit(table, **INTERVAL_ROLES)
    assert model.describe()["models"][0]["terms"] == ["arm", "age", "relapsed"]


def test_a_study_that_follows_everyone_to_one_day_keeps_that_day_and_its_events():
    rng, rows = np.random.default_rng(0), []
    for patient in range(PATIENTS):
        edges = [0, *np.unique(rng.integers(1, 365, rng.poisson(3))), 365]
        rows += [(patient, patient % 2, start, stop, int(stop < 365)) for start, stop in pairwise(edges)]
    real = pd.DataFrame(rows, columns=["id", "arm", "start", "stop", "status"])
    drawn = drawn_from(with_and_without_calibration(real, **INTERVAL_ROLES))
    assert all((table.groupby("id").stop.max() == 365).all() for table in drawn)
    calibrated, plain = (
        abs(events(table).mean() - events(real).mean()) / events(real).sem() for table in drawn
    )
    assert calibrated < TOLERANCE < plain
