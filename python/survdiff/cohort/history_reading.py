"""A checked table with several rows a patient."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from survdiff.cohort import checks
from survdiff.cohort.cohort import Cohort, differs
from survdiff.cohort.faults import Faults
from survdiff.cohort.frame import Frame, frame_of
from survdiff.cohort.outcome import Outcome, censored_codes, event_codes
from survdiff.cohort.reading import read_columns
from survdiff.cohort.roles import Roles
from survdiff.cohort.timeline import Timeline
from survdiff.columns.codecs import Codec
from survdiff.columns.identifiers import learn_identifier, warn_if_identifier
from survdiff.columns.missing_codes import warn_of_codes
from survdiff.errors import DataError, warn
from survdiff.limits import MOST_ROWS_A_PATIENT
from survdiff.survival.follow_up import ROUNDING_ERROR
from survdiff.wording import argument, either, listing

PAIRED = (
    "For paired outcomes, such as two eyes, give each patient one row with a time and a status for each "
    "side, and name the second pair in endpoints."
)


class HistoryTable(NamedTuple):
    frame: Frame
    timeline: Timeline
    histories: Cohort
    row_identifiers: list[int]  # positions among the frame's identifiers of those that vary within a patient


def read_histories(data: pd.DataFrame, roles: Roles) -> HistoryTable:
    """Rows may come in any order. The user's table is left as it was."""
    checks.check_table(data, roles)
    identifiers = [learn_identifier(name, data[name]) for name in roles.identifiers]
    data, owner = _with_patients(data, roles)
    sizes = np.bincount(owner)
    _check_sizes(sizes, roles)

    codecs, values = read_columns(data, roles)
    timeline = _timeline(codecs, values, roles)
    histories = Cohort(np.asfortranarray(values[np.lexsort((values[:, timeline.start], owner))]), sizes)
    if timeline.visit is None:
        _chain_intervals(histories, timeline, codecs)
    else:
        _check_visits(histories, timeline, codecs)

    for j, codec in enumerate(codecs):
        if j not in (*timeline.outcome.columns, timeline.visit):
            warn_if_identifier(codec, histories.rows[histories.first, j])
        if j != timeline.outcome.event:
            warn_of_codes(codec, histories.rows[:, j])
    by_row = [k for k, name in enumerate(roles.identifiers) if data[name].groupby(owner).nunique().max() > 1]
    return HistoryTable(frame_of(data, codecs, identifiers), timeline, histories, by_row)


def is_blank(column: pd.Series) -> np.ndarray:
    codes, seen = pd.factorize(column)
    return np.array([*(isinstance(value, str) and not value.strip() for value in seen), True])[codes]


def _with_patients(data: pd.DataFrame, roles: Roles) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows of patients who have an outcome, and each row's patient."""
    nameless = is_blank(data[roles.patient])
    if nameless.any():
        filled = ~np.all([is_blank(column) for _, column in data[nameless].items()], axis=0)
        if filled.any():
            raise DataError(
                f"Column {roles.patient!r} is missing in {filled.sum()} rows, so they belong to no patient. "
                "Repeat the identifier in each of a patient's rows."
            )
        data = data[~nameless]
    owner = _patient_numbers(roles.patient, data[roles.patient])
    blank = {name: is_blank(data[name]) for name in roles.outcome}
    lacking = np.any(list(blank.values()), axis=0)
    unfollowed = np.bincount(owner, ~lacking) == 0
    if roles.visit is not None:
        blank[roles.visit] = is_blank(data[roles.visit])
    faults = Faults()
    faults.messages = [
        f"Column {name!r} is missing in {count} rows of patients who have an outcome. Fill it in for every "
        "row, or leave those rows out."
        for name, gaps in blank.items()
        if (count := np.count_nonzero(gaps & ~unfollowed[owner]))
    ]
    faults.refuse()
    if not unfollowed.any():
        return data, owner
    warn(
        f"Left out {unfollowed.sum()} of {len(unfollowed)} patients, who lack one of "
        f"{listing(roles.outcome)} in every row. Fill in the outcome to keep a patient."
    )
    return data[~lacking], np.unique(owner[~lacking], return_inverse=True)[1]


def _patient_numbers(name: Hashable, column: pd.Series) -> np.ndarray:
    """In the order of the identifiers, so that the order of the rows changes nothing."""
    codes, seen = pd.factorize(column)
    spelled = pd.Series(seen.astype(str))
    if variants := int(spelled.str.strip().str.casefold().duplicated().sum()):
        raise DataError(
            f"Column {name!r} has {variants} identifiers that differ from another only in letter case, "
            "spaces or type. Spell each patient's in one way, or number the patients."
        )
    return np.argsort(np.argsort(spelled.to_numpy(str)))[codes]


