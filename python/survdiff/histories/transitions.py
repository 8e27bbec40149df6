"""The transitions that a cohort shows. A patient's state is the latest event, or 0 before any."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import shortest_path

from survdiff.cohort.cohort import Cohort
from survdiff.cohort.timeline import Timeline
from survdiff.limits import MOST_ROWS_A_PATIENT, SMALLEST_GROUP


@dataclass(frozen=True)
class Transitions:
    inner: list[list[bool]]  # by state and cause, with 0 for none: how a row ends if another follows
    final: list[list[bool]]  # and how a last row does
    fewest_rows: list[int]  # by final cause
    most_rows: int

    @cached_property
    def _can_end(self) -> np.ndarray:
        """By state and final cause: whether any path leads there."""
        events = np.array(self.inner, float)
        events[:, 0] = 0
        return np.isfinite(shortest_path(events)) @ np.array(self.final)

    def may_end(self, state: np.ndarray, number: np.ndarray, final: np.ndarray) -> np.ndarray:
        return np.array(self.final)[state, final] & (number + 1 >= np.array(self.fewest_rows)[final])

    def next_causes(self, state: np.ndarray, number: np.ndarray, final: np.ndarray) -> np.ndarray:
        """(rows, causes): those that may end a row that is not the last."""
        onward = self._can_end.T[final]
        onward[:, 0] = self._can_end[state, final]
        return np.array(self.inner)[state] & onward & (number + 1 < self.most_rows)[:, None]

    @property
    def pairs(self) -> list[list[int]]:
        return [pair for pair in np.argwhere(np.logical_or(self.inner, self.final)).tolist() if pair[1]]


def learn_transitions(histories: Cohort, timeline: Timeline) -> tuple[Transitions, int]:
    """Also the number of transitions that are left out, because they would single a patient out."""
    size, state, cause = (
        len(timeline.outcome.causes) + 1,
        timeline.states(histories),
        timeline.causes(histories),
    )
    cells = (histories.is_last * size + state) * size + cause
    distinct = np.unique(histories.owner * 2 * size * size + cells) % (2 * size * size)
    patients = np.bincount(distinct, minlength=2 * size * size).reshape(2, size, size)
    kept = (patients > 0) & (patients.sum(0) >= SMALLEST_GROUP)
    # Every status keeps its commonest way in, and every state its commonest way to end.
    kept |= (patients > 0) & (patients == patients.max(1, keepdims=True))
    kept[1] |= (patients[1] > 0) & (patients[1] == patients[1].max(1, keepdims=True))
    kept[:, :, 0] = patients[:, :, 0] > 0

    final, sizes = cause[histories.last], histories.sizes
    fewest = [_shared_extreme(sizes[final == k], min, 1) for k in range(size)]
    # A power of two, so that no patient's own number of rows is stored.
    generous = 2 ** (1 + int(np.sort(sizes)[-SMALLEST_GROUP]).bit_length())
    most = _shared_extreme(sizes, max, min(generous, MOST_ROWS_A_PATIENT))
    dropped = int(np.count_nonzero(patients.any(0) & ~kept.any(0)))
    return Transitions(kept[0].tolist(), kept[1].tolist(), fewest, most), dropped


def _shared_extreme(sizes: np.ndarray, extreme: Callable[[np.ndarray], int], otherwise: int) -> int:
    """A bound that several patients reach is the study's design, such as four recurrences at most."""
    shared = len(sizes) and np.count_nonzero(sizes == extreme(sizes)) >= SMALLEST_GROUP
    return int(extreme(sizes)) if shared else otherwise
