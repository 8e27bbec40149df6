"""Dates written as numbers, like 20180315 or 201803, to seconds and back."""

import numpy as np

from survdiff.columns.calendars import day_in_month, month_and_day

FIRST_YEAR, LAST_YEAR = 1850, 2150  # no cohort has a birth before, or a planned date after
LEAST_DATES = 0.98  # of the values beside the codes; the rest are slips of the pen
FEWEST_MONTHS = 5  # fewer six-digit numbers could pass for months by chance
UNKNOWN_PARTS = (0, 99)  # how registries write an unknown day or month
# A code for a missing date stands in a year of its own, far from any patient and on the code's own side.
_CODE_IN_YEAR = {
    **dict(enumerate([-9999, -999, -99, -9, -1, 0, 9, 99, 999, 9999], start=1780)),
    **dict(enumerate([888888, 999998, 999999, 77777777, 88888888, 99999998, 99999999], start=2200)),
}


def date_digits(values: np.ndarray) -> int | None:
    """8 or 6 if the values are dates or months, and otherwise None."""
    values = values[~np.isnan(values)]
    if not ((values >= FIRST_YEAR * 100) & (values < LAST_YEAR * 10_000)).any():
        return None
    distinct, counts = np.unique(values[~np.isin(values, list(_CODE_IN_YEAR.values()))], return_counts=True)
    for digits, fewest in ((8, 1), (6, FEWEST_MONTHS)):
        year, month, day = _parts(distinct, digits)
        valid = to_numbers(to_seconds(distinct, digits), digits) == distinct
        recent = (year >= FIRST_YEAR) & (year < LAST_YEAR)
        partial = np.isin(day, UNKNOWN_PARTS) & ((month <= 12) | (month == 99)) & (distinct % 1 == 0)
        dated = (valid & (year == 9999)) | (recent & (valid | partial))
        if (valid & recent).sum() >= fewest and counts[dated].sum() >= LEAST_DATES * counts.sum():
            return digits
    return None


def to_seconds(numbers: np.ndarray, digits: int) -> np.ndarray:
    """An unknown day or month becomes the middle one, and any other impossible date the nearest."""
    year, month, day = _parts(numbers, digits)
    day = np.where(np.isin(day, UNKNOWN_PARTS), 15, day)
    month = np.where(np.isin(month, UNKNOWN_PARTS), 7, month.clip(max=12))
    for own_year, code in _CODE_IN_YEAR.items():
        year[numbers == code], month[numbers == code], day[numbers == code] = own_year, 1, 1
    seconds = day_in_month((year.clip(1, 9999) - 1970) * 12 + month - 1, day)
    return np.where(np.isfinite(numbers), seconds, numbers)


def to_numbers(seconds: np.ndarray, digits: int) -> np.ndarray:
    months, day = month_and_day(np.where(np.isfinite(seconds), seconds, 0))
    year = months // 12 + 1970
    numbers = (year * 10_000 + (months % 12 + 1) * 100 + day) // 10 ** (8 - digits)
    for own_year, code in _CODE_IN_YEAR.items():
        numbers[year == own_year] = code
    return np.where(np.isnan(seconds), np.nan, numbers)


def _parts(numbers: np.ndarray, digits: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    whole = np.nan_to_num(numbers).clip(0, 1e9).astype(np.int64)
    whole = whole if digits == 8 else whole * 100 + 1
    return whole // 10_000, whole // 100 % 100, whole % 100
