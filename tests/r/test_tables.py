"""Each direction is checked against values written out by hand, since a round trip can hide two errors."""

import datetime

import numpy as np
import pandas as pd
import pytest

from survdiff import rbridge
from survdiff.cohort.roles import Roles
from survdiff.model import SurvDiff
from survdiff.rbridge.tables import frame_to_r


@pytest.fixture
def received(r, monkeypatch):
    """Runs R code up to the start of training, and returns what the core was given."""

    def run(code):
        arguments = []

        def record(self, frame, roles, terms, tables):
            arguments.extend([frame, roles, terms])
            raise RuntimeError("recorded")

        monkeypatch.setattr(SurvDiff, "_fit", record)
        message = r(f"tryCatch(suppressMessages({code}), error = conditionMessage)")[0]
        assert message == "recorded"
        return arguments

    return run


def moments(*texts):
    return pd.Series(np.array(texts, dtype="datetime64[us]"))


R_COLUMNS = {
    "c(0.1, NA, -1e300)": pd.Series([0.1, np.nan, -1e300]),
    "c(1L, 0L, -2147483647L)": pd.Series([1, 0, -2147483647]),
    "c(1L, NA, 3L)": pd.Series([1, None, 3], dtype="Int64"),
    "bit64::as.integer64(c(1e15, NA, 3))": pd.Series([10**15, None, 3], dtype="Int64"),
    "c(TRUE, FALSE, TRUE)": pd.Series([True, False, True]),
    "c(TRUE, NA, FALSE)": pd.Series([True, None, False], dtype="boolean"),
    r"c('NA', NA, 'Z\u00fcrich')": pd.Series(["NA", None, "Zürich"], dtype="string"),
    r"rep(iconv('\u00e9', 'UTF-8', 'latin1'), 3)": pd.Series(["é"] * 3, dtype="string"),
    "factor(c('b', NA, 'a'), c('b', 'c', 'a'))": pd.Series(pd.Categorical(["b", None, "a"], ["b", "c", "a"])),
    "ordered(c(2, 10, 2))": pd.Series(pd.Categorical(["2", "10", "2"], ["2", "10"], ordered=True)),
    "addNA(factor(c('a', NA, 'a')))": pd.Series(pd.Categorical(["a", "<NA>", "a"], ["a", "<NA>"])),
    "as.Date(c('1916-03-02', NA, '9999-12-31'))": moments("1916-03-02", "NaT", "9999-12-31"),
    "as.POSIXct(c('2021-01-01 12:00:00.25', NA, '2021-07-01 12:00:00'), tz = 'Europe/Paris')": (
        moments("2021-01-01T11:00:00.25", "NaT", "2021-07-01T10:00")
        .dt.tz_localize("UTC")
        .dt.tz_convert("Europe/Paris")
    ),
    "as.difftime(c(1.5, NA, 0), units = 'weeks')": pd.Series(
        np.array([252, "NaT", 0], dtype="timedelta64[h]").astype("timedelta64[us]")
    ),
    "haven::labelled(c(1, 2, NA), c(yes = 1, no = 2))": pd.Series([1.0, 2.0, np.nan]),
}


@pytest.mark.parametrize("column", R_COLUMNS)
def test_python_receives_what_r_held(r, received, column):
    r(f"cohort <- data.frame(time = 1:3, status = 1); cohort[['a b']] <- {column}")
    frame, _, terms = received("survdiff_fit(Surv(time, status) ~ ., cohort)")
    pd.testing.assert_series_equal(frame["a b"], R_COLUMNS[column].rename("a b"), check_exact=True)
    assert terms == ["`a b`"]


def test_python_receives_the_roles_in_the_formula(received):
    frame, roles, terms = received(
        "survdiff_fit(Surv(time / 365.25, status == 2) ~ log(bili) * sex, pbc,"
        "ids = 'id', order = list(c('albumin', 'protime')))"
    )
    assert list(frame) == ["id", "time", "status", "sex", "bili", "albumin", "protime"]
    assert terms == ["log(bili)", "sex", "log(bili):sex"]
    assert roles == Roles(
        time="time",
        event="status",
        censored=[0, 1],
        ids=("id",),
        order=(("albumin", "protime"),),
        merge_causes=True,
    )


PANDAS_COLUMNS = [
    ("c(0.5, NA)", pd.Series([0.5, None], dtype="Float32")),
    ("c(7L, NA)", pd.Series([7, None], dtype="int16[pyarrow]")),
    ("c(3e9, 1)", pd.Series([3_000_000_000, 1])),
    ("c(TRUE, NA)", pd.Series([True, None], dtype="boolean")),
    ("c(FALSE, NA)", pd.Series([False, np.nan], dtype=object)),
    ("c('NA', NA)", pd.Series(["NA", None], dtype="string[pyarrow]")),
    ("c('1', 'x')", pd.Series([1, "x"], dtype=object)),
    ("rep(NA_character_, 2)", pd.Series([None, None], dtype=object)),
    ("ordered(c(1, NA), c(3, 1))", pd.Series(pd.Categorical([1, None], [3, 1], ordered=True))),
    ("as.Date(c('1916-03-02', NA))", pd.Series([datetime.date(1916, 3, 2), None])),
    ("as.Date(c('1916-03-02', NA))", pd.Series([datetime.date(1916, 3, 2), None], dtype="date32[pyarrow]")),
    ("as.POSIXct(c('2021-07-01 12:30', NA), tz = 'UTC')", moments("2021-07-01T12:30", "NaT")),
    (
        "as.POSIXct(c('2021-07-01 12:30', NA), tz = 'Asia/Tokyo')",
        moments("2021-07-01T12:30", "NaT").dt.tz_localize("Asia/Tokyo"),
    ),
    ("as.difftime(c(1.5, NA), units = 'days')", pd.Series(pd.to_timedelta(["36h", None]))),
]


@pytest.mark.parametrize(("expected", "column"), PANDAS_COLUMNS, ids=[code for code, _ in PANDAS_COLUMNS])
def test_r_receives_what_python_held(r, monkeypatch, expected, column):
    monkeypatch.setitem(rbridge._ACTIONS, "sample", lambda: frame_to_r(column.to_frame("x")))
    r("table <- survdiff:::call_python('sample')")
    r("x <- survdiff:::decode_columns(table$values, survdiff:::from_json(table$columns))$x")
    assert r(f"identical(x, {expected})")[0], r("deparse1(x)")[0]
