"""Keep the cohort's rules while rows are changed, and violate a rule as often as real rows do."""

from collections.abc import Sequence, Set

import numpy as np
import torch
from torch import Tensor

from survdiff.cohort.endpoints import endpoints_of
from survdiff.encoding.schema import Schema
from survdiff.rules.derivations import Formula
from survdiff.rules.exclusions import excluded
from survdiff.rules.regions import Region
from survdiff.rules.rule import Rule
from survdiff.runtime.tensors import (
    Array,
    among,
    takes_arrays,
    tensor,
    trues,
)


def binding(schema: Schema, fixed: Set[int]) -> list[Rule]:
    """A rule among given columns alone is the user's to keep."""
    return [rule for rule in schema.rules.all if not set(rule.columns) <= fixed]


@takes_arrays
def breaks_any(rules: Sequence[Rule], values: Tensor, before: Tensor | None = None) -> Array:
    """With `before`, only a rule that held there counts."""
    broken = ~trues(values)
    for rule in rules:
        broken |= rule.broken(values) if before is None else rule.broken(values) & ~rule.broken(before)
    return broken


def leaves_its_range(schema: Schema, values: Tensor, fixed: Set[int]) -> Tensor:
    """Whether a number that was worked out lies beyond the ends of its own scale."""
    beyond = ~trues(values)
    for j in {rule.target for rule in schema.rules.derivations} - fixed:
        column = schema.columns[j]
        if column.scale is not None:
            low, high = column.precision.round(np.array(column.tie_range)).tolist()
            beyond |= ((values[:, j] < low) | (values[:, j] > high)) & ~among(values[:, j], column.levels)
    return beyond


@takes_arrays
def carry_changes(schema: Schema, before: Tensor, values: Tensor, fixed: Set[int]) -> Array:
    """Work out again, in place, whatever follows from a value that has changed. Returns the possible rows."""
    possible = trues(values)
    for rule in schema.rules.derivations:
        sources = rule.columns[:-1]
        changed = ((values[:, sources] - before[:, sources]).abs() > 0).any(1)
        if rule.target not in fixed and changed.any():
            possible &= schema.overwrite(values, rule.target, rule.derive(values), changed)
    return possible


def work_backwards(schema: Schema, values: Tensor, fixed: Set[int]) -> Tensor:
    """Where a result is settled, set one of its sources to suit it, in place. Returns the possible rows."""
    rules, outcome, possible = schema.rules, schema.outcome, trues(values)
    taken = {*fixed, *(rule.target for rule in rules.derivations)}
    for rule in rules.derivations:
        free = [j for j in rule.columns if j not in taken and schema.columns[j].scale is not None]
        if isinstance(rule, Formula) and rule.target in fixed and free:
            # The most finely recorded source can come closest.
            weight = dict(zip(rule.sources, np.abs(rule.weights), strict=True))
            j = min(free, key=lambda j: (j in outcome.columns, weight[j] * schema.columns[j].precision.step))
            possible &= schema.overwrite(values, j, rule.solve(values, j), rule.broken(values))
            taken |= set(rule.columns)
    if (cut_off := rules.cut_off) is not None and cut_off.censors_alone:
        astray = (outcome.cause_of(values) == 0) & cut_off.broken(values)
        options = {
            outcome.time: cut_off.latest(values),
            cut_off.start: cut_off.limit - cut_off.unit * values[:, outcome.time],
        }
        for j in [j for j in options if j not in taken][:1]:
            possible &= schema.overwrite(values, j, options[j], astray)
    return possible


@takes_arrays
def mend(schema: Schema, regions: Sequence[Region], values: Tensor, fixed: Set[int]) -> Array:
    """Move rows out of the regions that have a way out, in place. Returns the possible rows."""
    possible, mendable = trues(values), [each for each in regions if each.mended not in {None, *fixed}]
    before = values.clone() if mendable else values
    for region in mendable:
        inside, wanted = region.broken(values), region.way_out(values)
        possible &= schema.overwrite(values, region.mended, wanted, inside)
        values[:, region.mended].masked_fill_(inside & wanted.isnan(), torch.nan)
    return possible & carry_changes(schema, before, values, fixed) if mendable else possible


@takes_arrays
def after_entry(schema: Schema, values: Tensor, fixed: Set[int]) -> Array:
    """Move an endpoint that falls on entry to the next step, in place. Returns the possible rows."""
    entry, possible = schema.outcome.entry_of(values), trues(values)
    for j in [] if entry is None else [each.time for each in endpoints_of(schema.outcome)]:
        if j not in fixed:
            values[:, j] = first_after(schema, j, entry).where(values[:, j] == entry, values[:, j])
        if not {j, schema.outcome.entry} <= fixed:
            possible &= values[:, j] != entry
    return possible


@takes_arrays
def first_after(schema: Schema, j: int, entry: Tensor) -> Array:
    """The first value of a time column at which a patient has been at risk."""
    precision = schema.columns[j].precision
    nearest = precision.round(entry)
    following = precision.round(2 * precision.cell(nearest)[1] - nearest)
    return nearest.where(nearest > entry, following.fmax(entry.nextafter(entry + 1)))


def with_violations(schema: Schema, values: Tensor, fixed: Set[int], rng: np.random.Generator) -> Tensor:
    """A violation is another row's value, where that breaks the one rule and no other."""
    for rule in schema.rules.all:
        j = rule.columns[-1]
        if not rule.violation_rate or j in fixed or j in schema.outcome.columns:
            continue
        changed = values.clone()
        changed[:, j] = values[tensor(rng.permutation(len(values)), values.device), j]
        others = [other for other in schema.rules.all if other is not rule and j in other.columns]
        suited = rule.broken(changed) & ~breaks_any(others, changed, values)
        suited &= ~excluded(schema.states_of(changed), schema.exclusions)
        for pair in schema.ordering.pairs:
            if pair not in schema.ordering.found:
                suited &= ~schema.ordering.broken(changed, pair)
        chosen = suited & (
            tensor(rng.random(len(values)), values.device) * suited.double().mean() < rule.violation_rate
        )
        changed[:, j] = changed[:, j].where(chosen, values[:, j])
        values = changed
    return values
