"""A loss that depends on one patient alone, so that clipping its gradient bounds that patient's influence."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from survdiff.config import Settings
from survdiff.diffusion import objective
from survdiff.diffusion.data import TrainingRows
from survdiff.diffusion.denoiser import Denoiser
from survdiff.diffusion.forward import Noised
from survdiff.diffusion.networks import SurvivalHead

INTERVALS = 8  # of the baseline hazard; few, since every weight collects noise
STATUS_EMPHASIS = 3.0  # events are often rare, and would get too little of each clipped gradient


class PersonTime(NamedTuple):
    """Follow-up on the public grid. A leading dimension may index patients."""

    at_risk: Tensor  # (..., intervals): the time spent in each, as a share of the longest follow-up
    events: Tensor  # (..., intervals, causes): one where the event fell
    weight: Tensor  # (...): w_i of eq. 9


def person_time(
    cohort: TrainingRows, rows: Tensor, weight: Tensor, longest: float, causes: int
) -> PersonTime:
    edges = torch.linspace(0, 1, INTERVALS + 1, device=rows.device)
    stop = (cohort.follow_up[rows, None] / longest).float()
    start = torch.zeros_like(stop) if cohort.entry is None else (cohort.entry[rows, None] / longest).float()
    at_risk = (stop.minimum(edges[1:]) - start.maximum(edges[:-1])).clamp(min=0)
    interval = (stop > edges[1:-1]).sum(1, keepdim=True) == torch.arange(INTERVALS, device=rows.device)
    cause = cohort.cause[rows, None] == torch.arange(1, causes + 1, device=rows.device)
    return PersonTime(at_risk, (interval[:, :, None] & cause[:, None, :]).float(), weight[rows].float())


def piecewise_exponential_loss(risk: Tensor, log_baseline: Tensor, patient: PersonTime) -> Tensor:
    """Minus the weighted log likelihood of one patient, averaged over the rows of `risk`."""
    log_hazard = (risk[:, None, :] + log_baseline).clamp(max=20)
    likelihood = patient.events * log_hazard - patient.at_risk[:, None] * log_hazard.exp()
    return -patient.weight * likelihood.sum() / len(risk)


class PatientLoss(nn.Module):
    """Eq. 10 for one patient, averaged over several draws of the diffusion's noise."""

    def __init__(self, denoiser: Denoiser, head: SurvivalHead, settings: Settings) -> None:
        super().__init__()
        self.denoiser, self.head, self.settings = denoiser, head, settings
        device = head.is_covariate.device
        self.log_baseline = nn.Parameter(torch.zeros(INTERVALS, denoiser.layout.causes, device=device))
        covariate = torch.tensor(denoiser.layout.covariate_categories, dtype=torch.bool, device=device)
        self.emphasis = torch.where(covariate, 1.0, STATUS_EMPHASIS)

    def forward(self, draws: Noised, patient: PersonTime, survival_weight: float) -> Tensor:
        draws = draws._replace(category_weight=draws.category_weight * self.emphasis)
        output = self.denoiser(draws.features, draws.tokens)
        continuous, discrete, denoised = objective.diffusion_losses(
            output, draws, self.denoiser, self.settings
        )
        survival = piecewise_exponential_loss(self.head(denoised), self.log_baseline, patient)
        return continuous + discrete + survival_weight * survival
