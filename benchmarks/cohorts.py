"""The splits that every generator shares."""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import survdiff

COHORTS = ("aids", "gbsg2", "metabric")
COPIES = 20  # synthetic rows for each real one


def split(cohort: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A stratified 80% to learn from, and the rest.

    "aids-500" is a random 500 patients of AIDS, and "aids-half" splits all of them as `in_half` does.
    """
    name, _, size = cohort.partition("-")
    table = survdiff.datasets.load(name)
    if size == "half":
        members = in_half(len(table), seed)
        parts = table[members], table[~members]
    else:
        table = table.sample(int(size), random_state=seed) if size else table
        parts = train_test_split(table, test_size=0.2, random_state=seed, stratify=table.status)
    return parts[0].reset_index(drop=True), parts[1].reset_index(drop=True)


def in_half(patients: int, seed: int) -> np.ndarray:
    """A random half. Seeds 2k and 2k + 1 give the two halves of one split."""
    return np.random.default_rng(seed // 2).permutation(patients) % 2 == seed % 2


def as_numbers(rows: pd.DataFrame, real: pd.DataFrame) -> pd.DataFrame:
    """The real table's columns, with an indicator for each level of a label but its first."""
    labels = real.select_dtypes(exclude="number").astype("category").dtypes.to_dict()
    return pd.get_dummies(rows[real.columns].astype(labels), prefix_sep="=", drop_first=True).astype(float)
