"""All that a model knows of a table: how its values become channels, and channels become values."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from survdiff.cohort.frame import Frame
from survdiff.cohort.outcome import Outcome
from survdiff.encoding.column import Bounds, Column
from survdiff.encoding.gaps import wide_gaps
from survdiff.encoding.scales import Scale
from survdiff.rules.exclusions import Exclusion
from survdiff.rules.ordering import Ordering
from survdiff.rules.orders import Order
from survdiff.rules.rule import Rule
from survdiff.rules.rule_set import Rules
from survdiff.runtime.tensors import (
    Array,
    among,
    blank,
    takes_arrays,
    trues,
)

FREE = -1  # the state of a channel that is left for the diffusion to draw


class Channels(NamedTuple):
    rank_low: Array  # (rows, numbers)
    rank_high: Array
    states: Array  # (rows, categories)


@dataclass(frozen=True)
class Schema:
    frame: Frame
    outcome: Outcome
    ordering: Ordering
    columns: list[Column]
    # By column. Columns whose states always agree, like a block that is missing together, share a channel.
    state_channel: list[int | None]
    exclusions: list[Exclusion]
    # Times are ranked among the patients with the same outcome, which keeps the survival curve's detail.
    time_by_cause: list[Column]
    rules: Rules = field(default_factory=Rules)
    weights: int | None = None  # the column of sampling weights

    @cached_property
    def ranked(self) -> list[int]:
        """The column behind each numeric channel."""
        return [j for j, column in enumerate(self.columns) if column.scale is not None]

    @cached_property
    def stated(self) -> list[list[int]]:
        """The columns behind each categorical channel."""
        sharing: dict[int, list[int]] = {}
        for j, channel in enumerate(self.state_channel):
            if channel is not None:
                sharing.setdefault(channel, []).append(j)
        return [sharing[channel] for channel in range(len(sharing))]

    @property
    def scales(self) -> list[Scale]:
        """Those of the numeric channels, then those of the time by cause."""
        return [column.scale for column in [*self.columns, *self.time_by_cause] if column.scale is not None]

    def with_scales(self, scales: Iterable[Scale]) -> "Schema":
        new = iter(scales)
        columns, by_cause = (
            [column if column.scale is None else replace(column, scale=next(new)) for column in group]
            for group in (self.columns, self.time_by_cause)
        )
        return replace(self, columns=columns, time_by_cause=by_cause)

    def rule_sentences(self) -> list[str]:
        return self._with_declared_orders.sentences(self.frame.codecs)

    @property
    def listed_rules(self) -> list[Rule]:
        return self._with_declared_orders.all

    @property
    def _with_declared_orders(self) -> Rules:
        others = self.ordering.found + self.ordering.strict
        declared = [Order(a, b, True) for a, b in self.ordering.pairs if [a, b] not in others]
        return replace(self.rules, orders=declared + self.rules.orders)

    def check(self) -> None:
        """Raise `ValueError` unless the parts, as read from a file, describe one table."""
        positions = list(range(len(self.columns)))
        linked = [
            j
            for group in self.ordering.pairs
            + [rule.columns for rule in [*self.rules.all, *self.ordering.deadlines]]
            for j in group
        ]
        agreed = (
            len(self.frame.codecs) == len(self.state_channel) == len(positions)
            and sorted(self.ordering.sequence) == positions
            and {*self.outcome.columns, *linked, self.weights or 0} <= set(positions)
            and all(fact.channel < len(self.stated) for pair in self.exclusions for fact in pair)
            and all(len(scale.shares) == len(scale.values) > 0 for scale in self.scales)
            and all(
                codec.kind != "label" or set(column.levels) <= set(range(len(codec.labels)))
                for codec, column in zip(self.frame.codecs, self.columns, strict=True)
            )
            and len(self.outcome.censored) * len(self.outcome.causes) > 0
        )
        if not agreed:
            raise ValueError("its columns, rules and scales do not describe one table")

    def needs(self, column: int) -> set[int]:
        """The columns without which this one's value cannot be turned into channels."""
        if self.columns[column].scale is None:
            return set()
        below, above = self.ordering.anchors(column)
        return {
            *below,
            *above,
            *([self.outcome.event] if column == self.outcome.time and self.time_by_cause else []),
        }

    @takes_arrays
    def encode(self, values: Tensor, columns: Iterable[int] | None = None) -> Channels:
        """With `columns`, the channels of all others are left NaN or FREE."""
        ranked = {j: channel for channel, j in enumerate(self.ranked)}
        low, high = values.new_full((2, len(values), len(ranked)), torch.nan, dtype=torch.float32)
        states = values.new_full((len(values), len(self.stated)), FREE, dtype=torch.long)
        for j in range(len(self.columns)) if columns is None else columns:
            for column, rows, bounds in self._parts(values, j):
                own = column.states_of(values[rows, j], bounds)
                if (channel := self.state_channel[j]) is not None:
                    states[rows, channel] = own.where(own < column.states, FREE)
                if j in ranked:
                    ranks = column.ranks_of(values[rows, j], own, bounds)
                    low[rows, ranked[j]], high[rows, ranked[j]] = (part.float() for part in ranks)
        return Channels(low, high, states)

    @takes_arrays
    def states_of(self, values: Tensor) -> Array:
        """The states that `encode` gives, without the cost of the ranks."""
        states = values.new_empty((len(self.stated), len(values)), dtype=torch.long)
        for row, (j, *_) in zip(states, self.stated, strict=True):
            own = self.columns[j].states_of(values[:, j], self.ordering.bounds(values, j))
            row.copy_(own.where(own < self.columns[j].states, FREE))
        return states.T

    @takes_arrays
    def decode(self, ranks: Tensor, states: Tensor, exact: dict[int, Tensor]) -> tuple[Array, Array]:
        """Values, with the columns in `exact` as they are there, and whether each row is possible."""
        ranked, none = dict(zip(self.ranked, ranks.T, strict=True)), states.new_zeros(len(ranks))
        values, possible = blank(len(ranks), len(self.columns), ranks.device), trues(ranks)
        derivations = {rule.target: rule for rule in self.rules.derivations}
        for j in self.ordering.sequence:
            if j in exact:
                values[:, j] = exact[j]
                continue
            channel = self.state_channel[j]
            own = none if channel is None else states[:, channel]
            for column, rows, bounds in self._parts(values, j):
                values[rows, j], fits = column.decode(own[rows], ranked.get(j, none)[rows], bounds)
                possible[rows] &= fits
            if j in derivations:
                possible &= self.overwrite(values, j, derivations[j].derive(values))
        return values, possible

    @takes_arrays
    def overwrite(self, values: Tensor, j: int, wanted: Tensor, where: Tensor | None = None) -> Array:
        """Set a column in place, where both it and `wanted` are known. Returns which values it can have."""
        column, rows = self.columns[j], ~(values[:, j] + wanted).isnan()
        rows, new = rows if where is None else rows & where, column.precision.round(wanted)
        values[:, j] = new.where(rows, values[:, j])
        if column.scale is None:
            return among(new, column.levels) | ~rows
        possible = (new >= column.allowed[0]) & (new <= column.allowed[1])
        for low, high in wide_gaps(column.scale, column.precision.step):
            margin = (high - low) / 10
            possible &= (new <= low + margin) | (new >= high - margin) | among(new, column.levels)
        return possible | ~rows

    def _parts(self, values: Tensor, j: int) -> list[tuple[Column, slice | Tensor, Bounds]]:
        """Each version of a column, with the rows that it serves and their bounds."""
        bounds = self.ordering.bounds(values, j)
        if j != self.outcome.time or not self.time_by_cause:
            return [(self.columns[j], slice(None), bounds)]
        cause = self.outcome.cause_of(values)
        parts: list[tuple[Column, slice | Tensor, Bounds]] = []
        for number, column in enumerate(self.time_by_cause):
            rows = (cause == number).nonzero()[:, 0]
            floor, ceiling = (None if bound is None else bound[rows] for bound in bounds)
            parts.append((column, rows, (floor, ceiling)))
        return parts
