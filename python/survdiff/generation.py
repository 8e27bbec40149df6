"""From a trained network to rows of values: draw in chunks, and redraw the rows that are turned down."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch.quasirandom import SobolEngine

from survdiff.channels import rank_tensors
from survdiff.config import Settings
from survdiff.diffusion.denoiser import Denoiser
from survdiff.diffusion.forward import normal_scores
from survdiff.diffusion.noise import AnchoredNoise, Noise
from survdiff.diffusion.sampler import Fixed, reverse_diffusion
from survdiff.errors import DataError
from survdiff.progress import Report
from survdiff.runtime import torch_generator
from survdiff.tables.censoring import censor
from survdiff.tables.exclusions import excluded
from survdiff.tables.given import Given
from survdiff.tables.schema import Schema

# A seed's rows depend on these, so a change alters what saved models give.
CHUNK_ROWS = {"cpu": 2048, "cuda": 131_072}
MOST_CHUNK_VALUES = 2**24
FEWEST_CHUNK_ROWS = 128

EXCLUSION_ATTEMPTS = 30  # after which `given` evidently forces a combination that the cohort lacks
MOST_ATTEMPTS = 2000


@dataclass(frozen=True)
class PatientSource:
    """A trained network with the schema that gives its channels their meaning."""

    schema: Schema
    denoiser: Denoiser
    settings: Settings
    patients: int

    @property
    def device(self) -> torch.device:
        return next(self.denoiser.parameters()).device

    def draw(
        self,
        given: Given,
        stream: np.random.Generator,
        report: Report,
        acceptance: Callable[[np.ndarray], np.ndarray] | None = None,
        horizon: float | None = None,
        noise_for: Callable[[int, torch.Generator], Noise] = lambda rows, generator: Noise(generator),
    ) -> np.ndarray:
        """Independent rows, each the first of its own candidates to pass."""
        generator = torch_generator(stream, self.device)
        widest = max(self.denoiser.layout.outputs, 4 * self.settings.width)
        chunk = max(min(CHUNK_ROWS[self.device.type], MOST_CHUNK_VALUES // widest), FEWEST_CHUNK_ROWS)
        exclusions = given.exclusions()
        result = np.empty((given.rows, len(self.schema.columns)), order="F")
        attempts = np.zeros(given.rows, np.int32)
        waiting, started = np.empty(0, np.intp), 0

        while len(waiting) or started < given.rows:
            fresh = np.arange(started, min(started + chunk - len(waiting), given.rows))
            waiting, started = np.r_[waiting, fresh], started + len(fresh)
            # A small chunk costs as much as a fuller one, so the last rows get several candidates each.
            copies = max(FEWEST_CHUNK_ROWS // len(waiting), 1)
            rows = np.tile(waiting, copies)

            values, states, passed = self._candidates(given, rows, noise_for(len(rows), generator))
            passed &= given.match(values, rows, attempts[rows]) & self.schema.ordering.holds(values)
            passed &= ~excluded(states, exclusions) | (attempts[rows] >= EXCLUSION_ATTEMPTS)
            if acceptance is not None:
                passed &= stream.random(len(rows)) < acceptance(values)
            if horizon is not None:
                passed &= censor(self.schema, values, horizon) & given.is_kept(values, rows)

            finished, first = np.unique(rows[passed], return_index=True)
            result[finished] = values[passed][first]
            waiting = np.setdiff1d(waiting, finished, assume_unique=True)
            attempts[waiting] += copies
            if len(waiting) and attempts[waiting].max() > MOST_ATTEMPTS:
                raise DataError(
                    f"No patient could be drawn for row {waiting[0] + 1}: given or censor_at leaves no room "
                    "for entry before exit, or for the rules in order. Ask for values nearer the cohort's."
                )
            report(started - len(waiting), given.rows)
        return result

    def pool(self, rows: int, stream: np.random.Generator, report: Report) -> np.ndarray:
        """Rows that are spread more evenly than independent ones, for measuring the generator's averages."""
        layout = self.denoiser.layout
        sobol = SobolEngine(max(layout.channels, 1), scramble=True, seed=int(stream.integers(2**63)))

        def anchored(count: int, generator: torch.Generator) -> Noise:
            return AnchoredNoise(generator, sobol.draw(count).to(self.device), layout.numbers)

        return self.draw(Given(self.schema, rows, {}, {}), stream, report, noise_for=anchored)

    def _candidates(
        self, given: Given, rows: np.ndarray, noise: Noise
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        low, high, fixed_states = given.channels(rows)
        fixed = Fixed(
            normal_scores(*rank_tensors(low, high, self.patients, self.device), noise),
            torch.from_numpy(fixed_states).to(self.device, torch.long),
        )
        denoiser = self.denoiser
        scores, levels = reverse_diffusion(denoiser.predict, denoiser.categories, fixed, self.settings, noise)
        ranks, states = torch.special.ndtr(scores.double()).cpu().numpy(), levels.cpu().numpy()
        exact = {j: column[rows] for j, column in given.exact.items()}
        values, possible = self.schema.decode(ranks, states, exact)
        return values, states, possible & ~np.isnan(ranks).any(axis=1)
