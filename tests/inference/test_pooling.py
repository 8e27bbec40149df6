import numpy as np
import pandas as pd
import pytest
from lifelines import WeibullAFTFitter
from scipy.stats import norm

from survdiff import DataError, DataWarning, pool
from trials import cox, proportional_trial

pytestmark = pytest.mark.quick


@pytest.fixture(scope="module")
def fits():
    return [cox(proportional_trial(seed, 200), "arm + age") for seed in range(4)]


def test_the_rule(fits):
    pooled = pool(fits, n_real=100, n_synthetic=200, conf_level=0.9).loc["age"]
    estimate = np.mean([fit.params_["age"] for fit in fits])
    error = np.sqrt(np.mean([fit.variance_matrix_.loc["age", "age"] for fit in fits]) * (2 + 1 / 4))
    expected = [estimate, error, *norm.interval(0.9, estimate, error), 2 * norm.sf(abs(estimate) / error)]
    np.testing.assert_allclose(
        pooled[["estimate", "std_error", "conf_low", "conf_high", "p_value"]], expected
    )


def test_copies_are_as_large_as_the_cohort_by_default(fits):
    np.testing.assert_allclose(pool(fits[:1], n_real=999).std_error, fits[0].standard_errors_ * 2**0.5)


def test_parametric_fits_pool_too(trial):
    fit = WeibullAFTFitter().fit(trial, "time", "status", formula="arm")
    assert pool([fit], 600).estimate["lambda_", "arm"] == fit.params_["lambda_", "arm"]


def test_intervals_that_would_be_too_narrow_draw_a_warning(fits):
    with pytest.warns(DataWarning, match="fitted to 200 rows.*n_synthetic"):
        pool(fits, n_real=100)
    with pytest.warns(DataWarning, match="own seed"):
        pool([fits[0], cox(proportional_trial(0, 200), "arm + age")], n_real=200)


@pytest.mark.filterwarnings("error")
def test_plain_estimates_are_matched_by_term():
    first = pd.DataFrame({"term": ["rate", "mean"], "estimate": [0.2, 10], "std_error": [0.1, 1]})
    second = pd.DataFrame({"estimate": [16, 0.5], "std_error": [5, 0.1]}, ["mean", "rate"])
    pooled = pool([first, second, first.copy()], n_real=300, n_synthetic=200)
    np.testing.assert_allclose(pooled.loc[["rate", "mean"], ["estimate", "std_error"]], [[0.3, 0.1], [12, 3]])
    with pytest.raises(DataError, match="'rate', 'mean' is in data frame 1 more than once"):
        pool(pd.concat([first, first]), 300)
    with pytest.raises(DataError, match="no negative"):
        pool([first.assign(std_error=-1)], 300)


def test_mistakes_are_refused(fits, trial):
    with pytest.raises(DataError, match="'age' has no estimate"):
        pool([*fits, cox(trial, "arm")], 200)
    with pytest.raises(ValueError, match="One fitter appears"):
        pool([fits[0], fits[0]], 200)
    with pytest.raises(ValueError, match="n_real"):
        pool(fits, 0)
    with pytest.raises(TypeError, match="lifelines"):
        pool([trial], 200)
