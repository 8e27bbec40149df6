"""Histories as the tables that the rest of an evaluation takes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.cohort.endpoints import endpoints_of, with_endpoints
from survdiff.cohort.outcome import Outcome
from survdiff.columns.codecs import Codec
from survdiff.columns.dtypes import describe_dtype
from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.hazard_ratios import Analysis
from survdiff.evaluation.histories.reading import Cohorts
from survdiff.limits import SMALLEST_GROUP

PLACES = ("second row", "middle row", "last row")


def baselines(cohorts: Cohorts) -> Comparison:
    """Each patient's first row, with the time to the first event or else to the end of follow-up."""
    timeline, outcome = cohorts.timeline, cohorts.timeline.outcome

    def first_event(histories: Cohort) -> np.ndarray:
        event = timeline.causes(histories) > 0
        ending = (event | histories.is_last) & (histories.earlier_total(event) == 0)
        values = histories.rows[histories.first]
        for j in (outcome.time, outcome.event):
            values[:, j] = histories.rows[ending, j]
        return values

    comparison = _one_row_each(cohorts, first_event)
    if outcome.entry is not None and not comparison.real[:, outcome.entry].any():
        main = Outcome(outcome.time, outcome.event, None, outcome.censored, outcome.causes)
        further = [replace(endpoint, entry=None) for endpoint in endpoints_of(outcome)]
        return replace(comparison, outcome=with_endpoints(main, further))
    return comparison


def random_rows(cohorts: Cohorts, rng: np.random.Generator) -> Comparison:
    """One row of each patient, as written. Rows of different patients are independent."""
    real, synthetic = (
        each.rows[each.first + rng.integers(each.sizes)] for each in (cohorts.real, cohorts.written.histories)
    )
    return replace(cohorts.rows, real=real, synthetic=synthetic)


def profiles(cohorts: Cohorts) -> Comparison:
    """The first row; what varies, in the second, middle and last row; and the number of rows."""
    codecs, later = cohorts.rows.codecs, changing_columns(cohorts)
    sources = [*range(len(codecs)), *later * len(PLACES)]

    def profile(histories: Cohort) -> np.ndarray:
        first, last, values = histories.first, histories.last, histories.rows
        places = np.minimum(first + 1, last), (first + last) // 2, last
        return np.column_stack([values[first], *(values[rows][:, later] for rows in places), histories.sizes])

    added = [replace(codecs[j], json_name=f"{codecs[j].name} ({place})") for place in PLACES for j in later]
    size = Codec("number of rows", "number", describe_dtype(np.dtype(float)))
    common = {j: common_values(cohorts.real, j) for j in later if codecs[j].kind == "label"}
    return replace(
        _one_row_each(cohorts, profile),
        codecs=[*codecs, *added, size],
        common_labels=frozenset((k, code) for k, j in enumerate(sources) for code in common.get(j, ())),
    )


def changing_columns(cohorts: Cohorts) -> list[int]:
    """What a later row adds. An interval's start mostly repeats the stop before it."""
    outcome, visit = cohorts.timeline.outcome, cohorts.timeline.visit
    return [*([outcome.time, outcome.event] if visit is None else [visit]), *cohorts.varying]


def common_values(histories: Cohort, column: int) -> np.ndarray:
    """Those of five patients or more, the commonest first."""
    known = ~np.isnan(histories.rows[:, column])
    distinct, index = np.unique(histories.rows[known, column], return_inverse=True)
    pairs = np.unique(index * len(histories.sizes) + histories.owner[known])
    patients = np.bincount(pairs // len(histories.sizes))
    order = np.argsort(-patients, kind="stable")
    return distinct[order[patients[order] >= SMALLEST_GROUP]]


def transitions_of(cohorts: Cohorts) -> list[tuple[int | None, int]]:
    """(state, cause), for five real patients or more. One kind of event has one hazard, in any state."""
    real, timeline = cohorts.real, cohorts.timeline
    states, causes = timeline.states(real), timeline.causes(real)
    if len(timeline.outcome.causes) == 1:
        return [(None, 1)] * (real.patients_with(causes > 0) >= SMALLEST_GROUP)
    seen = np.unique(np.c_[states, causes][causes > 0], axis=0).tolist()
    return [(a, b) for a, b in seen if real.patients_with((states == a) & (causes == b)) >= SMALLEST_GROUP]


def transition_name(cohorts: Cohorts, state: int | None, cause: int) -> str:
    name = cohorts.rows.cause_name
    if state is None or not cohorts.timeline.states(cohorts.real).any():
        return name(cause)
    return f"{name(state) if state else 'entry'} to {name(cause)}"


def at_risk_from(cohorts: Cohorts, histories: Cohort, state: int | None) -> Cohort:
    """The intervals of the counting process that are spent in this state."""
    timeline, intervals = cohorts.timeline, cohorts.timeline.counting_process(histories)
    if state is None or timeline.visit is not None:
        return intervals
    rows = timeline.states(intervals) == state
    return Cohort(intervals.rows[rows], intervals.totals(rows).astype(np.intp))


def cox_analyses(cohorts: Cohorts) -> list[Analysis]:
    analyses, outcome = [], cohorts.timeline.counting_outcome
    for state, cause in transitions_of(cohorts):
        real, synthetic = (at_risk_from(cohorts, each, state) for each in cohorts.tables.values())
        rows = replace(cohorts.rows, outcome=outcome, real=real.rows, synthetic=synthetic.rows)
        analyses.append(
            Analysis(transition_name(cohorts, state, cause), cause, rows, real.owner, synthetic.owner)
        )
    return analyses


def _one_row_each(cohorts: Cohorts, summary: Callable[[Cohort], np.ndarray]) -> Comparison:
    holdout = None if cohorts.holdout is None else summary(cohorts.holdout)
    return replace(
        cohorts.rows, real=summary(cohorts.real), synthetic=summary(cohorts.synthetic), holdout=holdout
    )
