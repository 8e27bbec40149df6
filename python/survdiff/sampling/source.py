"""Candidates from a trained network."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch.quasirandom import SobolEngine

from survdiff.config import Settings
from survdiff.diffusion.denoiser import Denoiser
from survdiff.diffusion.forward import normal_scores
from survdiff.diffusion.noise import AnchoredNoise, Noise
from survdiff.diffusion.sampler import Fixed, reverse_diffusion
from survdiff.encoding.channels import rank_tensors
from survdiff.encoding.schema import Channels, Schema
from survdiff.hazards.stage import UNIFORMS, HazardStage
from survdiff.runtime.devices import torch_generator
from survdiff.sampling.candidates import Candidates, EvenPoints, Proposal, joined
from survdiff.sampling.given import Given
from survdiff.sampling.plan import SamplingPlan

Drawn = tuple[np.ndarray, np.ndarray, np.ndarray]  # values, states, and whether each row is possible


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
    def chunk_rows(self) -> int:
        plan, widest = self.plan, max(self.denoiser.layout.outputs, 4 * self.settings.width)
        most = plan.gpu_chunk_rows if self.device.type == "cuda" else plan.cpu_chunk_rows
        return max(min(most, plan.most_chunk_values // widest), plan.fewest_chunk_rows)

    def move_to(self, device: torch.device) -> None:
        for network in self.networks.values():
            network.to(device)

    def proposal(
        self, given: Given, stream: np.random.Generator, *, points: EvenPoints | None = None
    ) -> Proposal:
        layout, extra = self.denoiser.layout, 0 if self.hazards is None else UNIFORMS
        dimensions = max(layout.channels + extra, 1)
        sobol = (
            None if points is None else SobolEngine(dimensions, True, points.seed).fast_forward(points.first)
        )
        generator = torch_generator(stream, self.device)

        def propose(rows: np.ndarray, attempts: np.ndarray) -> Candidates:
            staged = self._is_staged(given, attempts)
            if staged.any() and not staged.all():
                return joined([propose(rows[part], attempts[part]) for part in (staged, ~staged)])
            noise, even = Noise(generator), None if sobol is None else sobol.draw(len(rows))
            if even is not None:
                noise = AnchoredNoise(generator, even[:, extra:].to(self.device), layout.numbers)
            if staged.any():
                uniforms = (
                    stream.random((len(rows), extra)) if even is None else even[:, :extra].double().numpy()
                )
                return Candidates(rows, attempts, *self._in_stages(given, rows, noise, uniforms))
            exact = {j: column[rows] for j, column in given.exact.items()}
            return Candidates(rows, attempts, *self._complete(exact, len(rows), noise))

        return propose

    def _is_staged(self, given: Given, attempts: np.ndarray) -> np.ndarray:
        """The hazards cannot start from their own result, so the diffusion then draws the whole row.

        A given status alone is waited for, since that agrees exactly with plain draws, unless it is too rare.
        """
        outcome = self.schema.outcome
        if self.hazards is None or given.exact.keys() & {outcome.time, *self.hazards.plan.later}:
            return np.zeros(len(attempts), bool)
        return (attempts < self.plan.status_attempts) | (outcome.event not in given.exact)

    def _in_stages(self, given: Given, rows: np.ndarray, noise: Noise, uniforms: np.ndarray) -> Drawn:
        """Covariates from the diffusion, the outcome from the hazards, and then what tells of the outcome."""
        assert self.hazards is not None
        outcome, earlier = self.schema.outcome, self.hazards.earlier
        exact = {j: column[rows] for j, column in given.exact.items() if j != outcome.event}
        values, _, possible = self._complete(exact, len(rows), noise, earlier)
        time, status, within = self.hazards.draw(values, uniforms)
        if outcome.event in given.exact:
            within &= status == given.exact[outcome.event][rows]
        exact = {j: values[:, j] for j in earlier} | {outcome.time: time, outcome.event: status}
        values, states, rest_possible = self._complete(exact, len(rows), Noise(noise.generator))
        return values, states, possible & within & rest_possible

    def _complete(
        self, exact: dict[int, np.ndarray], rows: int, noise: Noise, wanted: list[int] | None = None
    ) -> Drawn:
        """Draw the `wanted` columns, by default all, that are not in `exact`. Others come back missing."""
        schema = self.schema
        values = np.full((rows, len(schema.columns)), np.nan, order="F")
        for j, column in exact.items():
            values[:, j] = column
        unwanted = set() if wanted is None else set(range(len(schema.columns))).difference(wanted)
        settled = {j: values[:, j] for j in exact.keys() | unwanted}
        if self.hazards is not None and len(settled) == len(schema.columns):
            return values, schema.states_of(values), np.ones(rows, bool)
        ranks, states = self._diffuse(schema.encode(values, exact), noise)
        values, possible = schema.decode(ranks, states, settled)
        return values, states, possible & ~np.isnan(ranks).any(axis=1)

    def _diffuse(self, known: Channels, noise: Noise) -> tuple[np.ndarray, np.ndarray]:
        """Ranks and states, with those that are not `known` drawn."""
        fixed = Fixed(
            normal_scores(*rank_tensors(known.rank_low, known.rank_high, self.patients, self.device), noise),
            torch.from_numpy(known.states).to(self.device, torch.long),
        )
        denoiser = self.denoiser
        scores, levels = reverse_diffusion(denoiser.predict, denoiser.categories, fixed, self.settings, noise)
        return torch.special.ndtr(scores.double()).cpu().numpy(), levels.cpu().numpy()
