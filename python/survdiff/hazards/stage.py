"""The second stage of the default generator: a time and a status for each row of covariates."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from survdiff.config import Settings
from survdiff.encoding.schema import Schema
from survdiff.hazards.basis import Basis
from survdiff.hazards.clock import STILL_FOLLOWED, Clock, learn_clock
from survdiff.hazards.inputs import Inputs, later_columns
from survdiff.hazards.network import HazardNetwork, Shape
from survdiff.perturbation import perturbed_counts
from survdiff.runtime.tensors import Array, constant, takes_arrays

UNIFORMS = 3  # for each patient: when they leave, in which way, and under which of its codes


@dataclass(frozen=True)
class HazardPlan:
    """All of the stage but its weights. With delayed entry, the clock starts at entry."""

    clock: Clock
    later: list[int]
    study_end: float | None
    code_shares: list[list[float]]  # of the status codes within each way, and at the study's end
    ways: list[
        list[float]
    ]  # of leaving, by their status codes: first censoring, then each cause, then reasons
    basis: Basis | None = None  # a model of format 2 has none


class HazardStage:
    def __init__(
        self, schema: Schema, plan: HazardPlan, settings: Settings, generator: torch.Generator
    ) -> None:
        self.schema, self.plan = schema, plan
        self.earlier = earlier_columns(schema, plan)
        self.inputs = Inputs(schema, self.earlier, settings, plan.basis)
        self.network = HazardNetwork(
            shape_of(self.inputs, plan),
            settings.hazard_waves,
            settings.hazard_width * (plan.basis is None),
            generator,
        )

    @takes_arrays
    @torch.no_grad()
    def hazards(self, values: Tensor) -> Array:
        """(rows, ways of leaving, intervals)"""
        hazards = self.network(*self.inputs(values.to(self.network.baseline.device))).clamp_(min=-30).exp_()
        return hazards.mul_(constant(self.plan.clock.possible, hazards, torch.float32))

    def draw(self, values: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Times, status codes, and whether each time is within the cohort's follow-up."""
        outcome, column = self.schema.outcome, self.schema.columns[self.schema.outcome.time]
        time, way = self.plan.clock.exits(self.hazards(values), uniforms)
        entry = outcome.entry_of(values)
        time = column.precision.round(time if entry is None else entry + time)
        end = follow_up_ends(self.schema, self.plan.later, self.plan.study_end, values)
        way, time = way.masked_fill(time >= end, len(self.plan.ways)), time.fmin(end)
        status = torch.empty_like(time)
        for number, codes in enumerate([*self.plan.ways, outcome.censored]):
            edges = constant(np.cumsum(self.plan.code_shares[number])[:-1], time)
            code = constant(codes, time)[torch.searchsorted(edges, uniforms[:, 2].contiguous())]
            status = code.where(way == number, status)
        last = float(column.precision.round(np.array(column.tie_range[1])))
        # An early start must not carry a patient beyond the cohort's longest follow-up.
        stretched = (time == end) & (end > max([*column.levels, last]))
        return (
            time,
            status,
            (time >= 0) & (time <= (np.inf if entry is None else last)) & time.isfinite() & ~stretched,
        )


def earlier_columns(schema: Schema, plan: HazardPlan) -> list[int]:
    after = {schema.outcome.time, schema.outcome.event, *plan.later}
    return [j for j in range(len(schema.columns)) if j not in after]


def shape_of(inputs: Inputs, plan: HazardPlan) -> Shape:
    return Shape(inputs.features, inputs.tokens, *plan.clock.possible.shape)


@takes_arrays
def follow_up_ends(schema: Schema, later: list[int], study_end: float | None, values: Tensor) -> Array:
    """When the study stops following each patient, or NaN if it does not."""
    ends = values.new_full((len(values),), torch.nan if study_end is None else study_end)
    if (cut_off := schema.rules.cut_off) is None or not cut_off.censors or cut_off.start in later:
        return ends
    return ends.fmin(schema.columns[schema.outcome.time].precision.round(cut_off.latest(values)))


def exits_of(schema: Schema, plan: HazardPlan, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return _exits(schema, plan.ways, values, follow_up_ends(schema, plan.later, plan.study_end, values))


def _exits(
    schema: Schema, ways: list[list[float]], values: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each patient's time since entry, and way of leaving."""
    outcome, (time, cause, entry) = schema.outcome, schema.outcome.follow_up(values)
    duration = time if entry is None else schema.columns[outcome.time].precision.round(time - entry)
    way = replace(outcome, causes=ways).cause_of(values) - 1
    return duration, np.where((time >= ends * (1 - 1e-9)) & (cause == 0), STILL_FOLLOWED, way)


def plan_hazards(
    schema: Schema, values: np.ndarray, rng: np.random.Generator, totals: Iterable[int] = ()
) -> HazardPlan | None:
    """None where the times are a few codes that a delayed entry would shift, or where nobody leaves."""
    outcome, study_end = schema.outcome, schema.outcome.study_end(values)
    if outcome.entry is not None and schema.columns[outcome.time].scale is None:
        return None
    later, ways = later_columns(schema, values, totals), [outcome.censored, *outcome.causes]
    ends = follow_up_ends(schema, later, study_end, values)
    # Withdrawal and the end of a study are both censoring, but have hazards of their own.
    own = outcome.reasons(values[_exits(schema, ways, values, ends)[1] != STILL_FOLLOWED])
    ways = [[code for code in codes if code not in own] for codes in ways] + [[code] for code in own]
    duration, way = _exits(schema, ways, values, ends)
    if (way == STILL_FOLLOWED).all():
        return None
    is_event = np.array([codes[0] not in outcome.censored for codes in ways])
    clock, shares = learn_clock(duration, way, is_event, rng), []
    # Those whom the study outlasts often have a code of their own.
    for number, codes in [*enumerate(ways), (STILL_FOLLOWED, outcome.censored)]:
        counts = perturbed_counts((values[way == number, outcome.event, None] == codes).sum(0), rng) + 1e-9
        shares.append((counts / counts.sum()).tolist())
    return HazardPlan(clock, later, study_end, shares, ways)
