"""Rows on their way to the output, and the interface of whatever proposes them."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Protocol

import numpy as np

from survdiff.encoding.schema import Schema
from survdiff.sampling.given import Given
from survdiff.sampling.plan import SamplingPlan


@dataclass(frozen=True)
class Candidates:
    rows: np.ndarray  # the output row for which each one stands
    attempts: np.ndarray  # how many of that row's earlier candidates were rejected
    values: np.ndarray
    states: np.ndarray
    passed: np.ndarray

    def keeping(self, kept: np.ndarray) -> "Candidates":
        return replace(self, passed=self.passed & kept)


def joined(parts: list[Candidates]) -> Candidates:
    return Candidates(
        *(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(Candidates))
    )


class EvenPoints(NamedTuple):
    """A scrambled Sobol sequence, from one of its points on."""

    seed: int
    first: int = 0

    def after(self, used: int) -> "EvenPoints":
        return EvenPoints(self.seed, self.first + used)


Proposal = Callable[[np.ndarray, np.ndarray], Candidates]  # from rows and attempts
Step = Callable[[Candidates], Candidates]


class Source(Protocol):
    """A trained generator, as sampling and calibration see it."""

    @property
    def schema(self) -> Schema: ...

    @property
    def plan(self) -> SamplingPlan: ...

    @property
    def chunk_rows(self) -> int: ...

    def proposal(
        self, given: Given, stream: np.random.Generator, *, points: EvenPoints | None = None
    ) -> Proposal:
        """With `points`, rows cover the population more evenly than independent ones, and are no patients."""
