"""The paper's own figures."""

from pathlib import Path

import pandas as pd


def published() -> pd.DataFrame:
    """Means by generator and cohort. Its C-index and Brier score average five models."""
    return pd.read_csv(Path(__file__).with_name("published.csv"), comment="#", index_col=[0, 1])
