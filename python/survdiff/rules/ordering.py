"""Rules of the form a ≤ b between columns, and entry < exit."""

import functools
from collections.abc import Set
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from survdiff.cohort.outcome import Outcome
from survdiff.cohort.roles import Roles
from survdiff.columns.codecs import Codec
from survdiff.errors import DataError
from survdiff.rules.deadlines import Deadline
from survdiff.rules.rule_set import Rules
from survdiff.runtime.tensors import Array, takes_arrays, trues

Bounds = tuple[Array, Array]  # each row's floor and ceiling: NaN where a row has none, None where none has
NO_BOUNDS = (None, None)


@dataclass(frozen=True)
class Ordering:
    """Columns are drawn in `sequence`, each between the bounds that earlier ones set."""

    pairs: list[list[int]]  # (smaller, larger), with every pair that the declared ones imply
    strict: list[list[int]]
    sequence: list[int]
    found: list[list[int]] = field(default_factory=list)  # the pairs that the user did not declare
    deadlines: list[Deadline] = field(default_factory=list)  # each date comes after its other columns

    @cached_property
    def _position(self) -> dict[int, int]:
        return {column: position for position, column in enumerate(self.sequence)}

    def anchors(self, column: int) -> tuple[list[int], list[int]]:
        """The earlier columns that bound this one from below, and from above."""
        below, above = self._paired(column)
        return below, above + [j for rule in self.deadlines if rule.date == column for j in rule.columns[:-1]]

    def _paired(self, column: int) -> tuple[list[int], list[int]]:
        position = self._position
        below = [a for a, b in self.pairs if b == column and position[a] < position[column]]
        above = [b for a, b in self.pairs if a == column and position[b] < position[column]]
        return below, above

    @takes_arrays
    def bounds(self, values: Tensor, column: int) -> Bounds:
        floors, ceilings = ([values[:, j] for j in columns] for columns in self._paired(column))
        ceilings += [rule.latest(values) for rule in self.deadlines if rule.date == column]
        floor, ceiling = (
            functools.reduce(pick, each) if each else None
            for pick, each in ((torch.fmax, floors), (torch.fmin, ceilings))
        )
        return floor, ceiling

    def broken(self, values: Array, pair: list[int]) -> Array:
        """A missing value breaks no rule."""
        smaller, larger = values[:, pair[0]], values[:, pair[1]]
        return smaller >= larger if pair in self.strict else smaller > larger

    @takes_arrays
    def holds(self, values: Tensor, fixed: Set[int] = frozenset()) -> Array:
        """Between `fixed` columns, the user has the last word."""
        holds = trues(values)
        for pair in self.pairs:
            if not set(pair) <= fixed:
                holds &= ~self.broken(values, pair)
        return holds

    def with_rules(self, rules: Rules, outcome: Outcome) -> "Ordering":
        """A column that is worked out comes straight after its sources, so that it can bound the others."""
        found = [[order.smaller, order.larger] for order in rules.orders]
        ends = rules.following_from([outcome.time])
        needed = {j for rule in rules.derivations if rule.target in ends for j in rule.columns}
        for rule in reversed(rules.derivations):
            needed |= set(rule.columns) if rule.target in needed else set()
        derivations = sorted(rules.derivations, key=lambda rule: rule.target not in needed)
        derived = [j for rule in derivations for j in rule.columns]
        first = self.sequence[: len(outcome.columns)]
        dated = [j for rule in sorted(rules.deadlines, key=lambda r: r.time is None) for j in rule.columns]
        targets = {rule.target for rule in derivations}
        starts = [r.start for r in rules.deadlines if r.time is not None and r.start not in targets]
        sequence = list(dict.fromkeys([*first, *starts, *derived, *dated, *self.sequence]))
        # Any other deadline is kept by redrawing.
        deadlines = [rule for rule in rules.deadlines if max(rule.columns, key=sequence.index) == rule.date]
        return Ordering(sorted(self.pairs + found), self.strict, sequence, found, deadlines)

    def check(self, values: np.ndarray, codecs: list[Codec]) -> None:
        for pair in self.pairs:
            if pair not in self.found and (count := int(self.broken(values, pair).sum())):
                smaller, larger = (codecs[column].name for column in pair)
                raise DataError(
                    f"Column {smaller!r} must come before {larger!r}, but does not in {count} rows. "
                    "Correct those rows, or change the rule in order."
                )


def build_ordering(codecs: list[Codec], outcome: Outcome, roles: Roles) -> Ordering:
    names = [codec.name for codec in codecs]
    strict = [] if outcome.entry is None else [[outcome.entry, outcome.time]]
    pairs = {(names.index(a), names.index(b)) for a, b in roles.order} | {(a, b) for a, b in strict}
    for smaller, larger in pairs:
        _check_comparable(codecs[smaller], codecs[larger])
    while implied := {(a, d) for a, b in pairs for c, d in pairs if b == c} - pairs:
        pairs |= implied
    for smaller, larger in pairs:
        if smaller == larger:
            raise DataError(f"The rules in order lead from {names[smaller]!r} back to itself. Remove one.")
    first = [column for column in (outcome.event, outcome.entry, outcome.time) if column is not None]
    sequence = first + [column for column in range(len(codecs)) if column not in first]
    return Ordering([list(pair) for pair in sorted(pairs)], strict, sequence)


def _check_comparable(first: Codec, second: Codec) -> None:
    if first.kind == "label" or (first.kind, first.zone) != (second.kind, second.zone):
        raise DataError(
            f"Columns {first.name!r} and {second.name!r}, paired in order, cannot be compared. "
            "Make both numbers, both durations, or both dates in one time zone."
        )
