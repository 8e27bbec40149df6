"""The sums, differences and ratios of columns that are worth searching for a bound."""

from typing import NamedTuple

import numpy as np

from survdiff.rules.regions import Bound
from survdiff.rules.rule import unit_of
from survdiff.rules.table import Table

ROWS = 1000  # enough to tell which columns move together
MOST_TERMS = 40  # that are joined in threes: the work grows with the cube
# A time beside dates may be in hours, weeks, months or years.
DAYS_IN_UNITS = (1 / 24, 7, 365.25 / 12, 365.25)
YEARS_IN_UNITS = (1 / 365.25, 1 / 12)  # a time beside ages may be in days or months
# A bound on a sum ties its parts together, so the sum varies less than unrelated parts would make it.
MOST_VARIANCE = 0.95
ARITHMETIC_ERROR = 1e-9  # relative to the largest value


class Term(NamedTuple):
    column: int
    factor: float
    is_date: bool
    beside_dates: bool | None = None  # whether it serves only with dates, or only without


def sums_and_ratios(table: Table, most: int) -> list[Bound]:
    """The likeliest first. Their relations and cuts are left to the search."""
    numbers = [j for j in table.numbers if table.distinct[j] > 2]
    if len(numbers) < 2:
        return []
    terms = [Term(j, 1 / unit_of(table.codecs[j]), table.codecs[j].kind == "date") for j in numbers]
    if (time := table.outcome.time) in numbers and table.codecs[time].kind == "number":
        terms += [Term(time, days, False, True) for days in DAYS_IN_UNITS if any(t.is_date for t in terms)]
        terms += [Term(time, years, False, False) for years in YEARS_IN_UNITS]
    x = table.some(ROWS)[:, [term.column for term in terms]] * [term.factor for term in terms]
    shared = _shared_variance(x, x)
    np.fill_diagonal(shared, 0)
    scored = [
        (1 - abs(shared[a, b]), [(terms[a], 1), (terms[b], -1 if shared[a, b] > 0 else 1)])
        for a, b in _lowest(1 - np.abs(np.triu(shared)), 2 * most)
    ]
    joined = np.sort(np.argsort(-np.abs(shared).max(1), kind="stable")[:MOST_TERMS])
    for sign, variances in _variances_of_three(x[:, joined]).items():
        scored += [
            (variances[a, b, c], [(terms[joined[a]], 1), (terms[joined[b]], sign), (terms[joined[c]], sign)])
            for a, b, c in _lowest(variances, 4 * most)
        ]
    largest = np.fmax.reduce(np.abs(table.some(ROWS)), initial=0)
    found = [(variance, _sum(parts, largest)) for variance, parts in scored if _has_meaning(parts)]
    found += _ratios(table, numbers, most // 4)
    return [bound for _, bound in sorted(found, key=lambda pair: pair[0])[:most]]


def _shared_variance(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """2 cov / (var + var), for each column of `u` with each of `v`, in the rows that have both."""
    has_u, has_v = (~np.isnan(u)).astype(float), (~np.isnan(v)).astype(float)
    u, v = (np.nan_to_num(x - np.nansum(x, 0) / has.sum(0).clip(1)) for x, has in ((u, has_u), (v, has_v)))
    rows, of_u, of_v = (has_u.T @ has_v).clip(1), u.T @ has_v, has_u.T @ v
    variances = (u * u).T @ has_v + has_u.T @ (v * v) - (of_u**2 + of_v**2) / rows
    return 2 * (u.T @ v - of_u * of_v / rows) / np.where(variances > 0, variances, np.inf)


def _variances_of_three(x: np.ndarray) -> dict[int, np.ndarray]:
    """Of a - b - c and of a + b + c, relative to two parts and the third, whichever adds least."""
    size = x.shape[1]
    plus, minus = (
        _shared_variance((x[:, :, None] + sign * x[:, None]).reshape(len(x), -1), x).reshape((size,) * 3)
        for sign in (1, -1)
    )
    a, b, c = np.indices(plus.shape)
    differences = 1 - np.min([plus[b, c, a], minus, minus[a, c, b]], 0)
    totals = 1 + np.max([plus[b, c, a], plus, plus[a, c, b]], 0)
    return {-1: np.where(b < c, differences, 1), 1: np.where((a < b) & (b < c), totals, 1)}


def _lowest(variances: np.ndarray, most: int) -> list[list[int]]:
    places = np.argwhere(variances < MOST_VARIANCE)
    return places[np.argsort(variances[tuple(places.T)], kind="stable")[:most]].tolist()


def _has_meaning(parts: list[tuple[Term, int]]) -> bool:
    """A date counts only as the distance from another."""
    dates = [sign for term, sign in parts if term.is_date]
    return (
        len({term.column for term, _ in parts}) == len(parts)
        and sum(dates) == 0
        and all(term.beside_dates in (None, bool(dates)) for term, _ in parts)
    )


def _sum(parts: list[tuple[Term, int]], largest: np.ndarray) -> Bound:
    parts = sorted(parts, key=lambda part: part[0].beside_dates is not None)
    columns, weights = [term.column for term, _ in parts], np.array([t.factor * sign for t, sign in parts])
    weights /= weights[0]
    tolerance = float(f"{ARITHMETIC_ERROR * (largest[columns] @ np.abs(weights)):.0e}")
    return Bound(tuple(columns), tuple(weights.tolist()), ">", 0.0, tolerance)


def _ratios(table: Table, numbers: list[int], most: int) -> list[tuple[float, Bound]]:
    x = table.some(ROWS)
    positive = [j for j in numbers if table.codecs[j].kind == "number" and not (x[:, j] <= 0).any()]
    variances = 1 - np.triu(_shared_variance(*[np.log(x[:, positive])] * 2), 1)
    return [
        (variances[a, b], Bound((positive[a], positive[b]), (), ">", 0.0, ARITHMETIC_ERROR))
        for a, b in _lowest(variances, most)
    ]
