"""Recognise labels: that of a group of rare ones, and one that a file has turned from "1" into 1 or 1.0."""

import re
from itertools import chain, count
from typing import Any

import numpy as np
import pandas as pd

from survdiff.limits import SMALLEST_GROUP


def spelling(label: Any) -> str:
    whole, point, decimals = str(label).partition(".")
    return whole + (point + decimals).rstrip("0").rstrip(".") if decimals.isdigit() else str(label)


def find_labels(seen: pd.Index, known: list[Any]) -> list[int | None]:
    """Each label's position among the known ones."""
    position = {spelling(label): k for k, label in enumerate(known)}
    position |= {label: k for k, label in enumerate(known)}
    # As text from the index, which writes a float32 0.1 as 0.1.
    pairs = zip(seen.tolist(), seen.astype(str), strict=True)
    return [position.get(label, position.get(spelling(text))) for label, text in pairs]


def group_label(taken: list[str]) -> str:
    """A label for the rare ones together, which differs from all others in more than case and spaces."""
    plain = {label.strip().casefold() for label in taken}
    return next(x for x in chain(["(other)"], (f"(other {k})" for k in count(2))) if x not in plain)


def group_alike(
    labels: list[Any],
    synthetic: np.ndarray,
    real: np.ndarray,
    *others: np.ndarray,
    owner: np.ndarray | None = None,
) -> None:
    """Where the synthetic codes have a group of rare labels, put the real rare ones in it too, in place.

    One that the synthetic table holds stays itself, so that it can be seen to be given away.
    """
    named = [k for k, label in enumerate(labels) if re.fullmatch(r"\(other( \d+)?\)", str(label))]
    for group in np.setdiff1d(np.intersect1d(named, synthetic), real)[:1]:
        patients = pd.Series(np.arange(len(real)) if owner is None else owner).groupby(real).nunique()
        kept = np.union1d(patients.index[patients >= SMALLEST_GROUP], synthetic)
        for codes in (real, *others):
            codes[~np.isin(codes, kept) & ~np.isnan(codes)] = group
