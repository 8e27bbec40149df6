"""A trial's analysis plan: the test, its level, and the rules for stopping at each look."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from survdiff.errors import DataError, warn
from survdiff.trials.boundaries import SPENDING, boundaries_of, level_of
from survdiff.trials.log_rank import LOG_RANK, Exponents
from survdiff.trials.protocol import Protocol
from survdiff.trials.quantities import as_list, read_number
from survdiff.wording import argument, either, listing, literal

TESTS = ("logrank", "cox", "rmst", "maxcombo")
DEFAULT_SPENDING = "obrien-fleming"
CLOSEST_LOOKS = 0.01  # in shares of the information, which is as fine as the integration resolves
LOWEST_BOUNDARY = 1.0  # a lower one has a level over 15%, and is far more likely a p-value than a z
MOST_OVERSPENT = 1.04  # times alpha, which allows for boundaries that were rounded to two decimals

_WEIGHTED = re.compile(r"fh\((\d+\.?\d*|\.\d+),(\d+\.?\d*|\.\d+)\)")


@dataclass(frozen=True)
class Plan:
    test: str | Callable[[pd.DataFrame], Any]  # a weighted test is "logrank", with its exponents
    exponents: Exponents
    adjust: Any
    tau: float | None
    alpha: float
    sides: int
    margin: float  # 1 for superiority
    looks: np.ndarray  # shares of the events; the last is 1
    spending: str
    stated_boundaries: np.ndarray | None
    futility: np.ndarray  # for each look; -inf at the last

    @property
    def is_sequential(self) -> bool:
        return len(self.looks) > 1

    @property
    def is_weighted(self) -> bool:
        return self.test == "maxcombo" or self.exponents != LOG_RANK

    @property
    def has_direction(self) -> bool:
        return self.sides == 1 or bool(np.isfinite(self.futility).any())

    def events_at(self, events: int | None) -> list[int | None]:
        if events is None:
            return [None]
        counts = np.floor(self.looks * events + 0.5).astype(int)
        if (np.diff(counts, prepend=0) < 1).any():
            raise DataError(
                f"With {events} events, the looks come at {listing(counts)} of them. Each needs more than "
                "the one before, and the first at least one: take fewer looks, or wait for more events."
            )
        return counts.tolist()

    def significant(self, z: np.ndarray, boundary: np.ndarray) -> np.ndarray:
        return (z if self.sides == 1 else np.abs(z)) > boundary

    def boundaries(self, information: np.ndarray | None = None) -> np.ndarray:
        """A weighted test's `information` at each look does not grow as its events do."""
        if self.stated_boundaries is not None:
            return self.stated_boundaries
        shares = self.looks
        if self.is_weighted and information is not None and information[-1] > 0:
            shares = np.cumsum(np.diff(information / information[-1], prepend=0).clip(CLOSEST_LOOKS))
        return boundaries_of(self.spending, self.alpha, self.sides, self.looks, shares)


def read_plan(
    protocol: Protocol,
    alpha: Any,
    test: Any,
    adjust: Any,
    tau: Any,
    looks: Any,
    spending: Any,
    boundaries: Any,
    futility: Any,
    sides: Any,
    margin: Any,
) -> Plan:
    test, exponents = _read_test(test)
    if read_number(alpha, "alpha") >= 1:
        raise DataError(f"alpha must be between 0 and 1, such as 0.05, not {literal(alpha)}.")
    for name, value, owner in (("adjust", adjust, "cox"), ("tau", tau, "rmst")):
        if value is not None and test != owner:
            raise DataError(f"{name} serves only {argument('test', owner)}. Set that, or leave {name} out.")
    if isinstance(sides, bool) or not isinstance(sides, Real) or sides not in (1, 2):
        raise DataError(f"sides must be 1 or 2, not {literal(sides)}.")
    shares = _read_looks(looks)
    plan = Plan(
        test,
        exponents,
        adjust,
        None if tau is None else protocol.clock.length(tau, "tau"),
        float(alpha),
        1 if sides == 1 else 2,
        1.0 if margin is None else _read_margin(margin),
        shares,
        _read_spending(spending, boundaries, shares),
        None if boundaries is None else _read_boundaries(boundaries, shares),
        _read_futility(futility, shares),
    )
    _check_test(plan)
    _check_arms(plan, protocol)
    _check_stopping(plan)
    return plan


def _read_test(test: Any) -> tuple[Any, Exponents]:
    if callable(test) or (isinstance(test, str) and test in TESTS):
        return test, LOG_RANK
    if isinstance(test, str) and (found := _WEIGHTED.fullmatch(test.lower().replace(" ", ""))):
        return "logrank", (float(found[1]), float(found[2]))
    raise DataError(
        f"test must be one of {listing(TESTS)}, Fleming and Harrington's weights as in 'fh(0, 1)', or a "
        f"function, not {literal(test)}."
    )


def _read_margin(margin: Any) -> float:
    if read_number(margin, "margin") <= 1:
        raise DataError(
            f"margin is the hazard ratio to the control that the trial must rule out, so it is above 1, such "
            f"as 1.3, not {literal(margin)}. Leave it out to test for superiority."
        )
    return float(margin)


def _numbers(values: Any, name: str) -> np.ndarray:
    each = as_list(values)
    are_numbers = all(isinstance(one, Real) and not isinstance(one, bool) for one in each)
    if isinstance(values, Mapping) or not each or not are_numbers or np.isnan(np.array(each, float)).any():
        raise DataError(f"{name} must be numbers, in the order of the looks, not {literal(values)}.")
    return np.array(each, float)


