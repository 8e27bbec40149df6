"""Where tables meet tensors: a schema's arrays as the diffusion's inputs."""

import numpy as np
import torch
from torch import Tensor

from survdiff.diffusion.data import Layout, TrainingRows
from survdiff.encoding.schema import Channels, Schema
from survdiff.runtime.tensors import tensor


def layout_of(schema: Schema) -> Layout:
    outcome = {schema.outcome.time, schema.outcome.event}
    return Layout(
        numbers=len(schema.ranked),
        levels=tuple(schema.columns[sharing[0]].states for sharing in schema.stated),
        covariate_numbers=tuple(j not in outcome for j in schema.ranked),
        covariate_categories=tuple(not outcome.intersection(sharing) for sharing in schema.stated),
        causes=len(schema.outcome.causes),
    )


def within_cohort(channels: Channels, patients: int) -> tuple[Tensor, Tensor]:
    """A value beyond the smoothed scale takes the rank of the most extreme of `patients` values."""
    edge = 0.5 / patients
    return channels.rank_low.clamp_(max=1 - edge), channels.rank_high.clamp_(min=edge)


def training_rows(schema: Schema, values: np.ndarray, patients: int, device: torch.device) -> TrainingRows:
    rows = tensor(values, device)
    channels, (time, cause, entry) = schema.encode(rows), schema.outcome.follow_up(rows)
    return TrainingRows(
        *within_cohort(channels, patients), channels.states.int(), time.contiguous(), cause, entry
    )
