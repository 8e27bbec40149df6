"""The terms of a Cox model, as data."""

from dataclasses import dataclass, replace

from survdiff.survival.splines import Spline


@dataclass(frozen=True)
class Factor:
    """(x + shift) ** value, log(x + shift), a column's levels, one level (`value`), a gap, or strata."""

    kind: str  # power, log, factor, level, missing or strata
    column: int
    value: float = 1.0
    shift: float = 0.0
    spline: Spline | None = None  # of the power or the logarithm
    fill: float | None = None  # in place of a missing value, which then leaves the row a complete case


@dataclass(frozen=True)
class Term:
    """The product of its factors."""

    label: str
    factors: tuple[Factor, ...]


@dataclass(frozen=True)
class Model:
    """A Cox model that the user asked for."""

    name: str
    terms: list[Term]
    replaced: list[str]  # the labels of terms outside the closed list, for which main effects stand
    implied: bool = False  # its terms are all the columns, so leaving one out changes no request

    def without(self, columns: set[int]) -> "Model":
        return replace(self, terms=[t for t in self.terms if columns.isdisjoint(f.column for f in t.factors)])
