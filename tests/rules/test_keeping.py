import numpy as np
import pandas as pd
import pytest

from efron import gaps
from helpers import assert_same_share, quick_fit
from survdiff import DataWarning, Privacy, SurvDiff
from survdiff.model import from_bytes
from trials import ruled_cohort

CUT_OFF = pd.Timestamp("2018-11-01")


@pytest.fixture(scope="module")
def real():
    return ruled_cohort(1, 600)


@pytest.fixture(scope="module")
def ruled(real):
    return from_bytes(SurvDiff(seed=1, sampling_steps=4).fit(real, "time", "status").to_bytes())


def impossible(table):
    last_day = table.enrolled + pd.to_timedelta(table.time, "D")
    faults = {
        "ended": (table.ended - table.enrolled).dt.days + 1 != table.time,
        "cut-off": last_day > CUT_OFF,
        "progression": table.progression > table.time,
        "bmi": (table.bmi - table.weight / (table.height / 100) ** 2).abs() > 0.0501,
        "country": table.country != [["DE", "FR", "NL"][int(site[1:]) % 3] for site in table.site],
        "chemo": table.chemo & (table.nodes == 0),
        "origin": table.filter(like="origin").sum(axis=1) != 1,
    }
    return {name for name, rows in faults.items() if rows.any()}


def test_every_row_obeys_every_rule_and_the_cohort_keeps_its_shape(real, ruled):
    synthetic = ruled.sample(6000, seed=1)
    assert not impossible(synthetic)
    censored = synthetic[synthetic.status == 0]
    assert (censored.enrolled + pd.to_timedelta(censored.time, "D") == CUT_OFF).all()
    for share in ("status == 1", "progression == time", "origin_3", "chemo", "bmi > 30", "time > 900"):
        assert_same_share(real.eval(share), synthetic.eval(share))
    assert gaps(real, synthetic, "arm").item() < 1


def test_without_rules_the_rows_break_them(real):
    model = quick_fit(real, rules=False)
    assert impossible(model.sample(2000, seed=1)) >= {"ended", "cut-off", "progression", "bmi", "origin"}
    assert model.describe()["rules"] == []


def test_a_rule_with_exceptions_is_broken_about_as_rarely(ruled):
    synthetic = ruled.sample(6000, seed=2)
    # The share is stored to one digit.
    assert 0.01 - 0.004 < (synthetic.advanced != (synthetic.nodes > 4)).mean() < 0.02 + 0.006


def test_rules_are_listed_and_their_results_leave_the_default_model(ruled):
    facts = ruled.describe()
    assert {
        "bmi = 10000 × weight / height^2.",
        "ended = enrolled + time - 1, with dates in days.",
        "country follows from site.",
        "progression is never above time.",
        "Where nodes is 0, it never happens that chemo is True.",
    } <= set(facts["rules"])
    terms = set(facts["models"][0]["terms"])
    assert {"arm", "enrolled", "site", "nodes"} <= terms
    assert not {"ended", "progression", "bmi", "country", "advanced"} & terms


@pytest.mark.parametrize(
    "given",
    [{"bmi": 31.2}, {"country": "FR"}, {"ended": pd.Timestamp("2017-03-01")}, {"origin_0": False},
     {"time": 500, "status": 0}, {"chemo": True}, {"status": 0, "weight": 61.0}],
    ids=str,
)  # fmt: skip
def test_rules_hold_under_given(ruled, given):
    synthetic = ruled.sample(150, seed=1, given=given)
    assert not impossible(synthetic)
    assert all((synthetic[name] == value).all() for name, value in given.items())


def test_given_values_that_break_a_rule_are_kept_with_a_warning(ruled):
    with pytest.warns(DataWarning, match="given breaks a rule of the cohort in 20 rows.*country follows"):
        synthetic = ruled.sample(20, seed=1, given={"site": "S0", "country": "FR"})
    assert impossible(synthetic) == {"country"}


def test_rules_hold_under_censor_at_without_bending_the_curve(ruled):
    with pytest.warns(DataWarning, match="capped column 'progression'"):
        synthetic = ruled.sample(3000, seed=1, censor_at=300)
    assert not impossible(synthetic)
    assert_same_share(ruled.sample(3000, seed=2).time < 300, synthetic.time < 300)


def test_censor_at_beyond_all_follow_up_warns(model, trial):
    with pytest.warns(DataWarning, match="Follow-up is never extended"):
        model.sample(50, seed=1, censor_at=30 * trial.time.max())


def test_censor_at_undoes_what_only_an_event_brings(trial):
    rng = np.random.default_rng(0)
    dead, alive = (rng.choice(labels, len(trial)) for labels in (["cancer", "heart"], ["free", "ill"]))
    model = quick_fit(trial.assign(state=np.where(trial.status == 1, dead, alive)))
    synthetic = model.sample(1000, seed=1, censor_at=float(trial.time.median().round()))
    assert (synthetic.state.isin(["cancer", "heart"]) == (synthetic.status == 1)).all()


@pytest.mark.usefixtures("economical")
def test_a_private_fit_lists_only_what_was_declared(real):
    bounds = {"time": (0, 1400), "progression": (0, 1400), "nodes": (0, 50)}
    privacy = Privacy(8, 1e-5, n=600, bounds=bounds, levels={"status": [0, 1], "chemo": [False, True]})
    model = SurvDiff(privacy=privacy, steps=3, sampling_steps=2).fit(
        real[[*bounds, "status", "chemo"]], "time", "status", order=[("progression", "time")]
    )
    assert model.describe()["rules"] == ["progression is never above time."]
    assert model.sample(300).eval("progression <= time").all()
