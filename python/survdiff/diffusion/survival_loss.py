"""The weighted Cox loss (section 4.3), by sorting rather than by an n × n matrix."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class BatchRisks(NamedTuple):
    """For rows in order of falling follow-up. Leading dimensions may index training steps."""

    event_weight: Tensor  # (..., rows, causes): w_i over the number of events, or 0
    last_at_risk: Tensor  # (..., rows): the last row whose follow-up is as long
    by_entry: Tensor | None = None  # (..., rows): the rows in order of falling entry
    not_entered: Tensor | None = None  # (..., rows): how many of those enter at or after this row's time


def tail_weights(follow_up: Tensor, threshold: float, longest: float, decay: float) -> Tensor:
    """Eq. 9, with time in percent of the longest follow-up so that days and years give one model."""
    return torch.exp(-decay * 100 * (follow_up - threshold).clamp(min=0) / (longest or 1))


def batch_risks(
    follow_up: Tensor, cause: Tensor, entry: Tensor | None, weight: Tensor, causes: int
) -> BatchRisks:
    events = cause[..., None] == torch.arange(1, causes + 1, device=cause.device)
    event_weight = (events * weight[..., None] / events.sum((-2, -1), keepdim=True).clamp(min=1)).float()
    last_at_risk = torch.searchsorted(-follow_up, -follow_up, right=True) - 1
    if entry is None:
        return BatchRisks(event_weight, last_at_risk)
    ordered, by_entry = (-entry).sort(stable=True)
    return BatchRisks(
        event_weight, last_at_risk, by_entry, torch.searchsorted(ordered, -follow_up, right=True)
    )


def cox_loss(risk: Tensor, sets: BatchRisks) -> Tensor:
    """Eq. 8 with Breslow ties, summed over causes and divided by the events; zero when there are none."""
    # Shifted doubles give the log-cumsum-exp at a fraction of torch's cost, and allow the subtraction below.
    shifted = (risk - risk.detach().amax(0)).double()
    hazard = shifted.exp()
    at_risk = hazard.cumsum(0)[sets.last_at_risk]
    if sets.by_entry is not None:
        waiting = functional.pad(hazard[sets.by_entry].cumsum(0), (0, 0, 1, 0))[sets.not_entered]
        at_risk = torch.maximum(at_risk - waiting, hazard)
    return (sets.event_weight * (at_risk.clamp(min=1e-300).log() - shifted)).sum().float()
