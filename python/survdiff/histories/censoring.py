"""End whole histories at a horizon."""

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.histories.plan import CoursePlan
from survdiff.histories.totals import worked_out
from survdiff.sampling.censoring import censored
from survdiff.sampling.given import Given
from survdiff.sampling.keeping import carry_changes


def cut_short(
    plan: CoursePlan, given: Given, drawn: Cohort, horizon: np.ndarray
) -> tuple[Cohort, np.ndarray]:
    """The histories up to each patient's horizon, and whether each is then possible."""
    schema, timeline = given.schema, plan.timeline
    outcome, start = timeline.outcome, drawn.rows[:, timeline.start]
    patients, possible = censored(schema, drawn.patients, horizon, given.columns)
    late, before = drawn.patients[:, outcome.time] > horizon, patients.copy("F")
    for resting in plan.resting:
        patients[late, resting.column] = np.nan if resting.value is None else resting.value
    carry_changes(schema, before, patients, given.columns)

    # A visit on the day itself has taken place, but an interval that starts then has not begun.
    kept = (np.less if timeline.visit is None else np.less_equal)(start, horizon[drawn.owner])
    possible &= kept[drawn.first]
    kept[drawn.first] = True
    result = drawn.where(kept)
    values, constant = result.rows, np.setdiff1d(np.arange(plan.added.width), plan.varying)
    ended_early = timeline.stops(drawn)[kept] > horizon[result.owner]
    if plan.known_counts.event_count is not None:
        patients[:, plan.known_counts.event_count] = result.totals(
            (timeline.causes(drawn)[kept] > 0) & ~ended_early
        )
    if plan.known_counts.row_count is not None:
        patients[:, plan.known_counts.row_count] = result.sizes
    possible &= given.is_kept(patients)
    values[:, constant] = patients[:, constant][result.owner]
    values[:, plan.added.last] = result.is_last

    cut = np.flatnonzero(ended_early)
    if timeline.visit is None:
        values[cut, outcome.time], values[cut, outcome.event] = (
            horizon[result.owner[cut]],
            outcome.censored[0],
        )
    one_way = {each.position: each for each in plan.closing if each.reachable is not None}
    for resting in plan.resting:
        j, value = resting.column, np.nan if resting.value is None else resting.value
        if process := one_way.get(j):
            # A state stays as it was at the visit, unless only last rows have it.
            ends = cut[~np.take(process.drawable, process.states_of(values[cut, j]), mode="clip")]
            values[ends, j] = np.nan_to_num(result.last_known(values[:, j])[ends], nan=value)
        else:
            values[cut, j] = value
    precisions = {process.position: process.column.precision for process in plan.processes}
    for rule in plan.rules.derivations:
        stale = np.flatnonzero(rule.broken(values) & late[result.owner])
        values[stale, rule.target] = precisions[rule.target].round(rule.derive(values[stale]))
    result, agrees = worked_out(plan, given, Cohort(values, result.sizes, patients))
    return result, possible & agrees
