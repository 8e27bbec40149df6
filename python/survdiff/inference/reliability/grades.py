"""From each patient's influence on a term to its grade. `r-package/R/reliability.R` is its twin."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# The score is the uncalibrated share plus half of the concentrated one. Its weight and limits were chosen on
# the development cohorts of `python -m benchmarks reliability`.
CONCENTRATION_WEIGHT, HIGH_BELOW, MEDIUM_BELOW = 0.5, 0.42, 0.65
MOST_INFLUENTIAL = 5  # the fewest patients whom the generator treats as a group
LEAST_FREEDOM = 0.02  # a patient who alone spans a direction has no residual, and rounding is not blown up
NOT_GRADED = "not graded"


class Shares(NamedTuple):
    """Of each term's variance."""

    uncalibrated: np.ndarray  # outside the span of calibration's features
    concentrated: np.ndarray  # in the most influential patients


def shares_of(influence: np.ndarray, basis: np.ndarray) -> Shares:
    """`influence` is (patients, terms). `basis` may be of the first patients only."""
    span = np.linalg.qr(np.c_[np.ones(len(basis)), basis])[0]
    some, squares = influence[: len(basis)], influence**2
    # Many features fit any influence in part by chance, so each residual counts by its degrees of freedom.
    freedom = (1 - (span**2).sum(1, keepdims=True)).clip(LEAST_FREEDOM)
    outside = ((some - span @ (span.T @ some)) ** 2 / freedom).sum(0)
    largest = np.sort(squares, 0)[-MOST_INFLUENTIAL:].sum(0)
    with np.errstate(invalid="ignore"):
        shares = outside / (some**2).sum(0), largest / squares.sum(0)
    return Shares(*(np.nan_to_num(share, nan=1).clip(max=1) for share in shares))


def grade(
    terms: Sequence[Hashable], response: str, by_copy: Sequence[Shares], doubts: Mapping[str, Any]
) -> pd.DataFrame:
    """`doubts` is what `features.doubts_of` gives. `response` names what a model explains, if not a time."""
    uncalibrated, concentrated = np.mean(by_copy, 0)
    rows = [
        _grade(outside, largest, _not_kept(str(term), response, doubts))
        for term, outside, largest in zip(terms, uncalibrated, concentrated, strict=True)
    ]
    return pd.DataFrame(rows, pd.Index(terms), ["reliability", "reliability_reason"])


def all_alike(terms: Sequence[Hashable], reliability: str, reason: str) -> pd.DataFrame:
    return pd.DataFrame({"reliability": reliability, "reliability_reason": reason}, pd.Index(terms))


def _grade(uncalibrated: float, concentrated: float, not_kept: str | None) -> tuple[str, str]:
    score = uncalibrated + CONCENTRATION_WEIGHT * concentrated
    if score >= HIGH_BELOW:
        reason = (
            f"calibration does not hold {100 * uncalibrated:.0f}% of its variance"
            if uncalibrated >= CONCENTRATION_WEIGHT * concentrated
            else f"{MOST_INFLUENTIAL} patients carry {100 * concentrated:.0f}% of its variance"
        )
        return "medium" if score < MEDIUM_BELOW else "low", reason
    return ("high", "") if not_kept is None else ("medium", f"calibration did not keep {not_kept}")


def _not_kept(term: str, response: str, doubts: Mapping[str, Any]) -> str | None:
    """The name of an analysis of the same columns that the model measured as not kept."""
    explained = columns_in(response, doubts["columns"])
    about = {*explained, *columns_in(term, doubts["columns"])}, bool(explained)
    same = (each for each in doubts["not_kept"] if (set(each["columns"]), each["is_association"]) == about)
    return next((each["name"] for each in same), None)


def columns_in(name: str, columns: Sequence[Mapping[str, Any]]) -> list[str]:
    """Those that a term names, given from the longest name down. R writes a level right after its column."""
    found = []
    for column in columns:
        pattern = rf"(?<!\w){re.escape(column['name'])}" + r"(?!\w)" * (not column["has_levels"])
        name, count = re.subn(pattern, " ", name)
        found += [column["name"]] * bool(count)
    return found
