"""The second stage of the default generator: a time and a status for each row of covariates."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from survdiff.blur import blurred_counts
from survdiff.config import Settings
from survdiff.encoding.schema import Schema
from survdiff.hazards.clock import STILL_FOLLOWED, Clock, learn_clock
from survdiff.hazards.inputs import Inputs, later_columns
from survdiff.hazards.network import Exits, HazardNetwork, Shape, train_hazards
from survdiff.runtime.devices import torch_generator

UNIFORMS = 3  # for each patient: when they leave, in which way, and under which of its codes


@dataclass(frozen=True)
class HazardPlan:
    """All of the stage but its weights. With delayed entry, the clock starts at entry."""

    clock: Clock
    later: list[int]
    study_end: float | None
    code_shares: list[list[float]]  # of the status codes within censoring, each cause, and the study end


class HazardStage:
    def __init__(
        self, schema: Schema, plan: HazardPlan, settings: Settings, generator: torch.Generator
    ) -> None:
        self.schema, self.plan = schema, plan
        self.earlier = earlier_columns(schema, plan)
        self.inputs = Inputs(schema, self.earlier, settings)
        self.network = HazardNetwork(shape_of(self.inputs, plan), settings.hazard_width, generator)

    @torch.inference_mode()
    def hazards(self, values: np.ndarray) -> np.ndarray:
        """(rows, ways of leaving, intervals)"""
        inputs = (torch.from_numpy(part).to(self.network.baseline.device) for part in self.inputs(values))
        return self.network(*inputs).clamp(min=-30).exp().cpu().numpy() * self.plan.clock.possible

    def draw(self, values: np.ndarray, uniforms: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Times, status codes, and whether each time is within the cohort's follow-up."""
        outcome, column = self.schema.outcome, self.schema.columns[self.schema.outcome.time]
        time, way = exits(self.plan.clock, self.hazards(values), uniforms)
        entry = outcome.entry_of(values)
        time = column.precision.round(time if entry is None else entry + time)
        end = follow_up_ends(self.schema, self.plan.later, self.plan.study_end, values)
        way[time >= end] = len(outcome.causes) + 1
        time = np.fmin(time, end)
        status = np.empty(len(values))
        for number, codes in enumerate([outcome.censored, *outcome.causes, outcome.censored]):
            position = np.searchsorted(
                np.cumsum(self.plan.code_shares[number])[:-1], uniforms[way == number, 2]
            )
            status[way == number] = np.array(codes)[position]
        latest = np.inf if entry is None else column.precision.round(np.array(column.tie_range[1]))
        # An early start must not carry a patient beyond the cohort's longest follow-up.
        longest = max([*column.levels, float(column.precision.round(np.array(column.tie_range[1])))])
        stretched = (time == end) & (end > longest)
        return time, status, (time >= 0) & (time <= latest) & np.isfinite(time) & ~stretched


def exits(clock: Clock, hazards: np.ndarray, uniforms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Invert each row's cumulative hazard. A patient who outlasts the clock has an infinite time."""
    rows, total = np.arange(len(hazards)), hazards.sum(1, dtype=float)
    cumulative = np.cumsum(total * np.diff(clock.edges), 1)
    threshold = -np.log1p(-uniforms[:, 0])
    interval = (cumulative[:, :-1] < threshold[:, None]).sum(1)
    before = np.where(interval > 0, cumulative[rows, interval - 1], 0)
    reading = clock.edges[interval] + (threshold - before) / total[rows, interval]
    running = hazards[rows, :, interval].cumsum(1)
    way = (running[:, :-1] <= running[:, -1:] * uniforms[:, 1:2].clip(max=1 - 1e-6)).sum(1)
    return np.where(threshold > cumulative[:, -1], np.inf, clock.time_at(reading, interval, way)), way


def earlier_columns(schema: Schema, plan: HazardPlan) -> list[int]:
    after = {schema.outcome.time, schema.outcome.event, *plan.later}
    return [j for j in range(len(schema.columns)) if j not in after]


def shape_of(inputs: Inputs, plan: HazardPlan) -> Shape:
    return Shape(inputs.features, inputs.tokens, *plan.clock.possible.shape)


def follow_up_ends(
    schema: Schema, later: list[int], study_end: float | None, values: np.ndarray
) -> np.ndarray:
    """When the study stops following each patient, or NaN if it does not."""
    ends, cut_off = np.full(len(values), np.nan if study_end is None else study_end), schema.rules.cut_off
    if cut_off is None or not cut_off.censors or cut_off.start in later:
        return ends
    return np.fmin(ends, schema.columns[schema.outcome.time].precision.round(cut_off.latest(values)))


def _exits_of(schema: Schema, values: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    time, cause, entry = schema.outcome.follow_up(values)
    duration = time if entry is None else schema.columns[schema.outcome.time].precision.round(time - entry)
    return duration, np.where((time >= ends * (1 - 1e-9)) & (cause == 0), STILL_FOLLOWED, cause)


def plan_hazards(schema: Schema, values: np.ndarray, rng: np.random.Generator) -> HazardPlan | None:
    """None where the times are a few codes that a delayed entry would shift, or where nobody leaves."""
    outcome, study_end = schema.outcome, schema.outcome.study_end(values)
    if outcome.entry is not None and schema.columns[outcome.time].scale is None:
        return None
    later = later_columns(schema, values)
    duration, way = _exits_of(schema, values, follow_up_ends(schema, later, study_end, values))
    if (way == STILL_FOLLOWED).all():
        return None
    clock, shares = learn_clock(duration, way, len(outcome.causes), rng), []
    # Those whom the study outlasts often have a code of their own.
    for number, codes in [
        *enumerate([outcome.censored, *outcome.causes]),
        (STILL_FOLLOWED, outcome.censored),
    ]:
        counts = blurred_counts((values[way == number, outcome.event, None] == codes).sum(0), rng) + 1e-9
        shares.append((counts / counts.sum()).tolist())
    return HazardPlan(clock, later, study_end, shares)


def fit_hazards(
    schema: Schema,
    plan: HazardPlan,
    values: np.ndarray,
    settings: Settings,
    device: torch.device,
    rng: np.random.Generator,
    report: Callable[[int, int], object],
) -> tuple[HazardStage, torch.Tensor]:
    """The trained stage, and its loss at each step."""
    stage, clock = HazardStage(schema, plan, settings, torch_generator(rng, torch.device("cpu"))), plan.clock
    stage.network.to(device)
    duration, cause = _exits_of(schema, values, follow_up_ends(schema, plan.later, plan.study_end, values))
    interval, reading = clock.read(duration, cause, schema.columns[schema.outcome.time].precision.step, rng)
    cell = np.where(cause == STILL_FOLLOWED, -1, cause * clock.possible.shape[1] + interval)
    arrays = [
        *stage.inputs(values),
        reading.astype(np.float32),
        cell,
        clock.edges.astype(np.float32),
        clock.possible,
    ]
    *rows, edges, possible = (torch.from_numpy(array).to(device) for array in arrays)
    losses = train_hazards(
        stage.network, Exits(*rows), edges, possible, settings, torch_generator(rng, device), report
    )
    return stage, losses
