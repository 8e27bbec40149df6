from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from lifelines import AalenJohansenFitter, CoxPHFitter, KaplanMeierFitter, WeibullAFTFitter
from lifelines.datasets import load_rossi
from scipy.stats import chi2, expon, f_oneway

from survdiff import DataError, DataWarning, anova, confint, contrast, pool, vcov

pytestmark = pytest.mark.quick

ROSSI = load_rossi().assign(group=lambda rows: np.digitize(rows.prio, [2, 5]))
LEVELS = ["C(group)[T.1]", "C(group)[T.2]"]


def pool_one(fit, **options):
    """One copy as large as the cohort doubles every variance, and so halves every Wald statistic."""
    return pool([fit], len(ROSSI), **options)


def cox(formula, rows=ROSSI, time="week", **options):
    return CoxPHFitter().fit(rows, time, "arrest", formula=formula, **options)


@pytest.fixture(scope="module")
def full():
    return cox("C(group) + age")


def test_covariances_and_intervals_follow_the_rule(full):
    other = cox("age + C(group)", ROSSI[::2])
    pooled = pool([full, other], 216, 432)
    expected = (full.variance_matrix_ + other.variance_matrix_) / 2 * 2.5
    np.testing.assert_allclose(vcov(pooled), expected.loc[pooled.index, pooled.index])
    np.testing.assert_allclose(vcov(pooled.loc[["age"]]), expected.loc["age", "age"])
    np.testing.assert_allclose(confint(pooled, 0.8), pool([full, other], 216, 432, 0.8).filter(like="conf"))
    assert len(pd.concat([pooled, pool_one(full)])) == 6
    with pytest.raises(ValueError, match="changed after pooling"):
        anova(np.exp(pooled))


def test_a_joint_test_of_means_is_the_analysis_of_variance():
    ages = ROSSI.groupby("group").age
    variance = ((ROSSI.age - ages.transform("mean")) ** 2).sum() / (len(ROSSI) - 3)
    pooled = pool_one((ages.mean(), np.diag(variance / ages.size())))
    test = anova(contrast(pooled, {"a": {0: 1, 1: -1}, "b": {1: 1, 2: -1}, "c": {0: 1, 2: -1}})).iloc[0]
    f = f_oneway(*(values for _, values in ages)).statistic
    np.testing.assert_allclose(test, [2, f, chi2.sf(f, 2)])


def test_terms_and_nested_models_are_tested_whole(full):
    tests = anova(pool_one(full))
    assert tests.df.to_dict() == {"C(group)": 2, "age": 1}
    assert tests.statistic["age"] == pytest.approx(full.summary.z["age"] ** 2 / 2)
    np.testing.assert_allclose(anova(pool_one(cox("age")), pool_one(full)), tests.loc[["C(group)"]])
    with pytest.raises(DataError, match="not nested"):
        anova(pool_one(cox("fin")), pool_one(full))
    weibull = WeibullAFTFitter().fit(ROSSI, "week", "arrest", formula="C(group)")
    assert anova(pool_one(weibull)).df.to_dict() == {("lambda_", "C(group)"): 2}


def test_a_contrast_is_the_coefficient_under_another_reference_level(full):
    other = pool_one(cox("C(group) + age", ROSSI.assign(group=2 - ROSSI.group)))
    difference = contrast(pool_one(full), {LEVELS[0]: 1, LEVELS[1]: -1})
    np.testing.assert_allclose(difference, other.loc[LEVELS[:1]], rtol=1e-3)
    with pytest.raises(DataError, match="no term 'agee'"):
        contrast(pool_one(full), {"agee": 1})


def test_robust_errors_are_used_and_never_mixed_with_a_model_based_matrix():
    fit = cox("C(group)", ROSSI[:100], robust=True)
    np.testing.assert_allclose(pool_one(fit).std_error, fit.standard_errors_ * 2**0.5)
    with pytest.raises(DataError, match="unknown"):
        anova(pool_one(fit))
    table = pd.DataFrame({"estimate": [1], "std.error": 1, "robust.se": 3})
    assert pool_one(table).std_error.item() == pytest.approx(3 * 2**0.5)


