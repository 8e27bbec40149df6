"""A date that is never after the end of follow-up, and a timestamp that is never after another date's day."""

from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
from torch import Tensor

from survdiff.columns.codecs import SECONDS_A_DAY, Codec
from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.cut_off import DAYS_IN_A_UNIT
from survdiff.rules.orders import has_an_edge
from survdiff.rules.rule import MOST_VIOLATIONS, is_clear, unit_of, violation_rate_of
from survdiff.rules.table import MOST_SCREENED, Table
from survdiff.runtime.tensors import Array, takes_arrays

MOST_DATES = 40  # every pair is tried, and few studies record more
STEP_ERROR = 1e-6  # of a step, so that a date just short of one counts as reaching it


@dataclass(frozen=True)
class Deadline:
    """date ≤ start + unit · time + offset, all in seconds. Without a time, it is the end of start's day."""

    date: int
    start: int
    time: int | None
    unit: float
    offset: float
    step: float  # of the date
    violation_rate: float = 0.0

    @property
    def columns(self) -> list[int]:
        return [self.start, *([] if self.time is None else [self.time]), self.date]

    @takes_arrays
    def latest(self, values: Tensor) -> Array:
        """NaN where the start is missing."""
        last = values[:, self.start] + self.offset
        last = last if self.time is None else last + self.unit * values[:, self.time]
        return (last / self.step + STEP_ERROR).floor() * self.step if self.step else last

    def broken(self, values: Array) -> Array:
        return values[:, self.date] > self.latest(values) + self.step / 4

    def sentence(self, codecs: list[Codec]) -> str:
        date, start = codecs[self.date].name, codecs[self.start].name
        if self.time is None:
            return f"{date} is never on a later day than {start}"
        time, days = codecs[self.time], self.offset / SECONDS_A_DAY
        factor = self.unit * unit_of(time) / SECONDS_A_DAY
        length = f"{factor:g} × " * (factor != 1) + str(time.name)
        rest = f" {'+' if days > 0 else '-'} {abs(days):.4g}" * bool(days)
        return f"{date} is never after {start} + {length}{rest}, with dates in days"


def find_deadlines(
    table: Table, above: Set[tuple[int, ...]], derived: Set[int], ends: Set[int]
) -> list[Deadline]:
    """`above` holds the plain orders, and `ends` the columns that are worked out from the outcome."""
    dates = [j for j in table.numbers if table.codecs[j].kind == "date"][:MOST_DATES]
    steps, tests = {j: table.step(j) for j in dates}, len(DAYS_IN_A_UNIT) * len(dates) ** 2
    pairs = [(a, b) for a, b in permutations(dates, 2) if a not in derived]
    found = [
        rule
        for date, day in pairs
        if steps[date] < SECONDS_A_DAY == steps[day] and not {(date, day), (day, date)} & above
        for rule in _within_the_day(table, date, day, steps[date], tests)
    ]
    bounded = {a for a, b in [*above, *((rule.date, rule.start) for rule in found)] if b in ends}
    some = table.some(MOST_SCREENED)
    best: dict[int, tuple[tuple[int, float], Deadline]] = {}
    for date, start in pairs:
        if date not in bounded and start not in ends and (date, start) not in above:
            for rank, rule in _within_follow_up(table, some, date, start, steps[date], tests):
                if date not in best or rank < best[date][0]:
                    best[date] = rank, rule
    # A date that itself falls within follow-up is no start of it.
    return found + [rule for _, rule in best.values() if rule.start not in best]


def _within_the_day(table: Table, date: int, day: int, step: float, tests: int) -> Iterator[Deadline]:
    rule = Deadline(date, day, None, 0.0, SECONDS_A_DAY - (step or 1e-3), step)
    moments, days = table.pair(date, day)
    own = moments // SECONDS_A_DAY * SECONDS_A_DAY
    broken, expected = int((own > days).sum()), np.searchsorted(np.sort(days), own).sum() / max(len(own), 1)
    if is_clear(broken, len(own), expected, tests) and (not broken or has_an_edge(own, days, broken, tests)):
        yield replace(rule, violation_rate=violation_rate_of(broken, table.patients))


def _within_follow_up(
    table: Table, some: np.ndarray, date: int, start: int, step: float, tests: int
) -> Iterator[tuple[tuple[int, float], Deadline]]:
    """For each unit of time that fits, the rule and its rank: the least broken first, then the tightest."""
    time, day = table.outcome.time, float(SECONDS_A_DAY)
    gap = some[:, date] - some[:, start]
    known, times = ~np.isnan(gap), np.sort(some[:, time])
    if known.sum() < 2 * SMALLEST_GROUP or (gap[known] < -day).mean() > 0.5:
        return
    for unit in [1.0] if unit_of(table.codecs[time]) > 1 else [days * day for days in DAYS_IN_A_UNIT]:
        # Chance gives a patient anyone's time, also that of one who left before anything could happen.
        expected = np.searchsorted(times, (gap[known] - day) / unit).sum() / len(times)
        if not is_clear(0, int(known.sum()), expected, tests):
            return
        rounding = unit * table.step(time)
        offsets = sorted({0.0, day, *([rounding / 2, rounding] if rounding > day else [])})
        rules = [Deadline(date, start, time, unit, offset, step) for offset in offsets]
        rule = min(rules, key=lambda each: each.broken(some).sum())
        if rule.broken(some).sum() > 2 * MOST_VIOLATIONS * known.sum():
            continue
        # Where the start is day 1, follow-up ends a day sooner, and several dates then fall on that day.
        sooner = replace(rule, offset=-day)
        on_the_day = (some[:, date] == sooner.latest(some)).sum()
        if on_the_day >= SMALLEST_GROUP and sooner.broken(some).sum() == rule.broken(some).sum():
            rule = sooner
        broken, judged = int(rule.broken(table.values).sum()), len(table.pair(date, start)[0])
        if is_clear(broken, judged, expected * table.patients / len(some), tests) and (
            not broken or has_an_edge(gap[known], unit * some[known, time], broken, tests)
        ):
            yield (broken, -expected), replace(rule, violation_rate=violation_rate_of(broken, table.patients))
