"""The trained stage that turns patients into histories."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from survdiff.config import Settings
from survdiff.encoding.schema import Schema
from survdiff.histories.inputs import RowInputs
from survdiff.histories.networks import NEVER, StopNetwork, ValueNetwork
from survdiff.histories.plan import CoursePlan
from survdiff.histories.schedule import Cells


class Course(nn.Module):
    """It stays on the CPU: its many small steps would only wait for a GPU."""

    def __init__(
        self, schema: Schema, plan: CoursePlan, settings: Settings, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.plan, self.inputs = plan, RowInputs(schema, plan, settings)
        self.states = max((process.column.states for process in plan.processes), default=1)
        of_values, of_stops = (torch.from_numpy(prior) for prior in self.inputs.priors())
        self.values = ValueNetwork(of_values, self.states, plan.settings, generator)
        schedule = plan.schedule
        self.stops = StopNetwork(
            of_stops, len(schedule.gaps) - 1, len(schedule.remaining) + 1, plan.settings, generator
        )


def fewest_course_weights(plan: CoursePlan) -> int:
    """A lower bound that allocates nothing, by which a file's claims are checked."""
    states = max((process.column.states for process in plan.processes), default=0)
    return len(plan.processes) * states * sum(process.width for process in plan.processes)


class StopOptions(NamedTuple):
    """Arrays of (rows, cells), as the network of stops takes them."""

    log_mass: np.ndarray
    gap_band: np.ndarray
    remaining_band: np.ndarray


def stop_options(cells: Cells, smallest_mass: float) -> StopOptions:
    mass = np.diff(cells.ranks)
    log_mass = np.where(mass > smallest_mass, np.log(mass.clip(smallest_mass)), NEVER)
    return StopOptions(log_mass.astype(np.float32), cells.gap_band, cells.remaining_band)