def _check_sizes(sizes: np.ndarray, roles: Roles) -> None:
    checks.check_patients(len(sizes))
    if sizes.max() == 1:
        raise DataError(
            f"Column {roles.patient!r}, named in patient, differs in all {len(sizes)} rows, so each patient "
            f"has one row. Pass {argument('ids', roles.patient)} instead."
        )
    if roles.entry is None and roles.visit is None:
        intervals = either(python="name its start in entry", r="write Surv(start, stop, status)")
        raise DataError(
            f"Column {roles.patient!r} repeats for {np.count_nonzero(sizes > 1)} patients, but nothing puts "
            f"their rows in order. If each row is an interval, {intervals}; if it is a visit, name its time "
            f"in visit. {PAIRED}"
        )
    if sizes.max() > MOST_ROWS_A_PATIENT:
        raise DataError(
            f"Column {roles.patient!r} has {np.count_nonzero(sizes > MOST_ROWS_A_PATIENT)} patients with "
            f"more than the limit of {MOST_ROWS_A_PATIENT} rows, and one with {sizes.max():,}. Keep fewer "
            "rows, such as one a week."
        )


def _timeline(codecs: list[Codec], values: np.ndarray, roles: Roles) -> Timeline:
    names = [codec.name for codec in codecs]
    time, event = names.index(roles.time), names.index(roles.event)
    entry, visit = (None if name is None else names.index(name) for name in (roles.entry, roles.visit))
    if visit is not None and codecs[visit].kind != codecs[time].kind:
        raise DataError(
            f"Column {roles.visit!r} must be on the time scale of {roles.time!r}, but holds "
            f"{codecs[visit].kind}s in its {len(values)} rows. Give each visit's time since follow-up began."
        )
    seen = np.unique(values[:, event]).tolist()
    censored = censored_codes(codecs[event], seen, roles.censored)
    causes = event_codes(codecs[event], seen, censored, roles.merge_causes)
    return Timeline(Outcome(time, event, entry, censored, causes), visit)


def _chain_intervals(histories: Cohort, timeline: Timeline, codecs: list[Codec]) -> None:
    """A start that misses the stop before it by rounding error is set to that stop, in place."""
    later, start = np.flatnonzero(histories.number > 0), histories.rows[:, timeline.start]
    before = histories.rows[later - 1, timeline.outcome.time]
    start[later] = np.where(np.isclose(start[later], before, ROUNDING_ERROR, 0), before, start[later])
    if len(overlaps := later[start[later] < before]):
        same_start = np.mean(start[overlaps] == start[overlaps - 1]) > 0.5
        raise DataError(
            f"Column {codecs[timeline.start].name!r} starts before the patient's previous interval stops in "
            f"{len(overlaps)} rows, of {len(np.unique(histories.owner[overlaps]))} patients. Make the "
            "intervals follow one another on one time scale, as tmerge does, with one status for all kinds "
            "of event." + f" {PAIRED}" * bool(same_start)
        )


def _check_visits(histories: Cohort, timeline: Timeline, codecs: list[Codec]) -> None:
    values, later, faults = histories.rows, np.flatnonzero(histories.number > 0), Faults()
    day, time = values[:, timeline.start], values[:, timeline.outcome.time]
    name, time_name = codecs[timeline.start].name, codecs[timeline.outcome.time].name
    for j in timeline.outcome.columns:
        if len(changes := later[differs(values[later, j], values[later - 1, j])]):
            faults.messages.append(
                f"Column {codecs[j].name!r} varies within {len(np.unique(histories.owner[changes]))} "
                "patients. With visit, repeat the patient's final outcome in every row. If each row is an "
                "interval with its own status, leave visit out."
            )
    close = np.isclose(day, time, ROUNDING_ERROR, 0)
    day[close] = time[close]
    if not faults.messages and (late := day > time).any():
        faults.messages.append(
            f"Column {name!r} is after {time_name!r}, the end of follow-up, in {late.sum()} rows. Put both "
            "in one unit, correct the times, or leave those visits out."
        )
    if repeats := np.count_nonzero(day[later] == day[later - 1]):
        faults.messages.append(
            f"Column {name!r} repeats within a patient in {repeats} rows. Keep one row for each visit, with "
            "a column for each measurement."
        )
    faults.refuse()
