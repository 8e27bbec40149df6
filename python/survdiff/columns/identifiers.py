"""Identifier columns: never learnt or stored, and filled with values that no real patient has."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survdiff.columns.codecs import Codec
from survdiff.columns.dtypes import build_dtype, describe_dtype
from survdiff.columns.scalars import to_json
from survdiff.columns.vocabulary import sounds_like
from survdiff.errors import DataError, warn
from survdiff.wording import argument, listing

LARGEST_START = 10**9  # R's integers end at 2.1e9
UNIQUE = 0.98  # of values, short of all, since real identifiers hold a few repeats
_ID_NAME = re.compile(
    r"(id|nr|no|num|number|key)$|^(id|mrn|case|patient|subject|record|unnamed)", re.IGNORECASE
)
# These may name a centre or a case, so they count only in a column that repeats as a patient's id would.
_CODE_NAME = re.compile(r"[^a-z](id|mrn)$|^(case|record)\w*(id|no|nr|num|number)$", re.IGNORECASE)
FEWEST_REPEATED_IDS = 20  # fewer different values are as likely to be sites or groups
MOST_ROWS_AN_ID = 20  # a value that repeats more often names a centre rather than a patient
_NAME_THE_PATIENT = "Name the identifier in patient, with the visit's time in visit if each row is a visit."


@dataclass(frozen=True)
class Identifier:
    """Numbers count on from a power of ten beyond the real ones; text counts behind a prefix."""

    json_name: Any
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
        return Identifier(to_json(name), describe_dtype(real.dtype), categorical, start)
    prefix = "synthetic-"
    while real.astype(str).str.startswith(prefix).any():
        prefix += "x"
    dtype = real.dtype if pd.api.types.is_string_dtype(real.dtype) else np.dtype(object)
    return Identifier(to_json(name), describe_dtype(dtype), categorical, prefix=prefix)


def check_one_row_each(data: pd.DataFrame, ids: list[Hashable], cluster: Hashable | None = None) -> None:
    """Patients may be numbered within their `cluster`."""
    if not ids:
        return
    keys = pd.concat([data[name] for name in ids], axis=1).dropna(how="all").astype(str)
    if cluster is not None:
        keys[cluster] = data[cluster].array[data[ids].notna().any(axis=1).to_numpy()]
    if repeats := int(keys.duplicated().sum()):
        raise DataError(
            f"Column {listing(ids)}, named in ids, repeats in {repeats} rows, so the table has several "
            f"rows a patient. {_NAME_THE_PATIENT}"
        )
    for name in ids:
        # Beside a visit number a patient's id repeats; so does a number within each site.
        if _repeats_like_an_id(data[name].nunique(), len(keys)):
            warn(
                f"Column {name!r}, named in ids, repeats. If it alone identifies a patient, the table has "
                f"several rows a patient. {_NAME_THE_PATIENT}"
            )


def warn_if_repeated_identifier(codec: Codec, values: np.ndarray) -> None:
    """Two eyes a patient, or a bad merge, hide an identifier from the checks for unique values."""
    present = values[~np.isnan(values)]
    distinct = np.unique(present)
    if codec.kind not in ("number", "label") or not _repeats_like_an_id(len(distinct), len(present)):
        return
    if codec.kind == "label":
        suspect = len(present) < 3 * len(distinct)
    else:
        suspect = _are_long_codes(distinct) and np.gcd.reduce(distinct.astype(np.int64)) == 1
    if suspect or sounds_like("patient_name", codec.name) or _CODE_NAME.search(str(codec.name)):
        warn(
            f"Column {codec.name!r} has {len(distinct)} values in {len(present)} rows, like an identifier "
            "that repeats, and real values will reappear in the output. If it identifies patients, pass "
            f"{argument('patient', codec.name)}, or keep one row for each and pass "
            f"{argument('ids', codec.name)}. If it names pairs or families, give it as the cluster."
        )


def _repeats_like_an_id(distinct: int, rows: int) -> bool:
    return distinct >= FEWEST_REPEATED_IDS and distinct / UNIQUE < rows <= MOST_ROWS_AN_ID * distinct


def _are_long_codes(numbers: np.ndarray) -> bool:
    low, high = numbers.min(), numbers.max()
    return bool(low >= 1e5 and len(str(int(low))) == len(str(int(high))) and (numbers % 1 == 0).all())


def warn_if_identifier(codec: Codec, values: np.ndarray) -> None:
    values = values[~np.isnan(values)]
    if codec.kind != "number" or len(values) < 10 or (values % 1 != 0).any():
        return
    if len(np.unique(values)) < UNIQUE * len(values):
        return
    dense = np.ptp(values) < 3 * len(values)
    if dense or _are_long_codes(values) or (np.diff(values) > 0).all() or _ID_NAME.search(str(codec.name)):
        warn(
            f"Column {codec.name!r} has a different whole number in every row, like an identifier. It is "
            f"learnt as a measurement, so real values may reappear. Pass {argument('ids', codec.name)} for "
            "fresh ones."
        )
