"""Declared equalities as columns to work out."""

from collections.abc import Set
from dataclasses import replace

import numpy as np

from survdiff.columns.codecs import Codec
from survdiff.rules.arithmetic import OPERANDS, Node, columns_of, evaluate
from survdiff.rules.dependence import without_cycles
from survdiff.rules.derivations import Derivation, Formula
from survdiff.rules.requirements import Equation, Requirement
from survdiff.rules.rule import MOST_DIGITS, unit_of
from survdiff.rules.rule_set import Rules
from survdiff.runtime.tensors import on_host, tensor


def with_equalities(
    rules: Rules, equalities: list[Requirement], codecs: list[Codec], drawn: Set[int]
) -> Rules:
    """The columns in `drawn` are never worked out. A rule that is no equality is passed over."""
    free = {j for j, codec in enumerate(codecs) if codec.kind != "label"} - drawn
    found = [set(rule.columns) for rule in rules.derivations if isinstance(rule, Formula)]
    declared: list[Derivation] = []
    for rule in equalities:
        if rule.nodes[-1].operation != "==":
            continue
        left, right = sides_of(rule.nodes)
        is_sum = all(node.operation in ("column", "number", "+", "-", "negative") for node in left + right)
        # The search has seen the rows, so it knows better which column of a sum gives way.
        if is_sum and set(rule.columns) in found:
            continue
        alone = [
            (side[0].column, other)
            for side, other in ((left, right), (right, left))
            if len(side) == 1 and side[0].column in free and side[0].column not in columns_of(other)
        ]
        if is_sum:
            targets = [*(j for j, _ in alone), *(j for j in reversed(rule.columns) if j in free)]
            options = [_solved((*left, *right, Node("-")), j, codecs) for j in targets if j is not None]
        else:
            options = [
                Equation(j, (*other, Node("number", None, (unit_of(codecs[j]),)), Node("*")))
                for j, other in alone
                if j is not None and columns_of(other)
            ]
        for option in filter(None, options):
            if len(without_cycles([*declared, option])) > len(declared):
                declared.append(option)
                break
    return replace(rules, derivations=without_cycles([*declared, *rules.derivations])) if declared else rules


def sides_of(nodes: tuple[Node, ...]) -> tuple[tuple[Node, ...], tuple[Node, ...]]:
    waiting = np.cumsum([1 - OPERANDS[node.operation] for node in nodes[:-1]])
    split = np.flatnonzero(waiting == 1)[-1] + 1
    return nodes[:split], nodes[split:-1]


def _solved(difference: tuple[Node, ...], target: int, codecs: list[Codec]) -> Derivation | None:
    """A sum that is zero, as a formula, which can also be worked backwards from a given result."""
    columns = columns_of(difference)
    units, probes = np.array([unit_of(codecs[j]) for j in columns]), np.zeros((len(columns) + 1, len(codecs)))
    probes[np.arange(len(columns)), columns] = units
    *ends, origin = on_host(evaluate(difference, tensor(probes)))
    slopes = dict(zip(columns, np.round(np.array(ends) - origin) / units, strict=True))
    own, sources = slopes[target], [j for j in columns if j != target and slopes[j]]
    if not (own and sources):
        return None
    weights = [float(-slopes[j] / own) for j in sources]
    constant = float(f"{-origin / own:.{MOST_DIGITS}g}") + 0.0
    return Formula("sum", target, sources, weights, constant, 0.0, [0.0] * len(sources))
