"""Rules that the user declares. The models are barely trained, so nothing holds unless it is kept."""

import numpy as np
import pandas as pd
import pytest

from helpers import quick_fit
from survdiff import Privacy, SurvDiff
from survdiff.cohort.frame import frame_of
from survdiff.cohort.roles import Declared
from survdiff.columns.codecs import infer_codec
from survdiff.errors import DataError, DataWarning, ModelFileError
from survdiff.model import from_bytes
from survdiff.rules.parsing import read_requirements
from survdiff.storage import container

SMALL = pd.DataFrame(
    {
        "a": [0.1, 2, np.nan],
        "ph.b": [0.2, -1, 5],
        "the flag": [True, False, False],
        "grade": pd.Categorical(["low", "high", None], ["low", "mid", "high"], ordered=True),
        "text": ["high", "high", "x & y"],
        "start": pd.to_datetime(["2020-01-01", "2020-03-01", None]),
        "stay": pd.to_timedelta([1, 36, 240], "h"),
    }
)
RULES = ["hdl + ldl <= total", "pregnant == 0 or age < 55"]


def truth_of(text):
    codecs = [infer_codec(*column) for column in SMALL.items()]
    (rule,) = read_requirements([Declared(text, text)], frame_of(SMALL, codecs, []))
    values = np.column_stack([codec.encode(SMALL[codec.name]) for codec in codecs])
    return "".join({1: "T", 0: "F"}.get(each, "?") for each in rule.truth(values))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + ph.b == 0.3", "TF?"),
        ("a + ph.b - 0.3 > 0", "FT?"),
        ("0 < a < ph.b", "TF?"),
        ("a > 1 & ph.b < 0", "FTF"),
        ("a > 1 | ph.b > 1", "FTT"),
        ("~`the flag` and notna(a)", "FTF"),
        ("a < 1 if `the flag` == 0 else True", "TF?"),
        ("a ** 0 == 1", "TT?"),
        ("max(a, abs(ph.b)) >= sqrt(exp(log(4)))", "FT?"),
        ("ph.b not in [-1, 5]", "TFF"),
        ("'mid' <= grade", "FT?"),
        ("grade in ('low', 'mid')", "TF?"),
        ("text == 'x & y'", "FFT"),
        ("'high' in [grade, text]", "TT?"),
        ("grade == text", "FT?"),
        ("start + 31 > '2020-02-01'", "FT?"),
        ("start + stay - start >= 1.5", "FT?"),
        ("round(a / 3, 2) == 0.67", "FT?"),
    ],
)
def test_a_rule_means_what_it_says(text, expected):
    assert truth_of(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a + 1", "true or false"),
        ("a = 1", "== for equality"),
        ("a ^ 2 > 1", "cannot hold"),
        ("a != None", "isna"),
        ("print(a) == 1", "cannot hold"),
        ("grad == 'low'", "Did you mean 'grade'"),
        ("grade == 'lo'", "'low', 'mid', 'high'"),
        ("text < 'high'", "no order"),
        ("start > 5", "date with a number"),
        ("start > '01/02/2020'", "Write a date as"),
        ("1 < 2", "names no column"),
        pytest.param("a" + " + a" * 2000 + " > 0", "too long", id="long"),
    ],
)
def test_a_faulty_rule_is_refused(text, message):
    with pytest.raises(DataError, match=message):
        truth_of(text)


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(1), 150
    age, hdl, ldl = (rng.integers(*ends, n) for ends in ((30, 80), (20, 90), (60, 250)))
    return pd.DataFrame(
        {"time": rng.integers(1, 900, n), "status": rng.integers(0, 2, n), "age": age, "hdl": hdl, "ldl": ldl}
    ).assign(total=hdl + ldl + rng.integers(0, 30, n), pregnant=(age < 55) * rng.integers(0, 2, n))


@pytest.fixture(scope="module")
def model(table):
    return quick_fit(table, require=RULES, rules=False)


def obeys(rows):
    return not ((rows.hdl + rows.ldl > rows.total) | ((rows.pregnant == 1) & (rows.age >= 55))).any()


def test_rules_hold_by_every_route(table, model):
    assert not obeys(quick_fit(table, rules=False).sample(300, seed=1))
    loaded = from_bytes(model.to_bytes())
    assert loaded.describe()["rules"] == [f"{rule}, as declared." for rule in RULES]
    assert obeys(loaded.sample(300, seed=1))
    assert obeys(model.sample(300, seed=1, given={"pregnant": 1, "total": 150}, censor_at=300))
    assert obeys(model.trial(300, arm="new", hazard_ratio=0.7, follow_up=300, seed=1))


