"""Endpoints of one follow-up: once a patient is censored for one, no other is observed any longer."""

from itertools import combinations

import numpy as np

from survdiff.cohort.endpoints import endpoints_of
from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.combinations import Condition
from survdiff.rules.regions import Bound, Region
from survdiff.rules.rule import is_clear
from survdiff.rules.table import Table


def find_shared_censoring(table: Table) -> list[Region]:
    """The endpoint that was named later gives way, so the main outcome is never moved."""
    outcomes, values, found = [table.outcome, *endpoints_of(table.outcome)], table.values, []
    for first, second in combinations(outcomes, 2):
        for ended, other in ((first, second), (second, first)):
            censored = Condition(ended.event, "among", tuple(ended.censored))
            outlasts = Bound((other.time, ended.time), (1.0, -1.0), ">")
            region = Region((censored, outlasts), mended=second.time)
            known = ~np.isnan(outlasts.value_in(values))
            judged, broken = known & censored.true_in(values), int(region.broken(values).sum())
            sooner = np.searchsorted(np.sort(values[known, other.time]), values[judged, ended.time], "right")
            expected = float((1 - sooner / max(known.sum(), 1)).sum())
            # Where it never outlasts the other, censored or not, an order says so already.
            unordered = outlasts.true_in(values).sum() >= broken + SMALLEST_GROUP
            if unordered and broken < SMALLEST_GROUP and is_clear(broken, int(judged.sum()), expected, 2):
                found.append(region)
    return found
