"""Python's half of the bridge, without R. `tests/r` has the round trips."""

import json

import numpy as np
import pandas as pd
import pytest

from survdiff.rbridge.tables import frame_from_r, frame_to_r

pytestmark = pytest.mark.quick

NAN = np.nan
# A column, its type in R, and the numbers that cross.
COLUMNS = [
    (pd.array([7, None], "Int64"), "integer", [7, NAN]),
    ([True, False], "logical", [1, 0]),
    (pd.Categorical(["a", None], ["b", "a"], ordered=True), "factor", [2, NAN]),
    (pd.to_timedelta(["1D", None]).as_unit("us"), "duration", [86_400, NAN]),
    (pd.DatetimeIndex(["1970-01-01 10:00", None], tz="Asia/Tokyo").as_unit("us"), "datetime", [3600, NAN]),
]


@pytest.mark.parametrize(("column", "kind", "numbers"), COLUMNS, ids=[kind for _, kind, _ in COLUMNS])
def test_a_column_crosses_as_the_numbers_that_r_holds_and_comes_back(column, kind, numbers):
    frame = pd.DataFrame({"x": column})
    table = frame_to_r(frame)
    assert json.loads(table["columns"])[0]["type"] == kind
    np.testing.assert_array_equal(table["values"][:, 0], numbers)
    pd.testing.assert_frame_equal(frame_from_r(table), frame)
