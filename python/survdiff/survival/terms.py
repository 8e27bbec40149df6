"""The terms of a Cox model, as data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Factor:
    """(x + shift) ** value, log(x + shift), a column's levels, one level (`value`), or strata."""

    kind: str  # power, log, factor, level or strata
    column: int
    value: float = 1.0
    shift: float = 0.0


@dataclass(frozen=True)
class Term:
    """The product of its factors."""

    label: str
    factors: tuple[Factor, ...]
