"""The arms of a trial, and what a protocol states for each of them."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from survdiff.columns.codecs import Codec
from survdiff.encoding.schema import Schema
from survdiff.errors import DataError, warn
from survdiff.trials.quantities import Clock, Steps, as_list, read_number
from survdiff.wording import argument, either, listing, literal

ENROLLED = "enrolled"
FINEST_ALLOCATION = 1000  # so that 1/3 and 2/3 make a block as 1 and 2 do


@dataclass(frozen=True)
class Arms:
    name: Hashable
    column: int | None  # None for a new one
    levels: list[float]  # the control comes first
    labels: list[Any]

    @property
    def control(self) -> str:
        return f"{self.name} = {self.labels[0]}"


def read_arms(schema: Schema, arm: Hashable, control: Any) -> Arms:
    names = [codec.name for codec in schema.frame.codecs]
    if not pd.api.types.is_hashable(arm) or arm is None or arm == ENROLLED:
        raise DataError(f"arm must be one column's name, other than {ENROLLED!r}, not {literal(arm)}.")
    if arm not in schema.frame.names:
        for name in schema.frame.names:
            if str(name).strip().lower() == str(arm).strip().lower():
                raise DataError(f"arm is {arm!r}, but the cohort's column is {name!r}. Spell it that way.")
        if control is not None and str(control) not in ("0", "0.0"):
            raise DataError(
                f"The cohort has no column {arm!r}, so it is a new one, of 0 for the control and 1 for the "
                f"treated. Leave control out, or choose arm among {listing(schema.frame.names)}."
            )
        return Arms(arm, None, [0.0, 1.0], [0, 1])
    j = names.index(arm) if arm in names else None
    if j is None or schema.columns[j].scale is not None or len(schema.columns[j].levels) < 2:
        raise DataError(
            f"Column {arm!r} cannot be the arm, since it does not hold two or more groups. Name a column of "
            "treatments, or a new one."
        )
    codec, levels = schema.frame.codecs[j], list(schema.columns[j].levels)
    levels.insert(0, levels.pop(_control_among(codec, [codec.show(level) for level in levels], control)))
    return Arms(arm, j, levels, [codec.show(level) for level in levels])


def _control_among(codec: Codec, labels: list[Any], control: Any) -> int:
    if control is None:
        # Levels in the alphabet's order were seldom put so on purpose.
        texts = [label.lower() for label in labels if isinstance(label, str)]
        if texts and (not codec.categorical or (not codec.ordered and texts == sorted(texts))):
            warn(
                f"{literal(labels[0])} is taken as the control, only because it comes first among the labels "
                f"of {codec.name!r}. Name the control, as in {argument('control', labels[0])} or "
                f"{argument('control', labels[-1])}."
            )
        return 0
    if pd.api.types.is_scalar(control) and not pd.isna(control):
        texts = [str(label).strip().lower() for label in labels]
        if control in labels:
            return labels.index(control)
        if texts.count(text := str(control).strip().lower()) == 1:
            return texts.index(text)
    raise DataError(
        f"control is {literal(control)}, but the arms in {codec.name!r} are {listing(labels)}. Name one."
    )


def _by_label(values: Mapping[Any, Any], labels: list[Any], name: str) -> list[Any]:
    as_text = {str(label).lower(): value for label, value in values.items()}
    wanted = [str(label).lower() for label in labels]
    if set(as_text) != set(wanted):
        raise DataError(f"{name} names {listing(values)}, and must name the arms {listing(labels)}.")
    return [as_text[label] for label in wanted]


def read_ratios(ratio: Any, arms: Arms, clock: Clock) -> list[Steps]:
    treated = arms.labels[1:]
    if isinstance(ratio, Mapping) and any(isinstance(key, str) for key in ratio):
        ratio = _by_label(ratio, treated, "hazard_ratio")
    each = list(ratio) if isinstance(ratio, list | tuple | np.ndarray) else [ratio] * len(treated)
    if len(each) != len(treated):
        example = either(python="{0: 1, 6: 0.6}", r='c("0" = 1, "6" = 0.6)')
        raise DataError(
            f"hazard_ratio has {len(each)} values for {len(treated)} treated arms. For a ratio that changes, "
            f"name the time at which each value starts, as in {example}."
        )
    return [
        clock.steps(one, "hazard_ratio")
        if isinstance(one, Mapping)
        else Steps(np.zeros(1), np.array([read_number(one, "hazard_ratio")]))
        for one in each
    ]


def read_allocation(allocation: Any, arms: Arms) -> np.ndarray:
    if allocation is None:
        return np.ones(len(arms.levels), np.int64)
    if isinstance(allocation, Mapping):
        allocation = _by_label(allocation, arms.labels, "allocation")
    if not isinstance(allocation, Sequence | np.ndarray) or len(allocation) != len(arms.levels):
        raise DataError(
            f"allocation must have one number for each of the arms {listing(arms.labels)}, such as "
            f"{literal([1] + [2] * (len(arms.levels) - 1))}."
        )
    shares = [read_number(share, "Each of allocation", zero=True) for share in allocation]
    parts = [Fraction(share / (sum(shares) or 1)).limit_denominator(FINEST_ALLOCATION) for share in shares]
    if sum(part > 0 for part in parts) < 2:
        raise DataError("allocation must give patients to at least two arms.")
    common = math.lcm(*(part.denominator for part in parts))
    whole = np.array([int(part * common) for part in parts])
    return whole // np.gcd.reduce(whole)


def read_dropout(dropout: Any, arms: Arms, clock: Clock) -> np.ndarray:
    if isinstance(dropout, Mapping):
        dropout = _by_label(dropout, arms.labels, "dropout")
    rates = as_list(dropout) if pd.api.types.is_list_like(dropout) else [dropout] * len(arms.levels)
    if len(rates) != len(arms.levels):
        raise DataError(f"dropout must be one hazard, or one for each of the arms {listing(arms.labels)}.")
    return np.array([read_number(rate, "dropout", zero=True) for rate in rates]) / clock.unit
