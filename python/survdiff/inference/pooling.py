"""Honest intervals from several synthetic copies (Raab, Nowok and Dibben 2016)."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from survdiff.errors import DataError, warn
from survdiff.inference.curves import curve_estimates, is_curve, read_points
from survdiff.inference.estimates import WANTED, read_estimates
from survdiff.inference.pooled import check_level, pooled_table
from survdiff.inference.privacy_noise import added_variance
from survdiff.wording import listing


def pool(
    fits: Iterable[Any],
    n_real: int,
    n_synthetic: int | None = None,
    conf_level: float = 0.95,
    model: Any = None,
    *,
    times: Any = None,
    rmean: Any = None,
    quantiles: Any = None,
) -> pd.DataFrame:
    """Combine one model, fitted to each of m synthetic copies, into an inference about the population.

    The variance is v̄ · (k/n + 1/m), where v̄ is the mean variance within copies. A private `model`
    multiplies k/n by 1 + a, where a is the variance that its noise adds to the term. The rule does not hold
    for rows drawn with `given`, nor under differential privacy for anything but a preserved Cox model.

    Parameters
    ----------
    fits : lifelines fits, data frames, or pairs
        One for each copy. All copies come from one SurvDiff model. A data frame has the columns `estimate`
        and `std_error`, and names its terms in its index or in a column `term`. A pair is a series of
        estimates and their covariance matrix. A curve is a `KaplanMeierFitter` or `AalenJohansenFitter`, or
        a dict of them by group.
    n_real : int
        n, the patients in the real cohort.
    n_synthetic : int, optional
        k, the rows in each copy; by default `n_real`.
    conf_level : float
    model : SurvDiff, optional
        The model that gave the copies. It is needed under differential privacy.
    times, rmean, quantiles : numbers, optional
        For curves: the times at which to pool survival or cumulative incidence, those up to which to pool
        restricted means, and the quantiles of survival time, such as 0.5. These terms have no p-value.

    Returns
    -------
    pandas.DataFrame
        By term: `estimate`, `std_error`, `conf_low`, `conf_high` and `p_value`, on the coefficients' scale.
        `vcov`, `confint`, `contrast` and `anova` take this table.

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
    check_level(conf_level)
    if model is not None and not (hasattr(model, "describe") and hasattr(model, "privacy")):
        raise TypeError(f"model must be the SurvDiff that gave the copies, not a {type(model).__name__}.")
    single = isinstance(fits, pd.DataFrame | Mapping) or not isinstance(fits, Iterable)
    fits = [fits] if single else list(fits)
    curves = [curve for fit in fits for curve in (fit.values() if isinstance(fit, Mapping) else [fit])]
    points = read_points(times, rmean, quantiles)
    if any(points) and not all(map(is_curve, fits)):
        raise ValueError("times, rmean and quantiles are for Kaplan-Meier and Aalen-Johansen curves.")
    if not any(points) and any(map(is_curve, fits)):
        raise TypeError("Curves are pooled at given points. Give times, rmean or quantiles.")
    estimates, within = _coefficients(
        [curve_estimates(fit, points, rows) for fit in fits] if any(points) else fits
    )
    if len({id(fit) for fit in curves}) < len(curves):
        raise ValueError(
            "One fitter appears several times, so only its last fit is left. Make a new one for each copy."
        )
    models = [fit for fit in curves if not isinstance(fit, pd.DataFrame)]
    if (largest := max((len(getattr(fit, "durations", ())) for fit in models), default=0)) > rows:
        warn(
            f"A model was fitted to {largest} rows, but each copy is taken to have {rows}, so the intervals "
            "are too narrow. Give the rows of one copy as n_synthetic."
        )
    # A plain estimate, such as a share, can recur by chance.
    repeats = estimates.T.duplicated().sum()
    if repeats and ((models and not any(points)) or repeats == len(fits) - 1):
        warn("Some fits are identical, so the intervals are too narrow. Draw each copy with its own seed.")

    facts = None if model is None else model.describe()
    added = np.array(0 if facts is None else added_variance(facts, list(estimates.index), models, rows))
    scale = np.sqrt(rows / n_real * (1 + added) + 1 / estimates.shape[1])
    return pooled_table(
        estimates.mean(axis=1),
        within * np.outer(scale, scale),
        conf_level,
        kind="curves" if any(points) else "coefficients",
        private=facts is not None and facts["epsilon"] is not None,
    )


def _coefficients(fits: list[Any]) -> tuple[pd.DataFrame, np.ndarray]:
    """Estimates, with a row for each term and a column for each copy, and their mean covariance matrix."""
    if not fits:
        raise TypeError(WANTED)
    copies = [read_estimates(fit, position) for position, fit in enumerate(fits, start=1)]
    estimates = pd.concat([copy.values for copy in copies], axis=1, sort=False)
    uneven = [term for term in estimates.index if not all(term in copy.values.index for copy in copies)]
    if uneven:
        raise DataError(
            f"Term {listing(uneven)} has no estimate in some copies, perhaps because a rare level is absent "
            "there. Draw larger copies, or group the level."
        )
    within = np.zeros((len(estimates), len(estimates)))
    for copy in copies:
        order = copy.values.index.get_indexer(estimates.index)
        within += copy.covariance[np.ix_(order, order)] / len(copies)
    inestimable = estimates.isna().any(axis=1) | np.isnan(np.diag(within))
    if inestimable.any():
        warn(
            f"Term {listing(estimates.index[inestimable])} could not be estimated in every copy, so its "
            "pooled value is missing. Merge rare levels, drop collinear terms, choose earlier times or "
            "quantiles, or draw larger copies."
        )
    within[inestimable, :] = within[:, inestimable] = np.nan
    return estimates.mask(inestimable, axis=0), within
