"""Analyses of generated histories, by lifelines, against those of the real ones."""

import json
import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxTimeVaryingFitter
from tests.histories.studies import (
    INTERVAL_ROLES,
    VISIT_ROLES,
    illness_death_study,
    recurrent_study,
    visit_study,
    visits_as_intervals,
)

from helpers import assert_same_share
from survdiff import SurvDiff
from survdiff.storage.container import unpack

pytestmark = pytest.mark.filterwarnings("ignore::survdiff.DataWarning")
PATIENTS, DRAWN = 300, 9000
# Three standard deviations of the draw, the reference and the perturbation together, in real standard errors.
TOLERANCE = 3 * np.sqrt(PATIENTS / DRAWN + 1 / 48 + 4 / PATIENTS)


def cox(table, event, columns):
    # Coarse times keep lifelines quick. Both tables get the same ones.
    rows = (
        table[columns]
        .assign(start=table.start // 20, stop=table.stop // 20, event=event)
        .query("start < stop")
    )
    fit = CoxTimeVaryingFitter().fit(rows, event_col="event")
    return fit.params_, fit.standard_errors_


def assert_same_answer(analysis, real, synthetic, tolerance=TOLERANCE):
    (estimate, error), (drawn, _) = analysis(real), analysis(synthetic)
    assert (np.abs(drawn - estimate) / error).max() < tolerance


@pytest.fixture(scope="module")
def visits():
    real = visit_study(11, PATIENTS)
    model = SurvDiff(seed=1).fit(real, **VISIT_ROLES, preserve="marker + arm + age + cluster(id)")
    return real, model, model.sample(DRAWN, seed=1)


def test_the_current_markers_hazard_ratio_is_preserved(visits):
    def analysis(table):
        rows = visits_as_intervals(table)
        return cox(rows, rows.status, ["marker", "arm", "age"])

    real, model, synthetic = visits
    assert model.describe()["preserved"] == ["marker", "arm", "age"]
    assert_same_answer(analysis, real, synthetic)


def test_each_arm_keeps_its_slope(visits):
    def analysis(table):
        by = table.groupby("id")
        change = (by.marker.last() - by.marker.first()).groupby(by.arm.first())
        return change.mean(), change.sem()

    assert_same_answer(analysis, visits[0], visits[2], 2)


def test_visits_keep_their_schedule_and_missed_values(visits):
    real, _, synthetic = (
        table[table.day > 0] if isinstance(table, pd.DataFrame) else table for table in visits
    )
    assert ((synthetic.day + 15) % 120 <= 30).mean() > 0.93  # a quarter of all days lie there
    assert_same_share(*(table.groupby("id").day.diff().dropna() > 180 for table in (real, synthetic)))
    assert_same_share(real.albumin.isna(), synthetic.albumin.isna())


def test_a_saved_model_gives_the_same_histories_and_holds_no_real_one(visits):
    real, model, _ = visits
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


def test_recurrent_events_keep_their_model_and_their_clustering():
    real = recurrent_study(12, PATIENTS)
    synthetic = SurvDiff(seed=1).fit(real, **INTERVAL_ROLES).sample(DRAWN, seed=1)
    # A frailty makes the true standard errors larger than these, by about a half.
    assert_same_answer(lambda t: cox(t, t.status, ["arm", "severity"]), real, synthetic, 1.5 * TOLERANCE)
    events, drawn = (table.groupby("id").status.sum() for table in (real, synthetic))
    assert_same_share(events == 0, drawn == 0, 1.5)
    assert_same_share(events > 3, drawn > 3, 1.5)


def test_each_transition_keeps_its_model():
    real = illness_death_study(13, PATIENTS)
    synthetic = SurvDiff(seed=1).fit(real, **INTERVAL_ROLES).sample(DRAWN, seed=1)
    for state, event in ((0, "relapse"), (0, "death"), (1, "death")):
        tables = (table[table.relapsed == state] for table in (real, synthetic))
        assert_same_answer(lambda t, event=event: cox(t, t.status == event, ["arm", "age"]), *tables)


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
    synthetic = SurvDiff(seed=0).fit(real, **INTERVAL_ROLES).sample(DRAWN, seed=0)
    assert (synthetic.groupby("id").stop.max() == 365).all()
    seen, drawn = (table.groupby("id").status.sum() for table in (real, synthetic))
    assert abs(drawn.mean() - seen.mean()) < TOLERANCE * seen.sem()
