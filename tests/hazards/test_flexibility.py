"""The hazards before any calibration: plain where the truth is plain, and no plainer than the truth."""

import numpy as np
import pandas as pd
import pytest

from efron import gaps
from survdiff import SurvDiff

COPIES = 20


def cohort(size, log_risk, seed=0):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame({"arm": rng.integers(2, size=size), "lab": rng.lognormal(1, 0.5, size).round(2)})
    x["age"] = rng.normal(60, 10, size).round()
    event, end = rng.exponential(600 * np.exp(-log_risk(x))), rng.uniform(300, 1500, size)
    return x.assign(time=np.ceil(np.minimum(event, end)), status=1 * (event < end))


def fitted(real, **roles):
    return SurvDiff(seed=1, calibrate=False, steps=5, sampling_steps=2).fit(
        real, "time", "status", rules=False, **roles
    )


@pytest.mark.quick
def test_proportional_hazards_are_learnt_as_a_cox_model_learns_them():
    real = cohort(600, lambda x: 0.6 * x.arm + 0.04 * (x.age - 60))
    model = fitted(real)
    assert model._fitted.source.hazards.plan.basis.products == []
    # The prior shrinks by a few hundredths of these effects, which are six standard errors and more.
    assert gaps(real, model.sample(COPIES * len(real), seed=1), "arm + age").max() < 0.4 + 2 * COPIES**-0.5


@pytest.mark.parametrize(
    "term",
    [lambda x: 1.0 * (x.lab > 3.5), lambda x: x.arm * (x.age - 60) / 12],
    ids=["threshold", "interaction"],
)
def test_a_term_that_the_cohort_shows_is_added(term):
    real = cohort(3000, term)
    tables = [table.assign(term=term(table)) for table in (real, fitted(real).sample(5 * len(real), seed=1))]
    # Without the term, the gap would be over ten standard errors.
    assert gaps(*tables, "arm + age + lab + term").term < 2


@pytest.mark.quick
def test_each_reason_for_censoring_has_its_own_hazard():
    rng, real = np.random.default_rng(1), cohort(600, lambda x: 0 * x.arm)
    left = rng.exponential(np.where(real.arm, 600, 6000))
    real = real.assign(
        time=np.ceil(np.minimum(real.time, left)), status=real.status.mask(left < real.time, 2)
    )
    rows = fitted(real, censored=[0, 2]).sample(6000, seed=1)
    ours, theirs = ((table.status == 2).groupby(table.arm).mean() for table in (real, rows))
    assert ours[1] > 4 * ours[0]
    np.testing.assert_allclose(theirs, ours, atol=2 * np.sqrt(0.25 / 300))
