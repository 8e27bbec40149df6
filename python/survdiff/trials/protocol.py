"""What a trial's protocol states, checked and in the units of the matrix of values."""

import datetime as dt
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from survdiff.columns.codecs import Codec
from survdiff.encoding.schema import Schema
from survdiff.errors import DataError
from survdiff.rules.rule import unit_of
from survdiff.wording import either, listing, literal

ENROLLED = "enrolled"
FINEST_ALLOCATION = 1000  # so that 1/3 and 2/3 make a block as 1 and 2 do

Eligible = Callable[[pd.DataFrame], Any]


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


@dataclass(frozen=True)
class Arms:
    name: Hashable
    column: int | None  # None for a new one
    levels: list[float]  # the control comes first
    labels: list[Any]


@dataclass(frozen=True)
class Protocol:
    arms: Arms
    ratios: list[Steps] | None  # for each arm after the control; None keeps the cohort's effect
    allocation: np.ndarray  # whole numbers without a common factor
    accrual: float | Steps
    follow_up: float | None
    events: int | None
    dropout: float | None
    eligible: Eligible | None
    unit: float  # of the user's times, in those of the matrix

    def check_size(self, n: int) -> None:
        if self.events is not None and self.events > n:
            raise DataError(f"A trial of {n} patients cannot have {self.events} events. Enrol more patients.")
        if n * self.allocation[self.allocation > 0].min() < self.allocation.sum():
            raise DataError(f"With this allocation, {n} patients leave an arm empty. Enrol more patients.")
        if isinstance(self.accrual, Steps) and self.accrual.rates[-1] == 0 and self.accrual.totals[-1] < n:
            raise DataError(
                f"accrual stops after {self.accrual.totals[-1]:.0f} patients, short of {n}. Its rates are "
                "patients per unit of time: raise them, or end with one above 0."
            )


def read_protocol(
    schema: Schema,
    arm: Hashable,
    hazard_ratio: Any = None,
    allocation: Any = None,
    accrual: Any = 0,
    follow_up: Any = None,
    events: Any = None,
    dropout: Any = None,
    eligible: Any = None,
    unit: float | None = None,
) -> Protocol:
    """For a column of durations, `unit` is the seconds in a plain number: by default a day."""
    time = schema.frame.codecs[schema.outcome.time]
    clock = Clock(time, unit or unit_of(time))
    arms = _read_arms(schema, arm)
    if hazard_ratio is None and arms.column is None:
        raise DataError(
            f"The cohort has no column {arm!r}, so it has no effect to keep. State hazard_ratio for a new "
            f"arm, or choose among {listing(schema.frame.names)}."
        )
    if eligible is not None and not callable(eligible):
        raise DataError("eligible must be a function of a data frame, such as lambda d: d['age'] >= 50.")
    if isinstance(accrual, Mapping):
        rates = clock.steps(accrual, "accrual", zero=True)
        accrual = Steps(rates.starts, rates.rates / clock.unit)
    else:
        accrual = clock.length(accrual, "accrual")
    if follow_up is not None:
        follow_up = clock.length(follow_up, "follow_up")
        if follow_up == 0 and not isinstance(accrual, Steps) and accrual == 0:
            raise DataError("With accrual and follow_up both 0, nobody is followed. Raise one of them.")
    return Protocol(
        arms,
        None if hazard_ratio is None else _read_ratios(hazard_ratio, arms, clock),
        _read_allocation(allocation, arms),
        accrual,
        follow_up,
        None if events is None else read_count(events, "events"),
        None if dropout is None else read_number(dropout, "dropout", zero=True) / clock.unit,
        eligible,
        clock.unit,
    )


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


def _read_arms(schema: Schema, arm: Hashable) -> Arms:
    names = [codec.name for codec in schema.frame.codecs]
    if not pd.api.types.is_hashable(arm) or arm is None or arm == ENROLLED:
        raise DataError(f"arm must be one column's name, other than {ENROLLED!r}, not {literal(arm)}.")
    if arm not in schema.frame.names:
        for name in schema.frame.names:
            if str(name).strip().lower() == str(arm).strip().lower():
                raise DataError(f"arm is {arm!r}, but the cohort's column is {name!r}. Spell it that way.")
        return Arms(arm, None, [0.0, 1.0], [0, 1])
    j = names.index(arm) if arm in names else None
    if j is None or schema.columns[j].scale is not None or len(schema.columns[j].levels) < 2:
        raise DataError(
            f"Column {arm!r} cannot be the arm, since it does not hold two or more groups. Name a column of "
            "treatments, or a new one."
        )
    levels = schema.columns[j].levels
    return Arms(arm, j, levels, [schema.frame.codecs[j].show(level) for level in levels])


def _by_label(values: Mapping[Any, Any], labels: list[Any], name: str) -> list[Any]:
    as_text = {str(label).lower(): value for label, value in values.items()}
    wanted = [str(label).lower() for label in labels]
    if set(as_text) != set(wanted):
        raise DataError(f"{name} names {listing(values)}, and must name the arms {listing(labels)}.")
    return [as_text[label] for label in wanted]


def _read_ratios(ratio: Any, arms: Arms, clock: Clock) -> list[Steps]:
    treated = arms.labels[1:]
    if isinstance(ratio, Mapping) and any(isinstance(key, str) for key in ratio):
        ratio = _by_label(ratio, treated, "hazard_ratio")
    each = list(ratio) if isinstance(ratio, list | tuple | np.ndarray) else [ratio] * len(treated)
    if len(each) != len(treated):
        example = either(python="{0: 1, 6: 0.6}", r='c("0" = 1, "6" = 0.6)')
        raise DataError(
            f"hazard_ratio has {len(each)} values for {len(treated)} treated arms. For a ratio that changes, "
            f"name the time at which each value starts, as in {example}."
        )
    return [
        clock.steps(one, "hazard_ratio")
        if isinstance(one, Mapping)
        else Steps(np.zeros(1), np.array([read_number(one, "hazard_ratio")]))
        for one in each
    ]


def _read_allocation(allocation: Any, arms: Arms) -> np.ndarray:
    if allocation is None:
        return np.ones(len(arms.levels), np.int64)
    if isinstance(allocation, Mapping):
        allocation = _by_label(allocation, arms.labels, "allocation")
    if not isinstance(allocation, Sequence | np.ndarray) or len(allocation) != len(arms.levels):
        raise DataError(
            f"allocation must have one number for each of the arms {listing(arms.labels)}, such as "
            f"{literal([1] + [2] * (len(arms.levels) - 1))}."
        )
    shares = [read_number(share, "Each of allocation", zero=True) for share in allocation]
    parts = [Fraction(share / (sum(shares) or 1)).limit_denominator(FINEST_ALLOCATION) for share in shares]
    if sum(part > 0 for part in parts) < 2:
        raise DataError("allocation must give patients to at least two arms.")
    common = math.lcm(*(part.denominator for part in parts))
    whole = np.array([int(part * common) for part in parts])
    return whole // np.gcd.reduce(whole)
