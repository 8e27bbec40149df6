"""The way between a table's time column and the clock of follow-up."""

from dataclasses import dataclass

import numpy as np

from survdiff.linked.patients import Patients


@dataclass(frozen=True)
class TableClock:
    column: int
    origin: int | None = None  # for dates, the patients' column at which follow-up starts
    first_day: int = 0  # 1 where the origin itself counts as day 1

    def zero(self, patients: Patients) -> np.ndarray:
        """By patient, the column's value when the clock shows 0."""
        if self.origin is None:
            return np.zeros(len(patients))
        return patients.values[:, self.origin] - self.first_day


def dated_clock(
    column: int, dates: np.ndarray, owner: np.ndarray, patients: Patients, origins: list[int]
) -> TableClock:
    """The origin is the date that puts the most rows within follow-up, and the fewest after it."""
    end = patients.end[owner]

    def merit(origin: int) -> tuple[float, bool]:
        days = dates - patients.values[owner, origin]
        lengths = patients.values[:, origins] - patients.values[:, [origin]] - patients.end[:, None]
        starts_follow_up = (np.abs(lengths + 0.5) <= 0.5).mean(axis=0).max() > 0.9
        inside = np.mean((days >= 0) & (days <= end)) - np.mean(~(days <= end))
        return inside + starts_follow_up, starts_follow_up

    origin = max(origins, key=merit)
    return TableClock(column, origin, int((dates - patients.values[owner, origin] + 1 <= end).all()))


def skips_day_zero(values: np.ndarray, clock: np.ndarray) -> bool:
    """Whether these are study days, which go from -1 to 1."""
    known = ~np.isnan(values)
    days, clock = values[known], clock[known]
    if not ((days < 0).any() and (days > 0).any()) or (days == 0).any() or (days % 1).any():
        return False
    return bool(np.ptp(clock) > 0 and np.corrcoef(days, clock)[0, 1] > 0.5)