def test_rows_that_break_a_rule_are_counted(table, model):
    with pytest.raises(DataError, match=f"`age < 60` in {(table.age >= 60).sum()} of 150 rows"):
        quick_fit(table, require="age < 60")
    with pytest.raises(DataError, match=r"given breaks.*age < 55` in 1 of 2 rows"):
        model.sample(given={"pregnant": 1, "age": [40, 70]})
    with pytest.raises(DataError, match="an identifier"):
        quick_fit(table.assign(id=range(150)), ids="id", require="id >= 0")


def test_a_rule_that_follow_up_cannot_keep_is_an_error(table):
    model = quick_fit(table.query("status == 1 or time >= 200"), require="status == 1 or time >= 200")
    with pytest.raises(DataError, match=r"censor_at makes.*time >= 200"):
        model.sample(300, seed=1, censor_at=100)
    with pytest.raises(DataError, match="time >= 200"):
        model.trial(300, arm="new", hazard_ratio=1, follow_up=100, seed=1)


def test_equalities_are_worked_out_and_hopeless_rules_refused(table):
    table = table.eval("total = hdl + ldl").assign(ratio=np.log(table.ldl) / table.hdl)
    model = quick_fit(table, require=["hdl + ldl == total", "ratio == log(ldl) / hdl"], rules=False)
    rows = from_bytes(model.to_bytes()).sample(300, seed=1, given={"total": 200})
    assert (rows.hdl + rows.ldl == 200).all()
    np.testing.assert_allclose(rows.ratio, np.log(rows.ldl) / rows.hdl, 1e-12)
    with pytest.raises(DataError, match=r"generated patients meet the rule `exp\(ratio"):
        quick_fit(table, require="exp(ratio * hdl) == ldl", rules=False)


def test_rules_hold_in_every_row_of_a_history(table):
    rng = np.random.default_rng(2)
    visits = table.assign(id=range(150), time=table.time + 20).loc[np.repeat(range(150), 3)]
    visits = visits.assign(day=np.tile([0, 7, 14], 150), hdl=visits.hdl - rng.integers(0, 15, 450))
    model = quick_fit(visits, patient="id", visit="day", require=RULES, rules=False)
    assert obeys(from_bytes(model.to_bytes()).sample(200, seed=1, censor_at=10))
    assert sum("as declared" in rule for rule in model.describe()["rules"]) == 2


def test_a_rule_may_bind_the_start_of_an_interval_to_its_end(table):
    lengths = np.random.default_rng(3).integers(1, 40, (150, 3))
    rows = table[["age", "status"]].assign(id=range(150)).loc[np.repeat(range(150), 3)]
    rows = rows.assign(time=lengths.cumsum(1).ravel(), start=(lengths.cumsum(1) - lengths).ravel())
    rows["status"] *= np.tile([0, 0, 1], 150)
    model = quick_fit(rows, patient="id", entry="start", require="time - start < 40", rules=False)
    assert model.sample(200, seed=1).eval("time - start").max() < 40
    assert "time - start < 40, as declared." in model.describe()["rules"]


def test_a_private_fit_only_warns_of_real_rows(table):
    bounds = {"time": (0, 900), "age": (30, 80), "hdl": (20, 90), "ldl": (60, 250), "total": (80, 370)}
    privacy = Privacy(8, 1e-5, n=150, bounds=bounds, levels={"status": [0, 1], "pregnant": [0, 1]})
    model = SurvDiff(privacy=privacy, calibrate=False, steps=3, sampling_steps=3)
    with pytest.warns(DataWarning, match="`age < 70` in"):
        model.fit(table, "time", "status", require=[*RULES, "age < 70"])
    rows = from_bytes(model.to_bytes()).sample(300, seed=1)
    assert obeys(rows)
    assert not (rows.age >= 70).any()


@pytest.mark.parametrize(
    "change", [{"operation": "exec"}, {"operation": "+"}, {"column": 99}, {"numbers": []}]
)
def test_an_altered_rule_is_refused_at_loading(model, change):
    _, stored, tensors = container.unpack(model.to_bytes())
    stored["schema"]["rules"]["required"][0]["nodes"][0] |= change
    with pytest.raises(ModelFileError):
        from_bytes(container.pack(stored, tensors))
