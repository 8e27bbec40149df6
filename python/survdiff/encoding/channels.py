"""Where tables meet tensors: a schema's arrays as the diffusion's inputs."""

import numpy as np
import torch

from survdiff.diffusion.data import Cohort, Layout
from survdiff.encoding.schema import Schema


def layout_of(schema: Schema) -> Layout:
    outcome = {schema.outcome.time, schema.outcome.event}
    return Layout(
        numbers=len(schema.ranked),
        levels=tuple(schema.columns[sharing[0]].states for sharing in schema.stated),
        covariate_numbers=tuple(j not in outcome for j in schema.ranked),
        covariate_categories=tuple(not outcome.intersection(sharing) for sharing in schema.stated),
        causes=len(schema.outcome.causes),
    )


def rank_tensors(
    low: np.ndarray, high: np.ndarray, patients: int, device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    """A value beyond the smoothed scale takes the rank of the most extreme of `patients` values."""
    edge = 0.5 / patients
    return torch.from_numpy(low).to(device).clamp_(max=1 - edge), torch.from_numpy(high).to(device).clamp_(
        min=edge
    )


def cohort_tensors(schema: Schema, values: np.ndarray, patients: int, device: torch.device) -> Cohort:
    low, high, states = schema.encode(values)
    entry = schema.outcome.entry_of(values)
    return Cohort(
        *rank_tensors(low, high, patients, device),
        categories=torch.from_numpy(states).to(device),
        follow_up=torch.tensor(values[:, schema.outcome.time], device=device),
        cause=torch.tensor(schema.outcome.cause_of(values), device=device),
        entry=None if entry is None else torch.tensor(entry, device=device),
    )
