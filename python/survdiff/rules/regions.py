"""A kind of patient that the cohort lacks, as a few conditions that never hold together."""

import operator
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from survdiff.columns.codecs import Codec
from survdiff.rules.combinations import Condition
from survdiff.rules.rule import shown, unit_of
from survdiff.runtime.tensors import Array, takes_arrays

RELATIONS = {">": "is above", ">=": "is at least", "<": "is below", "<=": "is at most"}
RELATIONS |= {"==": "equals", "!=": "differs from"}
OPPOSITES = {">": "<=", ">=": "<", "<": ">=", "<=": ">", "==": "!=", "!=": "=="}
_OF_DATES = {">": "is after", ">=": "is on or after", "<": "is before", "<=": "is on or before"}


@dataclass(frozen=True)
class Bound:
    """That a weighted sum of recorded columns, or the ratio of two, stands in a relation to a cut."""

    columns: tuple[int, ...]
    weights: tuple[float, ...]  # the first is 1; a ratio has none
    relation: str
    cut: float = 0.0
    tolerance: float = 0.0  # for the error of arithmetic

    def value_in(self, values: Array) -> Array:
        first, *others = (values[:, j] for j in self.columns)
        if not self.weights:
            with np.errstate(divide="ignore", invalid="ignore"):
                return first / others[0]
        return sum((weight * column for weight, column in zip(self.weights[1:], others, strict=True)), first)

    @takes_arrays
    def true_in(self, values: Tensor) -> Array:
        beyond, room = self.value_in(values) - self.cut, self.tolerance
        match self.relation:
            case ">" | "<=":
                return beyond > room if self.relation == ">" else beyond <= room
            case "<" | ">=":
                return beyond < -room if self.relation == "<" else beyond >= -room
        return beyond.abs() <= room if self.relation == "==" else beyond.abs() > room

    def phrase(self, codecs: list[Codec]) -> str:
        own, first = [codecs[j] for j in self.columns], codecs[self.columns[0]]
        if len(own) == 1:
            return f"{first.name} {_verb(first, self.relation)} {shown(first, self.cut)}"
        if not self.weights:
            return f"{first.name} / {own[1].name} {RELATIONS[self.relation]} {self.cut:.6g}"
        sides: list[list[str]] = [[], []]
        for codec, weight in zip(own, self.weights, strict=True):
            factor = abs(weight) * unit_of(codec) / unit_of(first)
            scaled = f"{factor:.6g} × {codec.name}" if factor > 1 else f"{codec.name} / {1 / factor:.6g}"
            sides[weight < 0].append(str(codec.name) if abs(factor - 1) < 1e-9 else scaled)
        if not sides[1]:
            return f"{' + '.join(sides[0])} {_verb(first, self.relation)} {shown(first, self.cut)}"
        said = f"{' + '.join(sides[0])} {_verb(first, self.relation)} {' + '.join(sides[1])}"
        rest = f"{abs(self.cut) / unit_of(first):.6g}{' days' * (unit_of(first) > 1)}"
        return f"{said} {'+' if self.cut > 0 else '-'} {rest}" if self.cut else said


def _verb(codec: Codec, relation: str) -> str:
    return (RELATIONS | _OF_DATES if codec.kind == "date" else RELATIONS)[relation]


Clause = Condition | Bound


def columns_in(condition: Clause) -> tuple[int, ...]:
    return condition.columns if isinstance(condition, Bound) else (condition.column,)


@dataclass(frozen=True)
class Region:
    """A row in it is redrawn. Where that would leave few of its kind, column `mended` is set to leave it."""

    conditions: tuple[Clause, ...]
    mended: int | None = None  # a column of the last condition, which has one way out
    violation_rate: float = 0.0

    @property
    def columns(self) -> list[int]:
        found = [j for each in self.conditions for j in columns_in(each)]
        return sorted(dict.fromkeys(found), key=lambda j: j == self.mended)

    def broken(self, values: Array) -> Array:
        return reduce(operator.and_, (each.true_in(values) for each in self.conditions))

    def way_out(self, values: Tensor) -> Tensor:
        """The value of column `mended` under which the last condition fails."""
        last = self.conditions[-1]
        if isinstance(last, Condition):
            return torch.full_like(values[:, 0], last.values[0] if last.kind == "other" else torch.nan)
        assert self.mended is not None
        return (
            values[:, self.mended]
            - (last.value_in(values) - last.cut) / last.weights[last.columns.index(self.mended)]
        )

    def sentence(self, codecs: list[Codec]) -> str:
        *given, last = (each.phrase(codecs) for each in self.conditions)
        return (
            f"Where {' and '.join(given)}, it never happens that {last}"
            if given
            else f"It never happens that {last}"
        )
