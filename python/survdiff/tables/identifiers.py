"""Identifier columns: never learnt or stored, and filled with values that no real patient has."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survdiff.errors import DataError, listing, warn
from survdiff.tables.codecs import Codec
from survdiff.tables.dtypes import build_dtype, describe_dtype
from survdiff.tables.scalars import to_plain

LARGEST_START = 10**9  # R's integers end at 2.1e9
_ID_NAME = re.compile(
    r"(id|nr|no|num|number|key)$|^(id|mrn|case|patient|subject|record|unnamed)", re.IGNORECASE
)


@dataclass(frozen=True)
class Identifier:
    """Numbers count on from a power of ten beyond the real ones; text counts behind a prefix."""

    plain_name: Any
    dtype: dict[str, Any]
    categorical: bool = False
    start: int = 0
    prefix: str | None = None

    def fresh(self, count: int) -> pd.Series:
        dtype = build_dtype(self.dtype)
        if self.prefix is not None:
            series = pd.Series([f"{self.prefix}{row + 1}" for row in range(count)], dtype=dtype)
        else:
            numbers = self.start + np.arange(1, count + 1) * (-1 if self.start < 0 else 1)
            narrow = numbers.astype(getattr(dtype, "numpy_dtype", dtype))
            series = pd.Series(numbers, dtype=dtype if (narrow == numbers).all() else None)
        return series.astype(pd.CategoricalDtype(series)) if self.categorical else series


def learn_identifier(name: Hashable, series: pd.Series) -> Identifier:
    categorical = isinstance(series.dtype, pd.CategoricalDtype)
    real = pd.Series(series.cat.categories) if categorical else series.dropna()
    if real.dtype.kind in "iuf":
        largest = float(real.abs().max()) if len(real) else 0.0
        start = 10 ** len(str(int(min(largest, 1e18))))
        if start > LARGEST_START:
            start = -start if (real < 0).any() and start < 1e15 else -LARGEST_START
        return Identifier(to_plain(name), describe_dtype(real.dtype), categorical, start)
    prefix = "synthetic-"
    while real.astype(str).str.startswith(prefix).any():
        prefix += "x"
    dtype = real.dtype if pd.api.types.is_string_dtype(real.dtype) else np.dtype(object)
    return Identifier(to_plain(name), describe_dtype(dtype), categorical, prefix=prefix)


def check_one_row_each(data: pd.DataFrame, ids: list[Hashable]) -> None:
    if not ids:
        return
    keys = pd.concat([data[name] for name in ids], axis=1).dropna(how="all").astype(str)
    if repeats := int(keys.duplicated().sum()):
        raise DataError(
            f"Column {listing(ids)}, named in ids, repeats in {repeats} rows, so the table has several "
            "rows a patient. SurvDiff needs one: keep each patient's baseline covariates and outcome."
        )


def warn_if_identifier(codec: Codec, values: np.ndarray) -> None:
    values = values[~np.isnan(values)]
    if codec.kind != "number" or len(values) < 10 or (values % 1 != 0).any():
        return
    if len(np.unique(values)) < 0.98 * len(values):
        return
    dense = np.ptp(values) < 3 * len(values)
    same_length = values.min() >= 1e5 and len(str(int(values.min()))) == len(str(int(values.max())))
    if dense or same_length or (np.diff(values) > 0).all() or _ID_NAME.search(str(codec.name)):
        warn(
            f"Column {codec.name!r} has a different whole number in every row, like an identifier. It is "
            f"learnt as a measurement, so real values may reappear. Pass ids={codec.name!r} for fresh ones."
        )
