"""A study's linked tables, checked against its patients and turned into doubles."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survdiff.cohort import checks
from survdiff.cohort.frame import Frame, frame_of
from survdiff.cohort.roles import Roles, require_column
from survdiff.columns.codecs import Codec, infer_codec, with_numbered_dates
from survdiff.columns.identifiers import learn_identifier, warn_if_identifier
from survdiff.columns.text import check_text
from survdiff.errors import DataError, warn
from survdiff.limits import SMALLEST_GROUP
from survdiff.linked.clock import TableClock, dated_clock, skips_day_zero
from survdiff.linked.margins import count_patients
from survdiff.linked.patients import Patients, day_lengths
from survdiff.linked.table import PATIENTS, Table
from survdiff.wording import either, listing

SLACK = 1e-9  # of a time, for rounding error


class RealTable(NamedTuple):
    """In the order of patient and time. Dates and durations are in days, and study days have a day 0."""

    name: str
    frame: Frame
    values: np.ndarray
    owner: np.ndarray
    times: np.ndarray  # on the clock of follow-up; 0 without a time column
    clock: TableClock | None
    by: int | None
    study_days: list[int]


@contextmanager
def in_table(name: str) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise DataError(f"Table {name!r}: {error}") from error


def read_arguments(tables: Any, roles: Roles) -> dict[str, Table]:
    """A bare data frame is a table without roles."""
    if not isinstance(tables, Mapping) or not all(isinstance(name, str) and name for name in tables):
        raise TypeError(f"tables must be {either(python='a dict', r='a list')} with a name for each table.")
    if PATIENTS in tables:
        raise DataError(f"Table {PATIENTS!r} has the name that a draw gives to the first table. Rename it.")
    if roles.patient is None:
        raise DataError("Linked tables need a key. Name the column that identifies patients in patient.")
    if roles.visit is not None:
        raise DataError(
            f"Column {roles.visit!r} is named in visit, but beside linked tables the first table has one row "
            "a patient. Pass the visits as another linked table."
        )
    return {name: table if isinstance(table, Table) else Table(table) for name, table in tables.items()}


def read_keys(data: pd.DataFrame, key: Hashable) -> pd.Series:
    keys = _plain(data[key])
    if repeats := int(keys.dropna().duplicated().sum()):
        raise DataError(
            f"Table {PATIENTS!r}: Column {key!r} repeats in {repeats} rows, but beside linked tables the "
            "first table has one row a patient. Pass the repeated rows as another linked table."
        )
    return keys


def read_table(
    name: str,
    table: Table,
    roles: Roles,
    keys: pd.Series,
    kept: np.ndarray,
    patients: Patients,
    codecs: list[Codec],
) -> RealTable:
    """`kept` says which of `keys` are `patients`, whose columns have `codecs`."""
    data = table.frame
    checks.check_size(*data.shape)
    if data.columns.has_duplicates:
        repeated = listing(data.columns[data.columns.duplicated()].unique())
        raise DataError(f"Column {repeated} appears more than once. Rename or drop the duplicates.")
    named = {"patient": roles.patient, "time": table.time, "by": table.by}
    named = {role: column for role, column in named.items() if column is not None}
    for role, column in named.items():
        require_column(column, list(data.columns), role)
        if role != "patient" and (column in roles.identifiers or list(named.values()).count(column) > 1):
            raise DataError(f"Column {column!r} is named in {role}, and has another role too. Give it one.")
    data = data[data.notna().any(axis=1)]
    place = _places(_plain(data[roles.patient]), keys, roles.patient)
    identifiers = [learn_identifier(each, data[each]) for each in roles.identifiers if each in data]
    usable = kept[place]
    for column in {table.time, table.by} - {None}:
        if lacking := np.count_nonzero(usable & data[column].isna()):
            warn(f"Table {name!r}: Left out {lacking} rows that lack {column!r}. Fill it in to keep them.")
            usable = usable & data[column].notna().to_numpy()
    data, owner = data[usable], (np.cumsum(kept) - 1)[place[usable]]
    if (count := count_patients(owner)) < SMALLEST_GROUP:
        raise DataError(
            f"Its rows belong to {count} patients, and under {SMALLEST_GROUP} could be singled out. "
            "Leave the table out."
        )

    own = [_codec(column, series) for column, series in data.items() if column not in roles.identifiers]
    values = np.empty((len(data), len(own)), order="F")
    for j, codec in enumerate(own):
        values[:, j] = codec.encode(data[codec.name])
        checks.check_numbers(codec, values[:, j])
        if codec.name != table.time:
            warn_if_identifier(codec, values[:, j])
    values /= day_lengths(own)
    names, clock, times, study_days = [codec.name for codec in own], None, np.zeros(len(data)), []
    if table.time is not None:
        clock = _clock(names.index(table.time), own, values, owner, patients, codecs)
        times = values[:, clock.column] - clock.zero(patients)[owner]
        _check_within(table.time, times, patients.end[owner], roles, clock, codecs)
        study_days = [
            j for j, codec in enumerate(own) if codec.kind == "number" and skips_day_zero(values[:, j], times)
        ]
        values[:, study_days] += values[:, study_days] < 0
        times = values[:, clock.column] - clock.zero(patients)[owner]
    order, by = np.lexsort((times, owner)), None if table.by is None else names.index(table.by)
    frame = frame_of(data, own, identifiers)
    return RealTable(name, frame, values[order], owner[order], times[order], clock, by, study_days)


def _plain(keys: pd.Series) -> pd.Series:
    return keys.astype(object) if isinstance(keys.dtype, pd.CategoricalDtype) else keys


def _type_of(keys: pd.Series) -> str:
    inferred = pd.api.types.infer_dtype(keys.dropna())
    numeric = inferred in ("integer", "floating", "mixed-integer-float", "decimal")
    return "numbers" if numeric else "text" if inferred == "string" else f"{inferred} values"


def _places(own: pd.Series, keys: pd.Series, key: Hashable) -> np.ndarray:
    """Each row's place among the patients. No message shows a key."""
    if own.notna().any() and _type_of(own) != _type_of(keys):
        raise DataError(
            f"Column {key!r} holds {_type_of(own)} here and {_type_of(keys)} in the patients' table, so the "
            "keys are of different types. Convert one of them."
        )
    if missing := int(own.isna().sum()):
        raise DataError(f"{missing} rows have no patient: {key!r} is missing. Fill it in, or drop them.")
    known = np.flatnonzero(keys.notna())
    place = pd.Index(keys.iloc[known]).get_indexer(pd.Index(own))
    if strays := np.count_nonzero(place < 0):
        raise DataError(
            f"{strays} rows have no patient: their {key!r} is not in the patients' table. The first is row "
            f"{np.argmin(place) + 1}. Add those patients, or drop the rows."
        )
    return known[place]


