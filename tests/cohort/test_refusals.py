"""Bad input is named, with its cause and remedy."""

import io

import numpy as np
import pandas as pd
import pytest

from helpers import quick_fit
from survdiff import DataError, DataWarning, SurvDiff, limits

pytestmark = pytest.mark.quick

ROWS = np.arange(600)


def cycle(*labels):
    return np.resize(np.array(labels, dtype=object), len(ROWS))


@pytest.mark.parametrize(
    ("change", "roles", "message"),
    [
        ({"time": ROWS - 2}, {}, "'time' has 2 negative times"),
        ({"time": np.where(ROWS, 1, np.inf)}, {}, "'time' has 1 infinite"),
        ({"time": pd.Timestamp("2020")}, {}, "'time' must hold lengths"),
        ({"age": np.where(ROWS, 1, -np.inf)}, {}, "'age' has 1 infinite"),
        ({"status": 0}, {}, "'status' has no events"),
        ({"status": ROWS % 3}, {}, r"censored=\[0, 1\].*censored=0"),
        ({"status": cycle("dead", "alive")}, {}, "not clear which mean censored"),
        ({"status": cycle("dead", "alive")}, {"censored": "Alive"}, "'status' has no level 'Alive'"),
        ({}, {"censored": 9}, "never has the value 9"),
        ({}, {"time": "status", "event": "time"}, "swapped"),
        ({}, {"time": "Time"}, "'Time'.*Its columns are 'arm'.*Did you mean 'time'"),
        ({}, {"event": "time"}, "more than one"),
        ({}, {"ids": "patient"}, "'patient', named in ids"),
        ({}, {"order": ("age", "weight")}, "list of pairs"),
        ({}, {"order": [("weight", "age")]}, r"'weight' must come before 'age', but does not in \d+ rows"),
        ({}, {"order": [("stage", "age")]}, "cannot be compared"),
        ({}, {"order": [("age", "weight"), ("weight", "age")]}, "back to itself"),
        ({}, {"entry": "age"}, "'age' is not before 'time'"),
        ({"start": ROWS % 2 * ROWS, "time": ROWS + 1}, {"entry": "start"}, "several rows a patient"),
        ({"patient": ROWS // 2}, {"ids": "patient"}, "'patient'.*several rows a patient"),
        ({"visits": [[1, 2]] * 600}, {}, "'visits' holds list values"),
        ({"month": pd.period_range("2020", periods=600, freq="M")}, {}, "'month' holds period"),
        ({"code": ROWS % 2 + 2**60}, {}, "'code' has whole numbers of 16 digits"),
        ({"name": [f"P{row}" for row in ROWS]}, {}, "'name'.*ids='name'"),
        ({"name": pd.Categorical(ROWS)}, {}, "'name'.*ids='name'"),
        (
            {"crp": [f"{row // 10},{row % 10}" for row in ROWS]},
            {},
            "'crp' holds numbers as text, such as '0,0'",
        ),
        ({"crp": cycle("<0.1", *map(str, range(20)))}, {}, "'crp' holds numbers as text, such as '<0.1'"),
        ({"crp": cycle("n/a", 1.5, 2.5)}, {}, "'crp' holds numbers as text, such as 'n/a'"),
        ({"dose": cycle("0,5", "1,5")}, {}, "'dose' holds numbers as text"),
        ({"seen": cycle("2020-01-31", "2021-02-01")}, {}, "'seen' holds dates.*'2020-01-31'"),
        ({"seen": cycle("31.01.2020", "01.02.2021")}, {}, "'seen' holds dates"),
        ({"seen": cycle("31JAN2020", "Feb 1, 2021")}, {}, "'seen' holds dates"),
        ({"seen": cycle("09JUL2020:00:00:00", "01FEB2021:13:00:00")}, {}, "'seen' holds dates"),
        ({"seen": cycle("Thursday, July 09, 2020", "Monday, May 4, 2020")}, {}, "'seen' holds dates"),
        ({"seen": cycle("2020年07月09日", "2021年1月2日")}, {}, "'seen' holds dates"),
        ({"mass": cycle("76.5kg", "80.1kg")}, {}, "'mass' holds numbers as text"),
        ({"cells": cycle("9.0 x10^9/L", "4.2 x10^9/L")}, {}, "'cells' holds numbers as text"),
        ({"record": [f"{row:010}" for row in ROWS]}, {}, "'record'.*ids='record'"),
        ({"status": pd.Categorical(cycle("", "alive", "dead"))}, {}, "not clear which mean censored"),
        ({"sex": cycle("Male", "male ", "female")}, {}, "'sex'.*case, spaces.*'Male', 'male '"),
        ({"grade": cycle("l\u00e9ger", "le\u0301ger", "grave")}, {}, "'grade'.*case, spaces"),
        ({"group": cycle("Control", "Control.", "Treated")}, {}, "'group'.*'Control', 'Control.'"),
    ],
)
def test_refused(trial, change, roles, message):
    with pytest.raises(DataError, match=message):
        quick_fit(trial.assign(**change), **roles)


def test_one_error_lists_every_faulty_column_with_its_remedy(trial):
    faulty = {
        "time": (ROWS - 2, "Correct them"),
        "status": (cycle("dead", "alive"), "censored='alive'"),
        "age": (np.where(ROWS, 1, np.inf), "Replace them"),
        "name": ([f"P{row}" for row in ROWS], "ids='name'"),
        "sex": (cycle("Male", "male", "female"), "Unify"),
        "visits": ([[1, 2]] * 600, "leave the column out"),
        "patient": (ROWS // 2, "Name the identifier in patient"),
    }
    with pytest.raises(DataError, match="The table has 7 faults") as refusal:
        quick_fit(trial.assign(**{name: values for name, (values, _) in faulty.items()}), ids="patient")
    lines = str(refusal.value).splitlines()
    for name, (_, remedy) in faulty.items():
        assert any(line.startswith(f"- Column {name!r}") and remedy in line for line in lines), name


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": np.where(ROWS < 3, np.nan, ROWS)}, "Left out 3 of 600 rows that lack 'time'"),
        ({"row": ROWS[::-1]}, "'row'.*ids='row'"),
        ({"mrn": (ROWS * 7919) % 10007}, "'mrn'.*identifier"),
        ({"code": 85_662_964 + ROWS // 2 * 7919}, "'code'.*identifier that repeats"),
        ({"code": [f"MRN{row // 2}" for row in ROWS]}, "'code'.*identifier that repeats"),
        ({"patient_id": ROWS // 6}, "'patient_id'.*identifier that repeats"),
        ({"band": [f"{row % 50}+" for row in ROWS]}, "'band' has 50 labels like '0\\+'"),
        ({"phone": np.where(ROWS < 2, 5_550_100 + ROWS, np.nan)}, "'phone' has .* fewer than 5.*2 rows"),
        ({"status": pd.Categorical(cycle("Dead", "Living"))}, "'Dead' as censored"),
        ({"status": pd.Categorical(cycle("alive", "dead"), ["lost", "alive", "dead"])}, "never has.*'lost'"),
        ({"gene": pd.Categorical(cycle("AA", "Aa", "aa"))}, "'gene'.*learnt as 3 categories"),
        ({"nodes": cycle("0", "1", "n/a")}, "'nodes'.*mark for missing"),
        (
            {"note": [f"note {row}" if row < 4 else None for row in ROWS]},
            "'note' has .* fewer than 5.*4 rows",
        ),
    ],
)
def test_warned(trial, change, message):
    with pytest.warns(DataWarning, match=message):
        quick_fit(trial.assign(**change))


@pytest.mark.filterwarnings("error::survdiff.DataWarning")
@pytest.mark.parametrize(
    "labels",
    [
        cycle("1", "2", "3", "4a"),
        cycle("<50", "50-64", ">=65"),
        cycle("70", "80", "90"),
        pd.Categorical((ROWS % 30).astype(str)),
    ],
)
def test_honest_labels_pass(trial, labels):
    assert set(quick_fit(trial.assign(group=labels)).sample(2000).group) == set(labels)


@pytest.mark.filterwarnings("error::survdiff.DataWarning")
def test_long_measurements_and_many_sites_are_not_identifiers(trial):
    table = trial.assign(platelets=150_000 + ROWS % 200 * 1000, site=[f"site {row % 100}" for row in ROWS])
    assert quick_fit(table).sample().platelets.mod(1000).eq(0).all()


def test_an_id_that_is_unique_only_with_a_visit_number(trial):
    with pytest.warns(DataWarning, match="'patient', named in ids, repeats"):
        quick_fit(trial.assign(patient=ROWS // 3, visit=ROWS % 3), ids=["patient", "visit"])


def test_empty_rows_are_counted(trial):
    with pytest.warns(DataWarning, match="Left out 2 of 602.*2 of them wholly empty"):
        assert len(quick_fit(trial.reindex(range(602))).sample()) == 600


@pytest.mark.parametrize("blank", ["", "  "])
def test_a_blank_status_is_missing_and_no_cause(trial, blank):
    status = trial.status.map({0: "alive", 1: "dead"}).mask(trial.index < 8, blank)
    with pytest.warns(DataWarning, match="Left out 8 of 600 rows that lack 'status'"):
        facts = quick_fit(trial.assign(status=status), censored="alive").describe()
    assert (facts["patients"], facts["causes"]) == (592, ["dead"])


def test_small_cohorts(trial):
    with pytest.raises(DataError, match="at least 10"):
        quick_fit(trial.head(9))
    with pytest.warns(DataWarning, match="only 40 patients"):
        quick_fit(trial.head(40))


def test_duplicated_columns(trial):
    with pytest.raises(DataError, match="'age' appears more than once"):
        quick_fit(pd.concat([trial, trial.age], axis=1))


@pytest.mark.parametrize(("title", "separator"), [("", ";"), ("Trial export,,,,,,,\n", ",")])
def test_a_misread_file_is_obvious(trial, title, separator):
    with pytest.raises(DataError, match="wrong separator, or with a title row"):
        quick_fit(pd.read_csv(io.StringIO(title + trial.to_csv(sep=separator, index=False))))


@pytest.mark.parametrize("shape", [(limits.MOST_ROWS + 1, 2), (20, limits.MOST_COLUMNS + 1), (10**6, 10**3)])
def test_limits_are_refused_from_the_shape(shape):
    table = pd.DataFrame(np.broadcast_to(np.int8(1), shape), copy=False)
    with pytest.raises(DataError, match="beyond the limit"):
        quick_fit(table, 0, 1)


def test_too_many_levels():
    rows = np.arange(3 * limits.MOST_LEVELS + 3)
    with pytest.raises(DataError, match=r"'site'.*beyond the limit"):
        quick_fit(pd.DataFrame({"site": pd.Categorical(rows // 3), "time": rows % 9, "status": rows % 2}))


def test_another_librarys_data_frame_is_named_with_its_conversion():
    frame = type("DataFrame", (), {"__module__": "polars.dataframe.frame", "to_pandas": None})()
    with pytest.raises(DataError, match=r"not a polars DataFrame\. Convert it with its to_pandas\(\)"):
        SurvDiff().fit(frame, "time", "status")
