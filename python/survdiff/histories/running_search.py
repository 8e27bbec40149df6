"""Find the columns that are worked out from a patient's rows, by trying every operator on every quantity."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from survdiff.cohort.cohort import Cohort, differs
from survdiff.columns.codecs import MOST_CODES, Codec
from survdiff.columns.precision import learn_precision
from survdiff.histories.added_columns import AddedColumns
from survdiff.histories.running import OPERATORS, WINDOWS, Quantity, Running, over_windows
from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.dependence import leads
from survdiff.rules.derivations import Derivation
from survdiff.rules.rule import CHANCE_OVER_VIOLATIONS, MOST_DIGITS, MOST_VIOLATIONS, is_clear

SCREENED_PATIENTS, SCREENED_ROWS = 200, 48  # few wrong candidates pass so many rows, and the rest are checked
SCREEN_AGREEMENT = 0.85  # low enough that a true rule's exceptions do not hide it
MOST_CHECKS = 20  # of one column's candidates on the whole cohort, which bounds the time
ARITHMETIC_ERROR = 1e-6  # as a share of a column's range; sums of single floats have as much


def find_running(
    extended: Cohort,
    added: AddedColumns,
    codecs: list[Codec],
    varying: list[int],
    constant: list[int],
    closing: list[int],
) -> list[Running]:
    """`constant` are the constant columns that may be totals. None of the result follows from itself."""
    own = extended.rows[extended.first]
    own[:, closing] = extended.rows[extended.last][:, closing]
    # The patient's own row holds both a baseline value and its copy, so an ordinary rule ties those.
    tied = [*varying, *added.timeline.outcome.columns, added.timeline.start]
    totals = [j for j in constant if differs(own[:, [j]], own[:, tied]).mean(0).min() > MOST_VIOLATIONS]
    quantities = _quantities(extended, added, varying)
    tests = len(quantities) * len(OPERATORS) * len(WINDOWS) * len(varying + totals)
    targets = {j: _Target(extended, added, j, tests) for j in varying + totals}

    found: list[Running] = []
    checks = dict.fromkeys(targets, 0)
    candidates = list(_screened(extended, added, quantities, targets, totals))
    for group in (varying, totals):
        # A peak is the greatest measurement, rather than the last of its running maxima.
        derived = {each.target for each in found}
        candidates.sort(key=lambda each: (each.quantity.column in derived, _is_roundabout(each, added)))
        for candidate in (each for each in candidates if each.target in group):
            j = candidate.target
            circular = leads(_links(found), j, candidate.quantity.column)
            if checks[j] < MOST_CHECKS and not circular and _suits(candidate, codecs, added):
                checks[j] += 1
                if rule := targets[j].confirmed(candidate):
                    found.append(rule)
                    checks[j] = MOST_CHECKS
    return found


def beside_running(derivations: list[Derivation], running: list[Running]) -> list[Derivation]:
    """Those that give no running column a second time, and lead to no circle."""
    edges, kept = _links(running), []
    for rule in derivations:
        sources = rule.columns[:-1]
        if all(each.target != rule.target for each in running) and not any(
            leads(edges, rule.target, j) for j in sources
        ):
            edges |= {(j, rule.target) for j in sources}
            kept.append(rule)
    return kept


def _links(running: list[Running]) -> set[tuple[int, ...]]:
    return {(each.quantity.column, each.target) for each in running}


def _is_roundabout(rule: Running, added: AddedColumns) -> bool:
    """A total follows from the doses, and not each dose from the totals. Times are plainer than lengths."""
    return rule.quantity.kind == "length" or (rule.as_change and rule.quantity.column != added.timeline.start)


def _quantities(extended: Cohort, added: AddedColumns, varying: list[int]) -> list[Quantity]:
    """The plainest come first, since the first that fits is taken."""
    timeline = added.timeline
    status = [timeline.outcome.event] * (timeline.visit is None)
    found = [Quantity("event", j) for j in status] + [Quantity("value", j) for j in varying]
    found += [Quantity("value", timeline.start), Quantity("length", added.last)]
    for j in [*status, *varying]:
        values = extended.rows[:, j]
        if len(levels := np.unique(values[~np.isnan(values)]).tolist()) <= MOST_CODES:
            shared = [level for level in levels if extended.patients_with(values == level) >= SMALLEST_GROUP]
            found += [Quantity("level", j, level) for level in shared]
        found += [Quantity("recorded", j)] * bool(np.isnan(values).any())
    return found + [Quantity("value", j) for j in status]


def _suits(rule: Running, codecs: list[Codec], added: AddedColumns) -> bool:
    """Whether the sentence would make sense. Labels are held as positions, which may agree by accident."""
    quantity, target = rule.quantity, codecs[rule.target]
    counts = rule.operator in ("sum", "mean")
    if quantity.is_flag:
        says_whether = rule.operator in ("greatest", "final") and not rule.offset
        return not rule.as_change and (says_whether or (counts and target.kind == "number"))
    source = codecs[added.timeline.start if quantity.kind == "length" else quantity.column]
    if "label" in (source.kind, target.kind):
        return source.json_labels == target.json_labels and not (counts or rule.as_change or rule.offset)
    return target.kind == ("duration" if rule.as_change and source.kind == "date" else source.kind)


class _Target:
    def __init__(self, extended: Cohort, added: AddedColumns, j: int, tests: int) -> None:
        self.cohort, self.added, self.tests, self.values = extended, added, tests, extended.rows[:, j]
        distinct, counts = np.unique(self.values[~np.isnan(self.values)], return_counts=True)
        self.error = ARITHMETIC_ERROR * float(np.ptp(distinct)) if len(distinct) else 0.0
        self.step = learn_precision(distinct, counts).step if len(distinct) > MOST_CODES else 0.0
        self.usual = distinct[counts.argmax()] if len(distinct) else np.nan

    def room(self, operator: str) -> float:
        """Only a mean has more digits than its column."""
        return self.error + self.step / 2 * (operator == "mean")

    def confirmed(self, rule: Running) -> Running | None:
        """The rule with its way of treating gaps and first rows, if the whole cohort bears it out."""
        cohort, added, values = self.cohort, self.added, self.values
        own = rule.quantity.of(cohort.rows, added.timeline.stops(cohort), added)
        result = over_windows(rule.operator, own, cohort, rule.restart(cohort.rows, added))[rule.window]

        def missed_by(guess: np.ndarray) -> int:
            close = np.abs(values - guess) <= self.room(rule.operator)
            return cohort.patients_with(~close & differs(values, guess))

        # A rule must do far better than the column's commonest value, and than its first.
        guesses = [np.full(len(values), self.usual), np.full(len(values), np.nan)]
        guesses += [values[cohort.first][cohort.owner]] * (rule.window != "all")
        by_chance, as_a_copy = min(map(missed_by, guesses)), missed_by(own + rule.offset)
        fillers, counts = np.unique(values[np.isnan(result) & ~np.isnan(values)], return_counts=True)
        filler = [float(fillers[counts.argmax()])] if len(fillers) else []
        filler = [each for each in filler if cohort.patients_with(values == each) >= SMALLEST_GROUP]
        variants = [
            replace(rule, from_second_row=later, shares_gaps=gaps, otherwise=otherwise)
            for later, gaps, otherwise in product((False, True), (False, True), [None, *filler])
            if not (later and rule.window != "earlier") and not (gaps and rule.window == "all")
        ]
        misses = [missed_by(each.finish(result, own, cohort.rows, added)) for each in variants]
        broken = min(misses)
        clear = is_clear(broken, len(cohort), by_chance, self.tests)
        needs_other_rows = as_a_copy >= max(SMALLEST_GROUP, CHANCE_OVER_VIOLATIONS * broken)
        return variants[misses.index(broken)] if clear and needs_other_rows else None


def _screened(
    extended: Cohort,
    added: AddedColumns,
    quantities: list[Quantity],
    targets: dict[int, _Target],
    totals: list[int],
) -> Iterator[Running]:
    """The candidates that fit a few rows of a few patients."""
    cohort = extended.of(_spread(np.flatnonzero(extended.sizes > 1), SCREENED_PATIENTS))
    stops = added.timeline.stops(cohort)
    own = np.column_stack([each.of(cohort.rows, stops, added) for each in quantities])
    events = added.timeline.causes(cohort) > 0
    probes = {j: _probes(cohort, j, target.usual) for j, target in targets.items()}
    for operator, restarts in [
        *product(OPERATORS, [False]),
        *[("sum", True)] * bool(events[~cohort.is_last].any()),
    ]:
        results = over_windows(operator, own, cohort, events & restarts)
        for window, as_change, j in product(WINDOWS, (False, True), targets):
            if (window == "all") != (j in totals) or (window == "all" and (as_change or restarts)):
                continue
            if (as_change and operator in ("sum", "mean")) or (operator, window) == ("final", "so_far"):
                continue
            rows = probes[j]
            result = own[rows] - results[window][rows] if as_change else results[window][rows]
            gaps = cohort.rows[rows, j][:, None] - result
            known = np.count_nonzero(~np.isnan(gaps), axis=0)
            offsets = np.zeros(len(quantities))
            if operator == "sum" and len(rows):
                offsets = np.sort(gaps, axis=0)[len(rows) // 2]
            agreed = np.count_nonzero(np.abs(gaps - offsets) <= targets[j].room(operator), axis=0)
            for k in np.flatnonzero((agreed >= SCREEN_AGREEMENT * known) & (known >= SMALLEST_GROUP)):
                if not restarts or quantities[k].kind == "length":
                    offset = float(f"{offsets[k]:.{MOST_DIGITS}g}") * bool(abs(offsets[k]) > targets[j].error)
                    yield Running(j, operator, quantities[k], window, as_change, restarts, offset)


def _probes(cohort: Cohort, j: int, usual: float) -> np.ndarray:
    """Half have the commonest value and half another, since a rare flag agrees with any other rare flag."""
    values = cohort.rows[:, j]
    later = (cohort.number > 0) & ~np.isnan(values)
    halves = (np.flatnonzero(later & ((values == usual) == same)) for same in (True, False))
    return np.concatenate([_spread(half, SCREENED_ROWS // 2) for half in halves])


def _spread(positions: np.ndarray, most: int) -> np.ndarray:
    return positions[np.linspace(0, len(positions) - 1, min(most, len(positions))).astype(int)]
