"""Our Cox arithmetic against lifelines, and a case worked by hand."""

import numpy as np
import pytest
import torch
from lifelines import CoxTimeVaryingFitter

from survdiff.cohort.cohort import Cohort
from survdiff.survival.cox import Cox, fit_cox, relative_risk
from survdiff.survival.risk_sets import RiskSets

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("delayed", [False, True])
@pytest.mark.parametrize("stratified", [False, True])
def test_fit_and_weighted_score_agree_with_lifelines(trial, delayed, stratified):
    rng = np.random.default_rng(0)
    table = trial.assign(time=np.ceil(trial.time), share=rng.uniform(0.2, 1, len(trial)))
    table["start"] = np.floor(table.time * rng.random(len(table)))
    x = table[["arm", "marker"]].to_numpy(float).T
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
    model = Cox(torch.tensor(x), sets, torch.tensor(risk), torch.tensor(table.share.to_numpy()))
    np.testing.assert_allclose(model.score(), 0, atol=1e-3)


@pytest.fixture
def worked():
    """Five weighted rows at β = log 2. The last enters at time 1, just after the first event.

        row   x   weight   time   event        slot     weighted risk   events   dΛ     x̄
        1     1   1        1      yes          1        2 + 2 + 2 + 2   1        1/8    1/2
        2     0   2        2      yes          2, first 2 + 2 + 2 + 4   3/2      3/20   3/5
        3     1   1        2      yes          2, next  1 + 1 + 2 + 4   3/2      3/16   5/8
        4     0   2        3      no
        5     1   2        3      no

    The tied rows share their weights equally, and half of each is still at risk in the second slot.
    """
    x, weights, time, event, entry = torch.tensor(
        [[1, 0, 1, 0, 1], [1, 2, 1, 2, 2], [1, 2, 2, 3, 3], [1, 1, 1, 0, 0], [0, 0, 0, 0, 1]], dtype=float
    )
    return Cox(x[None], RiskSets(time, event == 1, entry), 2**x, weights)


def test_the_hazard_score_and_information_worked_by_hand(worked):
    assert worked.hazard.tolist() == pytest.approx([1 / 8, 3 / 20, 3 / 16])
    assert worked.score().item() == pytest.approx(2 - (1 / 2 + 3 / 2 * (3 / 5 + 5 / 8)))
    assert worked.information().item() == pytest.approx(1 / 4 + 3 / 2 * (3 / 5 * 2 / 5 + 5 / 8 * 3 / 8))


def test_residuals_by_patient_worked_by_hand(worked):
    at_tie = (3 / 5 + 5 / 8) / 2
    first = 1 / 2 - 2 * (1 / 8 * 1 / 2)
    second = 2 * (-at_tie + 1 / 8 * 1 / 2 + 3 / 20 * 3 / 5 + 3 / 32 * 5 / 8)
    third = 1 - at_tie - 2 * (1 / 8 * 1 / 2 + 3 / 20 * 2 / 5 + 3 / 32 * 3 / 8)
    fourth = 2 * (1 / 8 * 1 / 2 + 3 / 20 * 3 / 5 + 3 / 16 * 5 / 8)
    fifth = -2 * 2 * (3 / 20 * 2 / 5 + 3 / 16 * 3 / 8)
    patients = Cohort(worked.x.T, torch.tensor([1, 2, 2]))
    assert patients.totals(worked.residuals())[0].tolist() == pytest.approx(
        [first, second + third, fourth + fifth]
    )
