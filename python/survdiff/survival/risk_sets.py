"""Who is at risk when: exactly, or by intervals of follow-up.

Either way there are *slots*, at which a hazard is estimated, and four sums lead between rows and slots. They
run along the last axis, and are all that the Cox model needs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from survdiff.runtime.products import product
from survdiff.runtime.tensors import Array, constant, tensor
from survdiff.survival.follow_up import FollowUp, merge_near_ties


class Risks(Protocol):
    @property
    def event(self) -> Tensor:
        """By row: its events."""

    def at_risk(self, by_row: Tensor) -> Tensor:
        """By slot: the sum over the rows at risk."""

    def failing(self, by_row: Tensor) -> Tensor:
        """By slot: the sum over its events."""

    def while_at_risk(self, by_slot: Tensor) -> Tensor:
        """By row: the sum over the slots at which it is at risk."""

    def at_event(self, by_slot: Tensor) -> Tensor:
        """By row: the value at its event, or 0."""


class RiskSets:
    """With delayed entry and strata. Row i is at risk at the event times from `first[i]` up to `after[i]`.

    Each event has a slot. Of events at one time, Efron takes a growing `fraction` out of each slot's set.
    """

    def __init__(self, time: Array, event: Array, entry: Array = None, stratum: Array = None) -> None:
        time, entry = merge_near_ties(tensor(time), None if entry is None else tensor(entry))
        self.failed = tensor(event)
        self.event, clock = self.failed.double(), time[self.failed].unique()
        base = 0 if stratum is None else tensor(stratum) * (len(clock) + 1)
        exits = base + torch.searchsorted(clock, time, right=True)
        entries = base + (0 * exits if entry is None else torch.searchsorted(clock, entry, right=True))
        keys, self.tied = exits[self.failed].unique(return_counts=True)
        self.first, self.after = (torch.searchsorted(keys, points, right=True) for points in (entries, exits))
        self.strata, self.times = keys // (len(clock) + 1), clock[keys % (len(clock) + 1) - 1]
        self.slot_time = torch.repeat_interleave(self.tied)
        self._tied_with = self.tied[self.slot_time].double()
        earlier = (self.tied.cumsum(0) - self.tied)[self.slot_time]
        self.fraction = (torch.arange(len(earlier), device=time.device) - earlier) / self._tied_with
        self._own_time, self._delayed = self.after * self.failed, bool(self.first.any())

    @cached_property
    def sizes(self) -> Tensor:
        """The number at risk at each event time."""
        return self._over_risk_sets(torch.ones_like(self.event))

    def over_events(self, by_row: Tensor) -> Tensor:
        """By event time: the sum over its events."""
        return self._grouped(by_row, self._own_time)[..., 1:]

    def by_time(self, by_slot: Tensor) -> Tensor:
        return self._grouped(by_slot, self.slot_time)[..., :-1]

    def at_risk(self, by_row: Tensor) -> Tensor:
        tied = _taken(self.over_events(by_row), self.slot_time)
        return _taken(self._over_risk_sets(by_row), self.slot_time).addcmul_(tied, self.fraction, value=-1)

    def failing(self, by_row: Tensor) -> Tensor:
        return _taken(self.over_events(by_row), self.slot_time) / self._tied_with

    def while_at_risk(self, by_slot: Tensor) -> Tensor:
        cumulative = functional.pad(self.by_time(by_slot).cumsum(-1), (1, 0))
        total = _taken(cumulative, self.after) - self._at_own_time(by_slot * self.fraction)
        return total.sub_(_taken(cumulative, self.first)) if self._delayed else total

    def at_event(self, by_slot: Tensor) -> Tensor:
        return self._at_own_time(by_slot / self._tied_with)

    def _at_own_time(self, by_slot: Tensor) -> Tensor:
        return _taken(functional.pad(self.by_time(by_slot), (1, 0)), self._own_time)

    def _over_risk_sets(self, by_row: Tensor) -> Tensor:
        change = self._grouped(by_row, self.after)
        if self._delayed:
            change -= self._grouped(by_row, self.first)
        return change.flip(-1).cumsum(-1).flip(-1)[..., 1:]

    def _grouped(self, values: Tensor, group: Tensor) -> Tensor:
        sums = values.new_zeros(*values.shape[:-1], len(self.tied) + 1)
        return sums.scatter_add_(-1, group.expand_as(values), values)


def _taken(values: Tensor, index: Tensor) -> Tensor:
    return values.gather(-1, index.expand(*values.shape[:-1], -1))


@dataclass(frozen=True)
class IntervalRisks:
    """Each interval is a slot, within which the hazard is constant. A row's part then needs no other row."""

    person_time: Tensor  # (intervals, rows): the share of the interval spent at risk
    failures: Tensor
    window: Tensor | None = None  # (..., intervals): those whose events count

    @cached_property
    def event(self) -> Tensor:
        return self.failures.sum(0) if self.window is None else product(self.window, self.failures)

    def at_risk(self, by_row: Tensor) -> Tensor:
        return product(by_row, self.person_time.T)

    def failing(self, by_row: Tensor) -> Tensor:
        return self._within(product(by_row, self.failures.T))

    def while_at_risk(self, by_slot: Tensor) -> Tensor:
        return product(by_slot, self.person_time)

    def at_event(self, by_slot: Tensor) -> Tensor:
        return product(self._within(by_slot), self.failures)

    def _within(self, by_slot: Tensor) -> Tensor:
        return by_slot if self.window is None else by_slot * self.window


def interval_risks(follow_up: FollowUp, cause: int, edges: Sequence[float]) -> IntervalRisks:
    """An event beyond the edges counts in the nearest interval."""
    time, causes, entry = follow_up
    starts, widths = constant([edges[:-1], np.diff(edges)], time)[..., None]
    reached = ((time - starts) / widths).float().clamp_(0, 1)
    if entry is not None:
        reached -= ((entry - starts) / widths).float().clamp_(0, 1)
    last = torch.searchsorted(starts[1:, 0], time.contiguous())
    return IntervalRisks(
        reached, torch.zeros_like(reached).scatter_(0, last[None], (causes == cause).float()[None])
    )


def number_at_risk(time: np.ndarray, entry: np.ndarray | None, moments: np.ndarray) -> np.ndarray:
    """As in `RiskSets`, a patient who enters at a moment is not yet at risk then."""
    entered = len(time) if entry is None else np.searchsorted(np.sort(entry), moments)
    return entered - np.searchsorted(np.sort(time), moments)
