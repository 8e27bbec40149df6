"""Combinations of two columns' values that do not occur, though chance would give many."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from survdiff.columns.codecs import MOST_CODES, Codec
from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.rule import (
    MOST_VIOLATIONS,
    SMALLEST_HEAP,
    correlated_pairs,
    fewest_expected,
    is_clear,
    shown,
    violation_rate_of,
)
from survdiff.rules.table import Table
from survdiff.runtime.tensors import Array, among, takes_arrays

SEARCHED_ROWS = 10_000  # bounds the time; what they suggest is checked on all rows
MOST_CONDITIONS = 1500  # the work grows with their square
MOST_COMBINATIONS = 300  # each is checked in every row that is drawn


@dataclass(frozen=True)
class Condition:
    """That a column is among some values, has another value, is missing, or is recorded."""

    column: int
    kind: str  # among, other, missing or recorded
    values: tuple[float, ...] = ()

    @takes_arrays
    def true_in(self, values: Tensor) -> Array:
        column = values[:, self.column]
        if self.kind == "among":
            return among(column, self.values)
        return column.isnan() if self.kind == "missing" else ~(column.isnan() | among(column, self.values))

    def phrase(self, codecs: list[Codec]) -> str:
        codec = codecs[self.column]
        listed = " or ".join(shown(codec, value) for value in self.values)
        said = {"among": listed, "other": f"other than {listed}"}.get(self.kind, self.kind)
        return f"{codec.name} is {said}"


@dataclass(frozen=True)
class Combination:
    first: Condition
    second: Condition
    violation_rate: float = 0.0

    @property
    def columns(self) -> list[int]:
        return [self.first.column, self.second.column]

    def broken(self, values: Array) -> Array:
        return self.first.true_in(values) & self.second.true_in(values)

    def sentence(self, codecs: list[Codec]) -> str:
        return f"Where {self.first.phrase(codecs)}, it never happens that {self.second.phrase(codecs)}"


def find_combinations(table: Table, related: set[frozenset[int]], skipped: set[int]) -> list[Combination]:
    """The values of `related` pairs of columns are under a rule already."""
    some = table.some(SEARCHED_ROWS)
    conditions = [each for each in _conditions(table, some) if each.column not in skipped]
    if not conditions:
        return []
    truth = np.array([condition.true_in(some) for condition in conditions], np.float32)
    recorded = np.array(
        [~np.isnan(some[:, c.column]) | (c.kind in ("missing", "recorded")) for c in conditions]
    )
    together, judged = truth @ truth.T, recorded.astype(np.float32)
    # Among the rows that have both columns, or a column that is missing for a group would seem to avoid it.
    margins = truth @ judged.T
    expected = margins * margins.T / (judged @ judged.T).clip(1)
    columns, tests = np.array([condition.column for condition in conditions]), len(conditions) ** 2 // 2
    rare = (together <= MOST_VIOLATIONS * np.minimum(margins, margins.T)) & (
        expected >= fewest_expected(tests)
    )
    pairs = np.argwhere(rare & (columns[:, None] < columns))
    pairs = pairs[np.argsort(-expected[tuple(pairs.T)], kind="stable")]

    found: list[Combination] = []
    for a, b in pairs[: 10 * MOST_COMBINATIONS].tolist():
        first, second = conditions[a], conditions[b]
        on_values = {first.kind, second.kind} <= {"among", "other"}
        if (on_values and frozenset([first.column, second.column]) in related) or len(
            found
        ) == MOST_COMBINATIONS:
            continue
        broken, chance = int(Combination(first, second).broken(table.values).sum()), float(expected[a, b])
        chance *= table.patients / len(some)
        if not is_clear(2 * broken, 2 * table.patients, chance, tests):
            continue
        if on_values and _association_explains(table, first, second, broken, tests):
            continue
        if second.column in table.outcome.columns:
            first, second = second, first
        found.append(Combination(first, second, violation_rate_of(broken, table.patients)))
    return _merged(found)


def _conditions(table: Table, some: np.ndarray) -> list[Condition]:
    counted, patterns = [], set()
    for j, column in enumerate(some.T):
        missing = np.isnan(column)
        # Columns that are missing together are kept so by the encoding, and one speaks for them all.
        if missing.any() and (pattern := missing.tobytes()) not in patterns:
            patterns.add(pattern)
            counted += [
                (missing.sum(), Condition(j, "missing")),
                ((~missing).sum(), Condition(j, "recorded")),
            ]
        levels, counts = np.unique(column[~missing], return_counts=True)
        if len(levels) < 2:
            continue
        if table.codecs[j].kind == "label" or len(levels) <= MOST_CODES:
            counted += [
                (count, Condition(j, "among", (level,)))
                for level, count in zip(levels.tolist(), counts, strict=True)
                if level >= 0 or table.codecs[j].kind != "label"
            ]
            continue
        for end in (0, -1):
            if counts[end] >= SMALLEST_HEAP * counts.sum():
                level = (float(levels[end]),)
                counted += [(counts[end], Condition(j, "among", level))]
                counted += [(counts.sum() - counts[end], Condition(j, "other", level))]
    counted.sort(key=lambda pair: -min(pair[0], len(some) - pair[0]))
    return [each for count, each in counted if SMALLEST_GROUP <= count < len(some)][:MOST_CONDITIONS]


def _association_explains(table: Table, first: Condition, second: Condition, broken: int, tests: int) -> bool:
    """Two columns that go together strongly have empty corners without any rule."""
    columns = first.column, second.column
    pair, distinct = np.column_stack(table.pair(*columns)), table.distinct[list(columns)]
    first, second = replace(first, column=0), replace(second, column=1)
    graded = [table.codecs[j].kind != "label" or table.codecs[j].ordered for j in columns] | (distinct == 2)
    if graded.all() and distinct.max() > 2:
        drawn = np.column_stack(correlated_pairs(*pair.T))
        return bool(
            Combination(first, second).broken(drawn).mean() * len(pair) < fewest_expected(1) + 4 * broken
        )
    # Labels have no order, so a level is held against the others that have the condition least often.
    for own, other in ((first, second), (second, first)):
        inside = own.true_in(pair)
        level = np.unique(pair[~inside, own.column], return_inverse=True)[1]
        rates = np.bincount(level, other.true_in(pair)[~inside]) / np.bincount(level)
        rate = np.quantile(rates[rates > MOST_VIOLATIONS * rates.max()], 0.25, method="lower")
        if distinct[own.column] > 2 and rate * inside.sum() < fewest_expected(tests) + 4 * broken:
            return True
    return False


def _merged(found: list[Combination]) -> list[Combination]:
    """One rule for all the levels of a column that a condition rules out."""
    for turn in range(2):
        groups: dict[tuple[object, ...], list[Combination]] = {}
        for rule in found:
            fixed, varied = (rule.first, rule.second)[:: 1 - 2 * turn]
            alone = rule.violation_rate > 0 or varied.kind != "among"
            groups.setdefault((fixed, varied if alone else varied.column), []).append(rule)
        found = [
            Combination(
                _union([r.first for r in own]), _union([r.second for r in own]), own[0].violation_rate
            )
            for own in groups.values()
        ]
    return found


def _union(conditions: list[Condition]) -> Condition:
    values = sorted({value for condition in conditions for value in condition.values})
    return Condition(conditions[0].column, conditions[0].kind, tuple(values))
