"""A checked cohort as one matrix of doubles, and the way from such a matrix back to a data frame."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survdiff.tables import checks
from survdiff.tables.codecs import Codec, infer_codec
from survdiff.tables.identifiers import (
    Identifier,
    check_one_row_each,
    learn_identifier,
    warn_if_identifier,
    warn_if_repeated_identifier,
)
from survdiff.tables.outcome import Outcome, learn_outcome
from survdiff.tables.roles import Roles
from survdiff.tables.scalars import from_plain, to_plain
from survdiff.tables.text import check_text


@dataclass(frozen=True)
class Frame:
    """The columns of the user's table. The matrix has one column for each codec."""

    plain_names: list[Any]
    plain_axis_names: list[Any]
    codecs: list[Codec]
    identifiers: list[Identifier]

    @property
    def names(self) -> list[Hashable]:
        return [from_plain(name) for name in self.plain_names]

    def restore(self, values: np.ndarray) -> pd.DataFrame:
        columns = {codec.name: codec.decode(values[:, j]) for j, codec in enumerate(self.codecs)}
        columns |= {from_plain(each.plain_name): each.fresh(len(values)) for each in self.identifiers}
        table = pd.DataFrame({j: columns[name] for j, name in enumerate(self.names)}, copy=False)
        axis_names = [from_plain(name) for name in self.plain_axis_names]
        table.columns = pd.Index(self.names, tupleize_cols=len(axis_names) > 1).set_names(axis_names)
        return table


def frame_of(data: pd.DataFrame, codecs: list[Codec], identifiers: list[Identifier]) -> Frame:
    names, axis_names = ([to_plain(name) for name in group] for group in (data.columns, data.columns.names))
    return Frame(names, axis_names, codecs, identifiers)


def read_cohort(data: pd.DataFrame, roles: Roles) -> tuple[Frame, Outcome, np.ndarray]:
    """Run every check on the user's table, which is left as it was."""
    checks.check_table(data, roles)
    identifiers = [learn_identifier(name, data[name]) for name in dict.fromkeys(roles.ids)]
    data = checks.with_outcome(data, roles)
    checks.check_patients(len(data))
    check_one_row_each(data, roles.ids)

    columns = [(name, series) for name, series in data.items() if name not in roles.ids]
    codecs, levels = [], 0
    for name, series in columns:
        codecs.append(_checked_codec(name, series, roles))
        levels += len(codecs[-1].labels)
        checks.check_levels(name, levels, checks.MOST_LEVELS_IN_ALL)

    values = np.empty((len(data), len(codecs)), order="F")
    for j, (codec, (name, series)) in enumerate(zip(codecs, columns, strict=True)):
        values[:, j] = codec.encode(series)
        checks.check_numbers(codec, values[:, j])
        checks.warn_if_nearly_empty(codec, values[:, j])
        if name not in roles.outcome and not any(name in pair for pair in roles.order):
            warn_if_identifier(codec, values[:, j])
            warn_if_repeated_identifier(codec, values[:, j])
    return frame_of(data, codecs, identifiers), learn_outcome(values, codecs, roles), values


def _checked_codec(name: Hashable, series: pd.Series, roles: Roles) -> Codec:
    # Where nobody was censored, `censor_at` still needs a label to write.
    spare = name == roles.event and series.astype(str).nunique() == 1 if series.dtype.kind in "OU" else False
    codec = infer_codec(name, series, (roles.censored or _spare_flag(series)) if spare else ())
    if codec.kind == "label":
        check_text(name, series)
        checks.check_levels(name, len(codec.labels))
    return codec


def _spare_flag(status: pd.Series) -> list[bool]:
    return [False] if pd.api.types.infer_dtype(status) == "boolean" else []
