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
from survdiff.runtime.devices import torch_generator
from survdiff.sampling.candidates import Candidates, Proposal
from survdiff.sampling.given import Given
from survdiff.sampling.plan import SamplingPlan


@dataclass(frozen=True)
class PatientSource:
    """A trained network with the schema that gives its channels their meaning."""

    schema: Schema
    denoiser: Denoiser
    settings: Settings
    patients: int
    plan: SamplingPlan = field(default_factory=SamplingPlan)

    @property
    def device(self) -> torch.device:
        return next(self.denoiser.parameters()).device

    @property
    def parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.denoiser.parameters())

    @property
    def chunk_rows(self) -> int:
        plan, widest = self.plan, max(self.denoiser.layout.outputs, 4 * self.settings.width)
        most = plan.gpu_chunk_rows if self.device.type == "cuda" else plan.cpu_chunk_rows
        return max(min(most, plan.most_chunk_values // widest), plan.fewest_chunk_rows)

    def move_to(self, device: torch.device) -> None:
        self.denoiser.to(device)

    def proposal(self, given: Given, stream: np.random.Generator, *, evenly: bool = False) -> Proposal:
        layout = self.denoiser.layout
        sobol = SobolEngine(max(layout.channels, 1), True, int(stream.integers(2**63))) if evenly else None
        generator = torch_generator(stream, self.device)

        def propose(rows: np.ndarray, attempts: np.ndarray) -> Candidates:
            noise = Noise(generator)
            if sobol is not None:
                noise = AnchoredNoise(generator, sobol.draw(len(rows)).to(self.device), layout.numbers)
            ranks, states = self._diffuse(given.channels(rows), noise)
            exact = {j: column[rows] for j, column in given.exact.items()}
            values, possible = self.schema.decode(ranks, states, exact)
            return Candidates(rows, attempts, values, states, possible & ~np.isnan(ranks).any(axis=1))

        return propose

    def _diffuse(self, known: Channels, noise: Noise) -> tuple[np.ndarray, np.ndarray]:
        """Ranks and states, with those that are not `known` drawn."""
        fixed = Fixed(
            normal_scores(*rank_tensors(known.rank_low, known.rank_high, self.patients, self.device), noise),
            torch.from_numpy(known.states).to(self.device, torch.long),
        )
        denoiser = self.denoiser
        scores, levels = reverse_diffusion(denoiser.predict, denoiser.categories, fixed, self.settings, noise)
        return torch.special.ndtr(scores.double()).cpu().numpy(), levels.cpu().numpy()
