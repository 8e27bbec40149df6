"""Columns as a user declares them, with no look at any row: their type, range or levels, and precision."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from survdiff.cohort.checks import check_levels, check_numbers
from survdiff.columns.codecs import SECONDS_A_DAY, Codec, infer_codec
from survdiff.columns.precision import MOST_DECIMALS, Precision, learn_precision
from survdiff.encoding.column import MISSING, ORDINARY, Column
from survdiff.encoding.scales import Scale
from survdiff.errors import DataError
from survdiff.wording import listing

_NULLABLE = {"i": "Int64", "u": "Int64", "b": "boolean", "f": "float64"}


@dataclass(frozen=True)
class Domain:
    """`codes` are the levels, or the two bounds, as they stand in the matrix of values."""

    codec: Codec
    codes: list[float]
    bounded: bool
    precision: Precision = field(default_factory=Precision)

    def column(self, *, may_be_missing: bool) -> Column:
        """A number starts out uniform between its bounds."""
        missing = [MISSING] * may_be_missing
        if not self.bounded:
            return Column(self.codes, missing, None, precision=self.precision)
        low, high = self.codes
        scale = Scale([0.0, 1.0], self.codes)
        return Column([], [*missing, ORDINARY], None, (low, high), self.precision, scale)


def declare_domains(bounds: Any, levels: Any, digits: Any) -> dict[Hashable, Domain]:
    for argument, given in {"bounds": bounds, "levels": levels, "digits": digits}.items():
        if not isinstance(given, Mapping):
            raise DataError(f"{argument} takes a dict by column name, not a {type(given).__name__}.")
    if twice := [name for name in bounds if name in levels]:
        raise DataError(f"Column {listing(twice)} has both bounds and levels. Declare one of the two.")
    if unbounded := [name for name in digits if name not in bounds and name not in levels]:
        raise DataError(f"Column {listing(unbounded)} has digits but no bounds. Declare its bounds.")
    domains = {name: _bounded(name, pair, digits.get(name)) for name, pair in bounds.items()}
    return domains | {name: _levelled(name, labels) for name, labels in levels.items()}


def _bounded(name: Hashable, pair: Any, digits: int | None) -> Domain:
    if digits is not None and not (isinstance(digits, Integral) and 0 <= int(digits) <= MOST_DECIMALS):
        raise DataError(f"Column {name!r} has digits {digits!r}. Use a whole number from 0 to 10.")
    ends = _as_series(pair)
    codec = infer_codec(name, ends)
    codes = codec.encode(ends)
    if len(ends) != 2 or codec.kind == "label" or not np.isfinite(codes).all() or codes[0] >= codes[1]:
        raise DataError(
            f"Column {name!r} has the bounds {pair!r}. Give (low, high): two finite numbers, timestamps or "
            "durations, the lower first."
        )
    if codec.kind != "number":
        grain = SECONDS_A_DAY if (codes % SECONDS_A_DAY == 0).all() else 1
        precision = Precision(0, grain)
    else:
        precision = Precision() if digits is None else Precision(int(digits))
        codec = infer_codec(name, pd.Series([0], dtype="Int64" if digits == 0 else "float64"))
    low, high = 0.0 - precision.floor(-codes[0]), precision.floor(codes[1])
    if low >= high:
        raise DataError(f"Column {name!r} has no room between {pair!r} once rounded. Declare more digits.")
    check_numbers(codec, codes)
    return Domain(codec, [low, high], True, precision)


def _levelled(name: Hashable, labels: Any) -> Domain:
    series = _as_series(labels).dropna().infer_objects()
    if series.empty or series.duplicated().any():
        raise DataError(f"Column {name!r} has the levels {labels!r}. Give a list of distinct values.")
    check_levels(name, len(series))
    series = series.astype(_NULLABLE.get(series.dtype.kind) or pd.CategoricalDtype(series.tolist()))
    codec = infer_codec(name, series)
    codes = np.sort(codec.encode(series))
    check_numbers(codec, codes)
    return Domain(codec, codes.tolist(), False, learn_precision(codes))


def _as_series(values: Any) -> pd.Series:
    # A set has no order, and the first level matters.
    ordered = pd.api.types.is_list_like(values, allow_sets=False)
    return pd.Series(list(values) if ordered else [], dtype=object).infer_objects()
