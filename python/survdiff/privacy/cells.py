"""One cell against the declaration, whatever the other cells are.

A file's reader types a whole column at once, so one stray word turns every other row's numbers, flags and
dates into text. A cell must therefore mean the same as text and as what a reader makes of that text.
"""

import contextlib
import functools
import math
import re
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd

from survdiff.columns.codecs import Codec
from survdiff.errors import DataError
from survdiff.wording import either, listing, literal

STRAY = -1  # no declared level has a negative position
_FLAGS = {"true": 1.0, "false": 0.0, "t": 1.0, "f": 0.0}
# R's readers also take hexadecimals, a d for the e, and an exponent without digits.
_NUMBER = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+))(?:[ed]([-+]?\d+)?)?|[-+]?(inf|infinity|nan)", re.ASCII)
_HEXADECIMAL = re.compile(r"[-+]?0x[0-9a-f]{1,200}")
_THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_GROUPED_DIGITS = re.compile(r"[-+]?\d{1,3}([.,' ]\d{3})+([.,]\d*)?")
_ISO_DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?([T ]\d.*)?")


def meaning(cell: Any) -> float | pd.Timestamp | str:
    """A number, with true as 1; a moment; or else the text. A blank is NaN."""
    text = str(cell)
    word = text.strip().lower()
    if word in _FLAGS or not word:
        return _FLAGS.get(word, math.nan)
    if (number := _NUMBER.fullmatch(word)) and not _THOUSANDS_OR_DECIMALS.fullmatch(word):
        return float(word if number[3] else f"{number[1].replace(',', '.')}e{number[2] or 0}")
    if _HEXADECIMAL.fullmatch(word):
        return float.fromhex(word)
    if _ISO_DATE.fullmatch(text.strip()):
        with contextlib.suppress(ValueError):
            return pd.Timestamp(text.strip())
    return text


def read_levels(series: pd.Series, known: list[Any]) -> np.ndarray:
    """Each cell's position among the declared levels: NaN if it is missing, and `STRAY` if it is none."""
    written = {
        level: k for k, level in enumerate(known) if isinstance(level, str) and _key(level) is not None
    }
    meant: dict[Hashable, list[int]] = {}
    for k, level in enumerate(known):
        meant.setdefault(_key(level), []).append(k)

    # One of each sort is enough to show a doubt.
    sorts = {
        (type(key), _needs_format(str(key), "number"), _needs_format(str(key), "date")): key for key in meant
    }

    def position(cell: Any) -> float:
        if isinstance(cell, str) and cell in written:
            return written[cell]
        if (key := _key(cell)) is None:
            return math.nan
        found = meant.get(key, [])
        rivals = found or [meant[other][0] for other in sorts.values() if _may_be_one(key, other)]
        if len(rivals) > 1 or (rivals and not found):
            raise DataError(
                f"Column {series.name!r} has the value {literal(cell)}, which could be read in several ways "
                f"beside the levels {listing(known[k] for k in rivals)}. Write it as they are declared, or "
                "read the column as text with " + either(python="dtype=str.", r='colClasses = "character".')
            )
        return found[0] if found else STRAY

    return _by_cell(series, position)


def read_measures(series: pd.Series, codec: Codec) -> tuple[np.ndarray, np.ndarray]:
    """Each cell as a number or as seconds, and whether it holds something else, which becomes NaN."""
    if series.dtype.kind in {"number": "iufb", "date": "M", "duration": "m"}[codec.kind]:
        return codec.encode(series), np.zeros(len(series), bool)
    values = _by_cell(series, functools.partial(_measure, codec=codec))
    absent = _by_cell(series, lambda cell: _key(cell) is None) != 0
    return values, np.isnan(values) & ~absent


def _key(cell: Any) -> Hashable:
    """None for a blank. Two readers may differ in a number's last digits."""
    found = meaning(cell)
    if isinstance(found, float):
        return None if math.isnan(found) else float(f"{found:.15g}")
    return found


def _may_be_one(first: Hashable, second: Hashable) -> bool:
    """Whether a reader that was told the format could turn one, as text, into the other."""
    text, typed = (first, second) if isinstance(first, str) else (second, first)
    return isinstance(text, str) and (
        (isinstance(typed, float) and _needs_format(text, "number"))
        or (isinstance(typed, pd.Timestamp) and _needs_format(text, "date"))
    )


def _needs_format(text: str, kind: str) -> bool:
    """To call such cells missing would let one stray word blank a column, so they are refused."""
    return bool(_GROUPED_DIGITS.fullmatch(text.strip()) if kind == "number" else re.search(r"\d", text))


def _measure(cell: Any, codec: Codec) -> float:
    found = meaning(cell)
    if codec.kind == "number" and isinstance(found, float):
        return found
    if codec.kind == "date" and isinstance(found, pd.Timestamp):
        clock = found.tz_convert(codec.zone) if found.tz and codec.zone else found
        return _seconds(clock.tz_localize(None).to_datetime64().astype("M8[us]"))
    if codec.kind == "duration" and isinstance(found, str):
        with contextlib.suppress(ValueError, OverflowError):
            return _seconds(pd.Timedelta(found).to_timedelta64().astype("m8[us]"))
    if _needs_format(str(cell), codec.kind):
        raise DataError(
            f"Column {codec.name!r} holds {codec.kind}s, and {literal(cell)} could be read in several ways. "
            "Convert the column, with its unreadable values as missing ones."
        )
    return math.nan


def _seconds(time: Any) -> float:
    return math.nan if np.isnat(time) else time.astype(np.int64) / 1e6


def _by_cell(series: pd.Series, read: Callable[[Any], float]) -> np.ndarray:
    """`read` of each cell that is not missing. It sees a cell's text, and whether the cell was text."""
    result, present = np.full(len(series), np.nan), series.notna().to_numpy()
    series = series[present]
    if series.dtype.kind != "O" or isinstance(series.dtype, pd.CategoricalDtype):
        index, distinct = pd.factorize(series)
        # NumPy's own scalars write a float32 0.1 as 0.1.
        cells = distinct.to_numpy() if distinct.dtype.kind == "f" else distinct
        result[present] = np.array([read(cell) for cell in cells], float)[index]
        return result
    # Not `factorize`, under which the first of two equal objects would speak for both.
    seen: dict[tuple[bool, str], float] = {}
    for row, cell in zip(np.flatnonzero(present), series.tolist(), strict=True):
        if (key := (isinstance(cell, str), str(cell))) not in seen:
            seen[key] = read(cell)
        result[row] = seen[key]
    return result
