"""Checks on the table as a whole, and the stated limits."""

import numpy as np
import pandas as pd

from survdiff.cohort.roles import Roles
from survdiff.columns.codecs import LARGEST_EXACT_INTEGER, Codec
from survdiff.errors import DataError, warn
from survdiff.limits import LARGEST_NUMBER, MOST_CELLS, MOST_COLUMNS, MOST_LEVELS, MOST_ROWS, SMALLEST_COHORT
from survdiff.wording import listing

SMALL_COHORT = 100  # patients, below which a network starts to memorise them


def check_table(data: pd.DataFrame, roles: Roles) -> None:
    """What can be refused from the shape and the names alone, before anything is allocated."""
    if not isinstance(data, pd.DataFrame):
        raise DataError(f"The cohort must be a pandas DataFrame, not a {type(data).__name__}. Convert it.")
    check_size(*data.shape)
    if data.columns.has_duplicates:
        repeated = data.columns[data.columns.duplicated()].unique()
        raise DataError(
            f"Column {listing(repeated)} appears more than once among {listing(data.columns, 30)}. "
            "Rename or drop the duplicates."
        )
    roles.check(list(data.columns))


def check_size(rows: int, columns: int) -> None:
    sizes = {
        "rows": (rows, MOST_ROWS),
        "columns": (columns, MOST_COLUMNS),
        "cells": (rows * columns, MOST_CELLS),
    }
    for what, (size, most) in sizes.items():
        if size > most:
            raise DataError(f"A table of {size:,} {what} is beyond the limit of {most:,}. Use fewer {what}.")


def check_levels(name: object, levels: int, most: int = MOST_LEVELS) -> None:
    if levels > most:
        raise DataError(
            f"Column {name!r} brings the levels to {levels:,}, beyond the limit of {most:,}. "
            "Group the rare levels, or name the column in ids if it identifies patients."
        )


def lacking_outcome(data: pd.DataFrame, roles: Roles) -> np.ndarray:
    """For each row, and each column of the outcome."""
    lacking = pd.concat([data[name].isna() for name in roles.outcome], axis=1).to_numpy()
    # A status read from a file may be blank rather than missing.
    if data[roles.event].dtype.kind in "OU":
        lacking[:, 1] |= data[roles.event].astype(object).map(lambda x: str(x).strip() == "").to_numpy(bool)
    return lacking


def with_outcome(data: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """The rows that have a time and a status. The others are counted in a warning."""
    lacking = lacking_outcome(data, roles)
    unusable = lacking.any(axis=1)
    if not unusable.any():
        return data
    empty = int(data[unusable].isna().all(axis=1).sum())
    names = " or ".join(repr(name) for name, gaps in zip(roles.outcome, lacking.T, strict=True) if gaps.any())
    warn(
        f"Left out {unusable.sum()} of {len(data)} rows that lack {names}"
        + (f", {empty} of them wholly empty" if empty else "")
        + ". Fill in the outcome to keep a patient."
    )
    return data[~unusable]


def check_patients(count: int) -> None:
    if count < SMALLEST_COHORT:
        raise DataError(
            f"The table has {count} patients with a time and a status, and SurvDiff needs at least "
            f"{SMALLEST_COHORT}. Use a larger cohort."
        )
    if count < SMALL_COHORT:
        warn(
            f"The table has only {count} patients. Under {SMALL_COHORT}, synthetic rows are rough and may "
            "come close to real ones: evaluate them before you share them."
        )


def check_numbers(codec: Codec, values: np.ndarray) -> None:
    if np.isinf(values).any():
        raise DataError(
            f"Column {codec.name!r} has {np.isinf(values).sum()} infinite values. "
            "Replace them with a number, or with a missing value."
        )
    if huge := np.count_nonzero(np.abs(values) > LARGEST_NUMBER):
        raise DataError(
            f"Column {codec.name!r} has {huge} values beyond ±{LARGEST_NUMBER:g}, the limit for a number. "
            "Rescale the column or take its logarithm. If they stand for unknown, make them missing."
        )
    if codec.whole and (np.abs(values) >= LARGEST_EXACT_INTEGER).any():
        raise DataError(
            f"Column {codec.name!r} has whole numbers of 16 digits or more, which would lose their last "
            "digits. Name the column in ids if it identifies patients, or rescale it."
        )
