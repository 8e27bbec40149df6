"""The precision to which the bulk of a column was recorded."""

from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
import torch
from torch import Tensor

from survdiff.columns.calendars import (
    FEWEST_DAYS_IN,
    SECONDS_A_DAY,
    Monthly,
    Weekly,
    learn_weekly,
    monthly_candidates,
)
from survdiff.limits import SMALLEST_GROUP
from survdiff.runtime.tensors import Array, among, constant, takes_arrays

MOST_DECIMALS = 10  # a double has about 15 digits, and some are before the point
FEWEST_ON_GRID = 8  # different values, before any other can be called an exception
MOST_EXCEPTIONS = 0.1  # of patients, with those who share a value as one; more are a finer grid
FEW_EXCEPTIONS = 3  # different values, which are slips however small the cohort
FIGURES = (2, 3, 4)  # as laboratories report; values of one figure are codes, such as doses


@dataclass(frozen=True)
class Precision:
    """Values are multiples of `units` in the last of `decimals` places: 0.25 is 25 units of two decimals.

    Dates with a `calendar` fall on its days, and `units` is then the shortest step between two of them.
    With `figures`, large values keep only so many significant figures, and `step` is that of the smallest.
    """

    decimals: int | None = None  # None where the values were never rounded
    units: int = 1
    calendar: Monthly | Weekly | None = None
    exceptions: list[float] = field(default_factory=list)  # that several patients share, like an imputed mean
    figures: int | None = None
    keeps_units: bool = False  # with two figures, 123 stays 123 and does not become 120

    @property
    def step(self) -> float:
        return 0.0 if self.decimals is None else self.units / 10**self.decimals

    @property
    def even(self) -> "Precision":
        """The plain steps, as between two values."""
        return Precision(self.decimals, SECONDS_A_DAY if self.calendar else self.units)

    @takes_arrays
    def round(self, values: Tensor) -> Array:
        if self.decimals is None:
            return values
        if self.calendar is None:
            units = self._units_at(values)
            # Adding zero leaves no negative zero.
            whole = (values.double() / (units / 10**self.decimals)).round_()
            rounded = whole.mul_(units).div_(10**self.decimals).add_(0.0)
        else:
            known = values.isfinite()
            rounded = self.calendar.round(values.where(known, 0)).where(known, values)
        return values.where(among(values, self.exceptions), rounded) if self.exceptions else rounded

    @takes_arrays
    def cell(self, values: Tensor) -> tuple[Array, Array]:
        """The least and the greatest number that round to each value."""
        values = values.double()
        if self.figures is None:
            return values - self.step / 2, values + self.step / 2
        # Just below a power of ten the steps are finer than just above.
        below, above = (
            self._units_at(values + side * self.step / 4) * self.step / self.units for side in (-1, 1)
        )
        return values - below / 2, values + above / 2

    def floor(self, value: float) -> float:
        nearest = float(self.round(np.array(value)))
        step = self.step if self.figures is None else 2 * (nearest - float(self.cell(np.array(nearest))[0]))
        return nearest if nearest <= value else float(self.round(np.array(value - step)))

    def _units_at(self, values: Tensor) -> Tensor | int:
        if self.figures is None or self.decimals is None:
            return self.units
        # Sixteen digits are all that a double has.
        powers = 10.0 ** np.arange(self.decimals + 1 if self.keeps_units else 16)
        starts = constant(powers[1:] * 10 ** (self.figures - 1) / 10**self.decimals, values)
        decade = torch.bucketize(values.double().abs().contiguous(), starts, right=True)
        return constant(powers.clip(self.units), values)[decade]