def _codec(name: Hashable, series: pd.Series) -> Codec:
    codec = infer_codec(name, series)
    if codec.kind == "label":
        check_text(name, series)
        checks.check_levels(name, len(codec.labels))
    return with_numbered_dates(codec, series)


def _clock(
    column: int,
    own: list[Codec],
    values: np.ndarray,
    owner: np.ndarray,
    patients: Patients,
    codecs: list[Codec],
) -> TableClock:
    name, origins = own[column].name, [j for j, codec in enumerate(codecs) if codec.kind == "date"]
    if own[column].kind == "label":
        raise DataError(f"Column {name!r}, named in time, holds labels. Give it numbers or dates.")
    if own[column].kind != "date":
        return TableClock(column)
    if not origins:
        raise DataError(
            f"Column {name!r} holds dates, and the patients' table has no date at which follow-up starts. "
            "Add that date, or give the time since the start of follow-up."
        )
    return dated_clock(column, values[:, column], owner, patients, origins)


def _check_within(
    name: Hashable, times: np.ndarray, ends: np.ndarray, roles: Roles, clock: TableClock, codecs: list[Codec]
) -> None:
    origin = None if clock.origin is None else codecs[clock.origin].name
    if unplaced := np.count_nonzero(np.isnan(times)):
        raise DataError(
            f"{unplaced} rows belong to patients who lack {origin!r}, from which {name!r} is counted. Fill "
            "it in, or drop the rows."
        )
    if late := np.count_nonzero(times > ends + SLACK):
        units = "both have the same unit and origin" if origin is None else f"it counts days from {origin!r}"
        raise DataError(
            f"Column {name!r} is after the end of the patient's follow-up in {late} rows. Follow-up ends at "
            f"{roles.time!r}: check that {units}, or drop the later rows."
        )
