"""What each part of an evaluation reads of a cohort. With one row a patient, that is always the row."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.cohort.endpoints import endpoints_of, with_endpoints
from survdiff.cohort.outcome import Outcome
from survdiff.cohort.views import View
from survdiff.columns.codecs import Codec
from survdiff.columns.dtypes import describe_dtype
from survdiff.evaluation.comparison import Cohorts, Comparison
from survdiff.limits import SMALLEST_GROUP

PLACES = ("second row", "middle row", "last row")


class Transition(NamedTuple):
    """One kind of event, with the rows of each table that are at risk of it."""

    name: str
    cause: int
    outcome: Outcome
    tables: dict[str, Cohort]
    real_cluster: np.ndarray | None = None  # by patient
    synthetic_cluster: np.ndarray | None = None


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
    if not cohorts.is_flat and outcome.entry is not None and not comparison.real[:, outcome.entry].any():
        further = [replace(endpoint, entry=None) for endpoint in endpoints_of(comparison.outcome)]
        return replace(comparison, outcome=with_endpoints(replace(outcome, entry=None), further))
    return comparison


def random_rows(cohorts: Cohorts, rng: np.random.Generator) -> Comparison:
    """One row of each patient, as written. Rows of different patients are independent."""
    real, synthetic = (
        each.rows[each.first + rng.integers(each.sizes)] for each in (cohorts.real, cohorts.written.cohort)
    )
    return replace(cohorts.rows, real=real, synthetic=synthetic)


def profiles(cohorts: Cohorts) -> Comparison:
    """The first row; what varies, in the second, middle and last row; and the number of rows."""
    if cohorts.is_flat:
        return baselines(cohorts)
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


def causes(comparison: Comparison, *clusters: np.ndarray | None) -> list[Transition]:
    """The transitions of a table with one row a patient. `clusters` are the real and the synthetic ones."""
    outcome, tables = (
        comparison.outcome,
        {name: Cohort.flat(rows) for name, rows in comparison.tables.items()},
    )
    return [
        Transition(comparison.cause_name(k), k, outcome, tables, *clusters)
        for k in range(1, len(outcome.causes) + 1)
    ]


def transitions(cohorts: Cohorts) -> list[Transition]:
    """Of histories, those that five real patients make. One kind of event has one hazard, in any state."""
    if cohorts.is_flat:
        return causes(cohorts.rows, *cohorts.clusters)
    real, timeline, name = cohorts.real, cohorts.timeline, cohorts.rows.cause_name
    states, endings, found = timeline.states(real), timeline.causes(real), []
    if len(timeline.outcome.causes) == 1:
        states = np.zeros_like(states)
    for state, cause in np.unique(np.c_[states, endings][endings > 0], axis=0).tolist():
        if real.patients_with((states == state) & (endings == cause)) >= SMALLEST_GROUP:
            spent_in = None if len(timeline.outcome.causes) == 1 else state
            view = View(timeline.counting_outcome, timeline=timeline, state=spent_in)
            origin = f"{name(state) if state else 'entry'} to " if states.any() else ""
            tables = {source: view.of(each) for source, each in cohorts.tables.items()}
            found.append(Transition(origin + name(cause), cause, view.outcome, tables))
    return found


def _one_row_each(cohorts: Cohorts, summary: Callable[[Cohort], np.ndarray]) -> Comparison:
    holdout = None if cohorts.holdout is None else summary(cohorts.holdout)
    return replace(
        cohorts.rows, real=summary(cohorts.real), synthetic=summary(cohorts.synthetic), holdout=holdout
    )
