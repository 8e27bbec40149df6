"""No value comes out that the column could not hold."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from efron import gaps
from helpers import assert_same_share, quick_fit
from survdiff import DataWarning, SurvDiff, evaluate
from survdiff.columns.precision import learn_precision
from survdiff.encoding.smoothing import learn_scale
from survdiff.model import from_bytes
from trials import proportional_trial

pytestmark = pytest.mark.filterwarnings("ignore::survdiff.DataWarning")
SIZE = 600


def draw(trial, order=(), **columns):
    """Through a saved model, so that what is learnt is also stored."""
    model = quick_fit(trial[["time", "status"]].assign(**columns), order=order)
    return from_bytes(model.to_bytes()).sample(6000, seed=1)


def days(rng, span=1800):
    return pd.Series(np.datetime64("2015-01-01", "s") + rng.integers(0, span, SIZE).astype("m8[D]"))


def numbered(dates, form="%Y%m%d"):
    return pd.to_numeric(dates.dt.strftime(form)).astype("int64")


def as_dates(numbers, form="%Y%m%d"):
    return pd.to_datetime(numbers.dropna().astype("int64").astype(str), format=form)


def with_code(values, code, rows):
    return pd.Series(values).mask(np.arange(SIZE) < rows, code)


@pytest.mark.parametrize("rows", [1, 4, 6, 150])
def test_nothing_lies_between_a_code_and_the_values(trial, rows):
    rng = np.random.default_rng(rows)
    coded = {
        "bmi": (rng.normal(27, 4, SIZE).round(1), 999),
        "receptor": (rng.gamma(0.9, 200, SIZE).round(), -9),
        "change": (rng.normal(0, 5, SIZE).round(1), -99),
        "cells": (rng.lognormal(5, 0.8, SIZE), 9999),
        "seen": (days(rng), pd.Timestamp("1900-01-01")),
        "until": (days(rng), pd.Timestamp(dt.datetime(9999, 12, 31))),
        "diagnosed": (numbered(days(rng)), 99999999),
        "operated": (numbered(days(rng)), 0),
    }
    with pytest.warns(DataWarning) as said:
        drawn = draw(trial, **{name: with_code(*pair, rows) for name, pair in coded.items()})
    for name, (values, code) in coded.items():
        is_code = drawn[name] == code
        assert drawn[name][~is_code].between(values.min(), values.max()).all(), name
        assert is_code.any() == (rows >= 5), name
        (warning,) = (str(each.message) for each in said if f"'{name}' has" in str(each.message))
        assert str(code).removesuffix(" 00:00:00") in warning
        assert "replace it with a missing value" in warning


@pytest.mark.parametrize(
    ("far", "empty"),
    [
        ([999] * 3 + [9999] * 2, (60, 998)),
        ([888] * 3 + [999] * 3, (60, 887)),
        ([310, 350, 420, 480, 530, 590, 660, 700], (60, 300)),
        (np.linspace(80, 120, 300), (60, 79)),
    ],
)
@pytest.mark.quick
def test_a_scale_leaves_gaps_empty(far, empty):
    rng = np.random.default_rng(0)
    scale = learn_scale(np.r_[rng.normal(27, 4, 400), far].round(1), rng)
    assert not pd.Series(scale.quantile(rng.random(100_000))).between(*empty).any()


@pytest.mark.parametrize("rows", [2, 60])
def test_an_ordered_column_keeps_its_gaps(trial, rows):
    rng = np.random.default_rng(0)
    low = np.where(rng.random(SIZE) < 0.5, rng.uniform(0, 10, SIZE), rng.uniform(60, 70, SIZE)).round(1)
    high = with_code((low + rng.uniform(1, 20, SIZE)).round(1), 999, rows)
    for columns in ({"low": low, "high": high}, {"high": high, "low": low}):
        drawn = draw(trial, [("low", "high")], **columns)
        assert (drawn.low <= drawn.high).all()
        assert not drawn.low.between(11, 59).any()
        assert not (drawn.high.between(31, 60) | drawn.high.between(91, 998)).any()


def test_a_lone_code_does_not_flatten_the_hazard_ratio():
    clean = proportional_trial(0, 400, lambda x: 0.6 * x.marker)[["marker", "arm", "time", "status"]]
    coded = clean.assign(marker=clean.marker.mask(clean.index < 2, 999))
    model = SurvDiff(seed=1, sampling_steps=4).fit(coded, "time", "status")
    # The table as it was given has another hazard ratio, which the model must not claim to keep.
    assert "marker" in model.describe()["not_preserved"]
    drawn = model.sample(10_000, seed=1)
    assert gaps(clean[2:], drawn, "marker + arm").max() < 0.75
    assert abs(drawn.marker.mean() - clean.marker.mean()) < clean.marker.sem()


@pytest.mark.quick
def test_dates_as_numbers_stay_dates_in_their_own_type(trial):
    rng = np.random.default_rng(0)
    gaps = rng.random(SIZE) < 0.2
    real = {
        "whole": numbered(days(rng)),
        "double": numbered(days(rng)).mask(gaps),
        "nullable": numbered(days(rng)).astype("Int32").mask(gaps),
        "month": numbered(days(rng), "%Y%m"),
    }
    drawn = draw(trial, **real)
    for name, numbers in real.items():
        form = "%Y%m" if name == "month" else "%Y%m%d"
        assert drawn[name].dtype == numbers.dtype
        assert_same_share(*(as_dates(x, form).dt.month == 12 for x in (numbers, drawn[name])))
        assert drawn[name].dropna().between(numbers.min(), numbers.max()).all()


@pytest.mark.usefixtures("economical")
def test_dates_as_numbers_are_given_ordered_and_evaluated_as_numbers(trial):
    start = days(np.random.default_rng(0))
    end = start + pd.to_timedelta(trial.time.round(), "D")
    real = trial[["time", "status"]].assign(start=numbered(start), end=numbered(end))
    model = quick_fit(real, order=[("start", "end")])
    drawn = model.sample(300, seed=1, given={"start": 20170228})
    assert (drawn.start == 20170228).all()
    assert (as_dates(drawn.end) >= "2017-02-28").all()
    with pytest.warns(DataWarning, match="'end' holds dates as numbers.*20180231 as 20180228"):
        evaluate(real, model.sample(seed=1).assign(end=20180231), "time", "status")
    beside_a_number = quick_fit(real, order=[("time", "start"), ("start", "end")]).sample(seed=1)
    assert (beside_a_number.start <= beside_a_number.end).all()


def test_an_unknown_day_is_read_as_the_middle_of_its_month(trial):
    numbers = numbered(days(np.random.default_rng(0)))
    with pytest.warns(DataWarning, match=r"no calendar has 60.*\d{6}99 as \d{6}15"):
        drawn = draw(trial, seen=with_code(numbers, numbers // 100 * 100 + 99, 60))
    assert len(as_dates(drawn.seen)) == len(drawn)


@pytest.mark.parametrize("exceptions", [0, 12])
def test_dates_keep_their_calendar(trial, exceptions):
    rng = np.random.default_rng(0)

    def starts(period):
        return days(rng, 12_000).dt.to_period(period).dt.start_time

    weekdays = pd.Series(rng.choice(pd.bdate_range("2015-01-01", "2019-12-31"), SIZE))
    calendars = {
        "first": (starts("M"), lambda x: x.dt.day == 1),
        "middle": (starts("M") + pd.Timedelta(days=14), lambda x: x.dt.day == 15),
        "last": (starts("M") + pd.offsets.MonthEnd(), lambda x: x.dt.is_month_end),
        "quarter": (starts("Q"), lambda x: x.dt.is_quarter_start),
        "year": (starts("Y-JUN"), lambda x: x.dt.strftime("%m%d") == "0701"),
        "weekday": (weekdays, lambda x: x.dt.weekday < 5),
    }
    real = {name: with_code(dates, days(rng), exceptions) for name, (dates, _) in calendars.items()}
    drawn = draw(trial, **real, number=numbered(starts("M")) + 14, exact=days(rng))
    for name, (_, holds) in calendars.items():
        assert holds(drawn[name]).all(), name
        assert drawn[name].between(real[name].min(), real[name].max()).all(), name
    assert (drawn.number % 100 == 15).all()
    assert_same_share(np.arange(100_000) % 5 == 0, drawn.weekday.dt.weekday == 0)
    assert (drawn.exact.dt.day.nunique(), drawn.exact.dt.weekday.nunique()) == (31, 7)


@pytest.mark.parametrize("rows", [2, 20, 150])
def test_imputed_values_leave_the_others_their_precision(trial, rows):
    rng = np.random.default_rng(0)
    age, bmi = rng.normal(62, 10, SIZE).round(), rng.normal(27, 4, SIZE).round(1)
    by_regression = with_code(age, pd.Series(rng.normal(62, 5, SIZE)), min(rows, 20))
    drawn = draw(
        trial, age=with_code(age, age.mean(), rows), bmi=with_code(bmi, 26.87, rows), fit=by_regression
    )
    assert ((drawn.age % 1 == 0) | (drawn.age == age.mean())).all()
    assert ((drawn.bmi == drawn.bmi.round(1)) | (drawn.bmi == 26.87)).all()
    assert (drawn.age == age.mean()).any() == (drawn.bmi == 26.87).any() == (rows >= 5)
    assert (drawn.fit % 1 == 0).all()


def test_half_a_day_in_place_of_zero_does_not_become_zero(trial):
    for rows in (3, 10):
        time = draw(trial, time=with_code(np.ceil(trial.time), 0.5, rows)).time
        assert time.min() > 0
        assert ((time % 1 == 0) | (time == 0.5)).all()


def test_small_values_with_more_decimals_are_no_exceptions():
    values = np.random.default_rng(0).lognormal(2.5, 1.3, 2000)
    recorded = np.where(values < 1, values.round(2), values.round())
    assert learn_precision(*np.unique(recorded, return_counts=True)).step == 0.01