def _read_looks(looks: Any) -> np.ndarray:
    shares = np.ones(1) if looks is None else _numbers(looks, "looks")
    if not np.isclose(shares[-1], 1) or not (np.diff(shares, prepend=0) > CLOSEST_LOOKS - 1e-9).all():
        raise DataError(
            f"looks must be shares of the events that rise, by at least {CLOSEST_LOOKS} each, to 1 for the "
            f"final analysis, such as {literal([0.5, 0.75, 1])}, not {literal(looks)}."
        )
    return np.r_[shares[:-1], 1]


def _read_spending(spending: Any, boundaries: Any, looks: np.ndarray) -> str:
    if not isinstance(spending, str) or spending not in SPENDING:
        raise DataError(f"spending must be one of {listing(SPENDING)}, not {literal(spending)}.")
    if spending != DEFAULT_SPENDING and boundaries is not None:
        raise DataError("spending and boundaries both set the boundaries. State one of them.")
    if spending != DEFAULT_SPENDING and len(looks) == 1:
        raise DataError(f"spending needs interim looks. Add them, as in {argument('looks', [0.5, 1])}.")
    return spending


def _read_boundaries(boundaries: Any, looks: np.ndarray) -> np.ndarray:
    values = _numbers(boundaries, "boundaries")
    if len(values) != len(looks):
        raise DataError(f"boundaries must have one value for each look: {len(looks)}, not {len(values)}.")
    if values.min() < LOWEST_BOUNDARY or np.isinf(values[-1]):
        raise DataError(
            f"boundaries are values of z, such as {literal([2.96, 1.97])}, and not p-values or hazard "
            f"ratios. Each is at least {LOWEST_BOUNDARY:g}, and the last is finite."
        )
    return values


def _read_futility(futility: Any, looks: np.ndarray) -> np.ndarray:
    if futility is None:
        return np.full(len(looks), -np.inf)
    if len(looks) == 1:
        raise DataError(f"futility needs interim looks. Add them, as in {argument('looks', [0.5, 1])}.")
    values = _numbers(futility, "futility")
    if len(values) not in (1, len(looks) - 1):
        raise DataError(
            f"futility must have one z for each look before the last: {len(looks) - 1}, not {len(values)}. "
            f"Give {either(python='-math.inf', r='-Inf')} where the trial cannot stop for futility."
        )
    return np.r_[np.broadcast_to(values, len(looks) - 1), -np.inf]


def _check_test(plan: Plan) -> None:
    if plan.margin != 1 and plan.sides == 2:
        raise DataError(
            f"A test of non-inferiority is one-sided. With margin, set {argument('sides', 1)} and a "
            f"one-sided level, such as {argument('alpha', 0.025)}."
        )
    if plan.margin != 1 and (plan.test not in ("logrank", "cox") or plan.is_weighted):
        raise DataError("margin is a hazard ratio, so it serves only the tests 'logrank' and 'cox'.")
    if plan.is_sequential and plan.test == "rmst":
        raise DataError(
            "Restricted means do not gather information as events accrue, so boundaries at shares of the "
            "events would not hold their level. Leave looks out, or choose another test."
        )
    if callable(plan.test) and plan.has_direction and plan.sides == 2:
        raise DataError(
            "futility must know which arm is ahead, and a two-sided p-value does not say. Have test give a "
            f"one-sided one, and set {argument('sides', 1)}."
        )


def _check_arms(plan: Plan, protocol: Protocol) -> None:
    allocation, ratios = protocol.allocation, protocol.stated_ratios
    needs = {
        "margin": plan.margin != 1,
        argument("sides", 1): plan.sides == 1,
        "looks": plan.is_sequential,
        argument("test", "maxcombo"): plan.test == "maxcombo",
    }
    if not callable(plan.test) and (np.count_nonzero(allocation) > 2 or not allocation[0]):
        for name in filter(needs.get, needs):
            raise DataError(
                f"{name} compares one treated arm with the control, and {protocol.arms.name!r} has the arms "
                f"{listing(protocol.arms.labels)}. Give patients to those two alone, as in "
                f"{argument('allocation', [1, 1] + [0] * (len(allocation) - 2))}."
            )
    if plan.has_direction and not callable(plan.test) and ratios is not None and ratios.min() > plan.margin:
        warn(
            f"This design looks for a hazard ratio below {plan.margin:g}, against the control "
            f"{protocol.arms.control}, but hazard_ratio is above that. Check which arm is the control."
        )


def _check_stopping(plan: Plan) -> None:
    boundaries = plan.boundaries()
    for k in np.flatnonzero(plan.futility >= boundaries):
        raise DataError(
            f"At look {k + 1}, futility is {plan.futility[k]:g} and the boundary for efficacy is "
            f"{boundaries[k]:.3f}, so no trial could go on. futility is the z below which a trial stops: "
            "lower it."
        )
    if plan.stated_boundaries is not None:
        level = level_of(boundaries, plan.sides, plan.looks)
        if level > plan.alpha * MOST_OVERSPENT:
            warn(
                f"These boundaries have a {('one', 'two')[plan.sides - 1]}-sided level of {level:.3g}, above "
                f"alpha, which is {plan.alpha:g}. They are used as they are. Raise them to keep that level."
            )
