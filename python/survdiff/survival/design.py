"""The design matrix of a list of terms, spanning the same space as R's."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from survdiff.survival.terms import Factor, Term

FEWEST_EVENTS = 5  # behind a coefficient; with fewer, matching it would pin single patients' outcomes

Product = list[Factor]


@dataclass(frozen=True)
class Design:
    """Each column is a product of powers, logs and level indicators, centred and scaled."""

    products: list[Product]
    centres: list[float]
    spreads: list[float]
    strata: list[int]
    required: list[int]  # a row that lacks one of these columns is not a complete case

    def matrix(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The complete cases' matrix, and which rows they are."""
        x = np.empty((len(values), len(self.products)), order="F")
        for j, product in enumerate(self.products):
            plain = len(product) == 1 and product[0].spline is None
            x[:, j] = _transformed(product[0], values) if plain else evaluate(product, values)
        x -= self.centres
        x /= self.spreads
        complete = complete_cases(values, self.required) & np.isfinite(x).all(axis=1)
        return x if complete.all() else x[complete], complete

    def stratum_keys(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct strata, and each row's position among them."""
        if not self.strata:
            return np.empty((1, 0)), np.zeros(len(values), np.intp)
        keys, index = np.unique(values[:, self.strata], axis=0, return_inverse=True)
        return keys, index.reshape(-1)


def complete_cases(values: np.ndarray, columns: list[int]) -> np.ndarray:
    complete = np.ones(len(values), bool)
    for column in columns:
        complete &= ~np.isnan(values[:, column])
    return complete


def evaluate(product: Product, values: np.ndarray) -> np.ndarray:
    result = np.ones(len(values))
    for factor in product:
        column = _transformed(factor, values)
        with np.errstate(all="ignore"):
            result *= column if factor.spline is None else factor.spline(column)
    return result


def _filled(factor: Factor, values: np.ndarray) -> np.ndarray:
    column = values[:, factor.column]
    return column if factor.fill is None else np.where(np.isnan(column), factor.fill, column)


def _transformed(factor: Factor, values: np.ndarray) -> np.ndarray:
    if factor.kind == "missing":
        return np.isnan(values[:, factor.column])
    column = _filled(factor, values)
    if factor.kind == "level":
        return column == factor.value
    with np.errstate(all="ignore"):
        return (
            np.log(column + factor.shift) if factor.kind == "log" else (column + factor.shift) ** factor.value
        )


def with_knots(terms: list[Term], values: np.ndarray) -> list[Term]:
    """Splines get their knots from these rows, unless they have them."""

    def placed(factor: Factor) -> Factor:
        return (
            replace(factor, spline=factor.spline.placed(_transformed(factor, values)))
            if factor.spline
            else factor
        )

    return [Term(term.label, tuple(map(placed, term.factors))) for term in terms]


def columns_of(terms: list[Term]) -> list[int]:
    """Those that a complete case must have."""
    factors = (factor for term in terms for factor in term.factors)
    return sorted({factor.column for factor in factors if factor.fill is None and factor.kind != "missing"})


def is_strata(term: Term) -> bool:
    return all(factor.kind == "strata" for factor in term.factors)


def strata_of(terms: list[Term]) -> list[int]:
    return sorted({factor.column for term in terms for factor in term.factors if factor.kind == "strata"})


def level_choices(term: Term, terms: list[Term], values: np.ndarray, event: np.ndarray) -> list[list[Factor]]:
    """What each factor contributes to the term's columns.

    As in R, a categorical loses its reference level where the rest of the term is in the model too. If
    some level is too rare to estimate it joins the reference, which is then the level with most events.
    """
    present = {frozenset(factors) for factors in [(), *(other.factors for other in terms)]}
    choices = []
    for factor in term.factors:
        if spline := factor.spline:
            choices.append([replace(factor, spline=replace(spline, index=k)) for k in range(spline.size)])
            continue
        if factor.kind in ("power", "log", "missing"):
            choices.append([factor])
            continue
        levels, index = np.unique(_filled(factor, values), return_inverse=True)
        if frozenset(term.factors) - {factor} in present and len(levels):
            events = np.bincount(index, event)
            levels = np.delete(levels, 0 if events.min() >= FEWEST_EVENTS else events.argmax())
        choices.append([Factor("level", factor.column, level, fill=factor.fill) for level in levels.tolist()])
    return choices


def expand(choices: list[list[Factor]], most: int) -> list[Product] | None:
    """Every column of a term, or None if there would be more than `most`."""
    if math.prod(map(len, choices)) > most:
        return None
    return [list(product) for product in itertools.product(*choices)]
