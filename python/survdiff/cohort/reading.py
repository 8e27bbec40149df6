"""A checked cohort as one matrix of doubles."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from survdiff.cohort import checks
from survdiff.cohort.frame import Frame, frame_of
from survdiff.cohort.outcome import Outcome, learn_outcome
from survdiff.cohort.roles import Roles
from survdiff.columns.codecs import Codec, infer_codec
from survdiff.columns.identifiers import (
    check_one_row_each,
    learn_identifier,
    warn_if_identifier,
    warn_if_repeated_identifier,
)
from survdiff.columns.text import check_text
from survdiff.limits import MOST_LEVELS_IN_ALL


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
        checks.check_levels(name, levels, MOST_LEVELS_IN_ALL)

    values = np.empty((len(data), len(codecs)), order="F")
    for j, (codec, (name, series)) in enumerate(zip(codecs, columns, strict=True)):
        values[:, j] = codec.encode(series)
        checks.check_numbers(codec, values[:, j])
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
