"""Text that is not really a set of categories: numbers, dates, identifiers and inconsistent labels."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable

import pandas as pd

from survdiff.errors import DataError, warn
from survdiff.wording import argument, either, listing

FEW_LEVELS = 10  # so few different labels are categories, whatever they look like
MANY_LEVELS = 30  # more labels of one pattern than a scale has grades, so they are dates or numbers
NEARLY_UNIQUE = 0.8  # of filled cells; labels that repeat so seldom are names or free text

_NUMBER = re.compile(
    r"[(<>≤≥~=$€£]{0,2}\s*[-+−]?\s*[$€£]?(\d[\d.,'’\s]*|[.,]\d+)([eE][-+]?\d+)?(\s*[%$€£)]|\s[a-zµμ/²]{1,8}"  # noqa: RUF001
    r"|([kmµμnp]?g|[cm]m|m[lL])(/\w+)?|\s?[x×*]?10[\^*eE]\d+/\w+)?"
)
_MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{1,4}}[-/.]\s?\d{{1,2}}[-/.]\s?\d{{1,4}}|\d{{4}}[-/]\d\d|\d\d?/\d{{4}}|\d\d?:\d\d(:\d\d)?"
    r"|\d{4}[年년]\s?\d\d?[月월](\s?\d\d?[日일])?"
    rf"|([a-z]+,\s)?(\d\d?(st|nd|rd|th|\.)?[-/ ]?)?{_MONTH}"
    r"[-/ ]?(\d\d?(st|nd|rd|th)?,?[-/ ])?\d{2,4})([T ,:].*)?",
    re.IGNORECASE,
)
_NO_VALUE = {"", "na", "n/a", "n.a.", "#n/a", "nan", "null", "-", "--", ".", "?"}


def check_text(name: Hashable, series: pd.Series) -> None:
    """Plain text is refused. A categorical was declared by the user, so its doubtful levels only warn."""
    declared = isinstance(series.dtype, pd.CategoricalDtype)
    counts = series.value_counts(sort=False)
    counts = counts[counts > 0]
    if not any(isinstance(label, str) for label in counts.index):
        _check_not_unique(name, counts)
        return
    labels = [str(label) for label in counts.index]
    problem = _dates(labels) or _numbers(labels, declared)
    _check_not_unique(
        name, counts, problem and f"{problem} If they identify patients, pass {argument('ids', name)}."
    )
    problem = problem or _variants(labels)
    if problem and not declared:
        raise DataError(f"Column {name!r} {problem} {_how_to_keep()}")
    if problem:
        warn(f"Column {name!r} {problem} It is learnt as {len(labels)} categories.")
    elif _NO_VALUE & {label.strip().casefold() for label in labels} and _mostly(_NUMBER, labels):
        warn(
            f"Column {name!r} holds numbers as text beside a mark for missing values ({listing(labels)}). "
            "It is learnt as categories: convert it if it is a measurement."
        )
    elif not declared and len(alike := _of_one_pattern(labels)) > MANY_LEVELS:
        warn(
            f"Column {name!r} has {len(alike)} labels like {alike[0]!r}, which may be numbers or dates as "
            f"text. It is learnt as categories: convert it if it is a measurement. {_how_to_keep()}"
        )


def _how_to_keep() -> str:
    return f"If these really are categories, make the column a {either(python='categorical', r='factor')}."


def _of_one_pattern(labels: list[str]) -> list[str]:
    """The most labels that start with a digit and differ only in their digits."""
    patterns = defaultdict(list)
    for label in labels:
        if label[:1].isdigit():
            patterns[re.sub(r"[\d.,]+", "0", label)].append(label)
    return max(patterns.values(), key=len, default=[])


def _mostly(pattern: re.Pattern[str], labels: list[str]) -> list[str]:
    """The labels that match, if they are most of those that hold a value."""
    filled = [label for label in labels if label.strip().casefold() not in _NO_VALUE]
    matching = [label for label in filled if pattern.fullmatch(label.strip())]
    return matching if len(matching) > len(filled) / 2 else []


def _dates(labels: list[str]) -> str | None:
    if not (dates := _mostly(_DATE, labels)):
        return None
    converter = either(python="pandas.to_datetime", r="as.Date or as.POSIXct")
    return f"holds dates or times as text, such as {dates[0]!r}. Convert them with {converter}."


def _numbers(labels: list[str], declared: bool) -> str | None:
    numbers = _mostly(_NUMBER, labels)
    measured = [label for label in numbers if re.search(r"\d[.,]\d", label)]
    bare = {label for label in numbers if re.fullmatch(r"[-+]?\d*\.?\d+", label.strip())}
    # A few whole numbers, such as grades or "<50" and ">=50", are honest labels.
    many = len(numbers) > FEW_LEVELS and not (declared and not measured and len(bare) == len(labels))
    if not many and not (len(measured) > 1 and len(bare) < len(labels)):
        return None
    odd = [label for label in labels if label not in bare]
    return (
        f"holds numbers as text, such as {listing((odd or labels)[:3])}. Convert them to numbers: read the "
        "file with its decimal mark and its marks for missing values, and decide what a value like '<0.1' is."
    )


def _variants(labels: list[str]) -> str | None:
    spellings = defaultdict(list)
    for label in labels:
        folded = unicodedata.normalize("NFKC", label).casefold()
        spellings["".join(folded.split()).rstrip(".")].append(label)
    for group in spellings.values():
        if len(group) > 1:
            return f"has labels that differ only in case, spaces or the like: {listing(group)}. Unify them."
    return None


def _check_not_unique(name: Hashable, counts: pd.Series, problem: str | None = None) -> None:
    filled = int(counts.sum())
    if filled >= FEW_LEVELS and len(counts) > NEARLY_UNIQUE * filled:
        raise DataError(
            f"Column {name!r} {problem}"
            if problem
            else f"Column {name!r} has {len(counts)} different labels in {filled} rows, like names or record "
            f"numbers, and they would be copied into the output. Pass {argument('ids', name)} to get fresh "
            "values, or leave the column out."
        )
