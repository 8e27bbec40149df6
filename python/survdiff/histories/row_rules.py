"""The rules that every row of a history obeys."""

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.columns.codecs import Codec
from survdiff.histories.added_columns import AddedColumns
from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.combinations import Combination, find_combinations
from survdiff.rules.dependence import without_cycles
from survdiff.rules.formula_search import find_formulas
from survdiff.rules.label_search import find_labels
from survdiff.rules.orders import find_orders
from survdiff.rules.rule import MOST_VIOLATIONS, Rule
from survdiff.rules.rule_set import Rules
from survdiff.rules.table import Table


def find_row_rules(
    extended: Cohort,
    added: AddedColumns,
    codecs: list[Codec],
    varying: list[int],
    pauses: list[int],
    rng: np.random.Generator,
) -> Rules:
    """A patient's rows are no independent evidence, so one of each is searched, and all of them checked."""
    drawn = {*varying, *pauses}
    if not drawn:
        return Rules()
    rows = extended.rows[extended.one_each(np.ones(len(extended.rows), bool), rng)]
    table = Table(codecs, added.timeline.outcome, rows)

    def holds(rule: Rule) -> bool:
        if drawn.isdisjoint(rule.columns):
            return False
        broken = rule.broken(extended.rows)
        return extended.patients_with(broken) < SMALLEST_GROUP and broken.mean() <= MOST_VIOLATIONS

    derivations = without_cycles(
        rule
        for rule in [*find_formulas(table), *find_labels(table)]
        if rule.target in varying
        and {added.pause, *added.met}.isdisjoint(rule.columns)
        and rule.broken(extended.rows).mean() <= MOST_VIOLATIONS
    )
    related = {frozenset([rule.target, j]) for rule in derivations for j in rule.columns[:-1]}
    orders = [
        order
        for order in find_orders(table)
        if max(order.columns) < added.width and frozenset(order.columns) not in related and holds(order)
    ]
    skipped = {added.elapsed, added.timeline.start, *added.met}
    skipped |= {j for j, tally in zip(added.tallied, added.tallies, strict=True) if tally.column in added.met}
    combinations = [
        rule
        for rule in find_combinations(table, related, skipped)
        if holds(rule) and (added.pause not in rule.columns or _is_about_a_pause(rule, added))
    ]
    return Rules(derivations, orders, None, combinations)


def _is_about_a_pause(rule: Combination, added: AddedColumns) -> bool:
    """That the time off risk is missing only says again that the row is the last."""
    return all(
        each.kind in ("among", "other") for each in (rule.first, rule.second) if each.column == added.pause
    )
