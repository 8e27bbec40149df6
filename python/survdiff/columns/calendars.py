"""The days on which a column's dates can fall. Dates are in seconds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr
from torch import Tensor

from survdiff.runtime.tensors import Array, among, constant, on_host, takes_arrays

SECONDS_A_DAY = 86_400  # dates are held in seconds, and leap seconds are not counted
DAYS_A_MONTH = 365.2425 / 12  # the Gregorian mean, so that months do not drift over the centuries
LAST_DAY = 31  # stands for each month's last day, since no month is longer
FEWEST_DAYS_IN = {12: 365, 6: 181, 3: 89, 1: 28}  # so many months
MOST_ON_CLOSED_DAYS = 0.05  # of dates, since a clinic that is closed at weekends still sees emergencies
CLOSED_BY_CHANCE = 1e-4  # small, since every date column and many sets of days are tried
_FIRST_WEEKDAY = 3  # 1970 began on a Thursday, and Monday is 0


def day_in_month(months: np.ndarray, day: np.ndarray | int) -> np.ndarray:
    """Months count from January 1970. A day beyond the month's end is its last."""
    first, following = ((months + k).astype("M8[M]").astype("M8[D]").astype(np.int64) for k in (0, 1))
    return np.minimum(first + day - 1, following - 1) * float(SECONDS_A_DAY)


def month_and_day(dates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    days = np.floor(dates / SECONDS_A_DAY).astype(np.int64).astype("M8[D]")
    months = days.astype("M8[M]")
    return months.astype(np.int64), (days - months).astype(np.int64) + 1


@dataclass(frozen=True)
class Monthly:
    """Dates known to the month, quarter or year: one `day` in every `period` months from the `first`."""

    period: int
    first: int
    day: int

    @takes_arrays
    def round(self, dates: Tensor) -> Array:
        months = (dates.double() / SECONDS_A_DAY - self.day + 1) / DAYS_A_MONTH
        periods, index = ((months - self.first) / self.period).round().long().unique(return_inverse=True)
        return constant(day_in_month(on_host(periods) * self.period + self.first, self.day), dates)[index]


@dataclass(frozen=True)
class Weekly:
    """Dates that fall on some days of the week only."""

    weekdays: list[int]

    @takes_arrays
    def round(self, dates: Tensor) -> Array:
        """The open days share each week equally. The nearest day would double Mondays and Fridays."""
        days, count = dates.double() / SECONDS_A_DAY + _FIRST_WEEKDAY, len(self.weekdays)
        centred = days - sum(self.weekdays) / count + 3.5
        weekday = constant(self.weekdays, days)[(centred % 7 / 7 * count).long().clamp(0, count - 1)]
        moved = (7 * (centred // 7) + weekday - _FIRST_WEEKDAY) * SECONDS_A_DAY
        return dates.where(among(days % 7, self.weekdays), moved)


def monthly_candidates(dates: np.ndarray, counts: np.ndarray) -> Iterator[Monthly]:
    """The calendars that these dates come nearest to, from the coarsest."""
    months, days = month_and_day(dates)
    usual = int(np.bincount(days, counts).argmax())
    for period in FEWEST_DAYS_IN:
        first = int(np.bincount(months % period, counts).argmax())
        for day in (usual, LAST_DAY):
            yield Monthly(period, first, day)


def learn_weekly(dates: np.ndarray, counts: np.ndarray) -> Weekly | None:
    weekdays = (dates // SECONDS_A_DAY + _FIRST_WEEKDAY).astype(np.int64) % 7
    shares = np.bincount(weekdays, counts, 7) / counts.sum()
    closed = shares < shares.max() / 6
    # Patients who share a date count once, since a few busy days say nothing of the week.
    chance = bdtr(int(shares[closed].sum() * len(dates)), len(dates), closed.mean())
    clear = closed.any() and shares[closed].sum() <= MOST_ON_CLOSED_DAYS and chance < CLOSED_BY_CHANCE
    return Weekly(np.flatnonzero(~closed).tolist()) if clear else None
