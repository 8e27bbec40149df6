"""Columns as the cells of a CSV file, and back. `r-package/R/release-read.R` reads the same cells."""

import csv
import io
import re
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from survdiff.columns.dtypes import build_dtype, describe_dtype

Column = dict[str, Any]  # an entry of the codebook

# Keyed by what pandas.api.types.infer_dtype says. Anything else is text.
_TYPES = {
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
# The backslash comes first, so that it is undone last. Some spreadsheets split cells at a semicolon.
ESCAPES = {character: f"\\{ord(character):02X}" for character in "\\\n\r\t;"}
# Text that a spreadsheet would run, or that a reader would lose or take for missing. -1 is harmless.
_NEEDS_QUOTING = re.compile(r"^(?!-[0-9.]+\Z)[=+\-@'\s\ufeff]|^\Z|[\n\r\t]|;[\s\"]*[=+\-@]")
MICROSECONDS_A_DAY = 86_400_000_000  # durations are written in days, and read to the microsecond


def as_cell(text: str) -> str:
    """A leading apostrophe keeps text as text. Only such a cell has escapes."""
    return "'" + text.translate(str.maketrans(ESCAPES)) if _NEEDS_QUOTING.search(text) else text


def from_cell(cell: str) -> str:
    if not cell.startswith("'"):
        return cell
    for character, escape in reversed(ESCAPES.items()):
        cell = cell.replace(escape, character)
    return cell[1:]


def describe_column(values: pd.Series) -> Column:
    """The type that every language reads, and under `pandas` what Python needs to restore its own."""
    inferred = pd.api.types.infer_dtype(values.dropna())
    column: Column = {"type": _TYPES.get(inferred, "character")}
    column["pandas"] = {"dtype": describe_dtype(values.dtype), "values": inferred}
    if column["type"] == "factor":
        levels = values.cat.categories.to_series()
        of_levels = describe_column(levels)
        if of_levels["type"] == "character" and of_levels["pandas"]["values"] != "string":
            of_levels = describe_column(levels := levels.astype(str))
        column |= {"levels": _texts(levels, of_levels), "ordered": bool(values.cat.ordered)}
        column["pandas"] = {"levels": of_levels}
    elif column["type"] == "datetime":
        moments = pd.DatetimeIndex(values.dropna())
        if moments.tz is not None:
            column["zone"] = str(moments.tz).removeprefix("dateutil/")
        elif moments.is_normalized:
            column["type"] = "date"
    return column


def in_utc(values: pd.Series) -> pd.DatetimeIndex:
    moments = pd.DatetimeIndex(values)
    return moments if moments.tz is None else moments.tz_convert(None)


def in_days(values: pd.Series) -> np.ndarray:
    return pd.TimedeltaIndex(values).to_numpy() / np.timedelta64(1, "D")


def _texts(values: pd.Series, column: Column) -> list[str]:
    """Of values that are not missing."""
    match column["type"]:
        case "factor":
            return [column["levels"][code] for code in values.cat.codes]
        case "logical":
            return ["TRUE" if value else "FALSE" for value in values]
        case "date":
            return np.datetime_as_string(in_utc(values).to_numpy(), "D").tolist()
        case "datetime":
            written = np.datetime_as_string(in_utc(values).to_numpy())
            ending = "Z" if "zone" in column else ""
            return [(text.rstrip("0").rstrip(".") if "." in text else text) + ending for text in written]
        case "duration":
            return list(map(repr, in_days(values).tolist()))
    return values.astype(str).tolist()


def _values(texts: pd.Series, column: Column) -> pd.Series:
    """The inverse of `_texts`. Missing values are None in `texts`."""
    native = column["pandas"]
    if column["type"] == "factor":
        levels = pd.Index(_values(pd.Series(column["levels"], dtype=object), native["levels"]))
        codes = pd.Index(column["levels"], dtype=object).get_indexer(texts)
        return pd.Series(pd.Categorical.from_codes(codes, levels, column["ordered"]))
    dtype = build_dtype(native["dtype"])
    if column["type"] in ("date", "datetime"):
        unit = "ns" if "[ns" in str(dtype) else "us"
        values = pd.Series(
            np.array([text and text.removesuffix("Z") for text in texts], f"datetime64[{unit}]")
        )
        values = values.dt.tz_localize("UTC").dt.tz_convert(column["zone"]) if "zone" in column else values
        values = values.dt.date if native["values"] == "date" else values
    elif column["type"] == "duration":
        values = pd.Series(np.round(texts.to_numpy(float) * MICROSECONDS_A_DAY).astype("timedelta64[us]"))
    else:
        parsers: dict[str, Any] = {
            "logical": "TRUE".__eq__,
            "integer": int,
            "double": float,
            "character": str,
        }
        parse = Decimal if native["values"] == "decimal" else parsers[column["type"]]
        values = pd.Series([None if text is None else parse(text) for text in texts], dtype=object)
    return values.astype(dtype)


def write_csv(table: pd.DataFrame, columns: list[Column]) -> bytes:
    """UTF-8, with an empty cell for a missing value."""
    cells = np.full(table.shape, "", object)
    for j, column in enumerate(columns):
        present = table.iloc[:, j].notna().to_numpy()
        texts = _texts(table.iloc[present, j], column)
        cells[present, j] = list(map(as_cell, texts)) if column["type"] in ("factor", "character") else texts
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(as_cell(column["name"]) for column in columns)
    writer.writerows(cells)
    return file.getvalue().encode()


def read_csv(content: bytes, columns: list[Column]) -> pd.DataFrame:
    cells = pd.read_csv(io.BytesIO(content), dtype=object, na_filter=False, skip_blank_lines=False)
    table = {}
    for column, (_, written) in zip(columns, cells.items(), strict=True):
        texts = pd.Series([from_cell(cell) if cell else None for cell in written], dtype=object)
        table[column["pandas"].get("name", column["name"])] = _values(texts, column)
    return pd.DataFrame(table)
