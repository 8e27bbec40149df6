"""Cox's model with Efron's ties, for tables of many rows, over which lifelines loops in Python.

It shares no code with survdiff, and `test_efron.py` holds it to lifelines.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from formulaic import model_matrix
from scipy.optimize import minimize


class Estimates(NamedTuple):
    params_: pd.Series
    standard_errors_: pd.Series


def cox(table, formula, *, entry_col=None, strata=None):
    design = model_matrix(formula, table, na_action="raise").drop(columns="Intercept").astype(float)
    x, spread = ((design - design.mean()) / design.std()).to_numpy(), design.std()
    event = table.status.to_numpy(bool)

    # All strata share one axis, on which each has a stretch of its own.
    times = np.unique(table.time)
    offset = (len(times) + 1) * (pd.factorize(table[strata])[0] if strata else np.zeros(len(table), int))
    stop = offset + np.searchsorted(times, table.time, "right")
    start = offset + (np.searchsorted(times, table[entry_col], "right") if entry_col else 0)
    at = stop[event]
    tied = pd.Series(at).groupby(at)
    gone = (tied.cumcount() / tied.transform("size")).to_numpy()

    def totals(places, values):
        return np.bincount(places, values, stop.max() + 1)

    def at_risk(values):
        followed = (totals(stop, values) - totals(start, values))[::-1].cumsum()[::-1]
        return followed[at] - gone * totals(at, values[event])[at]

    def loss_and_gradient(beta):
        risk = np.exp(x @ beta)
        sums = at_risk(risk)
        return np.log(sums).sum() - (x[event] @ beta).sum(), (expected(risk, sums) - event) @ x

    def expected(risk, sums):
        hazard = totals(at, 1 / sums).cumsum()
        return risk * (hazard[stop] - hazard[start] - event * totals(at, gone / sums)[stop])

    def information(beta):
        risk = np.exp(x @ beta)
        sums = at_risk(risk)
        means = np.array([at_risk(risk * column) / sums for column in x.T])
        return (x.T * expected(risk, sums)) @ x - means @ means.T

    found = minimize(
        loss_and_gradient, np.zeros(x.shape[1]), method="trust-exact", jac=True, hess=information
    )
    variance = np.linalg.inv(information(found.x))
    assert found.jac @ variance @ found.jac < 1e-6, "no maximum within a thousandth of a standard error"
    return Estimates(found.x / spread, np.sqrt(np.diag(variance)) / spread)


def gaps(real, synthetic, formula, **options):
    """How far each synthetic estimate lies from the real one, in real standard errors."""
    expected, found = (cox(table, formula, **options) for table in (real, synthetic))
    return ((found.params_ - expected.params_) / expected.standard_errors_).abs()
