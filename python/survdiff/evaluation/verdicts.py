"""What became of each finding: kept, shifted, lost, reversed, invented, changed, or too noisy to tell."""

import numpy as np
import pandas as pd
from scipy.stats import norm

Z = norm.ppf(0.975)
ESTIMATES = ["real", "real_std_error", "synthetic", "synthetic_std_error"]
KEPT, SHIFTED, NOISY = "kept", "shifted", "too noisy"
SAME_CONCLUSION = (KEPT, SHIFTED)
KEPT_WITHIN = 1.0  # real standard errors: a smaller gap is within the real estimate's own noise
DIFFERENCES = ("reversed", "lost", "invented", "changed")  # the gravest first

# Below any of these, a gap would not change what an analyst concludes.
SMALLEST_GAP = {"hazard ratio": 0.1, "correlation": 0.1}  # on the log scale, and as Fisher's z
CHANGED_ERRORS, CHANGED_SHARE = 2, 0.25  # outside the real interval, and enough to matter in a large cohort
LOST_SHARE = 0.5  # of an effect: with less than half of it left, an analyst would tell another story
LUCK = 0.05  # the usual level, here for blaming the generator for the luck of one draw


def gaps(table: pd.DataFrame) -> pd.Series:
    """In real standard errors."""
    return (table.synthetic - table.real).abs() / table.real_std_error


def mean_gap_by_chance(table: pd.DataFrame) -> float:
    """For new real patients, whose estimates are as precise as most of the synthetic ones."""
    ratios = (table.synthetic_std_error / table.real_std_error).dropna()
    return float(np.sqrt(2 / np.pi * (1 + ratios.median() ** 2))) if len(ratios) else np.nan


def apparent(table: pd.DataFrame) -> pd.Series:
    """What an analyst would conclude from the two estimates, with the real cohort's standard error."""
    real, synthetic, error = table.real, table.synthetic, table.real_std_error
    gap, was_found, is_found = (synthetic - real).abs(), real.abs() > Z * error, synthetic.abs() > Z * error
    matters = (gap > error) & (gap > table.measure.map(SMALLEST_GAP))
    kinds = [
        matters & was_found & is_found & (real * synthetic < 0),
        matters & was_found & (synthetic / real < LOST_SHARE),
        matters & ~was_found & is_found & (real / synthetic < LOST_SHARE),
        matters & (gap > CHANGED_ERRORS * error) & (gap > CHANGED_SHARE * real.abs()),
        gap > KEPT_WITHIN * error,
    ]
    named = np.select(kinds, [*DIFFERENCES, SHIFTED], KEPT)
    return pd.Series(np.where(synthetic.isna(), NOISY, named), table.index, object)


def verdicts(table: pd.DataFrame) -> pd.Series:
    """A difference stands only where another draw of as many rows would show a gap too."""
    certain = (table.synthetic - table.real).abs() > table.synthetic_std_error * norm.isf(
        LUCK / 2 / max(len(table), 1)
    )
    seen = apparent(table)
    return seen.where(seen.isin(SAME_CONCLUSION) | certain, NOISY)


def beyond_chance(table: pd.DataFrame, level: float, analyses: int) -> pd.Series:
    """Gaps that a fresh sample of patients would show, in any of `analyses`, with a chance of `level`.

    Half of the level goes to wide gaps, and half to tables that are each sure of a different sign. That takes
    an error in both, so a much smaller gap is as unlikely.
    """
    real, synthetic, tail = table.real, table.synthetic, level / 4 / analyses
    wide = (synthetic - real).abs() > np.hypot(table.real_std_error, table.synthetic_std_error) * norm.isf(
        tail
    )
    z = max(Z, norm.isf(np.sqrt(tail)))
    sure = (real.abs() > z * table.real_std_error) & (synthetic.abs() > z * table.synthetic_std_error)
    return wide | (sure & (real * synthetic < 0))


def in_words(row: pd.Series) -> str:
    """Such as "a hazard ratio of 1.43 became 0.71, 4.4 standard errors off"."""
    if np.isnan(row.synthetic):
        return "the synthetic rows give no estimate"
    logs = np.array([row.real, row.synthetic]).clip(-20, 20)
    shown = {"hazard ratio": np.exp(logs), "odds ratio": np.exp(logs), "correlation": np.tanh(logs)}
    real, synthetic = shown.get(row.measure, (row.real, row.synthetic))
    article, gap = (
        "an" if row.measure == "odds ratio" else "a",
        abs(row.synthetic - row.real) / row.real_std_error,
    )
    return f"{article} {row.measure} of {real:.2f} became {synthetic:.2f}, {gap:.1f} standard errors off"
