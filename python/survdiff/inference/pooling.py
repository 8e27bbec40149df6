"""Honest intervals from several synthetic copies (Raab, Nowok and Dibben 2016)."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from survdiff.errors import DataError, warn
from survdiff.wording import listing


def pool(
    fits: Iterable[Any], n_real: int, n_synthetic: int | None = None, conf_level: float = 0.95
) -> pd.DataFrame:
    """Combine one model, fitted to each of m synthetic copies, into an inference about the population.

    The variance is v̄ · (k/n + 1/m), where v̄ is the mean variance within copies. The rule does not hold
    under differential privacy, or for rows drawn with `given`.

    Parameters
    ----------
    fits : lifelines regression fits
        One for each copy. All copies come from one SurvDiff model.
    n_real : int
        n, the patients in the real cohort.
    n_synthetic : int, optional
        k, the rows in each copy; by default `n_real`.
    conf_level : float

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
    fits = list(fits) if isinstance(fits, Iterable) else [fits]
    estimates, errors = _coefficients(fits)
    if (largest := max(len(getattr(fit, "durations", ())) for fit in fits)) > rows:
        warn(
            f"A model was fitted to {largest} rows, but each copy is taken to have {rows}, so the intervals "
            "are too narrow. Give the rows of one copy as n_synthetic."
        )
    if estimates.T.duplicated().any():
        warn("Some fits are identical, so the intervals are too narrow. Draw each copy with its own seed.")

    estimate = estimates.mean(axis=1)
    std_error = np.sqrt((errors**2).mean(axis=1) * (rows / n_real + 1 / estimates.shape[1]))
    margin = ndtri((1 + conf_level) / 2) * std_error
    columns = {"estimate": estimate, "std_error": std_error, "conf_low": estimate - margin}
    pooled = pd.DataFrame(
        columns | {"conf_high": estimate + margin, "p_value": 2 * ndtr(-abs(estimate) / std_error)}
    )
    return pooled.rename_axis("term") if pooled.index.nlevels == 1 else pooled


def _coefficients(fits: list[Any]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Estimates and standard errors, with a row for each term and a column for each copy."""
    if not fits or not all(hasattr(fit, "params_") and hasattr(fit, "standard_errors_") for fit in fits):
        raise TypeError(
            "pool takes a list of fitted lifelines regression models, one for each synthetic copy."
        )
    if len({id(fit) for fit in fits}) < len(fits):
        raise ValueError(
            "One fitter appears several times, so only its last fit is left. Make a new one for each copy."
        )
    estimates = pd.concat([fit.params_ for fit in fits], axis=1, sort=False)
    errors = pd.concat([fit.standard_errors_ for fit in fits], axis=1, sort=False).reindex(estimates.index)
    uneven = [term for term in estimates.index if not all(term in fit.params_.index for fit in fits)]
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
