"""Neighbouring tables: one more line in a file changes how no other line is read."""

import contextlib
import datetime as dt
import io
import itertools

import numpy as np
import pandas as pd
import pytest

from survdiff import DataError, DataWarning, Privacy
from survdiff.cohort.roles import Roles
from survdiff.privacy.declared import declared_schema, read_declared

DAYS = [pd.Timestamp("2020-01-01"), pd.Timestamp("2020-01-03")]
TOKYO = [day.tz_localize("Asia/Tokyo") for day in DAYS]
WRITTEN = ["2020-01-01", "2020-01-03"]
SECONDS = [day.timestamp() for day in DAYS]
# How the column is declared, two cells as a file has them, and what they must become.
COLUMNS = [
    ("levels", [False, True], ["FALSE", "TRUE"], [0, 1]),
    ("levels", [False, True], ["0", "1"], [0, 1]),
    ("levels", ["FALSE", "TRUE"], ["false", "True"], [0, 1]),
    ("levels", [0, 1], ["0", "1"], [0, 1]),
    ("levels", [0, 1], ["FALSE", "TRUE"], [0, 1]),
    ("levels", [1, 2], ["01", " 2"], [1, 2]),
    ("levels", ["01", "02"], ["01", "02"], [0, 1]),
    ("levels", [0.1, 1000], ["0.10", "1e3"], [0.1, 1000]),
    ("levels", ["F", "M"], ["F", "M"], [0, 1]),
    ("levels", DAYS, WRITTEN, [0, 1]),
    ("levels", WRITTEN, WRITTEN, [0, 1]),
    ("levels", [day.date() for day in DAYS], WRITTEN, [0, 1]),
    ("bounds", (0, 9), ["0.3", "+7"], [0.3, 7]),
    ("bounds", (0, 9), ["FALSE", "TRUE"], [0, 1]),
    ("bounds", DAYS, WRITTEN, SECONDS),
    ("bounds", TOKYO, ["2019-12-31T15:00:00Z", "2020-01-02T15:00:00Z"], SECONDS),
]
STRAYS = [
    "unknown",
    "X",
    "True",
    "",
    " ",
    "1.5",
    "inf",
    "9" * 30,
    "2020-01-02 13:45",
    "2020-01-02T01:00+05:00",
]
READERS = [{}, {"dtype": {"x": str}}, {"dtype": {"x": "category"}}, {"dtype_backend": "pyarrow"}]


def read(column, kind, declared):
    facts = {"bounds": {"time": (0, 9)}, "levels": {"status": [0, 1]}}
    privacy = Privacy(8, 1e-5, n=100, **facts | {kind: facts[kind] | {"x": declared}})
    table, roles = pd.DataFrame({"x": column, "time": 1, "status": 1}), Roles("time", "status")
    return read_declared(table, roles, declared_schema(table, roles, privacy.domains))[:, 0]


def from_file(cells, **options):
    return pd.read_csv(io.StringIO("x;y\n" + "".join(f"{cell};0\n" for cell in cells)), sep=";", **options).x


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("kind", "declared", "cells", "expected"), COLUMNS)
def test_one_more_line_changes_no_other(kind, declared, cells, expected):
    dated = [{"parse_dates": ["x"], "date_format": "ISO8601"}] * ("-" in cells[0])
    for options in READERS + dated:
        np.testing.assert_array_equal(read(from_file(cells, **options), kind, declared), expected)
    for options, stray in itertools.product([{}, *dated], STRAYS):
        # Among dates a number is refused, and then there is no model.
        with contextlib.suppress(*[DataError] * (bool(dated) and stray[-1:].isdigit() and "-" not in stray)):
            found = read(from_file([stray, *cells], **options), kind, declared)
            np.testing.assert_array_equal(found[1:], expected, stray)


@pytest.mark.filterwarnings("ignore")
def test_objects_are_read_as_they_would_be_alone():
    cells = [True, 1, "1", 1.0, np.float32(0.1), TOKYO[1], TOKYO[1].tz_convert("UTC"), "a\0b", "a", [1], None]
    for kind, declared, own in [
        ("levels", ["a", "1", "0.1"], cells),
        ("bounds", (0, 9), cells),
        ("bounds", DAYS, cells[5:9]),
        ("bounds", (dt.timedelta(0), dt.timedelta(9)), [dt.timedelta(2), pd.Timedelta("3D"), "unknown"]),
    ]:
        alone = [read(pd.Series([cell]), kind, declared)[0] for cell in own]
        assert not np.isnan(alone).all()
        np.testing.assert_array_equal(read(pd.Series(own, dtype=object), kind, declared), alone)


def test_a_word_among_numbers_is_missing_and_named():
    with pytest.warns(DataWarning, match="'x' holds numbers, but has the values 'unknown'. They were made"):
        found = read(from_file(["1,5", "unknown", "2"], decimal=","), "bounds", (0, 9))
    np.testing.assert_array_equal(found, [1.5, np.nan, 2])


@pytest.mark.parametrize(
    ("kind", "declared", "cells"),
    [
        ("bounds", (0, 9000), ["1,250", "unknown"]),
        ("bounds", DAYS, ["02/01/2020", "unknown"]),
        ("levels", DAYS, ["03/01/2020", "unknown"]),
        ("levels", [500, 1000], ["1,000", "unknown"]),
        ("levels", ["500", "1,000"], ["1000"]),
        ("levels", ["1.1", "1.10"], ["1.1", "1.10"]),
    ],
)
def test_a_cell_with_two_readings_is_refused(kind, declared, cells):
    with pytest.raises(DataError, match=r"'x'.* could be"):
        read(from_file(cells), kind, declared)


def test_levels_that_are_one_number_stay_apart_as_text():
    assert read(from_file(["1.10", "1.1"], dtype=str), "levels", ["1.1", "1.10"]).tolist() == [1, 0]
