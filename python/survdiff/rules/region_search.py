"""Find the regions that the generator fills and the cohort leaves empty, beyond what chance explains."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import pdtr

from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.combinations import Condition
from survdiff.rules.region_conditions import conditions_by_priority
from survdiff.rules.region_screen import Lead, Screen
from survdiff.rules.region_sums import sums_and_ratios
from survdiff.rules.regions import OPPOSITES, Bound, Clause, Region, columns_in
from survdiff.rules.rule import CHANCE_OVER_VIOLATIONS, roundest, unit_of
from survdiff.rules.table import Table

MOST_SCREENED = 10_000  # real rows; what they suggest is checked on all
SCREENED_PER_PATIENT = 3  # generated rows; the rest serve to measure what these suggest
MOST_SUM_VALUES = 3_000_000  # bounds the time that sums and ratios take
SUMS_UNDER_CONDITIONS = 20  # the likeliest, which are also searched within each kind of patient
INNER_PATIENTS = 10  # the real patients nearest an edge, whose spread shows whether it is an edge or a tail
COST_OF_A_COLUMN = 0.8  # a region that names one more column must explain this much more
MOST_NEAR = 80  # conditions in the second look, which must cost less than the first
MOST_REGIONS = 60  # from one search: more would mean a poor generator, and no rules
MENDED_FROM = 0.3  # of a kind of patient: redrawing more than this would make the kind rare


class Found(NamedTuple):
    region: Region
    share: float  # of the generated rows
    of_its_kind: float  # the largest share that it takes of the rows that meet all but one of its conditions


class _Measured(NamedTuple):
    conditions: tuple[Clause, ...]
    inside: np.ndarray  # the generated rows
    fewest: float  # of those that must be left, once other regions have taken theirs


class RegionSearch:
    def __init__(self, table: Table, unchangeable: set[int], ruled: set[int]) -> None:
        """The `unchangeable` columns are never set to mend a row. The `ruled` ones have some rule already."""
        self.ruled = ruled
        self.table, self.real, self.unchangeable = table, np.asfortranarray(table.values), unchangeable
        self.screened = table.some(MOST_SCREENED)
        self.sums = sums_and_ratios(
            table, MOST_SUM_VALUES // ((1 + SCREENED_PER_PATIENT) * len(self.screened))
        )
        self.columns = [Bound((j,), (1.0,), ">") for j in table.numbers if table.distinct[j] > 2]
        self.conditions: list[Clause] = []
        self.known: list[Clause] = []  # those of the regions that earlier rounds found

    def find(self, drawn: np.ndarray, *, threes: bool = True) -> list[Found]:
        drawn = np.asfortranarray(drawn)
        if not self.conditions:
            self.conditions = [
                c for tier in conditions_by_priority(self.table, drawn, self.sums) for c in tier
            ]
        screen = Screen(self.screened, drawn[: SCREENED_PER_PATIENT * len(self.screened)], self.conditions)
        leads = screen.edges(self.columns + self.sums, len(self.columns) + SUMS_UNDER_CONDITIONS)
        leads += [*screen.pairs(), *(screen.threes() if threes else [])]
        chosen = self._choose(
            leads + (self._near(drawn) if self.known or (threes and self.ruled) else []), drawn, []
        )
        chosen = _without_needless(self._choose(list(self._of_the_same_columns(chosen)), drawn, chosen))
        self.known = [c for each in chosen for c in each.conditions] + self.known
        return [self._finished(each, drawn) for each in chosen]

    def _choose(self, leads: list[Lead], drawn: np.ndarray, earlier: list[_Measured]) -> list[_Measured]:
        """Greedily, by the generated rows that no chosen region holds yet."""
        chosen, taken = list(earlier), np.zeros(len(drawn), bool)
        for each in earlier:
            taken[each.inside] = True
        measured = [own for lead in leads if (own := self._measure(lead, drawn))]
        worth = [COST_OF_A_COLUMN ** sum(len(columns_in(c)) for c in each.conditions) for each in measured]
        queue = [(-len(each.inside) * worth[k], k) for k, each in enumerate(measured)]
        heapq.heapify(queue)
        while queue and len(chosen) < MOST_REGIONS:
            k = heapq.heappop(queue)[1]
            if (left := np.count_nonzero(~taken[measured[k].inside])) < measured[k].fewest:
                continue
            if queue and left * worth[k] < -queue[0][0]:
                heapq.heappush(queue, (-left * worth[k], k))
            else:
                chosen.append(measured[k])
                taken[measured[k].inside] = True
        return chosen

    def _measure(self, lead: Lead, drawn: np.ndarray) -> _Measured | None:
        """On all rows, with whichever of its cuts gains most moved up to the real patients."""
        conditions, per_row = lead.conditions, math.log1p(len(self.real) / len(drawn))
        real, ours = ([c.true_in(rows) for c in conditions] for rows in (self.real, drawn))
        options: list[_Measured | None] = []
        for k, condition in enumerate(conditions):
            kind, our_kind = (_all(truth[:k] + truth[k + 1 :], len(truth[k])) for truth in (real, ours))
            is_edge = isinstance(condition, Bound) and math.isnan(condition.cut)
            # A kind of a few patients would be fenced in with their own values.
            if np.count_nonzero(kind) < SMALLEST_GROUP and not _has_edge(
                conditions[:k] + conditions[k + 1 :]
            ):
                return None
            if isinstance(condition, Bound) and (is_edge or len(condition.columns) == 1) and kind.any():
                others = conditions[:k] + conditions[k + 1 :]
                options.append(self._edge(others, condition, kind, our_kind, drawn, lead.needed / per_row))
        if not options:
            inside, exceptions = (
                np.flatnonzero(_all(ours, len(drawn))),
                np.count_nonzero(_all(real, len(self.real))),
            )
            expected = len(inside) * per_row
            clear = pdtr(exceptions, expected) <= math.exp(-lead.needed)
            if clear and exceptions < SMALLEST_GROUP and expected >= CHANCE_OVER_VIOLATIONS * exceptions:
                options.append(_Measured(conditions, inside, lead.needed / per_row))
        best = max(filter(None, options), key=lambda each: len(each.inside), default=None)
        return best and best._replace(fewest=best.fewest * self._fullness_around(best.conditions, drawn))

    def _fullness_around(self, conditions: tuple[Clause, ...], drawn: np.ndarray) -> float:
        """A region is no surprise if the rows that miss it by one condition are too many as well."""
        fullness = [1.0]
        real, ours = ([c.true_in(rows) for c in conditions] for rows in (self.real, drawn))
        for k in range(len(conditions) if len(conditions) > 1 else 0):
            seen, made = (_all([*truth[:k], ~truth[k], *truth[k + 1 :]], 0) for truth in (real, ours))
            fullness.append(made.mean() * len(seen) / (seen.sum() + math.sqrt(seen.sum()) + 1))
        return max(fullness)

    def _edge(
        self,
        others: tuple[Clause, ...],
        bound: Bound,
        kind: np.ndarray,
        our_kind: np.ndarray,
        drawn: np.ndarray,
        fewest: float,
    ) -> _Measured | None:
        side = 1 if bound.relation[0] == ">" else -1
        real, ours = side * bound.value_in(self.real)[kind], side * bound.value_in(drawn)[our_kind]
        if len(real := np.sort(real[np.isfinite(real)])) < SMALLEST_GROUP:
            return None
        beyond, inner = np.count_nonzero(ours > real[-1] + bound.tolerance), real[-INNER_PATIENTS:][0]
        # A tail that is merely too heavy is too full inside the edge as well.
        fullness = (
            (np.count_nonzero(ours >= inner) - beyond)
            / len(drawn)
            / np.mean(real >= inner)
            / len(real)
            * len(self.real)
        )
        if beyond < fewest * max(fullness, 1):
            return None
        # The cut is no patient's own value, unless a group shares it or it is the roundest far around.
        unit = unit_of(self.table.codecs[bound.columns[0]]) if bound.weights else 1
        room = real[-1] - real[-SMALLEST_GROUP]
        cut = unit * roundest((real[-1] - bound.tolerance) / unit, (real[-1] + room + bound.tolerance) / unit)
        relation = bound.relation[0] + "=" * bool(cut > real[-1] + bound.tolerance and cut != 0)
        bound = replace(bound, relation=relation, cut=side * cut + 0.0)
        if not bound.weights and bound.cut == 1:
            bound = replace(bound, weights=(1.0, -1.0), cut=0.0)
        inside = np.flatnonzero(our_kind & bound.true_in(drawn))
        return _Measured((*others, bound), inside, fewest * len(inside) / beyond) if len(inside) else None

    def _near(self, drawn: np.ndarray) -> list[Lead]:
        """A rule often has several regions, with the same columns and cuts."""
        columns = {j for each in self.known for j in columns_in(each)} | self.ruled
        found = self.known + [
            replace(c, relation=OPPOSITES[c.relation]) for c in self.known if isinstance(c, Bound)
        ]
        found += [each for each in self.conditions if columns.issuperset(columns_in(each))]
        screen = Screen(
            self.screened,
            drawn[: SCREENED_PER_PATIENT * len(self.screened)],
            list(dict.fromkeys(found))[:MOST_NEAR],
        )
        return [*screen.pairs(), *screen.threes()]

    def _of_the_same_columns(self, chosen: list[_Measured]) -> Iterator[Lead]:
        """Where a level bounds a number, the others may too. Few are tried, so less evidence will do."""
        for each in chosen:
            match each.conditions:
                case (Condition(column=j, kind="among"), Bound(columns=(_,)) as bound):
                    levels = [
                        c
                        for c in self.conditions
                        if isinstance(c, Condition) and (c.column, c.kind) == (j, "among")
                    ]
                    for level in levels:
                        for side in "<>":
                            yield Lead(
                                (level, replace(bound, relation=side, cut=math.nan)),
                                0,
                                math.log(20 * len(levels)),
                            )

    def _finished(self, measured: _Measured, drawn: np.ndarray) -> Found:
        conditions, outcome = measured.conditions, self.table.outcome.columns
        conditions = tuple(
            sorted(conditions, key=lambda c: (isinstance(c, Bound), columns_in(c)[0] not in outcome))
        )
        truth = [c.true_in(drawn) for c in conditions]
        shares = [
            len(measured.inside) / np.count_nonzero(_all(truth[:k] + truth[k + 1 :], len(drawn)))
            for k in range(len(truth))
        ]
        share = len(measured.inside) / len(drawn)
        for k in np.argsort(shares)[::-1]:
            others = conditions[:k] + conditions[k + 1 :]
            free = [
                j
                for j in _ways_out(conditions[k])
                if j not in {*self.unchangeable, *(i for c in others for i in columns_in(c))}
            ]
            if shares[k] > MENDED_FROM and free:
                return Found(Region((*others, conditions[k]), free[0]), share, 0.0)
        return Found(Region(conditions), share, max(shares))


def _all(truths: list[np.ndarray], rows: int) -> np.ndarray:
    return np.logical_and.reduce(truths) if truths else np.ones(rows, bool)


def _has_edge(conditions: tuple[Clause, ...]) -> bool:
    return any(isinstance(each, Bound) and math.isnan(each.cut) for each in conditions)


def _ways_out(condition: Clause) -> tuple[int, ...]:
    """The columns that have just one value under which the condition fails."""
    if isinstance(condition, Bound):
        return condition.columns if condition.relation == "!=" else ()
    return (condition.column,) if condition.kind in ("recorded", "other") else ()


def _without_needless(chosen: list[_Measured]) -> list[_Measured]:
    """A region is dropped if later ones hold its rows: it was their shadow."""
    kept = list(chosen)
    for each in chosen:
        others = [other.inside for other in kept if other is not each]
        if others and np.isin(each.inside, np.concatenate(others)).all():
            kept = [other for other in kept if other is not each]
    return kept
