"""How a trial is conducted, as its protocol states it: checked, and in the units of the matrix of values."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survdiff.cohort.endpoints import endpoints_of
from survdiff.cohort.outcome import Outcome
from survdiff.encoding.schema import Schema
from survdiff.errors import DataError
from survdiff.rules.rule import unit_of
from survdiff.trials.arms import Arms, read_allocation, read_arms, read_dropout, read_ratios
from survdiff.trials.quantities import Clock, Steps, as_list, read_count
from survdiff.wording import listing, literal

Eligible = Callable[[pd.DataFrame], Any]


@dataclass(frozen=True)
class Protocol:
    arms: Arms
    outcomes: list[Outcome]  # whose times the trial sets; any other follows from them
    tested: Outcome  # whose events it counts
    ratios: dict[int, list[Steps]] | None  # by time column, for each treated arm; None keeps the cohort's
    allocation: np.ndarray  # whole numbers without a common factor
    strata: list[int]
    accrual: float | Steps
    follow_up: float | None
    events: int | None
    dropout: np.ndarray | None  # by arm
    eligible: Eligible | None
    clock: Clock

    @property
    def unit(self) -> float:
        """Of the user's times, in those of the matrix."""
        return self.clock.unit

    @property
    def stated_ratios(self) -> np.ndarray | None:
        """Every value that is stated for the tested outcome, in the arms that get patients."""
        if self.ratios is None:
            return None
        each = zip(self.ratios[self.tested.time], self.allocation[1:], strict=True)
        return np.concatenate([ratio.rates for ratio, part in each if part])

    def check_size(self, n: int) -> None:
        if self.events is not None and self.events > n:
            raise DataError(f"A trial of {n} patients cannot have {self.events} events. Enrol more patients.")
        if n < self.fewest_patients:
            raise DataError(f"With this allocation, {n} patients leave an arm empty. Enrol more patients.")
        if n > self.most_patients:
            raise DataError(
                f"accrual stops after {self.most_patients:.0f} patients, short of {n}. Its rates are "
                "patients per unit of time: raise them, or end with one above 0."
            )

    @property
    def fewest_patients(self) -> int:
        return int(np.ceil(self.allocation.sum() / self.allocation[self.allocation > 0].min()))

    @property
    def most_patients(self) -> float:
        accrual = self.accrual
        return accrual.totals[-1] if isinstance(accrual, Steps) and accrual.rates[-1] == 0 else np.inf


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
    control: Any = None,
    strata: Any = None,
    endpoint: Any = None,
    unit: float | None = None,
) -> Protocol:
    """For a column of durations, `unit` is the seconds in a plain number: by default a day."""
    time = schema.frame.codecs[schema.outcome.time]
    clock = Clock(time, unit or unit_of(time))
    arms = read_arms(schema, arm, control)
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
    outcomes, stated = _read_effects(schema, hazard_ratio, endpoint is not None)
    return Protocol(
        arms,
        outcomes,
        schema.outcome if endpoint is None else _read_endpoint(schema, endpoint),
        None if hazard_ratio is None else {j: read_ratios(one, arms, clock) for j, one in stated.items()},
        read_allocation(allocation, arms),
        [] if strata is None else _read_strata(schema, strata, arms),
        accrual,
        follow_up,
        None if events is None else read_count(events, "events"),
        None if dropout is None else read_dropout(dropout, arms, clock),
        eligible,
        clock,
    )


def _outcomes_by_name(schema: Schema) -> dict[Hashable, Outcome]:
    outcomes = [schema.outcome, *endpoints_of(schema.outcome)]
    return {schema.frame.codecs[outcome.time].name: outcome for outcome in outcomes}


def _read_endpoint(schema: Schema, endpoint: Any) -> Outcome:
    named = _outcomes_by_name(schema)
    if not pd.api.types.is_hashable(endpoint) or endpoint not in named:
        raise DataError(
            f"endpoint is {literal(endpoint)}, and must be the time column of one of the model's outcomes: "
            f"{listing(named)}. Name any further one in endpoints when you fit."
        )
    return named[endpoint]


def _read_effects(schema: Schema, ratio: Any, has_endpoint: bool) -> tuple[list[Outcome], dict[int, Any]]:
    """The outcomes whose times the trial sets, and what is stated for each time column."""
    named = _outcomes_by_name(schema)
    if isinstance(ratio, Mapping) and any(isinstance(key, str) and key in named for key in ratio):
        if set(ratio) != set(named):
            raise DataError(
                f"hazard_ratio names {listing(ratio)}, and must name the time column of each of the model's "
                f"outcomes: {listing(named)}. State 1 for no effect."
            )
        return list(named.values()), {outcome.time: ratio[name] for name, outcome in named.items()}
    outcomes = list(named.values()) if has_endpoint else [schema.outcome]
    return outcomes, {outcome.time: ratio for outcome in outcomes}


def _read_strata(schema: Schema, strata: Any, arms: Arms) -> list[int]:
    names = [codec.name for codec in schema.frame.codecs]
    for name in as_list(strata):
        if pd.api.types.is_hashable(name) and name == arms.name:
            raise DataError(f"Column {name!r} is the arm, so it cannot also be in strata.")
        if not pd.api.types.is_hashable(name) or name not in names:
            raise DataError(
                f"strata names {literal(name)}, which is no column that the model learnt. Choose among "
                f"{listing(names)}."
            )
    return sorted({names.index(name) for name in as_list(strata)})
