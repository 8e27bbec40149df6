"""Influences against refits, and grades against bases whose span is known."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter, LogNormalAFTFitter, WeibullAFTFitter

from survdiff.inference.reliability.features import basis_of, doubts_of
from survdiff.inference.reliability.grades import Shares, grade, shares_of
from survdiff.inference.reliability.matching import grade_fits, influence_by_patient

pytestmark = [
    pytest.mark.quick,
    pytest.mark.filterwarnings("ignore::lifelines.exceptions.StatisticalWarning"),
]

KINDS = {"x": "number", "x2": "number", "arm": "label"}
FACTS = {
    "epsilon": None,
    "calibrated": True,
    "patient": None,
    "columns": [{"name": name, "kind": kind, "role": "covariate"} for name, kind in KINDS.items()],
    "not_preserved": [],
    "findings": {"not_kept": []},
}


def cohort(seed, size=200):
    rng = np.random.default_rng(seed)
    x, entry = rng.normal(size=size), rng.integers(2, size=size) * 0.5
    time = np.ceil(4 * (entry + rng.exponential(np.exp(-0.5 * x)))) / 4
    columns = {"x": x, "x2": rng.normal(size=size), "arm": rng.choice(["a", "b"], size), "w": 1.0}
    return pd.DataFrame(columns | {"entry": entry, "time": time, "status": rng.random(size) < 0.8})


def cox(rows, formula="x", **options):
    return CoxPHFitter().fit(rows, "time", "status", formula=formula, **options)


def aft(fitter):
    def fit(rows):
        options = {"formula": "x + arm", "entry_col": "entry", "weights_col": "w"}
        return fitter().fit(rows, "time", "status", fit_options={"ftol": 1e-13}, **options)

    return fit


@pytest.mark.parametrize(
    "fit",
    [
        lambda rows: cox(rows, "x + x2", strata="arm", weights_col="w"),
        lambda rows: cox(rows, "x + arm", entry_col="entry", weights_col="w"),
        aft(WeibullAFTFitter),
        aft(LogNormalAFTFitter),
    ],
)
def test_an_influence_is_what_more_weight_does_to_the_estimate(fit):
    copy = cohort(0)
    rows = copy[copy.x2 > -1]
    fitted = fit(rows)
    influence = influence_by_patient(fitted, copy, None)
    assert (influence[copy.x2 <= -1] == 0).all(axis=None)
    # Efron's ties share the weights of tied events, so only a censored row's weight is its own.
    heavier = ~rows.status & (rows.x > 0)
    change = (fit(rows.assign(w=1 + 0.02 * heavier)).params_ - fitted.params_) / 0.02
    gaps = (influence.loc[rows.index[heavier]].sum() - change) / fitted.standard_errors_
    assert abs(gaps).max() < 0.05 * abs(change / fitted.standard_errors_).max()


def test_a_patient_s_rows_are_summed():
    copy = cohort(0).assign(id=[f"p{k // 2}" for k in range(200)])
    by_row, by_patient = (influence_by_patient(cox(copy), copy, patient) for patient in (None, "id"))
    np.testing.assert_allclose(by_patient.x, by_row.x.to_numpy().reshape(100, 2).sum(1))


def test_many_features_do_not_explain_by_chance():
    rng = np.random.default_rng(0)
    features, noise = rng.normal(size=(400, 160)), rng.normal(size=(400, 50))
    shares = shares_of(features[:, :50] + noise / 2, basis_of(np.c_[features, features, np.ones(400)]))
    # A fifth is noise. The mean of 50 shares has a standard error of 0.003, and a plain R² would give 0.12.
    assert shares.uncalibrated.mean() == pytest.approx(0.2, abs=0.01)


def graded(fits, copies, terms=("x",), **facts):
    bases = [basis_of(influence_by_patient(cox(copy), copy, None).to_numpy()) for copy in copies]
    return grade_fits(fits, list(terms), copies, bases, doubts_of(FACTS | facts))


def test_a_calibrated_term_is_high_and_another_is_low_in_any_order():
    copies = [cohort(0), cohort(1)]
    grades = graded([cox(copy, "x + x2") for copy in copies[::-1]], copies, ["x2", "x"])
    assert list(grades.reliability) == ["low", "high"]
    assert grades.reliability_reason["x2"].startswith("calibration does not hold")


def test_a_term_that_rests_on_few_patients_says_so():
    grades = grade(["x"], "", [shares_of(np.eye(50, 1) - 0.02, np.eye(50, 1))], doubts_of(FACTS))
    assert list(grades.iloc[0]) == ["medium", "5 patients carry 98% of its variance"]


@pytest.mark.parametrize(
    "fit",
    [
        lambda copy: cox(copy[copy.x2 > 0].reset_index(drop=True)),
        lambda copy: cox(copy.sort_values("x2", ignore_index=True)),
        lambda copy: cox(copy.assign(x=copy.x2)),
        lambda copy: cox(copy.assign(new=copy.x), "new"),
        lambda copy: cox(cohort(5)),
        lambda copy: CoxPHFitter(penalizer=0.1).fit(copy, "time", "status", formula="x"),
        lambda copy: KaplanMeierFitter().fit(copy.time, copy.status),
    ],
)
def test_other_rows_or_models_are_not_graded(fit):
    assert list(graded([fit(cohort(0))], [cohort(0)]).reliability) == ["not graded"]


@pytest.mark.parametrize(
    ("facts", "word"), [({"epsilon": 8.0}, "private"), ({"calibrated": False}, "not calibrated")]
)
def test_a_private_or_uncalibrated_model_is_low(facts, word):
    reliability, reason = graded([cox(cohort(0))], [cohort(0)], **facts).iloc[0]
    assert reliability == "low"
    assert word in reason


def test_what_was_measured_as_not_kept_is_never_high():
    findings = {"not_kept": ["association of x with x2", "censoring by x"]}
    doubts = doubts_of(FACTS | {"not_preserved": ["arm"], "findings": findings})
    terms, shares = ["armb", "arm[T.b]", "x", "x:x2"], [Shares(np.zeros(4), np.zeros(4))]
    assert list(grade(terms, "", shares, doubts).reliability) == ["medium", "medium", "high", "high"]
    assert list(grade(terms, "log(x2)", shares, doubts).reliability) == ["high", "high", "medium", "medium"]


class OLS(SimpleNamespace):
    """With the attributes that statsmodels' has."""


def test_a_linear_model_is_matched_by_its_row_labels():
    copy = cohort(0)
    rows = copy[copy.x2 > 0]
    x, y = np.c_[np.ones(len(rows)), rows.x], np.log(rows.time.to_numpy())
    estimates, data = np.linalg.lstsq(x, y)[0], SimpleNamespace(row_labels=rows.index)
    model = OLS(data=data, endog=y, exog=x, wexog=x, endog_names="y", exog_names=["Intercept", "x"])
    inverse = np.linalg.inv(x.T @ x)
    fit = SimpleNamespace(
        model=model, params=estimates, wresid=y - x @ estimates, normalized_cov_params=inverse
    )
    without_first = estimates - np.linalg.lstsq(x[1:], y[1:])[0]
    influence = influence_by_patient(fit, copy, None).loc[rows.index[0]]
    np.testing.assert_allclose(influence / (1 - x[0] @ inverse @ x[0]), without_first)
    data.row_labels = None
    assert influence_by_patient(fit, copy, None) is None
