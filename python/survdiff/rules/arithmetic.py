"""An expression as plain data: its tree's nodes, each after its operands. Nothing here runs a user's code.

Every value is a double. True is 1, false is 0, and NaN is missing or not known.
"""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass

import torch
from torch import Tensor

from survdiff.runtime.tensors import among, constant

MOST_NODES = 1000  # far more than a rule that a person can read, and each is worked out for every row drawn
ROUNDING = 1e-13  # relative: some hundred times a double's own error, so that 0.1 + 0.2 equals 0.3

_UNARY: dict[str, Callable[[Tensor], Tensor]] = {
    "negative": torch.neg, "abs": torch.abs, "log": torch.log, "sqrt": torch.sqrt, "exp": torch.exp,
    "floor": torch.floor, "round": torch.round, "not": lambda x: 1 - x,
}  # fmt: skip
_BINARY: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "+": torch.add, "-": torch.sub, "*": torch.mul, "/": torch.div,
    "min": torch.minimum, "max": torch.maximum,
    "**": lambda a, b: (a**b).masked_fill(a.isnan() | b.isnan(), torch.nan),
    "and": lambda a, b: (a * b).masked_fill((a == 0) | (b == 0), 0),
    "or": lambda a, b: (a + b).masked_fill((a == 1) | (b == 1), 1),
}  # fmt: skip
_COMPARISONS = {"<": torch.lt, "<=": torch.le, ">": torch.gt, ">=": torch.ge, "==": torch.eq, "!=": torch.ne}
OPERANDS = {"column": 0, "missing": 0, "number": 0, "among": 1, "recode": 1, "if": 3}
OPERANDS |= dict.fromkeys(_UNARY, 1) | dict.fromkeys([*_BINARY, *_COMPARISONS], 2)


@dataclass(frozen=True)
class Node:
    operation: str
    column: int | None = None
    # A constant, a column's unit, the members of a set, or a value for each code and one for any other.
    numbers: tuple[float, ...] = ()


def check_nodes(nodes: Sequence[Node]) -> None:
    """Raise `ValueError` unless they make one expression."""
    waiting, sound = 0, len(nodes) <= MOST_NODES
    for node in nodes:
        sound &= waiting >= OPERANDS[node.operation]
        sound &= (node.column is not None) == (node.operation in ("column", "missing"))
        sound &= bool(node.numbers) == (node.operation in ("column", "number", "among", "recode"))
        waiting += 1 - OPERANDS[node.operation]
    if not (sound and waiting == 1 and columns_of(nodes)):
        raise ValueError(f"a declared rule must be one expression of columns, in at most {MOST_NODES} parts")


def columns_of(nodes: Sequence[Node]) -> list[int]:
    return list(dict.fromkeys(node.column for node in nodes if node.column is not None))


def evaluate(nodes: Sequence[Node], values: Tensor, known: Set[int] | None = None) -> Tensor:
    """A column outside `known` is yet to be drawn, so its NaN does not say that it will be missing."""
    # Beside each value is the size of what it came from, since a difference keeps the error of its terms.
    stack: list[tuple[Tensor, Tensor]] = []
    for node in nodes:
        operands = [stack.pop() for _ in range(OPERANDS[node.operation])][::-1]
        parts, sizes = [each[0] for each in operands], [each[1] for each in operands]
        if node.operation in _COMPARISONS:
            gap = (parts[0] - parts[1]).masked_fill(parts[0] == parts[1], 0)
            gap = gap.masked_fill(gap.abs() <= (ROUNDING * (sizes[0] + sizes[1])).nan_to_num(0, 0), 0)
            value = _COMPARISONS[node.operation](gap, 0).double().masked_fill(gap.isnan(), torch.nan)
        else:
            value = _value(node, parts, values, known)
        match node.operation:
            case "+" | "-":
                size = sizes[0] + sizes[1]
            case "*" | "/":
                size = sizes[0] * sizes[1] if node.operation == "*" else sizes[0] / parts[1].abs()
            case "negative" | "abs":
                size = sizes[0]
            case _:
                size = value.abs()
        stack.append((value, size))
    return stack[0][0]


def _value(node: Node, parts: list[Tensor], values: Tensor, known: Set[int] | None) -> Tensor:
    match node.operation:
        case "column":
            return values[:, node.column] / node.numbers[0]
        case "missing" if known is None or node.column in known:
            return values[:, node.column].isnan().double()
        case "missing" | "number":
            return torch.full_like(values[:, 0], node.numbers[0] if node.numbers else torch.nan)
        case "among":
            return among(parts[0], node.numbers).double().masked_fill(parts[0].isnan(), torch.nan)
        case "recode":
            codes = parts[0].nan_to_num(0).clamp(-1, len(node.numbers) - 1).long()
            return constant(node.numbers, values)[codes].masked_fill(parts[0].isnan(), torch.nan)
        case "if":
            return parts[1].where(parts[0] == 1, parts[2]).masked_fill(parts[0].isnan(), torch.nan)
    return _UNARY[node.operation](*parts) if len(parts) == 1 else _BINARY[node.operation](*parts)
