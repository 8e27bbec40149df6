"""End whole histories at a horizon."""

import numpy as np

from survdiff.cohort.histories import Histories
from survdiff.histories.summaries import Followed
from survdiff.sampling.censoring import censored
from survdiff.sampling.given import Given
from survdiff.sampling.keeping import carry_changes


def cut_short(given: Given, drawn: Followed, horizon: np.ndarray) -> tuple[Followed, np.ndarray]:
    """The histories up to each patient's horizon, and whether each is then possible."""
    plan, schema, marked, timeline = drawn.plan, given.schema, drawn.marked, drawn.plan.timeline
    outcome, start = timeline.outcome, marked.values[:, timeline.start]
    patients, possible = censored(schema, drawn.patients, horizon, given.columns)
    late, before = drawn.patients[:, outcome.time] > horizon, patients.copy("F")
    for resting in plan.resting:
        patients[late, resting.column] = np.nan if resting.value is None else resting.value
    carry_changes(schema, before, patients, given.columns)

    # A visit on the day itself has taken place, but an interval that starts then has not begun.
    kept = (np.less if timeline.visit is None else np.less_equal)(start, horizon[marked.owner])
    possible &= kept[marked.first]
    kept[marked.first] = True
    result = Histories(marked.values[kept], marked.totals(kept).astype(np.intp))
    values, constant = result.values, np.setdiff1d(np.arange(plan.marks.width), plan.varying)
    ended_early = drawn.stops[kept] > horizon[result.owner]
    if plan.promises.event_count is not None:
        patients[:, plan.promises.event_count] = result.totals((drawn.causes[kept] > 0) & ~ended_early)
    if plan.promises.row_count is not None:
        patients[:, plan.promises.row_count] = result.sizes
    possible &= given.is_kept(patients, np.arange(given.rows))
    values[:, constant] = patients[:, constant][result.owner]
    values[:, plan.marks.last] = result.is_last

    cut = np.flatnonzero(ended_early)
    if timeline.visit is None:
        values[cut, outcome.time], values[cut, outcome.event] = (
            horizon[result.owner[cut]],
            outcome.censored[0],
        )
    for resting in plan.resting:
        values[cut, resting.column] = np.nan if resting.value is None else resting.value
    precisions = {track.position: track.column.precision for track in plan.tracks}
    for rule in plan.rules.derivations:
        stale = np.flatnonzero(rule.broken(values) & late[result.owner])
        values[stale, rule.target] = precisions[rule.target].round(rule.derive(values[stale]))
    return Followed(plan, patients, result), possible
