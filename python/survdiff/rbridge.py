"""The R package's way into the core. Not a public interface: the two ship together.

A table crosses as one double matrix and a JSON list that says how to read each column, because
reticulate's own conversion corrupts missing values, dates and factors. Text and factors are codes from 1,
and all times are seconds. ``r-package/R/convert.R`` holds the other half.
"""

import json
import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import torch

from survdiff.errors import DataError, DataWarning
from survdiff.model import SurvDiff, from_bytes, load
from survdiff.progress import Progress
from survdiff.tables.checks import check_size
from survdiff.tables.roles import Roles

Table = dict[str, Any]

_IMPORTING_PROCESS = os.getpid()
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


def call(name: str, *arguments: Any) -> dict[str, Any]:
    """Run one action, and return its value, warnings and error as data for R to signal as its own."""
    if os.getpid() != _IMPORTING_PROCESS:
        # A forked R worker inherits torch's thread pool without its threads, and would wait for ever.
        torch.set_num_threads(1)
    reply: dict[str, Any] = {"value": None, "error": None}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        try:
            reply["value"] = _ACTIONS[name](*arguments)
        except Exception as error:
            reply["error"] = _notice(error)
    reply["warnings"] = [_notice(warning.message) for warning in caught]
    return reply


def _notice(condition: Exception | str) -> dict[str, Any]:
    # These kinds carry a whole sentence. Any other, such as a KeyError, needs its name to make sense.
    explained = isinstance(condition, ValueError | TypeError | OSError | RuntimeError | Warning)
    text = str(condition) if explained else f"{type(condition).__name__}: {condition}"
    return {"text": text, "about_data": isinstance(condition, DataError | DataWarning)}


def _fit(table: Table, request_json: str, progress: Progress) -> dict[str, Any]:
    request = json.loads(request_json)
    model = SurvDiff(
        **request["options"], seed=int(request["seed"]), privacy=request["privacy"], progress=progress
    )
    model._fit(frame_from_r(table), Roles(**request["roles"]), request["preserve"])
    model.annotations_ = {"r": request["annotations"]}
    return _model_for_r(model)


def _sample(payload: bytes, request_json: str, given: Table | None, progress: Progress) -> Table:
    request = json.loads(request_json)
    # An RDS file may have come from a machine with a GPU.
    model = from_bytes(payload, request["device"] if torch.cuda.is_available() else "cpu")
    model.progress = progress
    template = model.sample(0)
    censor_at = request["censor_at"]
    if censor_at is not None and _r_type(template[model.describe()["time"]]) == "duration":
        censor_at = pd.Timedelta(seconds=censor_at)
    rows = model.sample(
        int(request["n"]),
        seed=int(request["seed"]),
        given=None if given is None else _with_fitted_labels(frame_from_r(given), template),
        censor_at=censor_at,
    )
    return frame_to_r(rows)


def _save(payload: bytes, path: str) -> None:
    from_bytes(payload, "cpu").save(path)


def _load(path: str, device: str) -> dict[str, Any]:
    return _model_for_r(load(path, device))


_ACTIONS: dict[str, Callable[..., Any]] = {
    "check_size": lambda rows, columns: check_size(int(rows), int(columns)),
    "fit": _fit,
    "sample": _sample,
    "save": _save,
    "load": _load,
}


def _model_for_r(model: SurvDiff) -> dict[str, Any]:
    history = model.history_
    about = {
        "description": model.describe(),
        "history": None if history is None else history.replace({np.nan: None}).to_dict("list"),
        "types": {str(name): _r_type(column) for name, column in model.sample(0).items()},
        "annotations": model.annotations_.get("r"),
    }
    return {"payload": bytearray(model.to_bytes()), "about": json.dumps(about, default=str)}


def _with_fitted_labels(given: pd.DataFrame, template: pd.DataFrame) -> pd.DataFrame:
    """Undo what R did to a model from Python, whose names and categories it can hold only as text."""
    given = given.rename(columns={str(name): name for name in template.columns})
    for name in given.columns:
        if isinstance(template[name].dtype, pd.CategoricalDtype):
            levels = {str(level): level for level in template[name].cat.categories}
            given[name] = pd.Series([levels.get(label, label) for label in given[name]], dtype=object)
    return given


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


def _r_type(column: pd.Series) -> str:
    return _R_TYPES.get(pd.api.types.infer_dtype(column), "character")


def _column_to_r(column: pd.Series) -> tuple[pd.Series, dict[str, Any]]:
    spec: dict[str, Any] = {"type": _r_type(column)}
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
