"""Honest intervals from several synthetic copies (Raab, Nowok and Dibben 2016)."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from survdiff.errors import DataError, warn
from survdiff.inference.privacy_noise import added_variance
from survdiff.wording import listing

WANTED = (
    "pool takes a list with one item for each synthetic copy: a fitted lifelines regression model, or a data "
    "frame of estimate and std_error."
)


def pool(
    fits: Iterable[Any],
    n_real: int,
    n_synthetic: int | None = None,
    conf_level: float = 0.95,
    model: Any = None,
) -> pd.DataFrame:
    """Combine one model, fitted to each of m synthetic copies, into an inference about the population.

    The variance is v̄ · (k/n + 1/m), where v̄ is the mean variance within copies. A private `model`
    multiplies k/n by 1 + a, where a is the variance that its noise adds to the term. The rule does not hold
    for rows drawn with `given`, nor under differential privacy for anything but a preserved Cox model.

    Parameters
    ----------
    fits : lifelines regression fits, or data frames
        One for each copy. All copies come from one SurvDiff model. A data frame has the columns `estimate`
        and `std_error`, and names its terms in its index or in a column `term`.
    n_real : int
        n, the patients in the real cohort.
    n_synthetic : int, optional
        k, the rows in each copy; by default `n_real`.
    conf_level : float
    model : SurvDiff, optional
        The model that gave the copies. It is needed under differential privacy.

    Returns
    -------
    pandas.DataFrame
        By term: `estimate`, `std_error`, `conf_low`, `conf_high` and `p_value`, on the coefficients' scale.

    Examples
    --------
    >>> import survdiff
    >>> from lifelines import CoxPHFitter
    >>> cohort = survdiff.datasets.load("metabric").head(400)[["age", "EGFR", "time", "status"]]
    >>> model = survdiff.SurvDiff(seed=1).fit(cohort, "time", "status")
    >>> fits = [CoxPHFitter().fit(model.sample(seed=seed), "time", "status") for seed in range(5)]
    >>> list(survdiff.pool(fits, n_real=400).index)
    ['age', 'EGFR']
    """
    rows = n_real if n_synthetic is None else n_synthetic
    for name, count in (("n_real", n_real), ("n_synthetic", rows)):
        if isinstance(count, bool) or not isinstance(count, Real) or not 1 <= float(count) < np.inf:
            raise ValueError(f"{name} must be a number of patients, not {count!r}.")
    if not 0 < conf_level < 1:
        raise ValueError(f"conf_level must lie between 0 and 1, as in 0.95, not {conf_level!r}.")
    if model is not None and not (hasattr(model, "describe") and hasattr(model, "privacy")):
        raise TypeError(f"model must be the SurvDiff that gave the copies, not a {type(model).__name__}.")
    fits = list(fits) if isinstance(fits, Iterable) and not isinstance(fits, pd.DataFrame) else [fits]
    estimates, errors = _coefficients(fits)
    models = [fit for fit in fits if not isinstance(fit, pd.DataFrame)]
    if (largest := max((len(getattr(fit, "durations", ())) for fit in models), default=0)) > rows:
        warn(
            f"A model was fitted to {largest} rows, but each copy is taken to have {rows}, so the intervals "
            "are too narrow. Give the rows of one copy as n_synthetic."
        )
    # A plain estimate, such as a share, can recur by chance.
    repeats = estimates.T.duplicated().sum()
    if repeats and (models or repeats == len(fits) - 1):
        warn("Some fits are identical, so the intervals are too narrow. Draw each copy with its own seed.")

    estimate = estimates.mean(axis=1)
    added = np.array(0 if model is None else added_variance(model.describe(), list(estimates.index)))
    std_error = np.sqrt((errors**2).mean(axis=1) * (rows / n_real * (1 + added) + 1 / estimates.shape[1]))
    margin = ndtri((1 + conf_level) / 2) * std_error
    columns = {"estimate": estimate, "std_error": std_error, "conf_low": estimate - margin}
    pooled = pd.DataFrame(
        columns | {"conf_high": estimate + margin, "p_value": 2 * ndtr(-abs(estimate) / std_error)}
    )
    return pooled.rename_axis("term") if pooled.index.nlevels == 1 else pooled


def _coefficients(fits: list[Any]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Estimates and standard errors, with a row for each term and a column for each copy."""
    if not fits:
        raise TypeError(WANTED)
    tables = [_table(fit, position) for position, fit in enumerate(fits, start=1)]
    if len({id(fit) for fit in fits}) < len(fits):
        raise ValueError(
            "One fitter appears several times, so only its last fit is left. Make a new one for each copy."
        )
    estimates = pd.concat([table.estimate for table in tables], axis=1, sort=False)
    errors = pd.concat([table.std_error for table in tables], axis=1, sort=False).reindex(estimates.index)
    uneven = [term for term in estimates.index if not all(term in table.index for table in tables)]
    if uneven:
        raise DataError(
            f"Term {listing(uneven)} has no estimate in some copies, perhaps because a rare level is absent "
            "there. Draw larger copies, or group the level."
        )
    inestimable = estimates.isna().any(axis=1) | errors.isna().any(axis=1)
    if inestimable.any():
        warn(
            f"Term {listing(estimates.index[inestimable])} could not be estimated in every copy, so its "
            "pooled value is missing. Merge rare levels, drop collinear terms, or draw larger copies."
        )
    return estimates.mask(inestimable, axis=0), errors.mask(inestimable, axis=0)


def _table(fit: Any, position: int) -> pd.DataFrame:
    if not isinstance(fit, pd.DataFrame):
        if not (hasattr(fit, "params_") and hasattr(fit, "standard_errors_")):
            raise TypeError(WANTED)
        return pd.DataFrame({"estimate": fit.params_, "std_error": fit.standard_errors_}, fit.params_.index)
    if not {"estimate", "std_error"} <= set(fit.columns):
        raise TypeError(f"{WANTED} Data frame {position} has the columns {listing(fit.columns)}.")
    table = (fit.set_index("term") if "term" in fit.columns else fit)[["estimate", "std_error"]]
    if table.index.has_duplicates:
        raise DataError(
            f"Term {listing(table.index[table.index.duplicated()].unique())} is in data frame {position} "
            "more than once. Give each copy a data frame of its own, with one row for each term."
        )
    if not all(map(pd.api.types.is_numeric_dtype, table.dtypes)) or (table.std_error < 0).any():
        raise DataError(
            f"Columns 'estimate' and 'std_error' of data frame {position} must hold numbers, and no negative "
            "standard error. Correct them."
        )
    return table.astype(float)
