"""Values that probably stand for "unknown", such as 999, −9 or 1900-01-01."""

import re
from collections.abc import Callable

import numpy as np

from survdiff.columns.calendars import SECONDS_A_DAY, month_and_day
from survdiff.columns.codecs import Codec
from survdiff.errors import warn
from survdiff.limits import SMALLEST_GROUP
from survdiff.wording import either, listing

MOST_MISSING_CODES = 4  # at each end of a column, since a codebook has few reasons for a missing value
YEARS_APART = 5  # a placeholder date lies further than this from the rest, and a late entry seldom does
MANY_VALUES = 20  # among fewer, −1 may be a step of the scale
_HIGH = re.compile(r"9*[789]|9+\.9+|7+|8+|9{2,}[056]")
_LOW = re.compile(r"-(9*[789]|9+\.9+|7+|8+|[1-6])")


def likely_codes(codec: Codec, values: np.ndarray) -> list[float]:
    """Extreme values that look like codes, and stand apart from all others."""
    if codec.kind == "label":
        return []
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if codec.kind == "date":
        return distinct[_at_the_ends(distinct, counts, _is_odd_date, _is_odd_date, _date_is_apart)].tolist()
    numbers = distinct / (SECONDS_A_DAY if codec.kind == "duration" else 1)
    return distinct[_at_the_ends(numbers, counts, _spelt(_LOW), _spelt(_HIGH), _number_is_apart)].tolist()


def rare_codes(codes: list[float], values: np.ndarray) -> list[float]:
    return [code for code in codes if np.count_nonzero(values == code) < SMALLEST_GROUP]


def warn_of_codes(codec: Codec, values: np.ndarray) -> None:
    if not (codes := likely_codes(codec, values)):
        return
    shown = [codec.show(code) for code in codes]
    shown = [code.removesuffix(" 00:00:00") if isinstance(code, str) else code for code in shown]
    rows = int(np.isin(values, codes).sum())
    warn(
        f"Column {codec.name!r} has {listing(shown)} in {rows} {'row' if rows == 1 else 'rows'}, apart from "
        "its other values, like a code for a missing value. Any analysis would take it for a real value. If "
        f"it means unknown, replace it with {either(python='a missing value', r='NA')}."
    )


def _at_the_ends(
    distinct: np.ndarray,
    counts: np.ndarray,
    is_low: Callable[[float], bool],
    is_high: Callable[[float], bool],
    is_apart: Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], bool],
) -> np.ndarray:
    """Each end is judged against the values that remain without the suspects of both."""
    low, high = 0, len(distinct)
    while high - low > 2 and low < MOST_MISSING_CODES and is_low(distinct[low]):
        low += 1
    while high - low > 2 and len(distinct) - high < MOST_MISSING_CODES and is_high(distinct[high - 1]):
        high -= 1
    while high < len(distinct) and not is_apart(
        distinct[high:], counts[high:], distinct[low:high], counts[low:high]
    ):
        high += 1
    while low > 0 and not is_apart(distinct[:low][::-1], counts[:low], distinct[low:high], counts[low:high]):
        low -= 1
    return np.r_[:low, high : len(distinct)]


def _spelt(pattern: re.Pattern[str]) -> Callable[[float], bool]:
    return lambda number: pattern.fullmatch(f"{number:.12g}") is not None


def _number_is_apart(codes: np.ndarray, patients: np.ndarray, rest: np.ndarray, counts: np.ndarray) -> bool:
    """`codes` start with the one nearest to the rest."""
    nearest, width, repeats = codes[0], np.ptp(rest), patients.sum()
    edge = rest[0] if nearest < rest[0] else rest[-1]
    gap = abs(nearest - edge)
    if nearest < 0 <= edge:
        # A score may well start at −1 or −2, but would not leap there.
        return bool(nearest <= -7 or (len(codes) == 1 and nearest == -1 and len(rest) > MANY_VALUES))
    # A skewed measurement often ends in a short number of this look, and seldom in a long one.
    if abs(nearest) < 10:
        return bool(gap > width and repeats >= 3 and abs(codes[-1]) >= 8)
    if gap > (width if abs(nearest) < 100 else width / 4):
        return True
    beside = counts[np.abs(rest - edge) < gap].sum()
    return bool(repeats >= max(SMALLEST_GROUP, beside) and gap > max(width / 20, 2 * np.diff(rest).min()))


def _is_odd_date(date: float) -> bool:
    """The turn of a year, as where a program's calendar starts or ends, or a year that no patient saw."""
    months, day = month_and_day(np.array(date))
    turn = (int(months % 12) + 1, int(day)) in ((1, 1), (12, 30), (12, 31))
    return turn or not 1850 <= months // 12 + 1970 < 2150


def _date_is_apart(codes: np.ndarray, _patients: np.ndarray, rest: np.ndarray, _counts: np.ndarray) -> bool:
    gap = np.abs(rest[[0, -1]] - codes[0]).min()
    return bool(gap > max(YEARS_APART * 366 * SECONDS_A_DAY, np.ptp(rest) / 4))
