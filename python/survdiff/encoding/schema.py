"""All that a model knows of a table: how its values become channels, and channels become values."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from survdiff.cohort.frame import Frame
from survdiff.cohort.outcome import Outcome
from survdiff.encoding.column import Bounds, Column
from survdiff.encoding.scales import Scale
from survdiff.encoding.smoothing import wide_gaps
from survdiff.rules.book import Rules
from survdiff.rules.exclusions import Exclusion
from survdiff.rules.ordering import Ordering
from survdiff.rules.orders import Order

FREE = -1


class Channels(NamedTuple):
    rank_low: np.ndarray  # (rows, numbers)
    rank_high: np.ndarray
    states: np.ndarray  # (rows, categories)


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
        """The declared orders too."""
        others = self.ordering.found + self.ordering.strict
        declared = [Order(a, b, True) for a, b in self.ordering.pairs if [a, b] not in others]
        return replace(self.rules, orders=declared + self.rules.orders).sentences(self.frame.codecs)

    def check(self) -> None:
        """Raise `ValueError` unless the parts, as read from a file, describe one table."""
        positions = list(range(len(self.columns)))
        linked = [
            j for group in self.ordering.pairs + [rule.columns for rule in self.rules.all] for j in group
        ]
        agreed = (
            len(self.frame.codecs) == len(self.state_channel) == len(positions)
            and sorted(self.ordering.sequence) == positions
            and {*self.outcome.columns, *linked} <= set(positions)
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

    def encode(self, values: np.ndarray, columns: Iterable[int] | None = None) -> Channels:
        """With `columns`, the channels of all others are left NaN or FREE."""
        ranked = {j: channel for channel, j in enumerate(self.ranked)}
        low, high = np.full((2, len(values), len(ranked)), np.nan, np.float32)
        states = np.full((len(values), len(self.stated)), FREE, np.int32)
        for j in range(len(self.columns)) if columns is None else columns:
            for column, rows, bounds in self._parts(values, j):
                own = column.states_of(values[rows, j], bounds)
                if (channel := self.state_channel[j]) is not None:
                    states[rows, channel] = np.where(own < column.states, own, FREE)
                if j in ranked:
                    low[rows, ranked[j]], high[rows, ranked[j]] = column.ranks_of(
                        values[rows, j], own, bounds
                    )
        return Channels(low, high, states)

    def states_of(self, values: np.ndarray) -> np.ndarray:
        """The states that `encode` gives, without the cost of the ranks."""
        states = np.empty((len(values), len(self.stated)), np.int32)
        for channel, (j, *_) in enumerate(self.stated):
            own = self.columns[j].states_of(values[:, j], self.ordering.bounds(values, j))
            states[:, channel] = np.where(own < self.columns[j].states, own, FREE)
        return states

    def decode(
        self, ranks: np.ndarray, states: np.ndarray, exact: dict[int, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Values, with the columns in `exact` as they are there, and whether each row is possible."""
        ranked, none = dict(zip(self.ranked, ranks.T, strict=True)), np.zeros(len(ranks), int)
        values, possible = np.empty((len(ranks), len(self.columns)), order="F"), np.ones(len(ranks), bool)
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

    def overwrite(self, values: np.ndarray, j: int, wanted: np.ndarray) -> np.ndarray:
        """Set a column in place, where both it and `wanted` are known. Returns which values it can have."""
        column, rows = self.columns[j], ~np.isnan(values[:, j] + wanted)
        values[rows, j] = new = column.precision.round(wanted[rows])
        possible = np.ones(len(values), bool)
        if column.scale is None:
            possible[rows] = np.isin(new, column.levels)
        else:
            possible[rows] = (new >= column.allowed[0]) & (new <= column.allowed[1])
            for low, high in wide_gaps(column.scale, column.precision.step):
                margin = (high - low) / 10
                possible[rows] &= (new <= low + margin) | (new >= high - margin) | np.isin(new, column.levels)
        return possible

    def _parts(self, values: np.ndarray, j: int) -> list[tuple[Column, slice | np.ndarray, Bounds]]:
        """Each version of a column, with the rows that it serves and their bounds."""
        floor, ceiling = self.ordering.bounds(values, j)
        if j != self.outcome.time or not self.time_by_cause:
            return [(self.columns[j], slice(None), (floor, ceiling))]
        cause = self.outcome.cause_of(values)
        parts = [(column, cause == number) for number, column in enumerate(self.time_by_cause)]
        return [(column, rows, (floor[rows], ceiling[rows])) for column, rows in parts]
