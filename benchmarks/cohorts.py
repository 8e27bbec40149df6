"""The splits that every generator shares."""

import pandas as pd
from sklearn.model_selection import train_test_split

import survdiff

COHORTS = ("aids", "gbsg2", "metabric")


def split(cohort: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A stratified 80% to learn from, and the rest. "aids-500" is a random 500 patients of AIDS."""
    name, _, size = cohort.partition("-")
    table = survdiff.datasets.load(name)
    if size:
        table = table.sample(int(size), random_state=seed)
    parts = train_test_split(table, test_size=0.2, random_state=seed, stratify=table.status)
    return parts[0].reset_index(drop=True), parts[1].reset_index(drop=True)
