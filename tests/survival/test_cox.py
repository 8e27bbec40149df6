"""Our Cox arithmetic against lifelines."""

import numpy as np
import pytest
from lifelines import CoxTimeVaryingFitter

from survdiff.survival.cox import fit_cox, relative_risk, score
from survdiff.survival.risk_sets import RiskSets


@pytest.mark.parametrize("delayed", [False, True])
@pytest.mark.parametrize("stratified", [False, True])
def test_fit_and_weighted_score_agree_with_lifelines(trial, delayed, stratified):
    rng = np.random.default_rng(0)
    table = trial.assign(time=np.ceil(trial.time), share=rng.uniform(0.2, 1, len(trial)))
    table["start"] = np.floor(table.time * rng.random(len(table)))
    x = table[["arm", "marker"]].to_numpy(float)
    entry, stratum = table.start.to_numpy() if delayed else None, table.subgroup.to_numpy() * stratified
    sets = RiskSets(table.time.to_numpy(), table.status.to_numpy() == 1, entry, stratum)

    def reference(**options):
        frame = table.assign(start=table.start * delayed, subgroup=stratum)
        fitter = CoxTimeVaryingFitter()
        return fitter.fit(
            frame, "status", "start", "time", strata="subgroup", formula="arm + marker", **options
        )

    fit, expected = fit_cox(x, sets), reference()
    np.testing.assert_allclose(fit.coefficients, expected.params_, atol=1e-5)
    np.testing.assert_allclose(
        np.sqrt(np.diag(np.linalg.inv(fit.information))), expected.standard_errors_, rtol=1e-4
    )
    risk = relative_risk(x, reference(weights_col="share").params_.to_numpy())
    np.testing.assert_allclose(score(x, sets, risk, table.share.to_numpy()), 0, atol=1e-3)
