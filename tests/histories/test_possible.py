"""What holds of every history by construction, and so of a barely trained model's too."""

import numpy as np
import pandas as pd
import pytest
from tests.histories.studies import (
    INTERVAL_ROLES,
    VISIT_ROLES,
    illness_death_study,
    recurrent_study,
    visit_study,
)

from economies import untrained_histories
from helpers import quick_fit
from survdiff import DataError

pytestmark = pytest.mark.filterwarnings("ignore::survdiff.DataWarning")


@pytest.fixture(autouse=True, scope="module")
def _barely_trained():
    with untrained_histories():
        yield


def change(table, name):
    return table.groupby("id")[name].diff().dropna()


def is_last(table):
    return ~table.id.duplicated(keep="last")


@pytest.fixture(scope="module")
def visits():
    table, rng = visit_study(1, 200), np.random.default_rng(1)
    enrolled = pd.Timestamp("2019-01-01") + pd.to_timedelta(table.id * 37 % 400, "D")
    table = table.assign(
        site=np.array(["north", "south", "west"])[table.id % 3],
        date=enrolled + pd.to_timedelta(table.day, "D"),
        dose=pd.Series(rng.integers(0, 40, len(table))).groupby(table.id).cumsum(),
        ward=np.where(table.groupby("id").marker.cummax() > 1, "acute", "general"),
        creatinine=(table.albumin * 2 + rng.integers(30, size=len(table))),
        height=1.5 + table.id % 40 / 100,
        weight=rng.normal(75, 9, len(table)).round(1),
        sample=[f"S{row}" for row in table.index],
    )
    table["bmi"] = (table.weight / table.height**2).round(1)
    return table, quick_fit(table, **VISIT_ROLES, ids="sample")


@pytest.mark.parametrize("censor_at", [None, 400])
@pytest.mark.quick
def test_visits_are_possible(visits, censor_at):
    real, model = visits
    table = model.sample(300, seed=1, censor_at=censor_at)
    assert table.dtypes.equals(real.dtypes)
    assert table.id.nunique() == 300
    assert (table.groupby("id")[["arm", "age", "site", "height", "time", "status"]].nunique() == 1).all(
        axis=None
    )
    assert (change(table, "day") > 0).all()
    assert (table.day <= table.time).all()
    assert (table.groupby("id").day.first() == 0).all()
    assert (change(table, "dialysis") >= 0).all()
    assert (change(table, "dose") >= 0).all()
    assert (change(table.assign(acute=(table.ward == "acute") * 1), "acute") >= 0).all()
    assert (change(table, "date").dt.days == change(table, "day")).all()
    assert table.albumin.isna().any()
    assert table.albumin.isna().equals(table.creatinine.isna())
    assert (table.bmi - table.weight / table.height**2).abs().max() < 0.051
    assert table.time.max() <= (censor_at or real.time.max())


@pytest.mark.quick
def test_censor_at_keeps_a_visit_on_the_day_itself(visits):
    free, cut = (visits[1].sample(300, seed=1, censor_at=end) for end in (None, 120))
    assert (free.day == 120).any()
    assert cut.day.tolist() == free.day[free.day <= 120].tolist()


def test_identifiers_are_fresh_for_each_patient_or_row(visits):
    real, model = visits
    table = model.sample(seed=1)
    assert table.id.nunique() == real.id.nunique()
    assert table["sample"].is_unique
    assert not table.id.isin(real.id).any()
    assert not table["sample"].isin(real["sample"]).any()


def test_given_fixes_each_patient_in_order(visits):
    wanted = pd.DataFrame({"arm": [1, 0, 0, 1] * 5, "age": range(40, 60)})
    table = visits[1].sample(given=wanted, seed=1, censor_at=np.arange(200, 220))
    patients = table.drop_duplicates("id").reset_index(drop=True)
    pd.testing.assert_frame_equal(patients[["arm", "age"]], wanted)
    assert (patients.time <= np.arange(200, 220)).all()
    with pytest.raises(DataError, match=r"'marker' varies within a patient.*baseline columns only"):
        visits[1].sample(given={"marker": 0.5})


def test_no_patients_give_an_empty_table(visits):
    assert visits[1].sample(0).dtypes.equals(visits[0].dtypes)


def test_rows_in_any_order_give_the_same_model():
    table = visit_study(2, 120)
    shuffled = table.sample(frac=1, random_state=0)
    first, second = (quick_fit(each, **VISIT_ROLES).sample(seed=1) for each in (table, shuffled))
    pd.testing.assert_frame_equal(first, second)


