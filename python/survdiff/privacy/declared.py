"""A cohort under a declaration. The schema owes nothing to the rows, and each row is read on its own."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from survdiff.cohort import checks
from survdiff.cohort.frame import frame_of
from survdiff.cohort.outcome import Outcome, censored_codes, event_codes
from survdiff.cohort.roles import Roles
from survdiff.columns.codecs import Codec
from survdiff.columns.identifiers import Identifier, check_one_row_each
from survdiff.columns.labels import spelling
from survdiff.columns.scalars import to_json
from survdiff.encoding.column import Column
from survdiff.encoding.schema import Schema
from survdiff.errors import DataError, warn
from survdiff.limits import MOST_LEVELS_IN_ALL, SMALLEST_COHORT
from survdiff.privacy.cells import STRAY, read_levels, read_measures
from survdiff.privacy.domains import Domain
from survdiff.rules.ordering import build_ordering
from survdiff.wording import either, listing, literal

_NEVER_MISSING = {"Int64": "int64", "boolean": "bool"}


def declared_schema(data: pd.DataFrame, roles: Roles, domains: dict[Hashable, Domain]) -> Schema:
    """Of `data`, only the names of the columns reach the result."""
    checks.check_table(data, roles)
    names = [name for name in data.columns if name not in roles.ids]
    if undeclared := [name for name in names if name not in domains]:
        raise DataError(
            f"Column {listing(undeclared)} is not declared. Give its bounds or levels in the privacy "
            "declaration, name it in ids, or leave it out."
        )
    codecs = [domains[name].codec for name in names]
    for j in map(names.index, roles.outcome):
        if not codecs[j].categorical and (narrow := _NEVER_MISSING.get(codecs[j].dtype.get("name", ""))):
            codecs[j] = replace(codecs[j], dtype={"name": narrow})
    checks.check_levels(names[-1], sum(len(domains[name].codes) for name in names), MOST_LEVELS_IN_ALL)

    outcome = _declared_outcome(names, domains, roles, data[roles.event].dtype)
    columns = [domains[name].column(may_be_missing=name not in roles.outcome) for name in names]
    channels = iter(range(len(columns)))
    ids = [
        Identifier(to_json(name), {"name": "object"}, prefix="synthetic-")
        for name in dict.fromkeys(roles.ids)
    ]
    time = columns[outcome.time]
    return Schema(
        frame_of(data, codecs, ids),
        outcome,
        build_ordering(codecs, outcome, roles),
        columns,
        state_channel=[next(channels) if column.states > 1 else None for column in columns],
        exclusions=[],
        time_by_cause=[] if time.scale is None else [time] * (len(outcome.causes) + 1),
    )


def _declared_outcome(
    names: list[Hashable], domains: dict[Hashable, Domain], roles: Roles, dtype: object
) -> Outcome:
    status, time = domains[roles.event], domains[roles.time]
    if status.bounded or len(status.codes) < 2:
        raise DataError(
            f"Column {roles.event!r} is the status. Declare its levels, for censoring and for events."
        )
    for name in [roles.time, *roles.outcome[2:]]:
        if domains[name].codec.kind not in ("number", "duration") or domains[name].codes[0] < 0:
            raise DataError(f"Column {name!r} is a length of follow-up. Declare bounds from zero up for it.")
    if roles.entry is not None and domains[roles.entry].codes[0] >= time.codes[-1]:
        raise DataError(f"Column {roles.entry!r} is declared to start after {roles.time!r} ends. Lower it.")
    # The first declared level means censored only if a categorical column agrees. If not, the user says.
    agreed = isinstance(dtype, pd.CategoricalDtype) and list(dtype.categories[:1]) == status.codec.labels[:1]
    reading = replace(status.codec, categorical=status.codec.categorical and agreed)
    censored = censored_codes(reading, status.codes, roles.censored)
    if roles.censored is None and isinstance(dtype, pd.CategoricalDtype):
        first, read = dtype.categories[0], status.codec.show(censored[0])
        if spelling(first) != spelling(read):
            raise DataError(
                f"Column {roles.event!r} has {literal(first)} as its first level, but its declared levels "
                f"make {literal(read)} the censored value. Say which it is with "
                + either(python="censored.", r="a comparison in Surv().")
            )
    causes = event_codes(status.codec, status.codes, censored, roles.merge_causes)
    positions = [names.index(name) for name in roles.outcome]
    return Outcome(
        positions[0], positions[1], positions[2] if roles.entry is not None else None, censored, causes
    )


def read_declared(data: pd.DataFrame, roles: Roles, schema: Schema) -> np.ndarray:
    """The matrix of values. What a row becomes depends on that row alone; the warnings count real rows."""
    data = checks.with_outcome(data, roles)
    check_one_row_each(data, roles.ids)
    values = np.empty((len(data), len(schema.columns)), order="F")
    for j, (codec, column) in enumerate(zip(schema.frame.codecs, schema.columns, strict=True)):
        fate = "Their rows were left out" if j in schema.outcome.columns else "They were made missing"
        read = _levels if column.scale is None else _measures
        values[:, j] = read(data[codec.name], codec, column, fate)
    return values[~np.isnan(values[:, schema.outcome.columns]).any(axis=1)]


def _measures(series: pd.Series, codec: Codec, column: Column, fate: str) -> np.ndarray:
    raw, stray = read_measures(series, codec)
    if stray.any():
        examples = listing(dict.fromkeys(map(str, series[stray])), 3)
        problem = f"Column {codec.name!r} holds {codec.kind}s, but has the values {examples}."
        if stray.sum() >= SMALLEST_COHORT and np.isnan(raw).all():
            raise DataError(f"{problem} Convert the column, or declare its levels.")
        warn(f"{problem} {fate}. Correct them.")
    if beyond := int(((raw < column.allowed[0]) | (raw > column.allowed[1])).sum()):
        warn(f"Column {codec.name!r} has {beyond} values beyond its bounds. They were clipped.")
    return column.precision.round(raw.clip(*column.allowed))


def _levels(series: pd.Series, codec: Codec, column: Column, fate: str) -> np.ndarray:
    known = [codec.show(code) for code in column.levels]
    found = read_levels(series, known)
    if (stray := found == STRAY).any():
        examples = listing({str(cell): cell for cell in series[stray].tolist()}.values(), 3)
        warn(
            f"Column {codec.name!r} has the undeclared values {examples}, beside the levels "
            f"{listing(known, 5)}. {fate}. Declare them, or recode the column."
        )
    return np.array([*column.levels, np.nan])[np.nan_to_num(found, nan=STRAY).astype(int)]
