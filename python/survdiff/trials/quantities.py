"""The counts, numbers and times of a design, checked and in the units of the matrix of values."""

import datetime as dt
import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from survdiff.columns.codecs import Codec
from survdiff.errors import DataError
from survdiff.wording import either, literal


@dataclass(frozen=True)
class Steps:
    """A rate that is constant from each start to the next. The first start is 0."""

    starts: np.ndarray
    rates: np.ndarray

    @property
    def totals(self) -> np.ndarray:
        """The rate's integral up to each start."""
        return np.r_[0, np.cumsum(np.diff(self.starts) * self.rates[:-1])]

    def reaching(self, totals: np.ndarray) -> np.ndarray:
        """When the integral reaches each total."""
        piece = np.searchsorted(self.totals, totals, "right") - 1
        return self.starts[piece] + (totals - self.totals[piece]) / self.rates[piece]


def read_count(value: Any, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
        raise DataError(f"{name} must be a whole number, at least 1, not {literal(value)}.")
    return int(value)


def read_number(value: Any, name: str, *, zero: bool = False) -> float:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (0 <= number < math.inf and (zero or number > 0)):
        least = "of at least 0" if zero else "above 0"
        raise DataError(f"{name} must be a finite number {least}, not {literal(value)}.")
    return number


@dataclass(frozen=True)
class Clock:
    """Reads times in the units of the cohort's time column."""

    time: Codec
    unit: float

    def length(self, value: Any, name: str) -> float:
        if self.time.kind == "duration" and isinstance(value, dt.timedelta | np.timedelta64):
            value = pd.Timedelta(value).total_seconds() / self.unit
        return read_number(value, f"{name}, in the units of {self.time.name!r},", zero=True) * self.unit

    def steps(self, rates: Mapping[Any, Any], name: str, *, zero: bool = False) -> Steps:
        pieces = sorted(
            (self.length(start, f"Each time in {name}"), read_number(rate, f"Each of {name}", zero=zero))
            for start, rate in rates.items()
        )
        if not pieces or pieces[0][0] != 0:
            example = either(python="{0: 1, 6: 0.5}", r='c("0" = 1, "6" = 0.5)')
            raise DataError(
                f"{name} must name the time at which each value starts, from 0 on, as in {example}."
            )
        return Steps(*np.array(pieces).T)


def as_list(value: Any) -> list[Any]:
    """One value stands for a list of one, which is also how R sends it."""
    return list(value) if pd.api.types.is_list_like(value) else [value]
