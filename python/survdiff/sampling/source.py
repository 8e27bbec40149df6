"""Candidates from the diffusion and the hazards."""

from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import torch
from torch import Tensor
from torch.quasirandom import SobolEngine

from survdiff.cohort.cohort import Cohort
from survdiff.config import Settings
from survdiff.diffusion.denoiser import Denoiser
from survdiff.diffusion.forward import normal_scores
from survdiff.diffusion.noise import AnchoredNoise, Noise
from survdiff.diffusion.sampler import Fixed, reverse_diffusion
from survdiff.encoding.channels import within_cohort
from survdiff.encoding.schema import Schema
from survdiff.hazards.stage import UNIFORMS, HazardStage
from survdiff.rules.requirements import Requirement
from survdiff.runtime.devices import torch_generator
from survdiff.runtime.tensors import blank, tensor, trues
from survdiff.sampling.candidates import Candidates, Proposal, SobolPoints
from survdiff.sampling.censoring import censored
from survdiff.sampling.given import Given
from survdiff.sampling.plan import SamplingPlan
from survdiff.sampling.steps import steps_for

Drawn = tuple[Tensor, Tensor, Tensor]  # values, states, and whether each row is possible


@dataclass(frozen=True)
class PatientSource:
    """The trained networks, with the schema that gives their channels a meaning."""

    schema: Schema
    denoiser: Denoiser
    settings: Settings
    patients: int
    plan: SamplingPlan = field(default_factory=SamplingPlan)
    hazards: HazardStage | None = None

    @property
    def device(self) -> torch.device:
        return next(self.denoiser.parameters()).device

    @property
    def networks(self) -> dict[str, torch.nn.Module]:
        return {"denoiser": self.denoiser} | (
            {} if self.hazards is None else {"hazards": self.hazards.network}
        )

    @property
    def parameters(self) -> int:
        return sum(
            parameter.numel() for network in self.networks.values() for parameter in network.parameters()
        )

    @property
    def required(self) -> list[Requirement]:
        return self.schema.rules.required

    @property
    def later(self) -> frozenset[int]:
        """The columns that are known to tell of the outcome."""
        return frozenset(() if self.hazards is None else self.hazards.plan.later)

    @property
    def chunk_rows(self) -> int:
        plan, widest = self.plan, max(self.denoiser.layout.outputs, 4 * self.settings.width)
        most = plan.gpu_chunk_rows if self.device.type == "cuda" else plan.cpu_chunk_rows
        return max(min(most, plan.most_chunk_values // widest), plan.fewest_chunk_rows)

    def move_to(self, device: torch.device) -> None:
        for network in self.networks.values():
            network.to(device)

    def proposal(
        self, given: Given, stream: np.random.Generator, *, points: SobolPoints | None = None
    ) -> Proposal:
        propose, steps = self.unchecked(given, stream, points), steps_for(given, self.plan, stream)
        return lambda slots, attempts: reduce(
            lambda drawn, step: step(drawn), steps, propose(slots, attempts)
        )

    def cut_short(self, given: Given, drawn: Cohort, horizon: np.ndarray) -> tuple[Cohort, np.ndarray]:
        values, possible = censored(given.schema, drawn.patients, horizon, given.columns, self.later)
        if (j := self.schema.weights) is not None:
            # A patient was sampled once, whatever becomes of the follow-up.
            values[:, j] = drawn.patients[:, j]
        return Cohort.flat(values), possible & given.is_kept(values)

    def unchecked(
        self, given: Given, stream: np.random.Generator, points: SobolPoints | None = None
    ) -> Proposal:
        """Candidates as the networks give them."""
        layout, extra = self.denoiser.layout, 0 if self.hazards is None else UNIFORMS
        dimensions, device = max(layout.channels + extra, 1), self.device
        sobol = (
            None if points is None else SobolEngine(dimensions, True, points.seed).fast_forward(points.first)
        )
        generator = torch_generator(stream, device)

        def draw(slots: np.ndarray, staged: bool) -> Drawn:
            cube = None if sobol is None else sobol.draw(len(slots)).to(device)
            noise = (
                Noise(generator)
                if cube is None
                else AnchoredNoise(generator, cube[:, extra:], layout.numbers)
            )
            exact = {j: tensor(column[slots], device) for j, column in given.exact.items()}
            if not staged:
                return self._complete(exact, len(slots), noise)
            uniforms = (
                tensor(stream.random((len(slots), extra)), device)
                if cube is None
                else cube[:, :extra].double()
            )
            return self._in_stages(exact, noise, uniforms)

        def propose(slots: np.ndarray, attempts: np.ndarray) -> Candidates:
            staged = self._is_staged(given, attempts)
            parts = [draw(slots[staged == kind], kind) for kind in (True, False) if kind in staged]
            values, states, possible = (
                parts[0] if len(parts) == 1 else map(torch.cat, zip(*parts, strict=True))
            )
            order = np.argsort(~staged, kind="stable")
            return Candidates(slots[order], attempts[order], Cohort.flat(values), possible, states)

        return propose

    def _is_staged(self, given: Given, attempts: np.ndarray) -> np.ndarray:
        """The hazards cannot start from their own result, so the diffusion then draws the whole row.

        A given status alone is waited for, since that agrees exactly with plain draws, unless it is too rare.
        """
        outcome = self.schema.outcome
        if self.hazards is None or given.exact.keys() & {outcome.time, *self.hazards.plan.later}:
            return np.zeros(len(attempts), bool)
        return (attempts < self.plan.status_attempts) | (outcome.event not in given.exact)

    def _in_stages(self, exact: dict[int, Tensor], noise: Noise, uniforms: Tensor) -> Drawn:
        """Covariates from the diffusion, the outcome from the hazards, and then what tells of the outcome."""
        assert self.hazards is not None
        outcome, earlier, rows = self.schema.outcome, self.hazards.earlier, len(uniforms)
        wanted_status = exact.pop(outcome.event, None)
        values, _, possible = self._complete(exact, rows, noise, earlier)
        time, status, within = self.hazards.draw(values, uniforms)
        if wanted_status is not None:
            within &= status == wanted_status
        exact = {j: values[:, j] for j in earlier} | {outcome.time: time, outcome.event: status}
        values, states, rest_possible = self._complete(exact, rows, Noise(noise.generator))
        return values, states, possible & within & rest_possible

    def _complete(
        self, exact: dict[int, Tensor], rows: int, noise: Noise, wanted: list[int] | None = None
    ) -> Drawn:
        """Draw the `wanted` columns, by default all, that are not in `exact`. Others come back missing."""
        schema, values = self.schema, blank(rows, len(self.schema.columns), self.device)
        for j, column in exact.items():
            values[:, j] = column
        unwanted = set() if wanted is None else set(range(len(schema.columns))).difference(wanted)
        settled = {j: values[:, j] for j in exact.keys() | unwanted}
        if self.hazards is not None and len(settled) == len(schema.columns):
            return values, schema.states_of(values), trues(values)
        known, denoiser = schema.encode(values, exact), self.denoiser
        fixed = Fixed(normal_scores(*within_cohort(known, self.patients), noise), known.states)
        scores, states = reverse_diffusion(denoiser.predict, denoiser.categories, fixed, self.settings, noise)
        values, possible = schema.decode(torch.special.ndtr(scores.double()), states, settled)
        return values, states, possible & ~scores.sum(1).isnan()