@pytest.mark.parametrize("evidence", [["z"], ["p"], ["conf_low", "conf_high"]])
def test_ratios_are_not_taken_for_logarithms(full, evidence):
    logs = full.summary.rename(columns={"coef lower 95%": "conf_low", "coef upper 95%": "conf_high"})
    ratios = logs.assign(**np.exp(logs[["coef", "conf_low", "conf_high"]]))
    columns = ["coef", "se(coef)", *evidence]
    with pytest.raises(DataError, match="exponentiated"):
        pool_one(ratios[columns].round(4))
    assert pool_one(logs.loc[LEVELS, columns]).estimate.tolist() == full.params_[LEVELS].tolist()


def test_curves_without_censoring_give_shares_means_and_medians():
    times = expon.ppf((np.arange(2001) + 0.5) / 2001)
    curves = {"a": KaplanMeierFitter().fit(times, timeline=[0, 5]), "b": KaplanMeierFitter().fit(2 * times)}
    pooled = pool([curves], 4002, times=1, rmean=1, quantiles=0.5)
    for term, x in {"a: survival at 1": times > 1, "a: restricted mean to 1": np.minimum(times, 1)}.items():
        np.testing.assert_allclose(pooled.loc[term].iloc[:2], [x.mean(), np.sqrt(2 * x.var() / 2001)])
    difference = contrast(pooled, {"b: median": 1, "a: median": -1}).iloc[0]
    np.testing.assert_allclose(difference.iloc[:2], [np.log(2), np.sqrt(2 * 5 / 2001)], rtol=0.02)


def test_cumulative_incidence_is_that_of_lifelines():
    rng = np.random.default_rng(0)
    times, causes = rng.exponential(size=100), rng.integers(3, size=100)
    curves = {cause: AalenJohansenFitter().fit(times, causes, cause) for cause in (1, 2)}
    with pytest.warns(DataWarning, match="at 99' could not be estimated"):
        pool_one(AalenJohansenFitter().fit([1, 2, 3], [1, 2, 0], 1), times=99)
    pooled = pool_one(curves, times=1)
    expected = [curves[2].predict(1), np.sqrt(2 * curves[2].variance_.asof(1))]
    np.testing.assert_allclose(pooled.loc["2: cumulative incidence of 2 at 1"].iloc[:2], expected)
    with pytest.raises(DataError, match="unknown"):
        contrast(pooled, dict.fromkeys(pooled.index, 1))


@pytest.mark.filterwarnings("error::survdiff.DataWarning")
def test_a_private_model_warns_of_what_its_rule_does_not_cover():
    columns = [{"name": "group", "kind": "label", "missing": 0}]
    facts = {
        "epsilon": 3,
        "time": "week",
        "columns": columns,
        "models": [{"added_variance": {"C(group)": 1}}],
    }
    model = SimpleNamespace(privacy=None, describe=lambda: facts)
    pooled = pool_one(cox("C(group)"), model=model)
    with pytest.warns(DataWarning, match="each coefficient alone"):
        anova(pooled)
    for reason, options in {"subset": {"rows": ROSSI[::2]}, "another outcome": {"time": "age"}}.items():
        with pytest.warns(DataWarning, match=reason):
            pool_one(cox("C(group)", **options), model=model)
    with pytest.warns(DataWarning, match="other strata"):
        pool_one(cox("C(group)", strata="fin"), model=model)
    facts["models"][0]["terms"] = ["C(group)", "strata(fin)"]
    pool_one(cox("C(group)", strata="fin"), model=model)
    with pytest.warns(DataWarning, match="not those of a Cox model"):
        pool_one(KaplanMeierFitter().fit(ROSSI.week, ROSSI.arrest), times=20, model=model)
