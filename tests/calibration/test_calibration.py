"""Blind hazards leave the plain model far off, so that any agreement is calibration's doing."""

import numpy as np
import pytest

from economies import blind_hazards
from efron import gaps
from helpers import assert_same_share
from survdiff import DataWarning, SurvDiff
from trials import proportional_trial

COPIES = 40
# The sample and the pool each add noise; in real standard errors:
NOISE = np.sqrt(1 / COPIES + 1 / 25)


@blind_hazards()
def errors(real, formula, *, fit_options=None, cox_options=None, calibrate=True):
    model = SurvDiff(seed=1, steps=60, sampling_steps=3, calibrate=calibrate)
    model.fit(real, "time", "status", **fit_options or {})
    synthetic = model.sample(COPIES * len(real), seed=1)
    return gaps(real.dropna(), synthetic.dropna(), formula, **cox_options or {}), model, synthetic


@pytest.fixture(scope="module")
def cohort():
    return proportional_trial(6, 500, lambda x: 0.2 * x.marker**2 - 0.8 * x.arm * x.subgroup)


def test_the_users_model_is_reproduced(cohort):
    formula = "arm * subgroup + stage + np.log(weight) + marker + I(marker**2)"
    plain, _, _ = errors(cohort, formula, calibrate=False)
    calibrated, model, synthetic = errors(cohort, formula, fit_options={"preserve": formula})
    assert calibrated.max() < 3 * NOISE < plain.max()
    assert "arm:subgroup" in model.describe()["preserved"]
    assert abs(synthetic.age.mean() - cohort.age.mean()) < 3 * NOISE * cohort.age.sem()
    for time in (2, 6, 15):
        assert_same_share(
            cohort.status * (cohort.time < time), synthetic.status * (synthetic.time < time), errors=1
        )
    assert not synthetic.duplicated().any()


def test_strata_heavy_ties_and_complete_cases(cohort):
    real = cohort.assign(time=np.ceil(cohort.time / 4), marker=cohort.marker.mask(cohort.index % 4 == 0))
    options = {
        "fit_options": {"preserve": "arm + marker + age + strata(stage)"},
        "cox_options": {"strata": "stage"},
    }
    calibrated, plain = (
        errors(real, "arm + marker + age", calibrate=on, **options)[0] for on in (True, False)
    )
    assert calibrated.max() < 3 * NOISE < plain.max()


def test_patients_stay_independent_draws(trial, model):
    """Means of copies scatter as those of independent rows do: no copy is forced to match."""
    means = model.sample(200 * 100, seed=1).age.to_numpy().reshape(200, 100).mean(axis=1)
    assert means.std() == pytest.approx(trial.age.std() / 10, rel=3 / np.sqrt(2 * 200))


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (lambda t: 2 * t.age + 1, "collinear"),
        (lambda t: -t.time, "separation"),
        (lambda t: t.index < 3, "too few events"),
        (lambda t: t.age.where(t.index < 6), "too few events among the complete cases"),
        (lambda t: 1, "does not vary"),
    ],
)
def test_one_bad_term_falls_back_alone(cohort, column, reason):
    table = cohort[["arm", "age", "time", "status"]].assign(bad=column)
    with pytest.warns(DataWarning, match=f"'bad' \\([^)]*{reason}"):
        facts = SurvDiff(seed=1, steps=60).fit(table, "time", "status", rules=False).describe()
    assert (facts["preserved"], facts["not_preserved"]) == (["arm", "age"], ["bad"])
