"""One number, date or time that is never above another."""

from dataclasses import dataclass

import numpy as np

from survdiff.columns.codecs import Codec
from survdiff.rules.rule import (
    MOST_OF_A_KIND,
    MOST_VIOLATIONS,
    SMALLEST_HEAP,
    correlated_pairs,
    is_clear,
    violation_rate_of,
)
from survdiff.rules.table import Table
from survdiff.runtime.tensors import Array

MOST_CHECKED = 2000  # each takes a pass over all rows
LEAST_OVERLAP = 0.01  # the share of rows that chance would break: with less, the two are not comparable
TAIL_OVER_VIOLATIONS = 4  # a wide margin, since a Gaussian copula is only a rough guide to real tails


@dataclass(frozen=True)
class Order:
    smaller: int
    larger: int
    moves_larger: bool  # which of the two gives way
    violation_rate: float = 0.0

    @property
    def columns(self) -> list[int]:
        return [self.smaller, self.larger] if self.moves_larger else [self.larger, self.smaller]

    def broken(self, values: Array) -> Array:
        return values[:, self.smaller] > values[:, self.larger]

    def sentence(self, codecs: list[Codec]) -> str:
        smaller, larger = codecs[self.smaller], codecs[self.larger]
        return f"{smaller.name} is never {'after' if smaller.kind == 'date' else 'above'} {larger.name}"


def find_orders(table: Table) -> list[Order]:
    """The clearest first."""
    found, tests = [], len(table.numbers) ** 2
    times = np.sort(table.values[:, table.outcome.time])
    for smaller, larger in _candidates(table):
        a, b = table.pair(smaller, larger)
        broken, expected = int((a > b).sum()), float(np.searchsorted(np.sort(b), a).mean())
        if larger == table.outcome.time:
            # Chance gives a patient anyone's time, also that of one who left before anything could happen.
            expected = max(expected, np.searchsorted(times, a).sum() / len(times))
        if expected < LEAST_OVERLAP * len(a) or not is_clear(broken, len(a), expected, tests):
            continue
        if (a < b).mean() > MOST_VIOLATIONS and (broken == 0 or has_an_edge(a, b, broken, tests)):
            outcome = table.outcome.columns
            moves_larger = smaller in outcome or (larger not in outcome and larger > smaller)
            found.append(Order(smaller, larger, moves_larger, violation_rate_of(broken, table.patients)))
    return found[:MOST_OF_A_KIND]


def has_an_edge(a: np.ndarray, b: np.ndarray, broken: int, tests: int) -> bool:
    """Two correlated columns also cross seldom, but then in a smooth tail."""
    u, v = correlated_pairs(a, b)
    expected = (u > v).mean() * len(a)
    piled_up = (a == b).mean() > max(SMALLEST_HEAP, TAIL_OVER_VIOLATIONS * (u == v).mean())
    return bool(piled_up or expected >= TAIL_OVER_VIOLATIONS * broken + np.log(tests) + 8)


def _candidates(table: Table) -> list[tuple[int, int]]:
    comparable: dict[tuple[str, str | None], list[int]] = {}
    for j in table.numbers:
        if table.distinct[j] > 2:
            comparable.setdefault((table.codecs[j].kind, table.codecs[j].zone), []).append(j)
    scored = []
    for columns in comparable.values():
        x = np.ascontiguousarray(table.screened(len(columns) ** 2)[:, columns].T)
        for k, smaller in enumerate(columns):
            broken = (x[k] > x).sum(1)
            near = np.flatnonzero(broken <= 2 * MOST_VIOLATIONS * x.shape[1])
            # Other patients' values show how often chance would break it.
            excess = (
                (np.roll(x[k], 1) > x[near]).sum(1) + (np.roll(x[k], 2) > x[near]).sum(1) - 6 * broken[near]
            )
            scored += [
                (-e, smaller, columns[m])
                for e, m in zip(excess.tolist(), near, strict=True)
                if e > 2 and m != k
            ]
    outcome = set(table.outcome.columns)
    return [(a, b) for _, a, b in sorted(scored)[:MOST_CHECKED] if not {a, b} <= outcome]
