"""One copy's estimates and their covariances, read from a fitted model or a table."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from survdiff.errors import DataError
from survdiff.wording import listing

WANTED = (
    "pool takes a list with one item for each synthetic copy: a fitted lifelines model, a pair of estimates "
    "and their covariance matrix, or a data frame of estimate and std_error."
)

# As we, broom and lifelines name a table's columns. The first that is present is read, so robust errors win.
SPELLINGS = {
    "estimate": ("estimate", "coef"),
    "std_error": ("robust_se", "robust.se", "std_error", "std.error", "se(coef)"),
    "statistic": ("statistic", "z"),
    "p_value": ("p_value", "p.value", "p"),
    "conf_low": ("conf_low", "conf.low"),
    "conf_high": ("conf_high", "conf.high"),
}

# Half-widths, in standard errors, of the intervals that tables show: 90%, 95% and 99%.
USUAL_WIDTHS = ndtri([0.95, 0.975, 0.995])


class Estimates(NamedTuple):
    """A covariance that the source does not give is NaN."""

    values: pd.Series
    covariance: np.ndarray


def with_errors(values: pd.Series, errors: Any) -> Estimates:
    covariance = np.full((len(values), len(values)), np.nan)
    np.fill_diagonal(covariance, np.asarray(errors, float) ** 2)
    return Estimates(values, covariance)


def read_estimates(fit: Any, position: int) -> Estimates:
    if isinstance(fit, Estimates):
        return fit
    if isinstance(fit, pd.DataFrame):
        return _from_table(fit, position)
    if hasattr(fit, "params_") and hasattr(fit, "standard_errors_"):
        return _from_lifelines(fit)
    if isinstance(fit, tuple) and len(fit) == 2 and isinstance(fit[0], pd.Series):
        return _from_pair(fit[0], fit[1], position)
    raise TypeError(WANTED)


def _from_lifelines(fit: Any) -> Estimates:
    table = pd.DataFrame({"estimate": fit.params_, "std_error": fit.standard_errors_}, fit.params_.index)
    if hasattr(fit, "variance_matrix_"):
        covariance = np.asarray(fit.variance_matrix_, float)
        # A robust fit keeps its robust errors, but only the model-based matrix.
        if np.allclose(np.diag(covariance), table.std_error**2, rtol=1e-9, atol=0):
            return Estimates(table.estimate, covariance)
    return with_errors(table.estimate, table.std_error)


def _from_pair(values: pd.Series, covariance: Any, position: int) -> Estimates:
    if isinstance(covariance, pd.DataFrame):
        covariance = covariance.reindex(index=values.index, columns=values.index)
    matrix = np.asarray(covariance, float)
    if matrix.shape != (len(values),) * 2 or not np.allclose(matrix, matrix.T) or (np.diag(matrix) < 0).any():
        raise DataError(
            f"Pair {position} needs a symmetric covariance matrix, with a row and a column for each of "
            f"{listing(values.index)}."
        )
    return Estimates(values.astype(float), matrix)


def _from_table(given: pd.DataFrame, position: int) -> Estimates:
    given = given.set_index("term") if "term" in given.columns else given
    found = {name: [each for each in names if each in given.columns] for name, names in SPELLINGS.items()}
    if not (found["estimate"] and found["std_error"]):
        raise TypeError(f"{WANTED} Data frame {position} has the columns {listing(given.columns)}.")
    if given.index.has_duplicates:
        raise DataError(
            f"Term {listing(given.index[given.index.duplicated()].unique())} is in data frame {position} "
            "more than once. Give each copy a data frame of its own, with one row for each term."
        )
    table = pd.DataFrame({name: given[names[0]] for name, names in found.items() if names})
    numbers = table.select_dtypes(["number", "bool"]).astype(float).reindex(columns=list(SPELLINGS))
    read = table[["estimate", "std_error"]]
    if not all(map(pd.api.types.is_numeric_dtype, read.dtypes)) or (numbers.std_error < 0).any():
        raise DataError(
            f"Columns {found['estimate'][0]!r} and {found['std_error'][0]!r} of data frame {position} must "
            "hold numbers, and no negative standard error. Correct them."
        )
    if _holds_ratios(numbers):
        raise DataError(
            f"Column {found['estimate'][0]!r} of data frame {position} holds exponentiated estimates, such "
            "as hazard ratios: its tests or intervals are those of their logarithms. Pool the logarithms "
            "with their standard errors, and exponentiate the result."
        )
    return with_errors(numbers.estimate, numbers.std_error)


def _holds_ratios(table: pd.DataFrame) -> bool:
    """Whether the tests or intervals fit the estimates' logarithms, and not the estimates themselves."""
    estimate, error, statistic, p_value, low, high = table[table.std_error > 0].to_numpy().T
    if (estimate <= 0).any():
        return False

    def agree(shown: np.ndarray, expected: Any, tolerance: float) -> bool:
        gaps = (abs(shown - expected) / (1 + abs(expected)))[np.isfinite(shown + expected)]
        return bool(len(gaps) and np.median(gaps) < tolerance)

    def usual(widths: np.ndarray) -> bool:
        return any(agree(widths, width, 0.02) for width in USUAL_WIDTHS)

    # Medians and tolerances allow for rounding. Some programs give the error of the ratio itself.
    logged = abs(np.log(estimate)) / error
    for z in (abs(statistic), -ndtri(p_value / 2)):
        if agree(z, estimate / error, 0.05):
            return False
        if agree(z, logged, 0.05) or agree(z, logged * estimate, 0.05):
            return True
    with np.errstate(divide="ignore", invalid="ignore"):
        widths = np.log([estimate / low, high / estimate]) / error
    # A rate may have an interval from the log scale beside an error on its own.
    return usual(widths) and not usual(widths * estimate) and not usual((high - low) / (2 * error))
