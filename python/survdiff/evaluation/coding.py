"""Another table's values in the real table's coding."""

from dataclasses import replace

import numpy as np
import pandas as pd

from survdiff.cohort import checks
from survdiff.cohort.endpoints import endpoints_of
from survdiff.cohort.outcome import Outcome
from survdiff.cohort.roles import require_column
from survdiff.columns.codecs import SECONDS_A_DAY, Codec
from survdiff.columns.labels import find_labels
from survdiff.columns.scalars import to_json
from survdiff.errors import DataError
from survdiff.wording import listing


def encode(table: pd.DataFrame, codecs: list[Codec], outcome: Outcome) -> np.ndarray:
    values = encode_columns(table, codecs)
    for each in (outcome, *endpoints_of(outcome)):
        _check_statuses(codecs[each.event], each, values[:, each.event])
    return values


def encode_columns(table: pd.DataFrame, codecs: list[Codec]) -> np.ndarray:
    """Dates and durations come in days. Levels that the real table lacks are added to `codecs`."""
    for codec in codecs:
        require_column(codec.name, list(table.columns), "the real table")
    values = np.empty((len(table), len(codecs)), order="F")
    for j, codec in enumerate(codecs):
        if codec.kind == "label":
            codecs[j], values[:, j] = _match_labels(codec, table[codec.name])
        else:
            values[:, j] = codec.encode(table[codec.name])
        checks.check_numbers(codec, values[:, j])
    values[:, [codec.kind in ("date", "duration") for codec in codecs]] /= SECONDS_A_DAY
    return values


def _check_statuses(codec: Codec, outcome: Outcome, statuses: np.ndarray) -> None:
    known = [*outcome.censored, *(code for codes in outcome.causes for code in codes)]
    if len(unknown := np.setdiff1d(statuses[~np.isnan(statuses)], known)):
        raise DataError(
            f"Column {codec.name!r} has the status {listing(map(codec.show, unknown), 3)}, which the real "
            "table lacks. Use the real table's coding."
        )


def _match_labels(codec: Codec, series: pd.Series) -> tuple[Codec, np.ndarray]:
    codes, seen = pd.factorize(series)
    found = find_labels(seen, codec.labels)
    new = [label for label, index in zip(seen.tolist(), found, strict=True) if index is None]
    if codec.labels and new and len(new) == len(found) and len(codec.labels) <= len(series) / 10:
        raise DataError(
            f"Column {codec.name!r} holds {listing(new, 3)}, and none of the real levels "
            f"{listing(codec.labels, 3)}. Use the real table's coding."
        )
    fresh = iter(range(len(codec.labels), len(codec.labels) + len(new)))
    lookup = np.array([*(next(fresh) if index is None else index for index in found), np.nan])
    return replace(codec, json_labels=[*codec.json_labels, *map(to_json, new)]), lookup[codes]
