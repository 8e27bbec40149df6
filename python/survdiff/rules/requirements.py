"""The rules that the user declares. Unlike those that are found, they have no exceptions."""

from collections.abc import Set
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from survdiff.columns.codecs import Codec
from survdiff.rules.arithmetic import ROUNDING, Node, check_nodes, columns_of, evaluate
from survdiff.runtime.tensors import Array, takes_arrays


@dataclass(frozen=True)
class Requirement:
    text: str  # as the user wrote it; it is only ever shown
    nodes: tuple[Node, ...]
    violation_rate: float = 0.0

    def __post_init__(self) -> None:
        check_nodes(self.nodes)

    @property
    def columns(self) -> list[int]:
        return columns_of(self.nodes)

    @takes_arrays
    def truth(self, values: Tensor, known: Set[int] | None = None) -> Array:
        """1, 0, or NaN where a missing value leaves it open."""
        return evaluate(self.nodes, values, known)

    def broken(self, values: Array) -> Array:
        return self.truth(values) == 0

    def sentence(self, codecs: list[Codec]) -> str:
        return f"{self.text}, as declared"


@dataclass(frozen=True)
class Equation:
    """A column that a declared equality gives from others. It is worked out, since no draw would hit it."""

    target: int
    nodes: tuple[Node, ...]
    violation_rate: float = 0.0

    def __post_init__(self) -> None:
        check_nodes(self.nodes)

    @property
    def columns(self) -> list[int]:
        return [*columns_of(self.nodes), self.target]

    @takes_arrays
    def derive(self, values: Tensor) -> Array:
        return evaluate(self.nodes, values)

    @takes_arrays
    def broken(self, values: Tensor) -> Array:
        wanted, found = self.derive(values), values[:, self.target]
        return ~torch.isclose(found, wanted, 2 * ROUNDING, 0) & ~(found + wanted).isnan()

    def sentence(self, codecs: list[Codec]) -> str:
        sources = ", ".join(str(codecs[j].name) for j in self.columns[:-1])
        return f"{codecs[self.target].name} follows from {sources}"


def breaches(required: list[Requirement], values: np.ndarray, known: Set[int] | None = None) -> str:
    """Each rule that these rows break, with their count. Empty if there is none."""
    counts = ((rule, np.count_nonzero(rule.truth(values, known) == 0)) for rule in required)
    return "; ".join(f"`{rule.text}` in {count:,} of {len(values):,} rows" for rule, count in counts if count)
