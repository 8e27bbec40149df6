"""Labels and codes of so few patients that a network would learn those patients along with them.

Such a level is withheld: training treats it as unknown, it is never generated, and as text it is not stored.
Where many patients have rare labels, they are learnt together under one new label instead.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from survdiff.cohort.endpoints import endpoints_of
from survdiff.cohort.frame import Frame
from survdiff.cohort.outcome import Outcome
from survdiff.columns.codecs import Codec
from survdiff.columns.labels import group_label
from survdiff.columns.scalars import to_json
from survdiff.encoding.column import has_few_values
from survdiff.encoding.heaps import has_tail
from survdiff.errors import warn
from survdiff.limits import SMALLEST_GROUP
from survdiff.wording import listing

WITHHELD = -1.0  # the code of a label that its codec no longer lists
MOST_RARE_CODES = 0.2  # of a number's patients; with more, it is a measurement on few patients
# With fewer patients, a group of rare labels would be nearly as telling as they are, and shift no share much.
SMALLEST_POOL, SMALLEST_POOL_SHARE = 2 * SMALLEST_GROUP, 0.02


class Learnable(NamedTuple):
    frame: Frame
    values: np.ndarray
    levels: list[list[float] | None]  # by column; None for a measurement


def withhold_rare_levels(
    frame: Frame,
    outcome: Outcome,
    values: np.ndarray,
    rng: np.random.Generator,
    owner: np.ndarray | None = None,
) -> Learnable:
    """`values` is changed in place. `owner` gives each row's patient, where patients have several."""
    codecs, affected, grouped = list(frame.codecs), {}, {}
    statuses = [endpoint.event for endpoint in endpoints_of(outcome)]
    levels: list[list[float] | None] = []
    for j, codec in enumerate(frame.codecs):
        column = values[:, j]
        distinct, counts, filled = _patients_by_value(column, owner)
        rare = counts < SMALLEST_GROUP
        if j == outcome.event:
            levels.append(distinct.tolist())
        elif j not in statuses and (
            is_measurement(codec, distinct, counts, filled)
            or (rare.any() and _is_counter(codec, column, owner))
        ):
            levels.append(None)
        elif rare.all() and not np.isnan(column).any():
            if owner is None:
                rng.shuffle(column)
            else:
                column[:] = rng.permutation(column[np.unique(owner, return_index=True)[1]])[owner]
            levels.append(distinct.tolist())
            warn(
                f"Column {codec.name!r} has no level of {SMALLEST_GROUP} patients or more. Its labels are "
                "stored and generated, but without regard to any other column. Group them, or leave it out."
            )
        elif j not in statuses and _are_many(codec, np.isin(column, distinct[rare]), filled, owner):
            grouped[codec.name] = int(counts[rare].sum())
            codecs[j], kept = _grouped(codec, column, distinct[~rare])
            levels.append(kept)
        else:
            levels.append(distinct[~rare].tolist())
            if rare.any():
                affected[codec.name] = int(counts[rare].sum())
                if codec.kind == "label" and not codec.categorical and not isinstance(codec.labels[0], bool):
                    codecs[j], levels[j] = _unlisted(codec, column, distinct[~rare])
    if affected:
        warn(
            f"Column {listing(affected)} has labels or codes that fewer than {SMALLEST_GROUP} patients share "
            f"(in {listing(affected.values())} rows). They could single those patients out, so they are "
            "never generated. To keep them, group them into larger levels."
        )
    if grouped:
        labels = dict.fromkeys(codec.labels[-1] for codec in codecs if codec.grouped)
        warn(
            f"Column {listing(grouped)} has labels that fewer than {SMALLEST_GROUP} patients share (in "
            f"{listing(grouped.values())} rows). They could single those patients out, so they come back "
            f"together as {listing(labels)}. To keep them apart, group them into larger levels."
        )
    return Learnable(replace(frame, codecs=codecs), values, levels)


def is_measurement(codec: Codec, distinct: np.ndarray, counts: np.ndarray, filled: int) -> bool:
    """`counts` are each value's patients."""
    few = has_few_values(len(counts), filled)
    codes = (
        few
        and counts[counts < SMALLEST_GROUP].sum() <= MOST_RARE_CODES * filled
        and not has_tail(distinct, counts)
    )
    return codec.kind != "label" and filled >= SMALLEST_GROUP and not (codes or len(counts) <= 2)


def _is_counter(codec: Codec, column: np.ndarray, owner: np.ndarray | None) -> bool:
    """The number of an episode or a visit is no code, however few patients reach its last values."""
    if owner is None or codec.kind != "number":
        return False
    later = np.flatnonzero(np.diff(owner) == 0) + 1
    steps = column[later] - column[later - 1]
    counting = len(np.unique(owner[later[steps == 1]]))
    return bool(np.isin(steps, [0, 1]).all() and np.ptp(column) > 1 and counting >= SMALLEST_GROUP)


def _patients_by_value(column: np.ndarray, owner: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, int]:
    """The distinct values, the patients who have each, and those who have any."""
    known = ~np.isnan(column)
    if owner is None:
        return *np.unique(column[known], return_counts=True), int(known.sum())
    distinct, index = np.unique(column[known], return_inverse=True)
    pairs = np.unique(owner[known] * len(distinct) + index)
    return distinct, np.bincount(pairs % max(len(distinct), 1)), len(np.unique(owner[known]))


def _unlisted(codec: Codec, column: np.ndarray, common: np.ndarray) -> tuple[Codec, list[float]]:
    """The codec with only its common labels, to which `column` is renumbered in place."""
    renumbered = np.full(len(codec.labels), WITHHELD)
    renumbered[common.astype(int)] = np.arange(len(common))
    filled = ~np.isnan(column)
    column[filled] = renumbered[column[filled].astype(int)]
    labels = [codec.json_labels[int(code)] for code in common]
    return replace(codec, json_labels=labels), np.arange(float(len(common))).tolist()


def _are_many(codec: Codec, rare: np.ndarray, filled: int, owner: np.ndarray | None) -> bool:
    """Whether these rows are to be a group. Only text has room for a new label, and an order has no place."""
    patients = rare.sum() if owner is None else len(np.unique(owner[rare]))
    is_text = codec.kind == "label" and not codec.ordered and all(isinstance(x, str) for x in codec.labels)
    return is_text and patients >= max(SMALLEST_POOL, SMALLEST_POOL_SHARE * filled)


def _grouped(codec: Codec, column: np.ndarray, common: np.ndarray) -> tuple[Codec, list[float]]:
    """The codec with a last label for all the rare ones, to which `column` is renumbered in place."""
    label, levels = to_json(group_label(codec.labels)), common.tolist()
    if not codec.categorical:
        codec, levels = _unlisted(codec, column, common)
    code = float(len(codec.labels))
    column[~np.isnan(column) & ~np.isin(column, levels)] = code
    return replace(codec, json_labels=[*codec.json_labels, label], grouped=True), [*levels, code]
