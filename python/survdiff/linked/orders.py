"""Orders between two numbers that every real row keeps, and that drawn rows would break."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from survdiff.columns.codecs import Codec
from survdiff.limits import SMALLEST_COHORT
from survdiff.linked.conditions import Condition, Expression
from survdiff.linked.margins import count_patients
from survdiff.linked.rows import Operand, Rows
from survdiff.linked.searching import spread
from survdiff.rules.arithmetic import Node
from survdiff.rules.rule import fewest_expected

MOST_ORDERS = 20  # of one table, since each is checked in every row that is drawn

Pair = tuple[Operand, Operand]


def kept_orders(real: Rows, measured: list[int], own: list[Codec], codecs: list[Codec]) -> list[Pair]:
    """Each pair has a measured column, and its smaller comes first. `codecs` are the patients'."""
    kinds = {Operand("column", j): codec.kind for j, codec in enumerate(own)}
    kinds |= {Operand("patient", j): codec.kind for j, codec in enumerate(codecs)}
    tried = spread(np.arange(len(real.clock)))
    few = {operand: real.some(operand, tried) for operand in kinds}

    def pairs() -> Iterator[Pair]:
        for a, b in product((Operand("column", j) for j in measured), kinds):
            if a != b and kinds[a] == kinds[b]:
                yield from ((a, b), (b, a))

    return [
        (a, b)
        for a, b in dict.fromkeys(pairs())
        if not (few[a] > few[b]).any()
        and not (real[a] > real[b]).any()
        and count_patients(real.owner[real[a] < real[b]]) >= SMALLEST_COHORT
    ]


def needed_orders(
    pairs: list[Pair], real: Rows, drawn: Rows, own: list[Codec], codecs: list[Codec]
) -> list[Condition]:
    """Those that so many drawn patients break that it is no chance if no real one does."""
    found, nodes = [], (Node("column", 0, (1.0,)), Node("column", 1, (1.0,)))
    for pair in pairs:
        if count_patients(drawn.owner[drawn[pair[0]] > drawn[pair[1]]]) < fewest_expected(len(pairs)):
            continue
        sign = "<=" if (real[pair[0]] == real[pair[1]]).any() else "<"
        names = [
            f"the patient's {codecs[each.first].name}" if each.kind == "patient" else own[each.first].name
            for each in pair
        ]
        truth = Expression((*nodes, Node(sign)), list(pair))
        found.append(Condition(f"{names[0]} {sign} {names[1]}", truth, False))
    return found[:MOST_ORDERS]
