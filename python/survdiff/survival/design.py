"""The design matrix of a list of terms, spanning the same space as R's."""

import functools
import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from survdiff.limits import SMALLEST_GROUP
from survdiff.runtime.tensors import constant, takes_arrays
from survdiff.survival.terms import Factor, Term

FEWEST_EVENTS = SMALLEST_GROUP  # behind a coefficient; matching one with fewer would pin patients' outcomes

Product = list[Factor]


@dataclass(frozen=True)
class Design:
    """Each column is a product of powers, logs and level indicators, centred and scaled."""

    products: list[Product]
    centres: list[float]
    spreads: list[float]
    strata: list[int]
    required: list[int]  # a row that lacks one of these columns is not a complete case

    @takes_arrays
    def matrix(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """The complete cases' (columns, rows), and which rows they are."""
        x = values.new_empty(len(self.products), len(values))
        for row, product in zip(x, self.products, strict=True):
            row.copy_(evaluate(product, values))
        centres, spreads = constant([self.centres, self.spreads], values)[..., None]
        complete = complete_cases(values, self.required) & x.sub_(centres).div_(spreads).sum(0).isfinite()
        return x if complete.all() else x[:, complete], complete

    @takes_arrays
    def stratum_keys(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """The distinct strata, and each row's position among them."""
        index = torch.zeros(len(values), dtype=torch.long, device=values.device)
        for j in self.strata:
            levels, level = values[:, j].unique(return_inverse=True)
            index = (index * len(levels) + level).unique(return_inverse=True)[1]
        keys = values.new_empty(int(index.max()) + 1 if len(index) else 0, len(self.strata))
        return keys.index_copy_(0, index, values[:, self.strata]), index


@takes_arrays
def complete_cases(values: Tensor, columns: list[int]) -> Tensor:
    total = values.new_zeros(len(values))
    for j in columns:
        total += values[:, j]
    return ~total.isnan()


@takes_arrays
def evaluate(product: Product, values: Tensor) -> Tensor:
    columns = ((each.spline or _as_it_is)(_transformed(each, values)) for each in product)
    return functools.reduce(torch.mul, columns)


def _as_it_is(column: Tensor) -> Tensor:
    return column


@takes_arrays
def _filled(factor: Factor, values: Tensor) -> Tensor:
    column = values[:, factor.column]
    return column if factor.fill is None else column.masked_fill(column.isnan(), factor.fill)


@takes_arrays
def _transformed(factor: Factor, values: Tensor) -> Tensor:
    if factor.kind == "missing":
        return values[:, factor.column].isnan().double()
    column = _filled(factor, values)
    if factor.kind == "level":
        return (column == factor.value).double()
    column = column + factor.shift
    return column.log_() if factor.kind == "log" else column.pow_(factor.value)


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
        if factor.kind in ("power", "log", "missing", "level"):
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
