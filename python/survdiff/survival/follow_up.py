"""A survival outcome as one typed thing."""

from typing import NamedTuple

import numpy as np

ROUNDING_ERROR = float(np.sqrt(np.finfo(float).eps))  # the tolerance of coxph's `timefix`


class FollowUp(NamedTuple):
    """Each patient is at risk over (entry, time]."""

    time: np.ndarray
    cause: np.ndarray  # 0 for censored, then 1, 2, ...
    entry: np.ndarray | None = None

    def select(self, rows: np.ndarray | slice) -> "FollowUp":
        return FollowUp(self.time[rows], self.cause[rows], None if self.entry is None else self.entry[rows])


def merge_near_ties(time: np.ndarray, entry: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Times that differ by rounding error, as 0.1 + 0.2 and 0.3 do, all become the earliest of them."""
    distinct = np.unique(time if entry is None else np.r_[time, entry])
    if len(distinct) < 2:
        return time, entry
    apart = np.diff(distinct) > ROUNDING_ERROR * max(np.abs(distinct).mean(), 1)
    if apart.all():
        return time, entry
    kept = distinct[np.r_[True, apart]]

    def merged(times: np.ndarray) -> np.ndarray:
        return kept[np.searchsorted(kept, times, "right") - 1]

    return merged(time), None if entry is None else merged(entry)