def test_planned_days_and_a_closing_visit_are_kept():
    table = visit_study(3, 150)
    table = table.assign(day=(table.day / 120).round().astype(int) * 120).query("day < time")
    closing = table[is_last(table) & (table.status == 0)]
    table = pd.concat([table, closing.assign(day=closing.time)])
    drawn = quick_fit(table, **VISIT_ROLES).sample(400, seed=1)
    assert (drawn.day == drawn.time).any()
    assert ((drawn.day % 120 == 0) | (drawn.day == drawn.time)).all()
    assert (change(drawn, "day") > 0).all()


@pytest.mark.parametrize("censor_at", [None, 200])
@pytest.mark.quick
def test_intervals_chain_with_their_time_off_risk(censor_at):
    real = recurrent_study(4, 200, days_off_risk=10)
    real = real.assign(episode=real.groupby("id").cumcount() + 1, length=real.stop - real.start)
    table = quick_fit(real, **INTERVAL_ROLES).sample(400, seed=1, censor_at=censor_at)
    assert (table.start < table.stop).all()
    assert set((table.start - table.groupby("id").stop.shift()).dropna()) == {10}
    assert (table.status[~is_last(table)] == 1).all()
    assert table.episode.equals(table.groupby("id").cumcount() + 1)
    assert table.length.equals(table.stop - table.start)
    assert table.stop.max() <= (censor_at or real.stop.max())
    assert not table.status[table.stop == censor_at].mean() > 0.1


@pytest.mark.quick
def test_only_the_cohorts_transitions_occur():
    real = illness_death_study(5, 200)
    real = real.assign(end=real.groupby("id").stop.transform("max"))
    model = quick_fit(real, **INTERVAL_ROLES)

    def paths(table):
        return set(table.astype({"status": str}).groupby("id").status.agg(tuple))

    for table in (model.sample(600, seed=1), model.sample(600, seed=1, censor_at=500.5)):
        assert paths(table) - {("relapse",)} == paths(real)
        assert table.relapsed.equals(table.groupby("id").cumcount())
        assert table.end.equals(table.groupby("id").stop.transform("max"))
        assert table.start[table.relapsed == 1].equals(table.stop.shift(fill_value=0)[table.relapsed == 1])
    assert model.describe()["transitions"] == [[None, "relapse"], [None, "death"], ["relapse", "death"]]


def test_follow_up_that_ends_at_the_third_event_does_so():
    real = recurrent_study(6, 250).groupby("id").head(3)
    real = real[
        ~real.id.isin(real.id[is_last(real) & (real.status == 1) & (real.groupby("id").cumcount() < 2)])
    ]
    table = quick_fit(real, **INTERVAL_ROLES).sample(500, seed=1)
    by_patient = table.groupby("id").status
    assert by_patient.size().max() == 3
    assert set(by_patient.size()[by_patient.last() == 1]) == {3}


def test_a_second_event_flag_ends_only_last_rows():
    real = recurrent_study(7, 200)
    real["died"] = (is_last(real) & (real.id % 3 == 0)).astype(int)
    model = quick_fit(real, **INTERVAL_ROLES)
    table, cut = model.sample(400, seed=1), model.sample(400, seed=1, censor_at=150)
    assert table.died.sum() == table.died[is_last(table)].sum() > 50
    assert cut.died.sum() == 0


def test_a_transition_of_two_patients_is_neither_stored_nor_drawn():
    real = illness_death_study(8, 200)
    twice = real[(real.relapsed == 1) & (real.stop - real.start > 2)].head(2)
    again = twice.assign(
        stop=twice.start + 1, status=pd.Categorical(["relapse"] * 2, real.status.cat.categories)
    )
    real.loc[twice.index, "start"] += 1
    with pytest.warns(UserWarning, match="1 kinds? of transition that fewer than 5"):
        model = quick_fit(pd.concat([real, again]), **INTERVAL_ROLES)
    assert ["relapse", "relapse"] not in model.describe()["transitions"]
    assert model.sample(500, seed=1).groupby("id").size().max() == 2


@pytest.mark.parametrize("censor_at", [None, 300])
def test_constant_columns_that_tell_of_the_rows_are_borne_out(censor_at):
    illness, recurrent = illness_death_study(9, 200), recurrent_study(9, 200)
    illness["relapse_day"] = (
        illness.stop.where(illness.status == "relapse").groupby(illness.id).transform("max")
    )
    table = quick_fit(illness, **INTERVAL_ROLES).sample(400, seed=1, censor_at=censor_at)
    relapse_day = table.stop.where(table.status == "relapse").groupby(table.id).transform("max")
    assert relapse_day.notna().mean() > 0.1
    assert relapse_day.equals(table.relapse_day)

    recurrent["infections"] = recurrent.groupby("id").status.transform("sum")
    table = quick_fit(recurrent, **INTERVAL_ROLES).sample(400, seed=1, censor_at=censor_at)
    assert table.infections.equals(table.groupby("id").status.transform("sum"))
