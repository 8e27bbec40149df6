"""What an ordinary and a private fit share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from survdiff.config import Settings
from survdiff.diffusion.data import Layout
from survdiff.diffusion.denoiser import Denoiser
from survdiff.diffusion.networks import SurvivalHead, affordable, build_denoiser
from survdiff.runtime.devices import torch_generator
from survdiff.runtime.progress import Progress

LARGE_TABLE = 30_000  # values. A smaller table's operations are too brief for threads to share


@dataclass(frozen=True)
class Run:
    """How one fit is to be run."""

    sizing: Callable[..., Settings]  # `config.settings_for`, with the user's choices filled in
    device: torch.device
    stream: np.random.Generator
    progress: Progress
    calibrated: bool
    findings: bool

    def settings_for(self, layout: Layout, patients: int, **kind: bool) -> Settings:
        return affordable(layout, self.sizing(patients=patients, channels=layout.channels, **kind))

    def shares_out(self, values: np.ndarray) -> bool:
        return self.device.type == "cpu" and values.size > LARGE_TABLE


def new_networks(layout: Layout, settings: Settings, run: Run) -> tuple[Denoiser, SurvivalHead]:
    initial = torch_generator(run.stream, torch.device("cpu"))
    denoiser = build_denoiser(layout, settings, initial)
    return denoiser.to(run.device), SurvivalHead(layout, settings, initial).to(run.device)
