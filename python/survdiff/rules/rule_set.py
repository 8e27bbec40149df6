"""All the rules of one cohort, and the search for them."""

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from survdiff.cohort.outcome import Outcome
from survdiff.columns.codecs import Codec
from survdiff.rules.combinations import Combination, find_combinations
from survdiff.rules.cut_off import CutOff, find_cut_off
from survdiff.rules.deadlines import Deadline, find_deadlines
from survdiff.rules.dependence import leads, without_cycles
from survdiff.rules.derivations import Bands, Derivation, Formula, Lookup
from survdiff.rules.formula_search import find_formulas
from survdiff.rules.label_search import find_labels
from survdiff.rules.orders import Order, find_orders
from survdiff.rules.regions import Region
from survdiff.rules.requirements import Requirement
from survdiff.rules.rule import Rule
from survdiff.rules.shared_censoring import find_shared_censoring
from survdiff.rules.table import Table


@dataclass(frozen=True)
class Rules:
    derivations: list[Derivation] = field(default_factory=list)  # each after those of its sources
    orders: list[Order] = field(default_factory=list)
    cut_off: CutOff | None = None
    combinations: list[Combination] = field(default_factory=list)
    regions: list[Region] = field(default_factory=list)  # that the generator would otherwise fill
    required: list[Requirement] = field(default_factory=list)  # by the user
    deadlines: list[Deadline] = field(default_factory=list)

    @property
    def all(self) -> list[Rule]:
        return [
            *self.required,
            *self.derivations,
            *self.orders,
            *self.deadlines,
            *filter(None, [self.cut_off]),
            *self.combinations,
            *self.regions,
        ]

    def following_from(self, columns: list[int]) -> set[int]:
        """The columns that are worked out from any of these, at whatever remove."""
        reached = set(columns)
        for rule in self.derivations:
            if reached.intersection(rule.columns[:-1]):
                reached.add(rule.target)
        return reached - set(columns)

    def sentences(self, codecs: list[Codec]) -> list[str]:
        """An order that two others imply goes without saying, as does the working of a declared equality."""
        equal = [set(rule.columns) for rule in self.required if rule.nodes[-1].operation == "=="]
        pairs = {(order.smaller, order.larger) for order in self.orders}
        implied = {(a, d) for a, b in pairs for c, d in pairs if b == c}
        return [
            rule.sentence(codecs)
            + f", except in about {100 * rule.violation_rate:.2g}% of rows" * (rule.violation_rate > 0)
            + "."
            for rule in self.all
            if not (isinstance(rule, Order) and (rule.smaller, rule.larger) in implied)
            and not (isinstance(rule, Derivation) and set(rule.columns) in equal)
        ]


def find_rules(codecs: list[Codec], outcome: Outcome, values: np.ndarray, declared: list[list[int]]) -> Rules:
    """`declared` holds the (smaller, larger) pairs that are kept in any case."""
    table = Table(codecs, outcome, values)
    derivations = without_cycles([*find_formulas(table), *find_labels(table)])
    related = {frozenset([rule.target, j]) for rule in derivations for j in rule.columns[:-1]}

    orders, above = [], {tuple(pair) for pair in declared}
    candidates = find_orders(table)
    pairs = above | {(order.smaller, order.larger) for order in candidates}
    sources = {rule.target: rule.columns[:-1] for rule in derivations}
    copies = {
        r.target for r in derivations if isinstance(r, Formula) and r.weights == [1] and r.constant == 0
    }
    for order in candidates:
        pair = order.smaller, order.larger
        # What comes before a start is not to be tied to the end that is worked out from it.
        if any((order.smaller, source) in pairs for source in sources.get(order.larger, ())):
            continue
        if copies.intersection(pair):
            continue
        if frozenset(pair) not in related and pair not in above and not leads(above, *pair[::-1]):
            orders.append(order)
            above.add(pair)
    related |= {frozenset(pair) for pair in above}

    followers = Rules(derivations).following_from([outcome.time, outcome.event])
    ordered = {j for pair in above if outcome.time in pair for j in pair} - {outcome.entry}
    deadlines = find_deadlines(table, above, set(sources), followers)
    told = {outcome.time, *followers, *ordered, *(rule.date for rule in deadlines if rule.time is not None)}
    starts = [j for j in table.numbers if j not in told]
    cut_off = find_cut_off(table, starts) if starts else None
    unseen = find_combinations(table, related | _kin(derivations), followers)
    return Rules(derivations, orders, cut_off, unseen, find_shared_censoring(table), deadlines=deadlines)


def _kin(derivations: list[Derivation]) -> set[frozenset[int]]:
    """Pairs of columns within one formula, or among the labels that follow from one column."""
    groups = [rule.columns for rule in derivations if isinstance(rule, Formula)]
    families: dict[int, list[int]] = {}
    for rule in derivations:
        if isinstance(rule, Lookup | Bands):
            families[rule.target] = families.setdefault(rule.source, [rule.source])
            families[rule.target].append(rule.target)
    return {frozenset(pair) for group in [*groups, *families.values()] for pair in combinations(group, 2)}
