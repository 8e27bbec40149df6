"""Rules of a linked table's rows, which may also speak of the patient's own columns."""

from dataclasses import dataclass, replace

import numpy as np

from survdiff.linked.rows import Operand, Rows
from survdiff.rules.arithmetic import Node, check_nodes, columns_of, evaluate
from survdiff.runtime.tensors import on_host, tensor


@dataclass(frozen=True)
class Expression:
    """Its nodes count their columns among `operands`."""

    nodes: tuple[Node, ...]
    operands: list[Operand]

    def __post_init__(self) -> None:
        check_nodes(self.nodes)

    @staticmethod
    def of(nodes: tuple[Node, ...], operands: list[Operand]) -> "Expression":
        """With only the operands that it uses. Their dates are in days already."""
        used = columns_of(nodes)
        renumbered = (
            node
            if node.column is None
            else replace(node, column=used.index(node.column), numbers=(1.0,) * len(node.numbers))
            for node in nodes
        )
        return Expression(tuple(renumbered), [operands[k] for k in used])

    @property
    def columns(self) -> set[int]:
        """Those of the table itself."""
        return {operand.first for operand in self.operands if operand.kind != "patient"}

    def __call__(self, rows: Rows) -> np.ndarray:
        return on_host(evaluate(self.nodes, tensor(np.column_stack([rows[each] for each in self.operands]))))


@dataclass(frozen=True)
class Condition:
    text: str  # it is only ever shown
    truth: Expression
    declared: bool

    def broken(self, rows: Rows) -> np.ndarray:
        return self.truth(rows) == 0
