"""The steps that fill a linked table's other columns, one after another."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from survdiff.columns.precision import Precision
from survdiff.linked.conditions import Expression
from survdiff.linked.margins import Margin
from survdiff.linked.rows import Operand, Rows, first_of, key_codes, turns
from survdiff.linked.trees import Node, draw_classes

FORMS = ("copy", "sum", "difference", "product", "ratio", "percent", "percent_change")
SHARED_BY = ("visit", "series", "patient")


@dataclass(frozen=True)
class Choice:
    """One of `values`, from a tree. Its last feature is the class of the series' previous row."""

    target: int
    values: list[float | None]
    operands: list[Operand]
    nodes: list[Node]

    def draw(self, rows: Rows, rng: np.random.Generator) -> np.ndarray:
        asked, count = {node.feature for node in self.nodes if not node.classes}, len(rows.clock)
        features = [rows[operand] for operand in self.operands]
        classes = np.full(count + 1, np.nan)
        for turn in (
            turns(rows[Operand("turn")].astype(int)) if len(features) in asked else [np.arange(count)]
        ):
            own = [*(feature[turn] for feature in features), classes[rows.previous[turn]]]
            classes[turn] = draw_classes(self.nodes, own, len(turn), rng)
        return np.array(self.values, float)[classes[:-1].astype(int)]


@dataclass(frozen=True)
class Formula:
    target: int
    form: str
    operands: list[Operand]
    constant: float
    precision: Precision
    recorded: Choice | None = None  # 1 where it is, if not wherever its operands are

    def exact(self, rows: Rows) -> np.ndarray:
        return evaluate(self.form, *(rows[operand] for operand in self.operands)) + self.constant

    def draw(self, rows: Rows, rng: np.random.Generator) -> np.ndarray:
        values = self.precision.round(np.array(self.exact(rows)))
        return (
            values if self.recorded is None else np.where(self.recorded.draw(rows, rng) == 1, values, np.nan)
        )


@dataclass(frozen=True)
class Lookup:
    """A value for each combination of the operands that enough patients have."""

    target: int
    operands: list[Operand]
    keys: list[list[float | None]]
    values: list[float | None]
    otherwise: Choice

    def draw(self, rows: Rows, rng: np.random.Generator) -> np.ndarray:
        keys = np.array(self.keys, float).reshape(len(self.keys), len(self.operands))
        codes = key_codes([np.r_[keys[:, k], rows[operand]] for k, operand in enumerate(self.operands)])
        place = pd.Index(codes[: len(keys)]).get_indexer(pd.Index(codes[len(keys) :]))
        values = np.array([*self.values, None], float)[place]
        return np.where(place < 0, self.otherwise.draw(rows, rng), values) if (place < 0).any() else values


@dataclass(frozen=True)
class Duration:
    term: float | None  # None for all the terms without one of their own
    margin: Margin
    endless: float  # the share that never stops


@dataclass(frozen=True)
class Apart:
    """Each row stops before the patient's next begins, as hospital stays do."""

    by_term: bool  # only the next one of its term
    gap: float  # the shortest between them
    abutting: float  # the share that have just that gap

    def room(self, rows: Rows, term: int | None) -> np.ndarray:
        """The longest that each can last, which is infinite for the last."""
        groups = key_codes([rows.owner, *([rows.values[:, term]] if self.by_term else [])])
        following = pd.Series(rows.clock).groupby(groups).shift(-1, fill_value=np.inf).to_numpy()
        return (following - rows.clock - self.gap).clip(0)


@dataclass(frozen=True)
class Stop:
    target: int
    start: int
    term: int | None
    durations: list[Duration]  # the first is that of all terms
    open_ended: bool  # what goes on at the end of follow-up has no stop; otherwise it stops there
    apart: Apart | None = None

    def draw(self, rows: Rows, rng: np.random.Generator) -> np.ndarray:
        lengths, room = np.zeros(len(rows.clock)), rows[Operand("remaining")]
        most = np.full(len(room), np.inf) if self.apart is None else self.apart.room(rows, self.term)
        for each in self.durations:
            own = np.full(len(room), True) if each.term is None else rows.values[:, self.term] == each.term
            followed = np.isfinite(most[own])
            reach = np.where(followed, each.margin.share_below(np.where(followed, most[own], 0)), 1)
            drawn = np.minimum(each.margin.quantile(reach * rng.random(own.sum())), most[own])
            lengths[own] = np.where(~followed & (rng.random(own.sum()) < each.endless), np.inf, drawn)
        if self.apart is not None:
            lengths = np.where(rng.random(len(room)) < self.apart.abutting, most, lengths)
        stops = rows.values[:, self.start] + np.where(
            lengths > room, np.nan if self.open_ended else room, lengths
        )
        return stops.round(10)


@dataclass(frozen=True)
class Shared:
    """The rows of a visit, a series or a patient all take the first one's value."""

    target: int
    by: str

    def draw(self, rows: Rows, rng: np.random.Generator) -> np.ndarray:
        return first_of(rows.values[:, self.target], groups_of(rows, self.by))


@dataclass(frozen=True)
class Equated:
    """A declared equality. A missing value on either side leaves the column as it was drawn."""

    target: int
    value: Expression

    def draw(self, rows: Rows, rng: np.random.Generator) -> np.ndarray:
        drawn, wanted = rows.values[:, self.target], self.value(rows)
        return np.where(np.isfinite(drawn + wanted), wanted, drawn)


Step = Choice | Formula | Lookup | Stop | Shared | Equated


def evaluate(form: str, a: np.ndarray, b: np.ndarray | float = 0.0) -> np.ndarray:
    if form in ("copy", "sum", "difference"):
        return a - b if form == "difference" else a + b
    if form == "product":
        return a * b
    ratio = a / np.where(b == 0, np.nan, b)
    return {"ratio": ratio, "percent": 100 * ratio, "percent_change": 100 * (ratio - 1)}[form]


def groups_of(rows: Rows, by: str) -> np.ndarray:
    return rows.visit if by == "visit" else rows.series if by == "series" else rows.owner
