"""Covariates as an analyst would code them: as recorded, by rank, by halves, or by level."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from torch import Tensor

from survdiff.columns.codecs import Codec
from survdiff.limits import SMALLEST_GROUP
from survdiff.runtime.tensors import (
    Array,
    Polyline,
    stack_features,
    takes_arrays,
)

FEW_VALUES = 10
SMALLEST_SHARE = 0.04  # of patients, at a level that is looked at by itself
LARGE_LEVEL = 200  # patients, which is enough whatever their share
MOST_LEVELS_EACH = 12
RANK_KNOTS = 25


@dataclass(frozen=True)
class Variable:
    """A function of one column, which is NaN where that is missing."""

    kind: str  # value, rank, above, level or missing
    column: int
    knots: list[float] = field(default_factory=list)  # the values of `ranks`, or the one cut or level
    ranks: list[float] = field(default_factory=list)  # from −1 to 1

    @takes_arrays
    def __call__(self, values: Tensor) -> Array:
        column = values[:, self.column]
        if self.kind == "missing":
            return column.isnan()
        if self.kind in ("rank", "value"):
            return self._line(column)
        found = column > self.knots[0] if self.kind == "above" else column == self.knots[0]
        return (column * 0).add_(found)

    @cached_property
    def _line(self) -> Polyline:
        return Polyline(self.knots, self.ranks)

    def name(self, codecs: list[Codec], holds: bool = True) -> str:
        codec = codecs[self.column]
        if self.kind == "level":
            return f"{codec.name} {'is' if holds else 'is not'} {codec.show(self.knots[0])}"
        if self.kind == "rank" and codec.kind != "label":
            return f"{codec.name} (by rank)"
        said = {"above": ("is high", "is low"), "missing": ("is missing", "is recorded")}.get(self.kind)
        return str(codec.name) if said is None else f"{codec.name} {said[not holds]}"


@takes_arrays
def coded(variables: list[Variable], values: Tensor) -> Array:
    """(variables, rows)"""
    return stack_features((variable(values) for variable in variables), len(variables), values)


def choose_variables(
    codecs: list[Codec], columns: list[int], real: np.ndarray, basis: np.ndarray
) -> list[Variable]:
    """Knots come from `basis`, so that generated rows can stand in for the patients' own values."""
    variables = []
    least = max(min(SMALLEST_SHARE * len(real), LARGE_LEVEL), SMALLEST_GROUP)
    for j in columns:
        known, drawn = (np.sort(table[~np.isnan(table[:, j]), j]) for table in (real, basis))
        if min(len(known), len(real) - len(known)) >= least:
            variables.append(Variable("missing", j))
        levels, counts = np.unique(known, return_counts=True)
        if len(levels) < 2 or len(drawn) == 0:
            continue
        is_label = codecs[j].kind == "label"
        if len(levels) > 2 and (not is_label or codecs[j].ordered):
            variables.append(_rank(j, drawn))
        if is_label or len(levels) <= FEW_VALUES:
            common = [k for k in np.argsort(-counts, kind="stable")[:MOST_LEVELS_EACH] if counts[k] >= least]
            # Of two levels, the commoner says nothing more.
            variables += [
                Variable("level", j, [float(levels[k])]) for k in sorted(common[len(levels) == 2 :])
            ]
        else:
            if drawn[0] < drawn[-1]:
                variables.append(Variable("value", j, [float(drawn[0]), float(drawn[-1])], [-1.0, 1.0]))
            median = known[(len(known) - 1) // 2]
            shared = counts[np.searchsorted(levels, median)] >= SMALLEST_GROUP
            variables.append(Variable("above", j, [float(median if shared else drawn[len(drawn) // 2])]))
    return variables


def _rank(column: int, ordered: np.ndarray) -> Variable:
    knots = np.unique(np.quantile(ordered, np.linspace(0, 1, RANK_KNOTS), method="nearest"))
    twice = np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")
    return Variable("rank", column, knots.tolist(), (twice / len(ordered) - 1).round(4).tolist())
