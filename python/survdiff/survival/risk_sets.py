"""Who is at risk when, with delayed entry, strata and Efron's ties."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from survdiff.survival.follow_up import merge_near_ties


class Hazard(NamedTuple):
    """The baseline hazard at each event time."""

    jump: np.ndarray
    expected: np.ndarray  # (rows,): each patient's expected number of events
    denominators: np.ndarray  # (events,): Efron's risk total for each event
    event_weight: np.ndarray  # (events,): the mean weight among the events at that time


class RiskSets:
    """Who is at risk at each event time of each stratum: row i at times `first[i]` up to `after[i]`."""

    def __init__(
        self,
        time: np.ndarray,
        event: np.ndarray,
        entry: np.ndarray | None = None,
        stratum: np.ndarray | None = None,
    ) -> None:
        time, entry = merge_near_ties(time, entry)
        clock = np.unique(time[event])
        base = np.zeros(len(time), np.intp) if stratum is None else stratum * (len(clock) + 1)
        exits = base + np.searchsorted(clock, time, "right")
        entries = base if entry is None else base + np.searchsorted(clock, entry, "right")
        keys, tied = np.unique(exits[event], return_counts=True)
        self.first, self.after = (np.searchsorted(keys, points, "right") for points in (entries, exits))
        self.event, self.tied = event, tied
        self.strata, self.times = keys // (len(clock) + 1), clock[keys % (len(clock) + 1) - 1]
        # One slot for each event; Efron removes `fraction` of the tied patients from the slot's risk set.
        self.slot_time = np.repeat(np.arange(len(keys)), tied)
        self.fraction = (np.arange(tied.sum()) - (tied.cumsum() - tied)[self.slot_time]) / tied[
            self.slot_time
        ]

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number at risk at each event time."""
        change = np.bincount(self.after, minlength=len(self.tied) + 1)
        return (change - np.bincount(self.first, minlength=len(change)))[::-1].cumsum()[::-1][1:]

    def at_risk(self, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The weighted sum of x over each risk set."""
        change = (self._grouping(self.after, weights) - self._grouping(self.first, weights)) @ x
        return change[::-1].cumsum(0)[::-1][1:]

    def dying(self, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        return (self._grouping(self.after, weights * self.event) @ x)[1:]

    def hazard(self, risk: np.ndarray, weights: np.ndarray) -> Hazard:
        ones, slot = np.ones(len(risk)), self.slot_time
        totals = (
            self.at_risk(weights * risk, ones)[slot] - self.fraction * self.dying(weights * risk, ones)[slot]
        )
        totals = np.maximum(totals, 1e-100)
        event_weight = (self.dying(weights, ones) / self.tied)[slot]
        jump = np.bincount(slot, event_weight / totals)
        spared = np.bincount(slot, event_weight * self.fraction / totals)
        cumulative = np.r_[0, jump.cumsum()]
        exposure = cumulative[self.after] - cumulative[self.first] - self.event * spared[self.after - 1]
        return Hazard(jump, risk * exposure, totals, event_weight)

    def _grouping(self, group: np.ndarray, weights: np.ndarray) -> sparse.csc_array:
        shape = (len(self.tied) + 1, len(group))
        return sparse.csc_array((np.asarray(weights, float), group, np.arange(len(group) + 1)), shape=shape)


def number_at_risk(time: np.ndarray, entry: np.ndarray | None, moments: np.ndarray) -> np.ndarray:
    """As in `RiskSets`, a patient who enters at a moment is not yet at risk then."""
    entered = len(time) if entry is None else np.searchsorted(np.sort(entry), moments)
    return entered - np.searchsorted(np.sort(time), moments)
