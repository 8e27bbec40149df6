"""Every supported type comes back as it went in, and means what it meant."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import quick_fit
from survdiff.columns.codecs import infer_codec
from survdiff.model import from_bytes

pytestmark = pytest.mark.filterwarnings("ignore::survdiff.DataWarning")


def counts(rng, size):
    return pd.Series(rng.integers(100, size=size))


def words(rng, size):
    return pd.Series(rng.choice(["mild", "sévère", "none at all"], size), dtype=object)


def days(rng, size):
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(counts(rng, size) * 7, "D")


def arrow(series, kind):
    return pd.Series(pa.array(series.tolist(), kind), dtype=pd.ArrowDtype(kind))


WITHOUT_MISSING = {
    "int8": lambda rng, size: counts(rng, size).astype("int8"),
    "uint32": lambda rng, size: counts(rng, size).astype("uint32"),
    "bool": lambda rng, size: counts(rng, size) > 50,
}
COLUMNS = WITHOUT_MISSING | {
    "float": lambda rng, size: pd.Series(rng.standard_cauchy(size)),
    "float32": lambda rng, size: (counts(rng, size) / 10).astype("float32"),
    "constant": lambda rng, size: pd.Series(7.5, range(size)),
    "Int16": lambda rng, size: counts(rng, size).astype("Int16"),
    "Float64": lambda rng, size: (counts(rng, size) / 4).astype("Float64"),
    "boolean": lambda rng, size: (counts(rng, size) > 50).astype("boolean"),
    "object text": words,
    "object bool": lambda rng, size: (counts(rng, size) > 50).astype(object),
    "object int": lambda rng, size: counts(rng, size).astype(object),
    "object decimal": lambda rng, size: counts(rng, size).map(lambda x: Decimal(x) / 10),
    "object date": lambda rng, size: days(rng, size).dt.date,
    "string": lambda rng, size: words(rng, size).astype("string"),
    "string[pyarrow]": lambda rng, size: words(rng, size).astype("string[pyarrow]"),
    "str": lambda rng, size: words(rng, size).astype(pd.StringDtype(na_value=np.nan)),
    "ordered": lambda rng, size: words(rng, size).astype(
        pd.CategoricalDtype(["unused", "none at all", "mild", "sévère"], ordered=True)
    ),
    "integer levels": lambda rng, size: (counts(rng, size) % 3).astype("category"),
    "intervals": lambda rng, size: pd.cut(counts(rng, size), [-1, 30, 60, 100]),
    "datetime": days,
    "seconds": lambda rng, size: days(rng, size).astype("datetime64[s]"),
    "zoned": lambda rng, size: days(rng, size).dt.tz_localize("America/New_York"),
    "timedelta": lambda rng, size: pd.to_timedelta(counts(rng, size), "h"),
    "arrow int": lambda rng, size: arrow(counts(rng, size), pa.int32()),
    "arrow float": lambda rng, size: arrow(counts(rng, size) / 10, pa.float32()),
    "arrow bool": lambda rng, size: arrow(counts(rng, size) > 50, pa.bool_()),
    "arrow text": lambda rng, size: arrow(words(rng, size), pa.string()),
    "arrow dictionary": lambda rng, size: arrow(words(rng, size), pa.dictionary(pa.int8(), pa.string())),
    "arrow decimal": lambda rng, size: arrow(
        counts(rng, size).map(lambda x: Decimal(x) / 10), pa.decimal128(5, 1)
    ),
    "arrow date": lambda rng, size: arrow(days(rng, size).dt.date, pa.date32()),
    "arrow zoned": lambda rng, size: arrow(days(rng, size), pa.timestamp("ms", "Europe/Paris")),
    "arrow duration": lambda rng, size: arrow(pd.to_timedelta(counts(rng, size), "D"), pa.duration("s")),
}


def make_column(kind, rng, size, missing):
    column = COLUMNS[kind](rng, size)
    if kind in WITHOUT_MISSING:
        return column
    return pd.Series(
        column.array.take(np.where(rng.random(size) < missing, -1, range(size)), allow_fill=True),
        dtype=column.dtype,
    )


def with_outcome(columns, rng, size):
    return pd.DataFrame(columns | {"time": rng.integers(1, 400, size), "status": np.arange(size) % 2})


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("missing", [0, 0.3, 1])
@pytest.mark.quick
def test_codec_restores_every_value(kind, missing):
    column = make_column(kind, np.random.default_rng(0), 60, missing)
    codec = infer_codec("x", column)
    pd.testing.assert_series_equal(codec.decode(codec.encode(column)), column, check_exact=True)


@pytest.mark.quick
def test_codec_reads_the_values_that_were_meant():
    def read(column):
        return infer_codec("x", column).encode(column).tolist()

    assert read(pd.Series([0.1, 2.7], dtype="float32")) == [0.1, 2.7]
    assert read(pd.Series([dt.date(1970, 1, 3)])) == [2 * 86400]
    assert read(pd.Series([pd.Timestamp("1970-01-01 01:00", tz="Asia/Tokyo")])) == [3600]
    assert read(pd.Series(pd.Categorical(["b", "a"], ["b", "c", "a"]))) == [0, 2]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.dictionaries(
        st.one_of(st.text(max_size=4), st.integers(-3, 3), st.tuples(st.just("a"), st.integers(0, 2))),
        st.tuples(st.sampled_from(list(COLUMNS)), st.sampled_from([0, 0.2, 0.95, 1])),
        max_size=5,
    ),
    st.integers(10, 150),
    st.integers(0, 1000),
)
def test_any_table_keeps_its_schema_through_a_saved_model(columns, size, seed):
    rng = np.random.default_rng(seed)
    made = {name: make_column(kind, rng, size, missing) for name, (kind, missing) in columns.items()}
    table = with_outcome(made, rng, size)
    model = quick_fit(table)
    synthetic = model.sample(200, seed=1)

    assert list(synthetic.columns) == list(table.columns)
    assert list(synthetic.dtypes) == list(table.dtypes)
    for (_, real), (_, drawn) in zip(table.items(), synthetic.items(), strict=True):
        assert real.isna().any() or not drawn.isna().any()
        if real.dtype.kind in "iufmM" and drawn.notna().any():
            assert real.min() <= drawn.min() <= drawn.max() <= real.max()
    pd.testing.assert_frame_equal(from_bytes(model.to_bytes()).sample(200, seed=1), synthetic)


@pytest.mark.quick
def test_recorded_precision_is_kept():
    rng, size = np.random.default_rng(0), 300
    columns = {
        "tenths": rng.normal(0, 50, size).round(1),
        "fives": 5 * rng.integers(1000, size=size),
        "codes": rng.choice([1, 2, 5, 8, 13, 21, 22, 34, 55, 89, 144, 999], size),
        "midnight": (pd.Timestamp("2020") + pd.to_timedelta(rng.integers(3000, size=size), "D")).tz_localize(
            "Europe/Berlin"
        ),
    }
    synthetic = quick_fit(with_outcome(columns, rng, size)).sample(3000, seed=1)
    assert synthetic.tenths.equals(synthetic.tenths.round(1))
    assert (synthetic.tenths % 1 != 0).any()
    assert (synthetic.fives % 5 == 0).all()
    assert set(synthetic.codes) == set(columns["codes"])
    assert synthetic.midnight.equals(synthetic.midnight.dt.normalize())


def test_two_rows_of_column_names_are_kept(trial):
    table = pd.concat(
        {"baseline": trial[["age"]], "outcome": trial[["time", "status"]]}, axis=1, names=["part", "item"]
    )
    synthetic = quick_fit(table, ("outcome", "time"), ("outcome", "status")).sample(5)
    pd.testing.assert_index_equal(synthetic.columns, table.columns)
