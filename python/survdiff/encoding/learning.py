"""Learn a cohort's schema."""

import hashlib
from dataclasses import replace

import numpy as np

from survdiff.cohort.outcome import Outcome
from survdiff.encoding.column import MISSING, Column, learn_column, rescaled
from survdiff.encoding.rarity import Learnable
from survdiff.encoding.schema import Schema
from survdiff.rules.exclusions import Exclusion, Fact, learn_exclusions
from survdiff.rules.ordering import Ordering
from survdiff.rules.rule_set import Rules


def learn_schema(
    learnable: Learnable, outcome: Outcome, ordering: Ordering, rules: Rules, rng: np.random.Generator
) -> Schema:
    frame, values, levels = learnable
    study_end = outcome.study_end(values)
    columns: list[Column] = []
    state_channel: list[int | None] = []
    channel_of: dict[bytes, int] = {}
    states: list[np.ndarray] = []
    presence = set()
    for j in range(len(levels)):
        bounds, spike = ordering.bounds(values, j), study_end if j == outcome.time else None
        column = learn_column(values[:, j], bounds, rng, levels=levels[j], spike=spike, codec=frame.codecs[j])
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
    schema = Schema(frame, outcome, ordering, columns, state_channel, [], [], rules)
    exclusions = learn_exclusions(matrix, sorted(presence)) + _no_events_at(study_end, schema)
    return replace(
        schema, exclusions=list(dict.fromkeys(exclusions)), time_by_cause=_time_by_cause(schema, values, rng)
    )


def _time_by_cause(schema: Schema, values: np.ndarray, rng: np.random.Generator) -> list[Column]:
    time, cause = schema.outcome.time, schema.outcome.cause_of(values)
    if schema.columns[time].scale is None or np.ptp(cause) == 0:
        return []
    parts = (values[cause == number] for number in range(len(schema.outcome.causes) + 1))
    return [
        rescaled(schema.columns[time], rows[:, time], schema.ordering.bounds(rows, time), rng)
        for rows in parts
    ]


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
