"""Which columns come before the outcome, and how the hazards see them."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from survdiff.cohort.endpoints import apparent_endpoints, endpoint_columns
from survdiff.config import Settings
from survdiff.encoding.schema import Schema
from survdiff.hazards.basis import Basis
from survdiff.limits import SMALLEST_GROUP
from survdiff.runtime.tensors import (
    Array,
    constant,
    takes_arrays,
)


def later_columns(schema: Schema, values: np.ndarray, totals: Iterable[int] = ()) -> list[int]:
    """Columns that tell of the outcome, such as a cause of death or a relapse. They are drawn after it."""
    outcome, cause = schema.outcome, schema.outcome.cause_of(values)
    own = {schema.state_channel[outcome.time], schema.state_channel[outcome.event]} - {None}
    linked = {fact.channel for pair in schema.exclusions if own & {f.channel for f in pair} for fact in pair}
    later = {outcome.time, outcome.event, *endpoint_columns(outcome), *totals}
    sources = {rule.target: rule.columns[:-1] for rule in schema.rules.derivations}
    flags = {flag for _, flag in apparent_endpoints(schema.frame.codecs, outcome, values)}
    for j in schema.ordering.sequence:
        channel = schema.state_channel[j]
        needed = [*schema.ordering.anchors(j), sources.get(j, [])]
        if channel in own or j in flags or any(later.intersection(columns) for columns in needed):
            later.add(j)
        elif channel in linked:
            states = schema.columns[j].states_of(values[:, j], schema.ordering.bounds(values, j))
            if _tells_the_status(states, cause):
                later.add(j)
    shared = {schema.state_channel[j] for j in later} - {None}
    later |= {j for j, channel in enumerate(schema.state_channel) if channel in shared}
    later |= schema.rules.following_from(sorted(later))
    return sorted(later - set(outcome.columns))


def _tells_the_status(states: np.ndarray, cause: np.ndarray) -> bool:
    """All the censored are in one state, or no state has both censored patients and events."""
    censored, failed = (set(np.unique(states[rows]).tolist()) for rows in (cause == 0, cause > 0))
    return (cause == 0).sum() >= SMALLEST_GROUP and (len(censored) == 1 or not censored & failed)


class Inputs:
    """A level is an indicator or, among many, a token. Numbers go by `basis`, or else as normal scores."""

    def __init__(
        self, schema: Schema, columns: list[int], settings: Settings, basis: Basis | None = None
    ) -> None:
        self.schema, self.extreme_rank, self.basis = schema, settings.extreme_rank, basis
        self.scored = [j for j in columns if schema.columns[j].scale is not None and basis is None]
        by_channel = {schema.state_channel[j]: j for j in columns}
        stated = sorted(j for channel, j in by_channel.items() if channel is not None)
        self.one_hot = [j for j in stated if schema.columns[j].states <= settings.one_hot_levels]
        self.embedded = [j for j in stated if j not in self.one_hot]
        self._plain = len(self.scored) + sum(_indicators(schema.columns[j].states) for j in self.one_hot)
        self.features = self._plain + (0 if basis is None else basis.size)
        self.tokens = sum(schema.columns[j].states + 1 for j in self.embedded)

    @takes_arrays
    def __call__(self, values: Tensor) -> tuple[Array, Array]:
        features = values.new_empty(self._plain, len(values), dtype=torch.float32)
        for own, j in zip(features, self.scored, strict=False):
            own.copy_(self.schema.columns[j].scores_of(values[:, j], self.extreme_rank).nan_to_num_())
        row = len(self.scored)
        for j in self.one_hot:
            count, states = self.schema.columns[j].states, self._states(values, j)
            # Centred, so that a withheld level lies between the others.
            centred = np.c_[np.eye(count) - 1 / count, np.zeros(count)]
            codes = constant(2 * centred[1:] if count == 2 else 1.4 * centred, values, torch.float32)
            torch.index_select(codes, 1, states, out=features[row : row + len(codes)])
            row += len(codes)
        tokens, first = values.new_empty(len(values), len(self.embedded), dtype=torch.long), 0
        for position, j in enumerate(self.embedded):
            tokens[:, position] = first + self._states(values, j)
            first += self.schema.columns[j].states + 1
        return (features if self.basis is None else self.basis(values, features)).T, tokens

    def _states(self, values: Tensor, j: int) -> Tensor:
        return self.schema.columns[j].states_of(values[:, j], self.schema.ordering.bounds(values, j))


def _indicators(states: int) -> int:
    return 1 if states == 2 else states
