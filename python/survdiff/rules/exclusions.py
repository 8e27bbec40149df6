"""Combinations of states that the real cohort clearly never has, such as a cause of death for the living.

A network learns these nearly, and the generator redraws the few rows that break one.
"""

import math
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from survdiff.rules.rule import MOST_OF_A_KIND
from survdiff.rules.table import PROFILED_ROWS
from survdiff.runtime.tensors import Array, takes_arrays, trues

MOST_FACTS = 1000  # the work grows with their square
FALSE_ALARM = 0.01  # that independent columns yield any exclusion; small, since one bars real patients


@dataclass(frozen=True, order=True)
class Fact:
    """That a channel is, or is not, in a state."""

    channel: int
    state: int
    holds: bool

    def true_in(self, states: Array) -> Array:
        return (states[:, self.channel] == self.state) == self.holds


Exclusion = tuple[Fact, Fact]


def learn_exclusions(states: np.ndarray, presence: list[Fact]) -> list[Exclusion]:
    """`presence` holds the facts "is not missing", which join those of the single states."""
    searched = states[:: math.ceil(len(states) / PROFILED_ROWS)]
    counted = [
        (count, Fact(channel, state, True))
        for channel, column in enumerate(searched.T)
        for state, count in enumerate(np.bincount(column).tolist())
        if count > 0
    ]
    facts = [*presence, *(fact for _, fact in sorted(counted, reverse=True))][:MOST_FACTS]
    if not facts:
        return []

    truth = np.column_stack([fact.true_in(searched) for fact in facts]).astype(np.float32)
    channels = np.array([fact.channel for fact in facts])
    together = truth.T @ truth
    counts = np.diag(together).astype(float)
    # Under independence, none of the rarer fact's rows has the commoner fact with about this log chance.
    commoner = np.minimum(np.maximum.outer(counts, counts) / len(searched), 1 - 1 / len(searched))
    log_chance = np.minimum.outer(counts, counts) * np.log1p(-commoner)
    clear = log_chance < math.log(FALSE_ALARM / len(facts) ** 2)
    found = np.argwhere((together == 0) & clear & (channels[:, None] < channels))
    found = found[np.argsort(log_chance[tuple(found.T)], kind="stable")[:MOST_OF_A_KIND]]
    pairs = [(facts[first], facts[second]) for first, second in found]
    return [pair for pair in pairs if not excluded(states, [pair]).any()]


@takes_arrays
def excluded(states: Tensor, exclusions: list[Exclusion]) -> Array:
    broken = ~trues(states)
    for first, second in exclusions:
        broken |= first.true_in(states) & second.true_in(states)
    return broken
