"""A paper's Table 1, and how far the tails reach."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.public.columns import as_columns, is_number, recorded

FEWEST_PATIENTS = 5  # a share of fewer is not published, and a generator should not give it away


def table_one_gaps(real: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    """Every entry is a mean over patients, so the spread of its summands gives its standard error."""
    ours, theirs = as_columns(real, real), as_columns(rows, real)
    gaps = {
        f"{name}: {entry}": abs(y.mean() - x.mean()) / (x.std(ddof=1) / np.sqrt(len(x)))
        for name in real
        for entry, x, y in _summands(ours[name], theirs[name], is_number(real[name]))
    }
    return pd.Series(gaps)


def _summands(x: np.ndarray, y: np.ndarray, number: bool) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    if np.isnan(x).sum() >= FEWEST_PATIENTS:
        yield "missing", np.isnan(x), np.isnan(y)
    x, y = recorded(x), recorded(y)
    if number:
        yield "mean", x, y
        yield "SD", (x - x.mean()) ** 2 / (2 * x.std()) + x.std() / 2, np.array([y.std()])
        # A quartile of tied values has no standard error, but the share that lies below it has.
        for percent in (25, 50, 75):
            cut = np.percentile(x, percent)
            yield f"{percent}%", np.heaviside(cut - x, 0.5), np.heaviside(cut - y, 0.5)
        return
    levels, counts = np.unique(x, return_counts=True)
    common = levels[np.minimum(counts, len(x) - counts) >= FEWEST_PATIENTS]
    for level in common[: 1 if len(levels) == 2 else None]:
        yield f"level {level:g}", x == level, y == level


def patients_outside(real: pd.DataFrame, rows: pd.DataFrame) -> int:
    """How many real patients have a number beyond the range of the synthetic ones."""
    numbers = real[[name for name in real if is_number(real[name])]]
    synthetic = rows[numbers.columns].astype(float)
    return int((numbers.lt(synthetic.min()) | numbers.gt(synthetic.max())).any(axis="columns").sum())
