"""Each column as doubles, with NaN for missing, and back in its own type.

Labels become their positions, and dates and durations become seconds. Dates use the wall clock, so that
midnight stays midnight across summer time.
"""

import datetime as dt
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd

from survdiff.columns.calendars import SECONDS_A_DAY as SECONDS_A_DAY
from survdiff.columns.dtypes import build_dtype, describe_dtype
from survdiff.columns.numbered_dates import date_digits, to_numbers, to_seconds
from survdiff.columns.scalars import from_json, to_json
from survdiff.errors import DataError, warn
from survdiff.wording import listing, literal

LARGEST_EXACT_INTEGER = 2**53  # values are held as doubles, which skip whole numbers from here on
MOST_CODES = 10  # different values, up to which a number is taken for codes: few grades or scores have more

_KINDS = {"i": "number", "u": "number", "f": "number", "b": "label", "M": "date", "m": "duration"}
# What pandas infers of a column of Python objects: our kind, and the type in which values go back.
_OBJECT_KINDS = {
    "integer": ("number", "int"),
    "floating": ("number", "float"),
    "mixed-integer-float": ("number", "float"),
    "decimal": ("number", "decimal"),
    "date": ("date", "date"),
    "datetime": ("date", "datetime"),
    "timedelta": ("duration", "timedelta"),
}
_BOXES = {
    "int": int,
    "float": float,
    "decimal": lambda number: Decimal(repr(number)),
    # By name: pandas' unbound methods crash the interpreter on the numbers that an altered file can bring.
    "date": methodcaller("date"),
    "datetime": methodcaller("to_pydatetime"),
    "timedelta": methodcaller("to_pytimedelta"),
}


@dataclass(frozen=True)
class Codec:
    """One column's name and type. Every field is JSON."""

    json_name: Any
    kind: str  # number, label, date or duration
    dtype: dict[str, Any]  # for a categorical, that of its levels
    json_labels: list[Any] = field(default_factory=list)
    categorical: bool = False
    ordered: bool = False
    zone: str | None = None
    box: str | None = None  # for a column of Python objects
    json_missing: Any = None  # how such a column writes a missing value
    digits: int | None = None  # for a date that the table holds as a number: 8 for 20180315, 6 for 201803
    grouped: bool = False  # the last label is not the table's own, and stands for all its rare ones

    @cached_property
    def name(self) -> Hashable:
        return from_json(self.json_name)

    @cached_property
    def labels(self) -> list[Any]:
        return [from_json(label) for label in self.json_labels]

    @cached_property
    def whole(self) -> bool:
        return self.box == "int" or (self.kind == "number" and build_dtype(self.dtype).kind in "iu")

    def encode(self, series: pd.Series) -> np.ndarray:
        """Values of this kind, in any dtype. Others raise `DataError`."""
        if series.isna().all():
            return np.full(len(series), np.nan)
        if self.kind == "label":
            return self._encode_labels(series)
        if isinstance(series.dtype, pd.CategoricalDtype):
            series = series.astype(object)
        kind, _ = _kind_of(series)
        if self.digits and kind == "number":
            return self._encode_numbered_dates(_as_doubles(series), self.digits)
        if kind != self.kind and not (self.kind == "number" and series.dtype.kind == "b"):
            example = series.dropna().head(1).tolist()[0]
            raise DataError(
                f"Column {self.name!r} holds {self.kind}s, and {literal(example)} is not one. Convert it."
            )
        if self.kind == "number":
            return _as_doubles(series)
        if self.kind == "duration":
            return _seconds(pd.TimedeltaIndex(series.astype(object) if _is_arrow(series) else series))
        moments = pd.DatetimeIndex(series.astype(object) if _is_arrow(series) else series)
        if moments.tz is not None:
            moments = moments.tz_convert(self.zone or moments.tz).tz_localize(None)
        return _seconds(moments)

    def encode_values(self, values: Sequence[Any]) -> np.ndarray:
        return self.encode(pd.Series(list(values), dtype=object))

    def decode(self, values: np.ndarray) -> pd.Series:
        dtype = build_dtype(self.dtype)
        if self.kind == "label":
            return self._decode_labels(np.nan_to_num(values, nan=-1).astype(np.intp), dtype)
        if self.digits:
            series = pd.Series(to_numbers(values, self.digits))
        else:
            series = pd.Series(values) if self.kind == "number" else self._decode_times(values)
        if self.box is None:
            return series.astype(dtype)
        box: Any = _BOXES[self.box]
        missing = from_json(self.json_missing)
        boxed = [missing if pd.isna(value) else box(value) for value in series]
        return pd.Series(boxed, dtype=object).astype(dtype)

    def show(self, value: float) -> Any:
        """One value as the user knows it, for a message."""
        if self.digits:
            return int(to_numbers(np.array([value]), self.digits)[0])
        if self.kind == "number":
            return int(value) if float(value).is_integer() else float(value)
        if self.kind == "label":
            return self.labels[int(value)]
        return str(self._decode_times(np.array([value])).iloc[0])

    def _encode_numbered_dates(self, numbers: np.ndarray, digits: int) -> np.ndarray:
        seconds = to_seconds(numbers, digits)
        odd = np.flatnonzero(np.isfinite(numbers) & (to_numbers(seconds, digits) != numbers))
        if len(odd):
            warn(
                f"Column {self.name!r} holds dates as numbers, but no calendar has {len(odd)} of them. Each "
                f"is read as a date close by: {numbers[odd[0]]:.12g} as {self.show(seconds[odd[0]])}. "
                "Correct them, or make them missing."
            )
        return seconds

    def _encode_labels(self, series: pd.Series) -> np.ndarray:
        codes, seen = pd.factorize(series)
        position = {label: index for index, label in enumerate(self.labels)}
        for label in seen.tolist():
            if label not in position:
                known = listing(self.labels)
                raise DataError(f"Column {self.name!r} has no level {literal(label)}. Use one of: {known}.")
        return np.array([*(position[label] for label in seen.tolist()), np.nan])[codes]

    def _decode_labels(self, codes: np.ndarray, dtype: Any) -> pd.Series:
        if self.categorical:
            levels = pd.Index(self.labels, dtype=dtype, tupleize_cols=False)
            return pd.Series(pd.Categorical.from_codes(codes, levels, self.ordered))
        labels = pd.Series([*self.labels, from_json(self.json_missing)], dtype=object)
        if isinstance(dtype, np.dtype):
            return pd.Series(labels.to_numpy()[codes], dtype=object).astype(dtype)
        return pd.Series(pd.array(labels.tolist(), dtype=dtype).take(codes))

    def _decode_times(self, seconds: np.ndarray) -> pd.Series:
        microseconds = np.round(np.nan_to_num(seconds) * 1e6).astype(np.int64)
        times = microseconds.view("timedelta64[us]" if self.kind == "duration" else "datetime64[us]")
        series = pd.Series(times).mask(np.isnan(seconds))
        if self.zone is None:
            return series
        return series.dt.tz_localize(
            self.zone, ambiguous=np.ones(len(series), bool), nonexistent="shift_forward"
        )


