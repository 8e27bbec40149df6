"""A table as plain arrays, and the terms that an analyst might make of its columns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

MOST_LEVELS = 4  # a number with so few values is a code or a grade

# Floats by column, from the longest time to the shortest. Labels are codes, and a missing value is NaN.
Columns = dict[str, np.ndarray]


class Term(NamedTuple):
    name: str
    of: Callable[[Columns], np.ndarray]


def as_columns(rows: pd.DataFrame, real: pd.DataFrame) -> Columns:
    """A label that the real table lacks gets the code −1."""
    rows = rows[real.columns].sort_values("time", ascending=False, kind="stable")
    for name, labels in real.select_dtypes("category").items():
        codes = labels.cat.categories.get_indexer(rows[name])
        rows[name] = np.where(rows[name].isna(), np.nan, codes)
    # SurvSet keeps R's NA, a signalling NaN, on which NumPy's arithmetic would warn.
    return {name: np.where(values.isna(), np.nan, values.astype(float)) for name, values in rows.items()}


def is_number(values: pd.Series) -> bool:
    return values.dtype != "category" and values.nunique() > MOST_LEVELS


def recorded(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def random_split(values: pd.Series, rng: np.random.Generator) -> Term:
    """An indicator of a random patient's level, or of lying above a random patient's number."""
    name, value = values.name, rng.choice(values.dropna().to_numpy())
    if is_number(values):
        return Term(f"{name} > {value:g}", lambda table: np.heaviside(table[name] - value, 0))
    code = values.cat.categories.get_loc(value) if values.dtype == "category" else value
    return Term(f"{name} = {value}", lambda table: 1 - np.abs(np.sign(table[name] - code)))


def random_term(values: pd.Series, rng: np.random.Generator) -> Term:
    """A number is as recorded, logged or cut, with equal chances. One with negative values is not logged."""
    name, scale = values.name, rng.choice(["recorded", "logged", "cut"])
    if scale == "cut" or not is_number(values):
        return random_split(values, rng)
    if scale == "recorded" or values.min() < 0:
        return Term(name, lambda table: table[name])
    return Term(f"log {name}", lambda table: np.log(positive(table[name], values)))


def positive(values: np.ndarray, real: pd.Series) -> np.ndarray:
    """Zeros, and a generator's negative values, become half of the smallest positive real value."""
    return np.maximum(values, real[real > 0].min() / 2)
