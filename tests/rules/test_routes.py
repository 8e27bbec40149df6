"""A listed rule holds on every route, or a warning counts the rows that break it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from helpers import quick_fit
from survdiff import DataWarning, Privacy, SurvDiff
from survdiff.model import from_bytes
from survdiff.rules.combinations import Condition
from survdiff.rules.regions import Bound, Region

ROWS = 500
DESIGN = {"arm": "new", "hazard_ratio": 0.6, "accrual": 300, "follow_up": 0, "seed": 1}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def cohort(rng):
    return pd.DataFrame({"time": rng.integers(2, 900, ROWS), "status": rng.integers(0, 2, ROWS)})


def days(numbers):
    return pd.to_timedelta(numbers, "D")


def dates(rng):
    return pd.Timestamp("2012-01-01") + days(rng.integers(0, 1500, ROWS))


def routes(model, horizon=200):
    return [
        model.sample(600, seed=1),
        model.sample(600, seed=1, censor_at=horizon),
        model.sample(100, seed=1, given={"status": 0}),
        model.trial(600, **DESIGN),
    ]


def with_region(model, region):
    fitted = model._fitted
    schema = fitted.source.schema
    schema = replace(schema, rules=replace(schema.rules, regions=[region]))
    model._result = replace(fitted, source=replace(fitted.source, schema=schema))
    return model


@pytest.mark.parametrize(("unit", "length"), [(1, "time"), (7, "7 × time")])
def test_a_date_stays_within_follow_up(cohort, rng, unit, length):
    wait = np.ceil(rng.exponential(400 * unit, ROWS))
    table = cohort.assign(diagnosed=dates(rng))
    table.insert(0, "relapsed", (table.diagnosed + days(wait)).where(wait <= unit * table.time))
    model = from_bytes(quick_fit(table).to_bytes())
    assert f"relapsed is never after diagnosed + {length}, with dates in days." in model.describe()["rules"]
    free, cut, *others = routes(model)
    for rows in (free, cut, *others):
        assert not ((rows.relapsed - rows.diagnosed).dt.days > unit * rows.time).any()
    assert cut.relapsed.equals(free.relapsed.where((free.relapsed - free.diagnosed).dt.days <= unit * 200))


def test_a_date_that_ignores_follow_up_gets_no_deadline(cohort, rng):
    table = cohort.assign(diagnosed=dates(rng))
    table["scanned"] = table.diagnosed + days(rng.integers(0, 300, ROWS))
    assert quick_fit(table).describe()["rules"] == ["diagnosed is never after scanned."]


def test_a_timestamp_is_on_no_later_day(cohort, rng):
    day = dates(rng)
    table = cohort.assign(
        operated=day + pd.to_timedelta(rng.integers(480, 1080, ROWS), "min"),
        discharged=day + days(rng.poisson(1.5, ROWS)),
    )
    model = quick_fit(table)
    assert "operated is never on a later day than discharged." in model.describe()["rules"]
    for rows in routes(model):
        assert (rows.operated.dt.normalize() <= rows.discharged).all()


def test_one_tie_invents_no_milestone_at_the_horizon(cohort, rng):
    table = cohort.assign(
        graft=np.ceil(cohort.time * rng.uniform(0.1, 0.5, ROWS)).where(rng.random(ROWS) < 0.5)
    )
    table.loc[0, "graft"] = table.time[0]
    model = SurvDiff(seed=1, calibrate=False, steps=60, sampling_steps=3).fit(table, "time", "status")
    free, cut = (model.sample(1000, seed=1, censor_at=horizon) for horizon in (None, 60))
    assert cut.graft.equals(free.graft.where(free.graft <= 60))


def test_endpoints_share_their_censoring(rng):
    left, right, end = np.ceil(rng.exponential(600, (3, ROWS)))
    table = pd.DataFrame({"time": np.minimum(left, end), "status": 1 * (left <= end)})
    table = table.assign(other=np.minimum(right, end), failed=1 * (right <= end))
    for rows in routes(quick_fit(table, endpoints=[("other", "failed")])):
        assert rows.eval("(status == 1 or other <= time) and (failed == 1 or time <= other)").all()
    apart = table.assign(other=rng.permutation(table.other))
    assert quick_fit(apart, endpoints=[("other", "failed")]).describe()["rules"] == []


def test_a_rule_of_the_cohorts_follow_up_is_counted_and_bends_no_curve(cohort):
    early = Region((Condition(1, "among", (0.0,)), Bound((0,), (1.0,), "<", 100)))
    model = with_region(quick_fit(cohort), early)
    with pytest.warns(DataWarning, match="never happens that time is below 100") as heard:
        cut = model.sample(400, seed=1, censor_at=50)
    assert f"({(cut.status == 0).sum()} of 400)" in str(heard[0].message)
    assert cut.time.equals(model.sample(400, seed=1).time.clip(upper=50))
    with pytest.warns(DataWarning, match="never happens that time is below 100") as heard:
        trial = model.trial(400, **DESIGN)
    assert f"({trial.eval('status == 0 and time < 100').sum()} of 400)" in str(heard[0].message)


@pytest.mark.filterwarnings("error:A listed rule")
def test_a_column_gives_way_to_a_shorter_follow_up(cohort, rng):
    overrun = Region((Condition(1, "among", (0.0,)), Bound((0, 2), (1.0, -1.0), "<")))
    model = with_region(quick_fit(cohort.assign(treated=rng.integers(1, 400, ROWS))), overrun)
    free, cut, *others = routes(model)
    for rows in (free, cut, *others):
        assert rows.eval("status == 1 or treated <= time").all()
    assert cut.time.equals(free.time.clip(upper=200))


def test_a_rule_that_given_values_leave_no_room_for_is_counted(cohort, rng):
    model = quick_fit(cohort.assign(dose=rng.integers(1, 400, ROWS)))
    hopeless = Region((Bound((2,), (1.0,), ">", 300), Bound((0,), (1.0,), ">", 0)))
    with pytest.warns(DataWarning, match=re.escape("broken in 50% of the rows (1 of 2): Where dose")):
        with_region(model, hopeless).sample(seed=1, given={"dose": [100, 350]})


@pytest.mark.usefixtures("economical")
@pytest.mark.parametrize("private", [False, True])
def test_everyone_is_at_risk_after_entry(cohort, rng, private):
    table = cohort.assign(entry=rng.integers(0, 12, ROWS), recur=rng.integers(0, 2, ROWS))
    table["time"] = table.entry + rng.integers(1, 8, ROWS)
    table["rtime"] = rng.integers(table.entry + 1, table.time + 1)
    bounds = {"entry": (0, 12), "time": (0, 20), "rtime": (0, 20)}
    privacy = Privacy(8, 1e-5, n=ROWS, bounds=bounds, levels={"status": [0, 1], "recur": [0, 1]})
    model = SurvDiff(seed=1, privacy=privacy if private else None, calibrate=False, steps=3, sampling_steps=2)
    model.fit(table, "time", "status", entry="entry", endpoints=[("rtime", "recur")])
    trial = model.trial(600, **DESIGN | {"accrual": 6})
    for rows in (model.sample(600), model.sample(600, censor_at=6), trial):
        assert rows.eval("entry < rtime <= time").all()
    assert (trial.enrolled + trial.time - trial.entry <= 6).all()


def test_a_completed_score_equals_the_recorded_one(cohort, rng):
    score = pd.Series(rng.integers(0, 8, ROWS)).where(rng.random(ROWS) < 0.7)
    model = quick_fit(cohort.assign(score=score, completed=score.fillna(pd.Series(rng.uniform(0, 7, ROWS)))))
    assert "completed = score." in model.describe()["rules"]
    rows = model.sample(600, seed=1).dropna()
    assert rows.completed.equals(rows.score)


def test_repeated_columns_give_no_arithmetic_on_text_or_halved_dates(cohort, rng):
    table = cohort.assign(dosed=dates(rng), start=lambda own: own.dosed)
    table["end"] = table.start + days(table.time - 1)
    for name in "abc":
        table[name] = np.where(table.status == (name != "b"), "yes", "no")
    rules = quick_fit(table).describe()["rules"]
    assert "end = time + dosed - 1, with dates in days." in rules
    assert not any("/" in rule for rule in rules)


def test_text_in_a_sum_is_written_as_a_condition(cohort, rng):
    items = rng.integers(0, 2, (3, ROWS))
    table = cohort.assign(**dict(zip("abc", np.where(items, "yes", "no"), strict=True)), total=items.sum(0))
    assert "total = (a is yes) + (b is yes) + (c is yes)." in quick_fit(table).describe()["rules"]
