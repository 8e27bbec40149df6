"""Patients on their way to the output, and the interface of whatever proposes them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor

from survdiff.cohort.cohort import Cohort
from survdiff.encoding.schema import Schema
from survdiff.rules.requirements import Requirement
from survdiff.sampling.given import Given
from survdiff.sampling.plan import SamplingPlan


@dataclass(frozen=True)
class Candidates:
    slots: np.ndarray  # the output patient for whom each one stands
    attempts: np.ndarray  # how many of that slot's earlier candidates were rejected
    cohort: Cohort  # of tensors, on the model's device
    passed: Tensor
    states: Tensor | None = None  # of the diffusion's categorical channels

    def keeping(self, kept: Tensor) -> "Candidates":
        return replace(self, passed=self.passed & kept)


class SobolPoints(NamedTuple):
    """A scrambled Sobol sequence, from one of its points on."""

    seed: int
    first: int = 0

    def after(self, used: int) -> "SobolPoints":
        return SobolPoints(self.seed, self.first + used)


Proposal = Callable[[np.ndarray, np.ndarray], Candidates]  # from slots and attempts
Step = Callable[[Candidates], Candidates]


class Source(Protocol):
    """A trained generator of any shape of cohort, as sampling and calibration see it."""

    @property
    def schema(self) -> Schema: ...

    @property
    def plan(self) -> SamplingPlan: ...

    @property
    def required(self) -> list[Requirement]: ...

    @property
    def chunk_rows(self) -> int: ...

    def proposal(
        self, given: Given, stream: np.random.Generator, *, points: SobolPoints | None = None
    ) -> Proposal:
        """Candidates pass if they are as given and obey the rules.

        With `points` they are quasi-random: their averages vary less than those of independent patients.
        """

    def cut_short(self, given: Given, drawn: Cohort, horizon: np.ndarray) -> tuple[Cohort, np.ndarray]:
        """The patients with their follow-up ended at the horizon, and whether each is then possible."""
