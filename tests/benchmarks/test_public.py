"""The study of public cohorts: its estimators against lifelines and closed forms, and planted faults."""

import numpy as np
import pandas as pd
import pytest
from benchmarks.peers import client
from benchmarks.peers.rows import peer_rows
from benchmarks.public import survset
from benchmarks.public.analyses import FAMILIES, model_gaps
from benchmarks.public.margins import patients_outside, table_one_gaps
from benchmarks.public.regions import share_in_empty_regions
from benchmarks.versions import ROOT
from lifelines import CoxPHFitter, KaplanMeierFitter, WeibullAFTFitter

from benchmarks import estimators
from trials import proportional_trial


def cohort(seed, size=400):
    table = proportional_trial(seed, size, lambda x: 1.0 * x.arm + 0.5 * x.subgroup)
    # Only the subgroup is weighed.
    return table.assign(weight=table.weight.where(table.subgroup > 0)).astype({"stage": "category"})


@pytest.fixture(scope="module")
def real():
    return cohort(0).sort_values("time", ascending=False, ignore_index=True)


@pytest.fixture(scope="module")
def copies(real):
    return pd.concat([real] * 3, ignore_index=True)


def arrays(table):
    return table[["age", "arm"]].to_numpy(float), table.time.to_numpy(float), table.status.to_numpy() > 0


def test_stratified_cox_is_that_of_lifelines(real):
    # Without ties, which the two break differently.
    untied = real.assign(time=np.arange(len(real), 0, -1))
    fit = CoxPHFitter().fit(untied, "time", "status", strata="subgroup", formula="age + arm")
    ours = estimators.cox(*arrays(untied), real.subgroup.to_numpy())
    np.testing.assert_allclose(ours, fit.summary.loc["arm", ["coef", "se(coef)"]], rtol=1e-3)


def test_weibull_is_that_of_lifelines_on_the_hazard_scale(real):
    fit = WeibullAFTFitter().fit(real[["age", "arm", "time", "status"]], "time", "status")
    names = [("lambda_", "arm"), ("rho_", "Intercept")]
    slope, log_shape = fit.params_[names]
    gradient = -np.exp(log_shape) * np.array([1, slope])
    error = np.sqrt(gradient @ fit.variance_matrix_.loc[names, names] @ gradient)
    np.testing.assert_allclose(estimators.weibull(*arrays(real)), [gradient[1], error], rtol=1e-3)


def test_logistic_gives_the_odds_ratio_and_woolfs_error():
    counts = np.array([30, 20, 15, 45])
    x, outcome = np.repeat([1.0, 1, 0, 0], counts), np.repeat([True, False, True, False], counts)
    expected = np.log(30 * 45 / (20 * 15)), np.sqrt(np.sum(1 / counts))
    np.testing.assert_allclose(estimators.logistic(x[:, None], outcome), expected, rtol=1e-3)


def test_survival_is_that_of_lifelines_and_binomial_without_censoring(real):
    _, time, event = arrays(real.assign(time=np.ceil(real.time)))
    expected = KaplanMeierFitter().fit(time, event).predict(5)
    assert estimators.survival_at(5, time, event)[0] == pytest.approx(expected)
    share = np.mean(time > 5)
    binomial = share, np.sqrt(share * (1 - share) / len(time))
    assert estimators.survival_at(5, time, np.ones_like(event)) == pytest.approx(binomial)


def test_exact_copies_have_no_gap(real, copies):
    gaps = model_gaps(real, copies, 0)
    assert set(gaps.family) == set(FAMILIES)
    assert gaps.gap.max() < 1e-3
    assert table_one_gaps(real, copies).max() < 1e-6
    assert patients_outside(real, copies) == share_in_empty_regions(real, copies) == 0


def test_a_shuffled_column_shows_in_its_models_alone(real, copies):
    gaps = model_gaps(real, copies.assign(arm=np.random.default_rng(0).permutation(copies.arm)), 0).gap
    assert gaps.filter(regex="^crude: arm").min() > 4
    assert gaps[~gaps.index.str.contains("arm")].max() < 1e-3


def test_cut_tails_show(real, copies):
    cut = copies.assign(marker=copies.marker.clip(-1, 1))
    assert patients_outside(real, cut) == (real.marker.abs() > 1).sum()
    gaps = table_one_gaps(real, cut)
    # A normal sample's standard deviation has a standard error of σ / √(2n).
    normal = (1 - cut.marker.std() / real.marker.std()) * np.sqrt(2 * len(real))
    assert gaps["marker: SD"] == pytest.approx(normal, rel=0.15)
    assert gaps.filter(regex="%").max() < 1e-6


def test_a_shift_of_one_standard_error_is_a_gap_of_one(real, copies):
    assert table_one_gaps(real, copies.assign(age=copies.age + real.age.sem()))["age: mean"] == pytest.approx(
        1
    )


def test_impossible_patients_show_and_fresh_ones_do_not(real):
    fresh = cohort(1, 8000)
    assert share_in_empty_regions(real, fresh) == 0
    wrongly_weighed = (fresh.subgroup == 0) & (fresh.index % 5 == 0)
    planted = fresh.assign(weight=fresh.weight.mask(wrongly_weighed, 70.0))
    assert share_in_empty_regions(real, planted) == pytest.approx(wrongly_weighed.mean())


def test_a_missing_label_comes_back_from_a_peer_as_missing(monkeypatch):
    monkeypatch.setattr(client, "call", lambda *_, table, **__: {"rows": table})
    table = pd.DataFrame({"stage": pd.Categorical(["I", None, "II"])})
    pd.testing.assert_frame_equal(pd.DataFrame(peer_rows("cart", table, 0)["rows"], dtype="category"), table)


def test_the_rule_gives_the_held_out_cohorts_that_the_manual_names():
    manual = (ROOT / "docs/benchmarks.md").read_text()
    assert ", ".join(survset.names("held-out")) in " ".join(manual.split())
