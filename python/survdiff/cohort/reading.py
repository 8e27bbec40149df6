"""A checked cohort as one matrix of doubles."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from survdiff.cohort import checks
from survdiff.cohort.faults import Faults
from survdiff.cohort.frame import Frame, frame_of
from survdiff.cohort.outcome import (
    Outcome,
    censored_codes,
    check_entry,
    check_times,
    check_unchained,
    event_codes,
    learn_outcome,
)
from survdiff.cohort.roles import Roles
from survdiff.columns.codecs import Codec, infer_codec, with_numbered_dates
from survdiff.columns.identifiers import (
    check_one_row_each,
    learn_identifier,
    warn_if_identifier,
    warn_if_repeated_identifier,
)
from survdiff.columns.missing_codes import warn_of_codes
from survdiff.columns.text import check_text
from survdiff.limits import MOST_LEVELS_IN_ALL


def read_cohort(data: pd.DataFrame, roles: Roles) -> tuple[Frame, Outcome, np.ndarray]:
    """Run every check on the user's table, which is left as it was."""
    checks.check_table(data, roles)
    identifiers = [learn_identifier(name, data[name]) for name in roles.identifiers]
    data = checks.with_outcome(data, roles)
    checks.check_patients(len(data))

    codecs, values = read_columns(data, roles)
    for j, codec in enumerate(codecs):
        if codec.name not in roles.outcome and not any(codec.name in pair for pair in roles.order):
            warn_if_identifier(codec, values[:, j])
            warn_if_repeated_identifier(codec, values[:, j])
        if codec.name != roles.event:
            warn_of_codes(codec, values[:, j])
    return frame_of(data, codecs, identifiers), learn_outcome(values, codecs, roles), values


def read_columns(data: pd.DataFrame, roles: Roles) -> tuple[list[Codec], np.ndarray]:
    """One error lists all faulty columns."""
    faults = Faults()
    codecs, values = sound_columns(data, roles, faults)
    if faults.messages:
        with faults.noted():
            _check_status(codecs, values, roles)
    faults.refuse()
    return codecs, values


def sound_columns(data: pd.DataFrame, roles: Roles, faults: Faults) -> tuple[list[Codec], np.ndarray]:
    """Each of the others leaves a fault."""
    if roles.patient is None:
        with faults.noted():
            check_one_row_each(data, roles.ids, roles.cluster)
    inferred, levels = {}, 0
    columns = {name: series for name, series in data.items() if name not in roles.identifiers}
    for name, series in columns.items():
        with faults.noted():
            codec = _checked_codec(name, series, roles)
            # The limit on all levels is one fault, of the column that passes it.
            before, levels = levels, levels + len(codec.labels)
            if before <= MOST_LEVELS_IN_ALL:
                checks.check_levels(name, levels, MOST_LEVELS_IN_ALL)
            inferred[name] = codec

    codecs: list[Codec] = []
    values = np.empty((len(data), len(inferred)), order="F")
    for codec in _comparable(inferred, roles):
        with faults.noted():
            column = values[:, len(codecs)]
            column[:] = codec.encode(columns[codec.name])
            checks.check_numbers(codec, column)
            if codec.name in (roles.time, *roles.outcome[2:]):
                check_times(codec, column)
            codecs.append(codec)

    names = [codec.name for codec in codecs]
    if roles.entry is not None and roles.entry in names and roles.time in names:
        entry, time = names.index(roles.entry), names.index(roles.time)
        with faults.noted():
            check_entry(codecs[entry], codecs[time], values[:, entry], values[:, time])
            if roles.patient is None:
                check_unchained(codecs[entry], values[:, entry], values[:, time])
    return codecs, values[:, : len(codecs)]


def _checked_codec(name: Hashable, series: pd.Series, roles: Roles) -> Codec:
    # Where nobody was censored, `censor_at` still needs a label to write.
    spare = name == roles.event and series.astype(str).nunique() == 1 if series.dtype.kind in "OU" else False
    codec = infer_codec(name, series, (roles.censored or _spare_flag(series)) if spare else ())
    if codec.kind == "label":
        check_text(name, series)
        checks.check_levels(name, len(codec.labels))
    return codec if name in roles.outcome else with_numbered_dates(codec, series)


def _spare_flag(status: pd.Series) -> list[bool]:
    return [False] if pd.api.types.infer_dtype(status) == "boolean" else []


def _comparable(codecs: dict[Hashable, Codec], roles: Roles) -> list[Codec]:
    """Numbers that spell dates stay numbers where `order` sets them against a plain one."""
    pairs = [pair for a, b in roles.order for pair in ((a, b), (b, a)) if a in codecs and b in codecs]
    while plain := [a for a, b in pairs if codecs[a].digits and codecs[b].kind == "number"]:
        codecs = codecs | {name: replace(codecs[name], kind="number", digits=None) for name in plain}
    return list(codecs.values())


def _check_status(codecs: list[Codec], values: np.ndarray, roles: Roles) -> None:
    for codec, column in zip(codecs, values.T, strict=True):
        if codec.name == roles.event:
            seen = np.unique(column).tolist()
            event_codes(codec, seen, censored_codes(codec, seen, roles.censored), roles.merge_causes)
