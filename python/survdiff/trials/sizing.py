"""The events, or the patients, at which simulated trials reach a stated power.

Each trial has a *shortfall*: how much higher its z would have had to lie for it to succeed. The power is
reached where that quantile of the shortfalls is 0, and it falls about linearly with the root of the size.
So a few small pilots give the slope, one large run gives the size, and a fresh one its power.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from survdiff.cohort.checks import check_size
from survdiff.errors import DataError, warn
from survdiff.fitting.fitted import Fitted
from survdiff.runtime.progress import Report
from survdiff.trials.conduct import check_strata
from survdiff.trials.plan import Plan
from survdiff.trials.protocol import Protocol
from survdiff.trials.quantities import read_count, read_number
from survdiff.trials.simulation import TRIALS_IN_A_POPULATION, Runs, Simulation
from survdiff.trials.studies import check_looks, counting, power_table, stops
from survdiff.wording import literal

FIRST_PATIENTS = 800  # a usual phase III trial, from which the pilots halve or double
FEWEST_PATIENTS, FEWEST_EVENTS = 20, 10  # below which the tests' normal approximation is not to be trusted
MOST_PATIENTS = 50_000  # bounds the time of a search for an effect that is hardly there
PILOT_SHARE, FEWEST_PILOT_TRIALS = 0.1, 200  # which place the size to within about 7%
SEARCH_SHARE = 2  # times `trials`, to settle the size; with the rest, that stays under four calls of power
LARGEST_SHORTFALL = 10.0  # stands for that of a trial without a p-value
CLEARLY = 3.5  # standard errors, beyond which a miss is not the simulation's chance


@dataclass(frozen=True)
class Point:
    """The shortfall at one size, with its 95% interval."""

    size: int
    runs: Runs
    shortfall: float
    low: float
    high: float


def find_sample_size(
    fitted: Fitted,
    protocol: Protocol,
    plan: Plan,
    power: Any,
    n: Any,
    trials: Any,
    stream: np.random.Generator,
    report: Report,
) -> pd.DataFrame:
    trials, n = read_count(trials, "trials"), None if n is None else read_count(n, "n")
    _check_question(protocol, plan, power, n)
    check_size((n or 0) * TRIALS_IN_A_POPULATION, len(fitted.source.schema.columns))
    advance, pilot = (
        counting(report, (SEARCH_SHARE + 1) * trials),
        max(int(PILOT_SHARE * trials), FEWEST_PILOT_TRIALS),
    )
    simulation = Simulation(fitted, protocol, plan, stream, n or FIRST_PATIENTS, math.inf)

    def run(size: int, count: int, advance: Callable[[int], None] = lambda _: advance(0)) -> Point:
        runs = simulation.run(n or size, size if n else protocol.events, count, advance, every_look=True)
        return _point(size, runs, plan, power)

    least, most = _range(simulation, n, pilot)
    search = _Search(plan, power, n, least, most)
    small, large = search.bracket(lambda size: run(size, pilot))
    slope = (small.shortfall - large.shortfall) / (math.sqrt(large.size) - math.sqrt(small.size))
    if slope <= 0:
        raise search.out_of_reach(large)

    def size_for(point: Point, shortfall: float) -> int:
        return max(math.ceil(max(math.sqrt(point.size) + shortfall / slope, 0) ** 2), least)

    near = run(min(size_for(large, large.shortfall), most), SEARCH_SHARE * trials, advance)
    size, low, high = (size_for(near, each) for each in (near.shortfall, near.low, near.high))
    if size > most:
        raise search.out_of_reach(near)
    check_strata(simulation.population, n or size)
    table = power_table(simulation, [run(size, trials, advance).runs])
    if abs(table.power[0] - power) > CLEARLY * math.sqrt(
        power * (1 - power) * (1 + 1 / SEARCH_SHARE) / trials
    ):
        warn(
            f"At the size that was found, fresh trials have a power of {table.power[0]:.1%}, and not "
            f"{power:.1%}. The power does not rise smoothly here, so estimate it at a few sizes nearby."
        )
    found = "max_events" if n else "n"
    return table.assign(**{found: size, f"{found}_low": low, f"{found}_high": high})


def _check_question(protocol: Protocol, plan: Plan, power: Any, n: int | None) -> None:
    if not plan.alpha < read_number(power, "power") < 1:
        raise DataError(f"power must be between alpha and 1, such as 0.9, not {literal(power)}.")
    if n is not None and protocol.events is not None:
        raise DataError(
            "With both n and events stated, nothing is left to find. State n to find the events, or "
            "follow_up without n to find the patients."
        )
    if n is None and protocol.events is not None and protocol.follow_up is None:
        raise DataError(
            "A trial that waits for its events has much the same power with any number of patients. State n "
            "in place of events to find the events, or add follow_up to find the patients."
        )
    if n is None and protocol.events is None and plan.is_sequential:
        raise DataError("looks are shares of the events. State n, and the events will be found.")
    if n is None:
        check_looks(protocol, plan)
    protocol.check_size(n or max(protocol.events or 0, protocol.fewest_patients))
    ratios, is_built_in = protocol.stated_ratios, not callable(plan.test)
    if (
        ratios is not None
        and is_built_in
        and (ratios >= plan.margin if plan.has_direction else ratios == 1).all()
    ):
        never = "below" if plan.has_direction else "other than"
        raise DataError(
            f"No size reaches this power, since hazard_ratio is never {never} {plan.margin:g}. State the "
            "effect that the trial must detect."
        )


def _range(simulation: Simulation, n: int | None, pilot: int) -> tuple[int, int]:
    """The sizes to search among."""
    protocol, plan = simulation.protocol, simulation.plan
    if n is None:
        least = max(FEWEST_PATIENTS, protocol.events or 0, protocol.fewest_patients)
        return least, int(min(MOST_PATIENTS, protocol.most_patients))
    check_strata(simulation.population, n)
    least = max(FEWEST_EVENTS, math.ceil(1 / np.diff(plan.looks, prepend=0).min()) + 1)
    return least, int(simulation.events_by_the_end(n, pilot))


@dataclass(frozen=True)
class _Search:
    plan: Plan
    power: float
    n: int | None  # stated, where the events are sought
    least: int
    most: int

    def bracket(self, run: Callable[[int], Point]) -> tuple[Point, Point]:
        """Two sizes, about a factor of 2 apart, that lie either side of the answer or else next to it."""
        if self.most <= self.least:
            raise DataError(
                f"This design has room for only {self.most} {'events' if self.n else 'patients'}, which is "
                "too few to search among. Enrol more patients, or follow them for longer."
            )
        large = run(self.most if self.n else min(max(FIRST_PATIENTS, 2 * self.least), self.most))
        small = None
        while large.shortfall > 0 and large.size < self.most and not _has_all_its_events(large.runs):
            small, large = large, run(min(2 * large.size, self.most))
        if large.shortfall > 2 * (large.shortfall - large.low) > 0 or large.low == LARGEST_SHORTFALL:
            raise self.out_of_reach(large)
        small = small or run(max(large.size // 2, self.least))
        while small.shortfall < 0 and small.size > self.least:
            small, large = run(max(small.size // 2, self.least)), small
        if small.high < 0:
            raise DataError(
                f"The power is already {stops(small.runs, self.plan)[1].mean():.0%} with {small.size} "
                f"{'events' if self.n else 'patients'}, the fewest that can be tried. Check hazard_ratio, "
                "and events if you stated it."
            )
        return small, large

    def out_of_reach(self, point: Point) -> DataError:
        runs = point.runs
        remedy = "Enrol more patients, follow them for longer, or state a larger effect."
        if not self.n and _has_all_its_events(runs):
            remedy = "Wait for more events, or state a larger effect."
        return DataError(
            f"A power of {self.power:.0%} is out of reach: {runs.n:,} patients and "
            f"{runs.events[-1].mean():,.0f} events give about {stops(runs, self.plan)[1].mean():.0%}. "
            + remedy
        )


def _has_all_its_events(runs: Runs) -> bool:
    return runs.planned_events is not None and bool((runs.events[-1] >= runs.planned_events).all())


def _point(size: int, runs: Runs, plan: Plan, power: float) -> Point:
    """A larger trial lifts z at each look by the root of that look's share."""
    z = runs.z if plan.has_direction or np.nansum(runs.z[-1]) >= 0 else -runs.z
    lifts = np.sqrt(plan.looks)[:, None]
    to_succeed = np.nan_to_num((runs.boundaries[:, None] - z) / lifts, nan=np.inf)
    to_go_on = np.maximum.accumulate(np.nan_to_num((plan.futility[:, None] - z) / lifts, nan=-np.inf))
    to_succeed[1:] = np.maximum(to_succeed[1:], to_go_on[:-1])
    shortfalls = to_succeed.min(0).clip(-LARGEST_SHORTFALL, LARGEST_SHORTFALL)
    reach = ndtri(0.975) * math.sqrt(power * (1 - power) / len(shortfalls))
    return Point(size, runs, *np.quantile(shortfalls, np.clip([power, power - reach, power + reach], 0, 1)))
