"""Tables as they cross between R and Python. ``r-package/R/convert.R`` holds the other half.

A table is one double matrix and a JSON list that says how to read each column, because reticulate's own
conversion corrupts missing values, dates and factors. Text and factors are codes from 1, and all times are
seconds.
"""

import json
from typing import Any

import numpy as np
import pandas as pd

Table = dict[str, Any]

_EPOCH = pd.Timestamp(0).as_unit("s")

# Keyed by what pandas.api.types.infer_dtype says. Anything else reaches R as text.
_R_TYPES = {
    "boolean": "logical",
    "categorical": "factor",
    "date": "date",
    "datetime": "datetime",
    "datetime64": "datetime",
    "decimal": "double",
    "floating": "double",
    "integer": "integer",
    "mixed-integer-float": "double",
    "timedelta": "duration",
    "timedelta64": "duration",
}


def frame_from_r(table: Table) -> pd.DataFrame:
    """Rebuild the data frame that R's ``encode_table`` took apart."""
    values = np.asarray(table["values"])
    specs = json.loads(table["columns"])
    # R's NA is a signalling NaN, on which numpy's arithmetic warns.
    columns = (np.where(np.isnan(column), np.nan, column) for column in values.T)
    return pd.DataFrame(
        {spec["name"]: _column_from_r(pd.Series(x), spec) for spec, x in zip(specs, columns, strict=True)}
    )


def _column_from_r(values: pd.Series, spec: dict[str, Any]) -> pd.Series:
    match spec["type"]:
        case "integer":
            return values.astype("Int64" if values.hasnans else "int64")
        case "logical":
            return values.astype("boolean" if values.hasnans else "bool")
        case "factor" | "character":
            codes = values.fillna(0).astype("int64") - 1
            labels = pd.Series(pd.Categorical.from_codes(codes, spec["levels"], spec.get("ordered", False)))
            return labels if spec["type"] == "factor" else labels.astype("string")
        case "duration":
            return _duration(values)
        case "date":
            return _EPOCH + _duration(values)
        case "datetime":
            return (_EPOCH + _duration(values)).dt.tz_localize("UTC").dt.tz_convert(spec["zone"])
        case _:
            return values


def _duration(seconds: pd.Series) -> pd.Series:
    # Microseconds are as fine as a double resolves today's dates, and unlike nanoseconds reach year 9999.
    return pd.Series(np.round(seconds.to_numpy() * 1e6).astype("timedelta64[us]"))


def frame_to_r(frame: pd.DataFrame) -> Table:
    """Take a data frame apart for R's ``decode_columns``."""
    values = np.empty(frame.shape, order="F")
    specs = []
    for position, (name, column) in enumerate(frame.items()):
        numbers, spec = _column_to_r(column)
        values[:, position] = numbers.to_numpy(dtype="float64", na_value=np.nan)
        specs.append({"name": str(name), **spec})
    return {"values": values, "columns": json.dumps(specs)}


def r_type(column: pd.Series) -> str:
    return _R_TYPES.get(pd.api.types.infer_dtype(column), "character")


def _column_to_r(column: pd.Series) -> tuple[pd.Series, dict[str, Any]]:
    spec: dict[str, Any] = {"type": r_type(column)}
    match spec["type"]:
        case "factor" | "character":
            labels = pd.Categorical(column if spec["type"] == "factor" else column.astype("string"))
            spec |= {"levels": [str(level) for level in labels.categories], "ordered": bool(labels.ordered)}
            return pd.Series(labels.codes + 1.0, dtype="float64").where(labels.codes >= 0), spec
        case "duration":
            return _seconds(column), spec
        case "date" | "datetime":
            moments = pd.Series(pd.DatetimeIndex(column))
            zone = str(moments.dt.tz)
            # R knows zones by name only. A fixed offset shows the same instants in UTC.
            spec["zone"] = zone if "/" in zone else "UTC"
            in_utc = moments if moments.dt.tz is None else moments.dt.tz_convert(None)
            return _seconds(in_utc - _EPOCH), spec
        case _:
            return column, spec


def _seconds(durations: pd.Series) -> pd.Series:
    return pd.Series(pd.TimedeltaIndex(durations).to_numpy() / np.timedelta64(1, "s"))
