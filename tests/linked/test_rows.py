"""What every drawn study obeys, however well its patients were learnt."""

import numpy as np
import pandas as pd
import pytest
from tests.linked.studies import beside_patients, grades, hospital, only, quick_study

from benchmarks import adam
from economies import few_fresh_patients
from helpers import quick_fit
from survdiff import DataWarning, Table
from survdiff.model import from_bytes

RULES = ["mean == round((sbp + 2 * dbp) / 3)", "labs.value < 33 or arm == 1"]


@pytest.fixture(scope="module")
def real():
    study = hospital()
    labs = beside_patients(study, "labs")
    return study | {"labs": study["labs"][(labs.value < 33) | (labs.arm == 1)]}


@pytest.fixture(scope="module")
def fitted(real):
    return quick_study(real, require=RULES)


@pytest.fixture(scope="module")
def drawn(fitted):
    return fitted.sample(1000, seed=0)


def assert_within_follow_up(study):
    for name, columns in {
        "labs": ["day"],
        "events": ["start", "stop"],
        "stays": ["admitted", "left"],
    }.items():
        rows = beside_patients(study, name)
        assert len(rows) == len(study[name]) > 0
        assert not rows[columns].gt(rows.time, axis=0).any(axis=None)


def rare_terms(study):
    patients = study["events"].groupby("term", observed=True).id.nunique()
    assert (patients < 5).sum() > 20
    return set(patients.index[patients < 5])


@pytest.mark.quick
def test_a_table_without_times_comes_back_under_new_keys_that_join():
    real = only(hospital(100), "history")
    drawn = quick_study(real).sample(300, seed=0)
    assert list(drawn) == ["patients", "history"]
    assert set() < set(drawn["history"].id) < set(drawn["patients"].id) - set(real["patients"].id)
    assert not drawn["history"].duplicated().any()


def test_columns_and_types_come_back_even_with_no_patient(real, fitted, drawn):
    for study in (drawn, fitted.sample(0)):
        assert list(study) == list(real)
        for name, table in real.items():
            pd.testing.assert_series_equal(study[name].dtypes.astype(str), table.dtypes.astype(str))


def test_rows_lie_within_follow_up(drawn):
    assert_within_follow_up(drawn)
    events = beside_patients(drawn, "events")
    assert (events.stop.dropna() >= events.start[events.stop.notna()]).all()
    # Events last 25 days on average, so those of the last five days mostly go on, and hardly any earlier one.
    ongoing = events.stop.isna().groupby(np.digitize(events.time - events.start, [5, 150])).mean()
    assert ongoing[0] > 0.7
    assert ongoing[2] < 0.05


def test_each_test_has_its_own_unit_range_and_grades(drawn):
    labs = drawn["labs"]
    assert (labs.unit == labs.test.map({"HGB": "g/dL", "ALT": "U/L"})).all()
    assert labs.value[labs.test == "HGB"].between(9, 17).all()
    assert (labs.grade == grades(labs)).all()


def test_found_rules_hold(drawn):
    vitals, stays = drawn["vitals"], drawn["stays"]
    assert (vitals.dbp < vitals.sbp).all()
    assert (vitals.groupby("id").cuff.nunique() == 1).all()
    assert not (stays.admitted < stays.groupby("id").left.shift()).any()
    first = beside_patients(drawn, "labs").query("test == 'HGB' and day == 0")
    assert (first.value == first.hgb).all()


def test_declared_rules_hold_and_are_listed(fitted, drawn):
    vitals, labs = drawn["vitals"], beside_patients(drawn, "labs")
    assert (vitals["mean"] == ((vitals.sbp + 2 * vitals.dbp) / 3).round()).all()
    assert labs.value[labs.arm == 0].max() < 33 < labs.value[labs.arm == 1].max()
    assert f"{RULES[1]}, as declared" in fitted.describe()["tables"]["labs"]["rules"]


def test_censor_at_and_given_reach_every_table(fitted):
    study = fitted.sample(300, seed=0, censor_at=200, given={"arm": 1})
    assert study["patients"].time.max() == 200
    assert (study["patients"].arm == 1).all()
    assert_within_follow_up(study)
    assert (study["events"].term == "Rash").mean() > 0.6


def test_rare_terms_are_pooled_and_the_summary_says_so(real, fitted, drawn):
    assert set(drawn["events"].term.cat.categories) == {*real["events"].term, "(other)"} - rare_terms(real)
    assert (drawn["events"].term == "(other)").any()
    assert "come back together as '(other)'" in repr(fitted)


def test_the_file_gives_the_same_study_and_holds_no_key_or_rare_term(real, fitted, drawn):
    payload = fitted.to_bytes()
    assert b"Nausea" in payload
    assert not any(text in payload for text in (b"P-7", *(f'{each}"'.encode() for each in rare_terms(real))))
    for name, table in from_bytes(payload, "cpu").sample(1000, seed=0).items():
        pd.testing.assert_frame_equal(table, drawn[name])


def test_rows_before_a_delayed_entry_are_kept():
    real = only(hospital(), "vitals")
    real["patients"] = real["patients"].assign(entry=lambda x: x.time * (x.index % 9) // 10)
    drawn = quick_study(real, entry="entry", rules=False).sample(300, seed=0)
    assert (drawn["vitals"].day == 0).sum() == 300


def test_a_stop_after_follow_up_is_read_as_ongoing():
    real = only(hospital(), "events")
    real["events"] = real["events"].drop(columns="length").fillna({"stop": 900})
    with pytest.warns(DataWarning, match="Table 'events': Column 'stop' is after the end"):
        events = beside_patients(quick_study(real).sample(500, seed=0), "events")
    assert events.stop.isna().any()
    assert not (events.stop > events.time).any()


def test_clusters_and_weights_come_back_beside_linked_tables():
    real = only(hospital(100), "history")
    real["patients"] = real["patients"].assign(site=np.arange(100) % 10, w=lambda x: 1.0 + x.arm)
    real["history"] = real["history"].merge(real["patients"][["id", "site"]])
    drawn = quick_study(real, cluster="site", weights="w").sample(seed=0)
    rows = beside_patients(drawn, "history")
    assert (rows.site_x == rows.site_y).all()
    assert set(rows.site_x).isdisjoint(range(10))
    assert set(rows.w) == {1, 2}


@pytest.mark.filterwarnings("ignore::survdiff.DataWarning")
@few_fresh_patients()
def test_an_adam_study_keeps_its_derived_columns():
    real = adam.adam_study(150, terms=30)
    tables = {
        "adae": Table(real["adae"], time="ASTDT"),
        "adlb": Table(real["adlb"], time="ADT", by="PARAMCD"),
    }
    model = quick_fit(real["patients"], "AVAL", "CNSR", censored=1, patient="USUBJID", tables=tables)
    assert {
        rule: rows for rule, rows in adam.impossible_rows(model.sample(400, seed=0)).items() if rows
    } == {}
