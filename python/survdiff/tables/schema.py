"""All that a model knows of a table: how its values become channels, and channels become values."""

import hashlib
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from survdiff.tables.columns import MISSING, Column, learn_column
from survdiff.tables.exclusions import Exclusion, Fact, learn_exclusions
from survdiff.tables.ordering import Ordering
from survdiff.tables.outcome import Outcome
from survdiff.tables.table import Frame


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

    @property
    def ranked(self) -> list[int]:
        """The column behind each numeric channel."""
        return [j for j, column in enumerate(self.columns) if column.scale is not None]

    @property
    def stated(self) -> list[list[int]]:
        """The columns behind each categorical channel."""
        sharing: dict[int, list[int]] = {}
        for j, channel in enumerate(self.state_channel):
            if channel is not None:
                sharing.setdefault(channel, []).append(j)
        return [sharing[channel] for channel in range(len(sharing))]

    def encode(self, values: np.ndarray) -> Channels:
        ranked, rows = {j: channel for channel, j in enumerate(self.ranked)}, len(values)
        low, high = np.empty((2, rows, len(ranked)), np.float32)
        states = np.empty((rows, len(self.stated)), np.int32)
        for j, (column, channel) in enumerate(zip(self.columns, self.state_channel, strict=True)):
            bounds = self.ordering.bounds(values, j)
            own_states = column.states_of(values[:, j], bounds)
            if channel is not None:
                states[:, channel] = own_states
            if j in ranked:
                low[:, ranked[j]], high[:, ranked[j]] = column.ranks_of(values[:, j], own_states, bounds)
        return Channels(low, high, states)

    def decode(
        self, ranks: np.ndarray, states: np.ndarray, exact: dict[int, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Values, with the columns in `exact` as they are there, and whether each row is possible."""
        ranked, rows = dict(zip(self.ranked, ranks.T, strict=True)), len(ranks)
        values, possible = np.empty((rows, len(self.columns)), order="F"), np.ones(rows, bool)
        for j in self.ordering.sequence:
            if j in exact:
                values[:, j] = exact[j]
                continue
            channel = self.state_channel[j]
            own_states = np.zeros(rows, int) if channel is None else states[:, channel]
            bounds = self.ordering.bounds(values, j)
            values[:, j], fits = self.columns[j].decode(own_states, ranked.get(j, np.empty(0)), bounds)
            possible &= fits
        return values, possible


def learn_schema(frame: Frame, outcome: Outcome, ordering: Ordering, values: np.ndarray) -> Schema:
    ordering.check(values, frame.codecs)
    study_end = outcome.study_end(values)
    columns: list[Column] = []
    state_channel: list[int | None] = []
    channel_of: dict[bytes, int] = {}
    states: list[np.ndarray] = []
    presence = set()
    for j, codec in enumerate(frame.codecs):
        bounds = ordering.bounds(values, j)
        discrete = codec.kind == "label" or j == outcome.event
        column = learn_column(
            values[:, j], bounds, discrete=discrete, spike=study_end if j == outcome.time else None
        )
        columns.append(column)
        if column.states == 1:
            state_channel.append(None)
            continue
        own_states = column.states_of(values[:, j], bounds).astype(np.int32)
        key = hashlib.sha256(np.r_[own_states, column.states].tobytes()).digest()
        if key not in channel_of:
            channel_of[key] = len(states)
            states.append(own_states)
        state_channel.append(channel_of[key])
        if MISSING in column.other_states:
            presence.add(Fact(channel_of[key], column.state(MISSING), False))

    matrix = np.array(states, np.int32).reshape(len(states), len(values)).T
    schema = Schema(frame, outcome, ordering, columns, state_channel, [])
    exclusions = learn_exclusions(matrix, sorted(presence)) + _no_events_at(study_end, schema)
    return replace(schema, exclusions=list(dict.fromkeys(exclusions)))


def _no_events_at(study_end: float | None, schema: Schema) -> list[Exclusion]:
    time, event = schema.outcome.time, schema.outcome.event
    time_channel, event_channel = schema.state_channel[time], schema.state_channel[event]
    if study_end is None or time_channel is None or event_channel is None:
        return []
    at_end = Fact(time_channel, schema.columns[time].levels.index(study_end), True)
    codes = enumerate(schema.columns[event].levels)
    return [
        (at_end, Fact(event_channel, k, True)) for k, code in codes if code not in schema.outcome.censored
    ]
