"""Covariates as an analyst would code them: as recorded, logged, ranked, cut, or by level."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from survdiff.cohort.cohort import Cohort
from survdiff.columns.codecs import Codec
from survdiff.limits import SMALLEST_GROUP
from survdiff.runtime.tensors import (
    Array,
    Polyline,
    stack_features,
    takes_arrays,
    tensor,
)

FEW_VALUES = 10  # an analyst takes a number with no more as a factor too
SMALLEST_SHARE = 0.04  # of patients, at a level that is looked at by itself
LARGE_LEVEL = 200  # patients, which is enough whatever their share
MOST_LEVELS_EACH = 12  # nobody reports more of one factor
RANK_KNOTS = 25  # between which a rank is all but linear
CUT_SHARES = (0.1, 0.25, 0.4, 0.6, 0.75, 0.9)  # beside the median; a cut between two follows from them
LOGGED_SKEW, PLAIN_SKEW = 0.5, 1.0  # beyond which some analysts take the logarithm, and most do


@dataclass(frozen=True)
class Variable:
    """A function of one column, which is NaN where that is missing."""

    kind: str  # value, log, rank, above (the median), cut, level or missing
    column: int
    knots: list[float] = field(default_factory=list)  # the values of `ranks`, or the one cut or level
    ranks: list[float] = field(default_factory=list)  # from −1 to 1, or with a standard deviation of a half
    shift: float = 0.0  # before the logarithm, on whose scale the knots then are

    def of(self, column: Tensor) -> Tensor:
        if self.kind == "rank" and len(self.knots) != 2:
            return self._line(column)
        return _of_kind(self.kind, column, self.shift, [*self.knots, *self.ranks])

    @cached_property
    def _line(self) -> Polyline:
        return Polyline(self.knots, self.ranks)

    def name(self, codecs: list[Codec], holds: bool = True) -> str:
        codec = codecs[self.column]
        if self.kind == "level":
            return f"{codec.name} {'is' if holds else 'is not'} {codec.show(self.knots[0])}"
        if self.kind == "cut":
            return f"{codec.name} {'above' if holds else 'at most'} {codec.show(self.knots[0])}"
        if self.kind == "log":
            return f"log({codec.name}{' + 1' * bool(self.shift)})"
        if self.kind == "rank" and codec.kind != "label":
            return f"{codec.name} (by rank)"
        said = {"above": ("is high", "is low"), "missing": ("is missing", "is recorded")}.get(self.kind)
        return str(codec.name) if said is None else f"{codec.name} {said[not holds]}"


@takes_arrays
def coded(variables: list[Variable], values: Tensor) -> Array:
    """(variables, rows)"""
    return stack_features(
        (variable.of(values[:, variable.column]) for variable in variables), len(variables), values
    )


class Coding:
    """The same, for analyses that read many chunks of rows. Variables of one kind are worked out together."""

    def __init__(self, variables: list[Variable]) -> None:
        self.variables, self.groups = variables, {}
        kinds = np.array([each.kind for each in variables])
        for kind in np.unique(kinds[kinds != "rank"]):
            own = [each for each in variables if each.kind == kind]
            numbers = np.array([[each.shift, *each.knots, *each.ranks] for each in own], float).T[..., None]
            parts = (np.flatnonzero(kinds == kind), np.array([each.column for each in own]), numbers)
            self.groups[kind] = [tensor(part) for part in parts]

    def __call__(self, cohort: Cohort) -> Tensor:
        table = cohort.rows.T
        result = table.new_empty(len(self.variables), table.shape[1], dtype=torch.float32)
        for kind, parts in self.groups.items():
            places, columns, (shift, *knots) = (part.to(table.device) for part in parts)
            result.index_copy_(
                0, places, _of_kind(kind, table.index_select(0, columns), shift, knots).float()
            )
        for place, each in enumerate(self.variables):
            if each.kind == "rank":  # which costs more to work out than to keep
                result[place] = cohort.remembered(
                    (each.column, *each.knots), partial(each.of, table[each.column])
                )
        return result


def _of_kind(kind: str, columns: Tensor, shift: Any, points: Sequence[Any]) -> Tensor:
    """`points` are the knots and then the ranks of one variable, or of one for each of the `columns`."""
    if kind == "missing":
        return columns.isnan()
    if kind in ("level", "above", "cut"):
        compare = torch.eq if kind == "level" else torch.gt
        return compare(columns, points[0], out=torch.empty_like(columns)).add_(columns * 0)
    low, high, first, last = points
    columns = (columns + shift).clamp_(min=0).log_() if kind == "log" else columns
    return columns.clamp(low, high).sub_(low).mul_((last - first) / (high - low)).add_(first)


def choose_variables(
    codecs: list[Codec], columns: list[int], real: np.ndarray, basis: np.ndarray, *, every_scale: bool = False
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
            if every_scale and drawn[0] < drawn[-1] and not is_label:
                variables += [_value(j, drawn, beyond=0.5), *_logarithm(j, drawn, LOGGED_SKEW)]
                cuts = np.unique(np.quantile(drawn, CUT_SHARES, method="lower")).tolist()
                variables += [Variable("cut", j, [cut]) for cut in cuts if drawn[0] <= cut < drawn[-1]]
        if is_label or len(levels) <= FEW_VALUES:
            common = [k for k in np.argsort(-counts, kind="stable")[:MOST_LEVELS_EACH] if counts[k] >= least]
            # Of two levels, the commoner says nothing more.
            variables += [
                Variable("level", j, [float(levels[k])]) for k in sorted(common[len(levels) == 2 :])
            ]
        else:
            if drawn[0] < drawn[-1] and not every_scale:
                variables.append(_value(j, drawn))
            median = known[(len(known) - 1) // 2]
            shared = counts[np.searchsorted(levels, median)] >= SMALLEST_GROUP
            variables.append(Variable("above", j, [float(median if shared else drawn[len(drawn) // 2])]))
    return variables


def plain_variable(column: int, ordered: np.ndarray) -> Variable:
    """As most analysts would enter a number in a model. A long tail that no logarithm can take is ranked."""
    if logged := _logarithm(column, ordered, PLAIN_SKEW):
        return logged[0]
    return _value(column, ordered) if abs(skew(ordered)) <= 2 * PLAIN_SKEW else _rank(column, ordered)


def unclipped(variable: Variable) -> Variable:
    """With every value as it was recorded, however far out. The logarithm of zero stays finite."""
    if variable.kind not in ("value", "log"):
        return variable
    wider = np.array([-1, 1]) * (1e4 if variable.kind == "value" else 3)
    knots, ranks = ((ends + wider * np.diff(ends)).tolist() for ends in (variable.knots, variable.ranks))
    return replace(variable, knots=knots, ranks=ranks)


def other_scales(column: int, ordered: np.ndarray) -> list[Variable]:
    """Also hinges: the value above each of a few knots."""
    knots = np.unique(np.quantile(ordered, CUT_SHARES, method="lower"))
    hinges = [_value(column, ordered.clip(knot)) for knot in knots if ordered[0] < knot < ordered[-1]]
    return [_value(column, ordered), _rank(column, ordered), *_logarithm(column, ordered, 0), *hinges]


def _value(column: int, ordered: np.ndarray, beyond: float = 0.0) -> Variable:
    """A value further out than `beyond` times the range counts as if it lay there."""
    low, high = float(ordered[0]), float(ordered[-1])
    knots = np.array([low, high]) + beyond * (high - low) * np.array([-1, 1])
    return Variable(
        "value", column, knots.tolist(), ((knots - ordered.mean()) / (2 * ordered.std())).tolist()
    )


def _logarithm(column: int, ordered: np.ndarray, least_skew: float) -> list[Variable]:
    if ordered[0] < 0 or not skew(ordered) > least_skew:
        return []
    shift = float(ordered[0] == 0)
    return [replace(_value(column, np.log(ordered + shift), 0.25), kind="log", shift=shift)]


def skew(values: np.ndarray) -> float:
    centred = (values - values.mean()) / (values.std() or 1)
    return float(np.mean(centred * centred * centred))


def _rank(column: int, ordered: np.ndarray) -> Variable:
    knots = np.unique(np.quantile(ordered, np.linspace(0, 1, RANK_KNOTS), method="nearest"))
    twice = np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")
    return Variable("rank", column, knots.tolist(), (twice / len(ordered) - 1).round(4).tolist())