def infer_codec(name: Hashable, series: pd.Series, extra_labels: Sequence[Any] = ()) -> Codec:
    """`extra_labels` are allowed beside those that the column holds."""
    try:
        codec = _infer_codec(name, series, extra_labels)
        restored = codec.decode(codec.encode(series.dropna().head(1))).dtype
    except DataError:
        raise
    except (TypeError, ValueError, KeyError, NotImplementedError):
        restored = None
    if restored is None or restored != series.dtype:
        found = series.dropna().head(1).tolist()
        what = f"{type(found[0]).__name__} values" if found and series.dtype == object else str(series.dtype)
        raise DataError(
            f"Column {name!r} holds {what}, which SurvDiff cannot learn. Give each patient one number, "
            "label, duration or date (in one named time zone) per column, or leave the column out."
        )
    return codec


def with_numbered_dates(codec: Codec, series: pd.Series) -> Codec:
    """The codec of a date, if the column's numbers spell dates."""
    digits = date_digits(codec.encode(series)) if codec.kind == "number" else None
    # Single precision has lost the last of eight digits.
    if digits is None or (digits == 8 and series.dtype.kind == "f" and series.dtype.itemsize < 8):
        return codec
    return replace(codec, kind="date", digits=digits)


def _infer_codec(name: Hashable, series: pd.Series, extra_labels: Sequence[Any]) -> Codec:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        levels = [to_json(level) for level in dtype.categories]
        described = describe_dtype(dtype.categories.dtype)
        return Codec(to_json(name), "label", described, levels, categorical=True, ordered=bool(dtype.ordered))

    kind, box = _kind_of(series)
    absent = series[series.isna()].head(1).tolist() if pd.api.types.is_object_dtype(dtype) else []
    missing = to_json(absent[0]) if absent else None
    labels, zone = [], None
    if kind == "label":
        seen = [False, True] if dtype.kind == "b" else [*series.dropna().unique().tolist(), *extra_labels]
        if any(isinstance(label, tuple) for label in seen):
            raise TypeError("tuple")
        # Sorted, so that the order of the levels says nothing of the order of the rows.
        labels = [to_json(label) for label in sorted(set(seen), key=lambda x: (type(x).__name__, x))]
    elif kind == "date":
        zones = [value.tzinfo for value in series.dropna().head(1) if isinstance(value, dt.datetime)]
        zone = zones[0] if zones else getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)
    zone = None if zone is None else str(zone)
    return Codec(to_json(name), kind, describe_dtype(dtype), labels, zone=zone, box=box, json_missing=missing)


def _kind_of(series: pd.Series) -> tuple[str, str | None]:
    if _is_arrow(series) and "decimal" in str(series.dtype):
        return "number", "decimal"
    if _is_arrow(series) and str(series.dtype).startswith("date"):
        return "date", "date"
    if series.dtype == object:
        return _OBJECT_KINDS.get(pd.api.types.infer_dtype(series.dropna()), ("label", None))
    if isinstance(series.dtype, pd.PeriodDtype | pd.SparseDtype) or series.dtype.kind == "c":
        raise TypeError(str(series.dtype))
    return _KINDS.get(series.dtype.kind, "label"), None


def _is_arrow(series: pd.Series) -> bool:
    return isinstance(series.dtype, pd.ArrowDtype)


def _as_doubles(series: pd.Series) -> np.ndarray:
    if series.dtype.kind == "f" and series.dtype.itemsize < 8:
        # Through the shortest decimal form, so that a float32 0.1 is read as 0.1.
        narrow = series.to_numpy(f"f{series.dtype.itemsize}", na_value=np.nan)
        distinct, index = np.unique(narrow, return_inverse=True)
        return distinct.astype(str).astype(float)[index]
    if series.dtype.kind == "O":
        series = series.astype(object).where(series.notna(), np.nan)
    # R's NA is a signalling NaN, on which all arithmetic would warn.
    doubles = series.to_numpy(float, na_value=np.nan)
    return np.where(np.isnan(doubles), np.nan, doubles)


def _seconds(times: pd.DatetimeIndex | pd.TimedeltaIndex) -> np.ndarray:
    return np.where(times.isna(), np.nan, times.as_unit("us").asi8 / 1e6)