def learn_precision(
    distinct: np.ndarray, counts: np.ndarray | None = None, *, dates: bool = False
) -> Precision:
    """`counts` are each value's patients, which tell a few exceptions from a finer precision."""
    counts = np.ones(len(distinct), int) if counts is None else counts
    for decimals in range(MOST_DECIMALS + 1):
        scaled = distinct * 10**decimals
        whole = np.round(scaled)
        if np.abs(whole).max(initial=0) > 2**53:
            break
        if decimals == 0 and (in_days := _in_days(distinct, counts, dates)):
            return in_days
        # The tolerance forgives arithmetic such as 0.1 + 0.2, and no real digit.
        on_grid = np.abs(scaled - whole) <= 1e-14 * np.abs(scaled)
        if on_grid.all() or (_is_bulk(on_grid, counts) and not _are_smallest(~on_grid, distinct, counts)):
            units = int(np.gcd.reduce(whole[on_grid].astype(np.int64))) or 1
            plain = Precision(decimals, units, exceptions=_shared(~on_grid, distinct, counts))
            return plain if dates else _with_figures(plain, distinct[on_grid], counts[on_grid])
    return Precision()


def _with_figures(plain: Precision, distinct: np.ndarray, counts: np.ndarray) -> Precision:
    """With the fewest significant figures that the large values have, if their decimals allow more."""
    digits = np.round(np.abs(distinct) / plain.step)
    # A last digit of zero is needed in all the large values, and chance gives it to one in ten.
    candidates = [
        figures
        for figures in FIGURES
        if str(plain.units).rstrip("0") == "1"
        and np.sum(digits[digits >= 10**figures] % 10 == 0) >= FEWEST_ON_GRID
    ]
    for figures, keeps_units in product(candidates, (False, True)):
        coarse = replace(plain, figures=figures, keeps_units=keeps_units)
        low, high = coarse.cell(distinct)
        large, off_grid = (
            high - low > 2 * plain.step,
            np.abs(coarse.round(distinct) - distinct) > plain.step / 2,
        )
        # The few values whose units would be lost are judged by themselves.
        judged = (large, high - low > 1.5)
        few = all(counts[off_grid & each].sum() <= MOST_EXCEPTIONS * counts[each].sum() for each in judged)
        if few and (large & ~off_grid).sum() >= FEWEST_ON_GRID:
            return replace(
                coarse, exceptions=sorted([*plain.exceptions, *_shared(off_grid, distinct, counts)])
            )
    return plain


def _in_days(distinct: np.ndarray, counts: np.ndarray, dates: bool) -> Precision | None:
    midnight = distinct % SECONDS_A_DAY == 0
    if not _is_bulk(midnight, counts):
        return None
    for monthly in monthly_candidates(distinct, counts):
        if _is_bulk(on_grid := monthly.round(distinct) == distinct, counts):
            step = FEWEST_DAYS_IN[monthly.period] * SECONDS_A_DAY
            return Precision(0, step, monthly, _shared(~on_grid, distinct, counts))
    units = int(np.gcd.reduce(distinct[midnight].astype(np.int64)))
    days = Precision(0, units, exceptions=_shared(~midnight, distinct, counts))
    if not dates or not (weekly := learn_weekly(distinct, counts)):
        return days
    return replace(days, units=SECONDS_A_DAY, calendar=weekly)


def _is_bulk(on_grid: np.ndarray, counts: np.ndarray) -> bool:
    if on_grid.sum() < FEWEST_ON_GRID or counts[on_grid].sum() < counts.sum() / 2:
        return False
    others = counts[~on_grid]
    shared = others >= SMALLEST_GROUP
    few = np.where(shared, 1, others).sum() <= MOST_EXCEPTIONS * counts.sum()
    return bool(
        len(others) <= min(FEW_EXCEPTIONS, on_grid.sum() / 4) or (few and shared.sum() <= on_grid.sum() / 3)
    )


def _are_smallest(off_grid: np.ndarray, distinct: np.ndarray, counts: np.ndarray) -> bool:
    """A laboratory gives its smallest values more decimals. Those are no exceptions."""
    smaller = np.abs(distinct) < np.median(np.abs(distinct[off_grid]))
    return bool(off_grid.sum() > FEW_EXCEPTIONS and counts[smaller].sum() <= MOST_EXCEPTIONS * counts.sum())


def _shared(off_grid: np.ndarray, distinct: np.ndarray, counts: np.ndarray) -> list[float]:
    return distinct[off_grid & (counts >= SMALLEST_GROUP)].tolist()
