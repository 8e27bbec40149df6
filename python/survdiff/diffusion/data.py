"""The tensors that describe a cohort. A *channel* is one number or one category of a row."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

MASK = -1  # no level has a negative code


@dataclass(frozen=True)
class Layout:
    """The channels of a row, and which of them are covariates rather than outcome."""

    numbers: int
    levels: tuple[int, ...]
    covariate_numbers: tuple[bool, ...]
    covariate_categories: tuple[bool, ...]
    causes: int = 1

    @property
    def channels(self) -> int:
        return self.numbers + len(self.levels)

    @property
    def outputs(self) -> int:
        return self.numbers + sum(self.levels)


class TrainingRows(NamedTuple):
    """Training rows. A number is an interval of ranks in (0, 1), from which each step draws afresh."""

    rank_low: Tensor  # (rows, numbers)
    rank_high: Tensor
    categories: Tensor  # (rows, categories), MASK where withheld
    follow_up: Tensor  # (rows,)
    cause: Tensor  # (rows,), 0 for censored
    entry: Tensor | None
    often_given: tuple[bool, ...] = ()  # by channel; by default the covariates


class State(NamedTuple):
    """Rows part way through the diffusion."""

    numbers: Tensor  # (..., numbers), z_u / sqrt(1 + σ²), which has unit variance at every level
    known: Tensor  # (..., numbers), true where a number carries no noise
    categories: Tensor  # (..., categories), MASK where hidden
    noise_level: Tensor  # (..., 1), the paper's u
    angle: Tensor  # (..., 1), arctan σ(u)
