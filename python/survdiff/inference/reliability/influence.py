"""Each row's influence on the coefficients of a lifelines or statsmodels fit. Neither is imported."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survdiff.inference.reliability.cox_scores import cox_scores

STATSMODELS = ("GLM", "Logit", "Probit", "Poisson", "OLS", "WLS")
ACCELERATED = ("WeibullAFTFitter", "LogNormalAFTFitter", "LogLogisticAFTFitter")
STEP = 1e-4  # in standard errors, for the slope of a row's log likelihood


class Used(NamedTuple):
    """What a fit remembers of its rows."""

    labels: pd.Index
    variables: np.ndarray  # (rows, variables)
    response: str = ""


def rows_used(fit: Any) -> Used | None:
    """None for a kind of fit that is not graded."""
    if _is_statsmodels(fit):
        model = fit.model
        labels = getattr(model.data, "row_labels", None)
        variables = np.c_[model.endog, model.exog]
        index = pd.RangeIndex(len(variables)) if labels is None else pd.Index(labels)
        return Used(index, variables, str(model.endog_names))
    is_cox = type(fit).__name__ == "CoxPHFitter" and fit.baseline_estimation_method == "breslow"
    if not (is_cox or type(fit).__name__ in ACCELERATED):
        return None
    if np.any(fit.penalizer) or fit._censoring_type.value != "right":
        return None
    return Used(fit.event_observed.index, np.c_[fit.durations, fit.event_observed].astype(float))


def influence_of(fit: Any, rows: pd.DataFrame) -> pd.DataFrame:
    """(rows, terms). lifelines keeps no covariates, so they are made again from `rows`."""
    if _is_statsmodels(fit):
        model, estimates = fit.model, np.asarray(fit.params)
        is_linear = type(model).__name__ in ("OLS", "WLS")
        scores = model.wexog * np.asarray(fit.wresid)[:, None] if is_linear else model.score_obs(estimates)
        return pd.DataFrame(scores @ np.asarray(fit.normalized_cov_params), columns=model.exog_names)
    scores = _accelerated(fit, rows) if type(fit).__name__ in ACCELERATED else _cox(fit, rows)
    return pd.DataFrame(scores @ np.asarray(fit.variance_matrix_), columns=fit.params_.index)


def as_poolable(fit: Any) -> Any:
    """A statsmodels result as its estimates and their covariances. Any other fit is left as it is."""
    if not hasattr(fit, "bse"):
        return fit
    terms = fit.params.index if isinstance(fit.params, pd.Series) else fit.model.exog_names
    return pd.Series(np.asarray(fit.params), terms), np.asarray(fit.cov_params())


def _is_statsmodels(fit: Any) -> bool:
    return hasattr(fit, "normalized_cov_params") and type(getattr(fit, "model", None)).__name__ in STATSMODELS


def _cox(fit: Any, rows: pd.DataFrame) -> np.ndarray:
    x = fit.regressors.transform_df(rows)["beta_"].reindex(rows.index)[fit.params_.index].to_numpy(float)
    strata = np.zeros(len(rows))
    if fit.strata is not None:
        strata = rows.groupby(fit.strata, observed=True).ngroup().to_numpy()
    return cox_scores(
        x,
        fit.params_.to_numpy(),
        np.asarray(fit.durations, float),
        np.asarray(fit.event_observed, bool),
        strata,
        None if fit.entry_col is None else np.asarray(fit.entries, float),
        np.asarray(fit.weights, float),
    )


def _accelerated(fit: Any, rows: pd.DataFrame) -> np.ndarray:
    design = fit.regressors.transform_df(rows).reindex(rows.index)
    x = {name: design[name][fit.params_[name].index].to_numpy(float) for name in fit.regressors.keys()}  # noqa: SIM118
    time, event, entry, weights = (
        np.asarray(each, float) for each in (fit.durations, fit.event_observed, fit.entry, fit.weights)
    )

    def log_likelihoods(change: np.ndarray) -> np.ndarray:
        changed = fit.params_ + change
        at = {name: changed[name].to_numpy() for name in x}
        before = (entry > 0) * fit._cumulative_hazard(at, np.where(entry > 0, entry, time), x)
        return weights * (event * fit._log_hazard(at, time, x) - fit._cumulative_hazard(at, time, x) + before)

    steps = np.diag(STEP * fit.standard_errors_.to_numpy())
    return np.column_stack([(log_likelihoods(s) - log_likelihoods(-s)) / (2 * s.sum()) for s in steps])
