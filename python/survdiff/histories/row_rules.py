"""The rules that every row of a history obeys."""

import numpy as np

from survdiff.cohort.histories import Histories
from survdiff.columns.codecs import Codec
from survdiff.histories.marks import Marks
from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.book import Rules
from survdiff.rules.combinations import Combination, find_combinations
from survdiff.rules.dependence import without_cycles
from survdiff.rules.formula_search import find_formulas
from survdiff.rules.label_search import find_labels
from survdiff.rules.orders import find_orders
from survdiff.rules.rule import MOST_LAPSES, Rule
from survdiff.rules.table import Table


def find_row_rules(
    marked: Histories,
    marks: Marks,
    codecs: list[Codec],
    varying: list[int],
    pauses: list[int],
    rng: np.random.Generator,
) -> Rules:
    """A patient's rows are no independent evidence, so one of each is searched, and all of them checked."""
    drawn = {*varying, *pauses}
    if not drawn:
        return Rules()
    rows = marked.values[marked.one_each(np.ones(len(marked.values), bool), rng)]
    table = Table(codecs, marks.timeline.outcome, rows)

    def holds(rule: Rule) -> bool:
        if drawn.isdisjoint(rule.columns):
            return False
        broken = rule.broken(marked.values)
        return marked.patients_with(broken) < SMALLEST_GROUP and broken.mean() <= MOST_LAPSES

    derivations = without_cycles(
        rule
        for rule in [*find_formulas(table), *find_labels(table)]
        if rule.target in varying
        and {marks.pause, *marks.met}.isdisjoint(rule.columns)
        and rule.broken(marked.values).mean() <= MOST_LAPSES
    )
    related = {frozenset([rule.target, j]) for rule in derivations for j in rule.columns[:-1]}
    orders = [
        order
        for order in find_orders(table)
        if max(order.columns) < marks.width and frozenset(order.columns) not in related and holds(order)
    ]
    skipped = {marks.elapsed, marks.timeline.start, *marks.met}
    skipped |= {j for j, tally in zip(marks.tallied, marks.tallies, strict=True) if tally.column in marks.met}
    combinations = [
        rule
        for rule in find_combinations(table, related, skipped)
        if holds(rule) and (marks.pause not in rule.columns or _is_about_a_pause(rule, marks))
    ]
    return Rules(derivations, orders, None, combinations)


def _is_about_a_pause(rule: Combination, marks: Marks) -> bool:
    """That the time off risk is missing only marks the last row again."""
    return all(
        each.kind in ("among", "other") for each in (rule.first, rule.second) if each.column == marks.pause
    )
