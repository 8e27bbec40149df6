"""The day on which a study's data were cut: enrolment plus follow-up cannot pass it."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from survdiff.cohort.outcome import Outcome
from survdiff.columns.codecs import SECONDS_A_DAY, Codec
from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.rule import (
    MOST_VIOLATIONS,
    SMALLEST_HEAP,
    correlated_pairs,
    fewest_expected,
    roundest,
    shown,
    unit_of,
    violation_rate_of,
)
from survdiff.rules.table import MOST_SCREENED, Table
from survdiff.runtime.tensors import Array, takes_arrays

DAYS_IN_A_UNIT = (1, 7, 30, 30.4375, 365, 365.25)  # days, weeks, months and years, as analysts convert them
# Between those, where neither is known.
UNIT_RATIOS = (1, 12, 1 / 12, 30.4375, 1 / 30.4375, 365.25, 1 / 365.25)
MOST_STARTS = 10  # a study has few columns that say when a patient entered
LEAST_EXCESS = 0.03  # of patients, whom a mere correlation would take past it; with fewer it hardly binds


@dataclass(frozen=True)
class CutOff:
    """start + unit · time ≤ limit. With a negative unit, the start is a delayed entry and the sign turns."""

    outcome: Outcome
    start: int
    unit: float
    limit: float
    step: float  # of the time
    censors: bool  # whoever is still followed is censored at the cut-off itself
    censors_alone: bool  # and nobody is censored sooner
    violation_rate: float = 0.0
    arithmetic_error: float = 1e-6  # of a step, so that a time just short of one counts as reaching it

    @property
    def columns(self) -> list[int]:
        return [*[self.outcome.event] * self.censors_alone, self.outcome.time, self.start]

    @takes_arrays
    def latest(self, values: Tensor) -> Array:
        """Each row's longest possible time: NaN where the start is missing."""
        time = (self.limit - values[:, self.start]) / self.unit
        return (
            ((time / self.step + self.arithmetic_error).floor() * self.step).round(decimals=10)
            if self.step
            else time
        )

    @takes_arrays
    def time_left(self, values: Tensor) -> Array:
        left = self.latest(values) - values[:, self.outcome.time]
        return left.masked_fill(
            left.abs() <= self.arithmetic_error * (self.step or abs(self.limit / self.unit) / 1000), 0
        )

    def broken(self, values: Array) -> Array:
        left = self.time_left(values)
        return (left < 0) | ((left > 0) & bool(self.censors_alone) & (self.outcome.cause_of(values) == 0))

    def sentence(self, codecs: list[Codec]) -> str:
        start, time = codecs[self.start], codecs[self.outcome.time]
        ending = ", and is exactly that for the censored" * self.censors_alone
        if self.unit < 0:
            return f"{time.name} - {start.name} is at most {shown(time, round(-self.limit, 6))}{ending}"
        if start.kind == "date":
            limit = shown(start, self.limit // SECONDS_A_DAY * SECONDS_A_DAY)
            return f"{start.name} + {time.name} is no later than {limit}{ending}"
        unit = self.unit * unit_of(time) / unit_of(start)
        scaled = "" if unit == 1 else f" × {unit:g}" if unit > 1 else f" / {1 / unit:g}"
        return f"{start.name} + {time.name}{scaled} is at most {self.limit / unit_of(start):.6g}{ending}"


def find_cut_off(table: Table, starts: list[int]) -> CutOff | None:
    """Among `starts`, the one with the most patients censored at its cut-off, or else the sharpest edge."""
    outcome, some = table.outcome, table.some(MOST_SCREENED)
    time = some[:, outcome.time] - some[:, outcome.time].mean()
    x = np.nan_to_num(some[:, starts] - np.nanmean(some[:, starts], 0))
    correlation = time @ x / (np.linalg.norm(x, axis=0) * np.linalg.norm(time)).clip(1e-30)
    correlation[np.array(starts) == outcome.entry] = -1
    found = []
    for k in np.argsort(correlation)[:MOST_STARTS]:
        if correlation[k] < 0 and table.distinct[starts[k]] >= SMALLEST_GROUP:
            for unit in _units(table, starts[k]):
                if 0.05 < abs(unit) * time.std() / x[:, k].std() < 20:
                    rule = CutOff(outcome, starts[k], unit, 0, table.step(outcome.time), False, False)
                    found.append(_piled_up(rule, table) or _sharp(rule, table, len(starts)))
    best = max(filter(None, found), key=lambda pair: pair[0], default=None)
    return None if best is None else best[1]


def _units(table: Table, start: int) -> list[float]:
    if start == table.outcome.entry:
        return [-1.0]
    in_seconds = [unit_of(table.codecs[j]) > 1 for j in (start, table.outcome.time)]
    if all(in_seconds):
        return [1.0]
    if any(in_seconds):
        return [(days * SECONDS_A_DAY) ** (1.0 if in_seconds[0] else -1.0) for days in DAYS_IN_A_UNIT]
    return list(map(float, UNIT_RATIOS))


def _piled_up(rule: CutOff, table: Table) -> tuple[float, CutOff] | None:
    values = table.values
    censored = (rule.outcome.cause_of(values) == 0) & ~np.isnan(values[:, rule.start])
    sign = np.sign(rule.unit)
    ends = np.sort(sign * (values[censored, rule.start] + rule.unit * values[censored, rule.outcome.time]))
    if len(ends) < 2 * SMALLEST_GROUP:
        return None
    # The window of one step that holds the most patients.
    width = max(abs(rule.unit) * rule.step * (1 - 1e-3), 1e-9 * np.abs(ends).max())
    piles = np.arange(len(ends)) - np.searchsorted(ends, ends - width)
    rule = replace(rule, limit=float(sign * ends[len(ends) - 1 - piles[::-1].argmax()]), censors=True)
    left = rule.time_left(values)
    piled, past, sooner = censored & (left == 0), int((left < 0).sum()), int((censored & (left > 0)).sum())
    nearby = (censored & (left > 0) & (left <= 1.5 * rule.step)).sum()
    enough = max(SMALLEST_HEAP * table.patients, 2 * SMALLEST_GROUP, 5 * nearby, 10 * past)
    varied = min(len(np.unique(values[piled, j])) for j in (rule.start, rule.outcome.time)) >= SMALLEST_GROUP
    if piled.sum() < enough or past > MOST_VIOLATIONS * table.patients or not varied:
        return None
    violation_rate = violation_rate_of(past, table.patients)
    return 1 + piled.sum(), replace(
        rule, censors_alone=sooner < min(SMALLEST_GROUP, int(piled.sum()) / 50), violation_rate=violation_rate
    )


def _sharp(rule: CutOff, table: Table, tests: int) -> tuple[float, CutOff] | None:
    start, time = table.pair(rule.start, rule.outcome.time)
    sign = np.sign(rule.unit)
    last = np.sort(sign * (start + rule.unit * time))[-SMALLEST_GROUP:]
    if np.ptp(time) == 0:
        return None
    u, v = correlated_pairs(start, time)
    excess = float((sign * (u + rule.unit * v) > last[-1]).mean())
    if excess < LEAST_EXCESS or excess * len(time) < fewest_expected(tests * len(UNIT_RATIOS)):
        return None
    # The very last patient's own day is not to be stored.
    unit = unit_of(table.codecs[rule.start])
    return excess, replace(rule, limit=float(sign * roundest(last[0] / unit, last[-1] / unit) * unit))
