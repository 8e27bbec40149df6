"""Trials as tables with the cohort's columns."""

import numpy as np
import pandas as pd

from survdiff.cohort.endpoints import apparent_endpoints, endpoint_columns
from survdiff.cohort.outcome import Outcome
from survdiff.encoding.schema import Schema
from survdiff.errors import warn
from survdiff.sampling.censoring import censored
from survdiff.sampling.checking import AFTER_CUT, warn_of_unkept
from survdiff.sampling.giving_way import give_way
from survdiff.sampling.keeping import carry_changes, first_after
from survdiff.sampling.required import check_trial
from survdiff.trials.arms import ENROLLED
from survdiff.trials.conduct import Trials
from survdiff.trials.population import Population
from survdiff.trials.protocol import Protocol

COHORT_ENROLLED = "enrolled_in_cohort"  # the new name of a cohort's own column `enrolled`


def warn_of_columns(population: Population) -> None:
    schema = population.recruiter.schema
    codecs, declared = schema.frame.codecs, endpoint_columns(schema.outcome)
    if ENROLLED in schema.frame.names:
        warn(f"The cohort's own column {ENROLLED!r} is named {COHORT_ENROLLED!r} in the trial.")
    for time, flag in apparent_endpoints(codecs, schema.outcome, population.rows[0]):
        if time not in declared and flag not in declared:
            warn(
                f"Columns {codecs[time].name!r} and {codecs[flag].name!r} look like another endpoint, and "
                "may tell of events after the trial's end. Name them in endpoints when you fit."
            )


def tables_of(
    population: Population, protocol: Protocol, trials: Trials, *, checked: bool = True
) -> list[pd.DataFrame]:
    """Rows are drawn in full and then cut, so that an interim look agrees with the final one."""
    schema, arms = population.recruiter.schema, protocol.arms
    patients, tables, finished = trials.enrolment.patients, [], []
    values = _uncut_rows(population, protocol, patients.ravel(), trials.enrolment.arm.ravel())
    for seen, rows in zip(trials, np.split(values, len(patients)), strict=True):
        rows = rows[: len(seen.arm)]
        horizon = _on_cohort_clock(schema, protocol.tested, rows, seen.horizon)
        rows, _ = censored(schema, rows, horizon, *_roles(population))
        check_trial(schema.rules.required, rows)
        table = schema.frame.restore(rows).rename(columns={ENROLLED: COHORT_ENROLLED})
        if arms.column is None:
            table[arms.name] = seen.arm.astype(np.int64)
        is_duration = schema.frame.codecs[schema.outcome.time].kind == "duration"
        table[ENROLLED] = pd.to_timedelta(seen.enrolled, "s") if is_duration else seen.enrolled
        tables.append(table)
        finished.append(rows)
    if checked:
        warn_of_unkept(schema, np.concatenate(finished), AFTER_CUT)
    return tables


def _roles(population: Population) -> tuple[set[int], set[int]]:
    """The columns that must stay, and those that tell of the outcome.

    A rule may tie a column to follow-up that the hazards took for a covariate, so only the entry and the
    treatment are fixed.
    """
    timing, outcome = population.timing, population.recruiter.schema.outcome
    return {*timing.treatment, *outcome.columns[2:]}, {*timing.later}


def _uncut_rows(
    population: Population, protocol: Protocol, patients: np.ndarray, arm: np.ndarray
) -> np.ndarray:
    """Each patient's row, followed up to the event, or else for as long as the cohort was."""
    recruiter, timing, schema = population.recruiter, population.timing, population.recruiter.schema
    drawn = np.empty((len(patients), len(schema.columns)), order="F")
    for number, rows in enumerate(population.rows):
        drawn[arm == number] = rows[patients[arm == number]]

    values = drawn.copy("F")
    leaving = population.censoring[arm, patients] if protocol.dropout is None else np.inf
    for times in population.outcomes:
        outcome, event = times.outcome, times.event[arm, patients]
        time = np.minimum(
            np.minimum(event, times.competing[arm, patients]), np.minimum(leaving, population.end)
        )
        values[:, outcome.time] = _on_cohort_clock(schema, outcome, values, time)
        as_drawn = values[:, outcome.time] == drawn[:, outcome.time]
        as_drawn &= np.isin(drawn[:, outcome.event], outcome.censored)
        censored_code = np.where(as_drawn, drawn[:, outcome.event], outcome.censored[0])
        values[:, outcome.event] = np.where(event <= time, times.code[arm, patients], censored_code)

    timed = [j for times in population.outcomes for j in times.outcome.columns]
    changed, later = (values[:, timed] != drawn[:, timed]).any(1), [j for j in timing.later if j not in timed]
    if later and changed.any():
        values[changed] = recruiter.with_later_redrawn(values[changed], later)
    if protocol.ratios is not None and timing.treatment:
        # The arm comes last, so that nothing of the cohort's own effect reaches a further endpoint.
        before = values.copy("F")
        for number, level in enumerate(protocol.arms.levels[1:], start=1):
            own = np.ix_(arm == number, timing.treatment)
            if len(timing.treatment) > 1:
                values[own] = recruiter.under(values[arm == number], timing, protocol.arms, level)[
                    :, timing.treatment
                ]
            else:
                values[own] = level
        carry_changes(schema, before, values, {*timing.baseline, *timing.treatment, *timed})
    give_way(schema, drawn, values, *_roles(population))
    return values


def _on_cohort_clock(schema: Schema, outcome: Outcome, values: np.ndarray, time: np.ndarray) -> np.ndarray:
    """With delayed entry, patients are randomised as they enter."""
    entry, j = outcome.entry_of(values), outcome.time
    time = schema.columns[j].precision.round(time if entry is None else entry + time)
    return time if entry is None else np.maximum(time, first_after(schema, j, entry))
