"""Each figure against a library or a closed form."""

import numpy as np
import pandas as pd
import pytest
from lifelines import AalenJohansenFitter, KaplanMeierFitter
from lifelines.utils import concordance_index, restricted_mean_survival_time
from scipy.spatial.distance import jensenshannon
from scipy.stats import ks_2samp

import efron
from economies import few_resamples
from survdiff import evaluate
from survdiff.evaluation import distributions, fidelity
from survdiff.evaluation.curves import survival_curves
from trials import cox

FORMULA = "arm + subgroup + age + marker + stage + weight"


@pytest.fixture(scope="module")
def synthetic(law):
    return law(2)


@pytest.fixture(scope="module")
@few_resamples()
def result(real, synthetic, holdout):
    return evaluate(real, synthetic, "time", "status", holdout=holdout)


@pytest.mark.quick
def test_shape_is_total_variation_or_kolmogorov_smirnov(real, synthetic, result):
    def distance(name):
        if real[name].nunique() > 10:
            return ks_2samp(real[name], synthetic[name]).statistic
        shares = [table[name].value_counts(normalize=True) for table in (real, synthetic)]
        return (shares[0] - shares[1]).abs().sum() / 2

    assert result.metrics["shape"] == pytest.approx(np.mean([distance(name) for name in real]))


def test_correlation_error_is_spearmans(real, synthetic, result):
    first, second = (t.assign(stage=t.stage.str.len()).corr("spearman") for t in (real, synthetic))
    assert result.metrics["corr_error"] == pytest.approx((first - second).abs().to_numpy().mean())


@pytest.mark.usefixtures("economical")
def test_one_moved_column_gives_both_forms_of_js():
    real = pd.DataFrame({"x": [0, 1] * 50, "time": 1.0, "status": 1})
    metrics = evaluate(real, real.assign(x=[0] * 80 + [1] * 20), "time", "status").metrics
    assert metrics["js"] == pytest.approx(jensenshannon([0.5, 0.5], [0.8, 0.2]) / 3)
    assert metrics["js_paper"] == pytest.approx(jensenshannon([1.5, 1.5], [1.8, 1.2]) / 3)


@pytest.mark.usefixtures("economical")
def test_wasserstein_of_a_shift_is_half_its_square(real, monkeypatch):
    monkeypatch.setattr(distributions, "MOST_SINKHORN_ROWS", fidelity.MOST_SINKHORN_ROWS)
    shifted = real.assign(weight=real.weight + 0.4 * np.ptp(real.weight))
    assert evaluate(real, shifted, "time", "status").metrics["wasserstein"] == pytest.approx(0.08, rel=0.02)


@pytest.mark.quick
def test_curve_gaps_agree_with_lifelines(real, synthetic, result):
    def gaps(status, end):
        grid = np.linspace(0, end, 200)
        curves = [
            KaplanMeierFitter().fit(t.time, t.status == status).predict(grid) for t in (real, synthetic)
        ]
        return (curves[0] - curves[1]).abs()

    reliable, last = real.time.quantile(0.95), real.time.max()
    assert result.metrics["km_gap"] == pytest.approx(gaps(1, reliable).max())
    assert result.metrics["censoring_gap"] == pytest.approx(gaps(0, reliable).max())
    assert result.metrics["km_mse"] == pytest.approx((gaps(1, last) ** 2).mean())
    means = [
        restricted_mean_survival_time(KaplanMeierFitter().fit(t.time, t.status), last)
        for t in (real, synthetic)
    ]
    assert result.metrics["rmst_gap"] == pytest.approx(abs(means[0] - means[1]) / last)


@pytest.mark.usefixtures("economical")
def test_the_curve_and_its_band_respect_delayed_entry(real):
    late = real.assign(entry=(real.time / 2 - 1.003).clip(lower=0))
    curve = survival_curves(evaluate(late, late, "time", "status", entry="entry").comparison).head(150)
    fit = KaplanMeierFitter().fit(late.time, late.status, entry=late.entry)
    np.testing.assert_allclose(curve.survival, fit.predict(curve.time))
    table = fit.event_table.query("observed > 0").loc[: curve.time.iloc[20]]
    variance = (table.observed / table.at_risk / (table.at_risk - table.observed)).sum()
    assert np.log(curve.survival / curve.conf_low)[20] == pytest.approx(1.96 * variance**0.5, rel=1e-3)


def test_incidence_gap_agrees_with_aalen_johansen():
    rng = np.random.default_rng(0)
    real, synthetic = (
        pd.DataFrame({"time": rng.exponential(size=300), "status": rng.choice(3, 300, p=shares)})
        for shares in ([0.3, 0.5, 0.2], [0.3, 0.2, 0.5])
    )
    grid = np.linspace(0, real.time.quantile(0.95), 200)

    def incidence(table, cause):
        curve = AalenJohansenFitter(calculate_variance=False).fit(table.time, table.status, cause)
        return curve.cumulative_density_.reindex(grid, method="ffill").to_numpy()

    result = evaluate(real, synthetic, "time", "status", censored=0)
    expected = max(np.abs(incidence(real, cause) - incidence(synthetic, cause)).max() for cause in (1, 2))
    assert result.metrics["incidence_gap"] == pytest.approx(expected)
    assert any("cumulative incidence" in warning for warning in result.warnings)


@pytest.mark.usefixtures("economical")
def test_event_time_divergence_sees_who_has_events_when():
    time = np.arange(1, 101.0)
    real = pd.DataFrame({"x": (time > 50) * 1, "time": time, "status": 1})
    metrics = evaluate(real, real.assign(x=1 - real.x), "time", "status").metrics
    # The middle interval is half and half in both tables; the other four are reversed.
    assert metrics["event_time_divergence"] == pytest.approx(4 * jensenshannon([2, 1], [1, 2]))
    assert metrics["js"] == 0


@pytest.mark.quick
def test_hazard_ratios_agree_with_lifelines(real, synthetic, result):
    first, second = cox(real, FORMULA), cox(synthetic, FORMULA)
    table = result.hazard_ratios
    np.testing.assert_allclose(table.real, first.params_, atol=1e-4)
    np.testing.assert_allclose(table.synthetic_std_error, second.standard_errors_, rtol=1e-2)
    errors = (second.params_ - first.params_).abs() / first.standard_errors_
    assert result.metrics["hr_error"] == pytest.approx(errors.mean(), rel=1e-2)

    (low, high), (other_low, other_high) = (f.confidence_intervals_.to_numpy().T for f in (first, second))
    shared = np.minimum(high, other_high) - np.maximum(low, other_low)
    overlap = (shared / (high - low) + shared / (other_high - other_low)) / 2
    assert result.metrics["ci_overlap"] == pytest.approx(overlap.mean(), rel=1e-2)


def test_robust_errors_agree_with_lifelines(real, synthetic, result):
    for source, table in {"real": real, "synthetic": synthetic}.items():
        ratio = (
            result.hazard_ratios[f"{source}_robust_error"]
            / cox(table, FORMULA, robust=True).standard_errors_.to_numpy()
        )
        # Leverage averages 7 coefficients over 600 patients, and more for those who count most.
        assert ratio.between(1, 1.05).all()


@pytest.mark.usefixtures("economical")
def test_robust_errors_lie_nearer_the_jackknife_where_one_patient_has_leverage(law):
    table = law(0, 100)[["age", "time", "status"]]
    table.loc[table.time.idxmax(), "age"] = 110
    jackknife = np.std([efron.cox(table.drop(row), "age").params_["age"] for row in table.index]) * np.sqrt(
        99
    )
    sandwich = cox(table, "age", robust=True).standard_errors_["age"]
    ours = evaluate(table, table, "time", "status").hazard_ratios.real_robust_error["age"]
    assert abs(ours - jackknife) < abs(ours - sandwich)


@pytest.mark.usefixtures("economical")
def test_terms_choose_the_model(real, synthetic):
    table = evaluate(real, synthetic, "time", "status", terms="arm * subgroup + log(weight)").hazard_ratios
    expected = cox(real, "arm * subgroup + log(weight)").params_
    np.testing.assert_allclose(table.real[expected.index], expected, atol=1e-4)


@pytest.mark.quick
def test_c_index_agrees_with_lifelines(real, synthetic, holdout, result):
    def score(table):
        risk = cox(table, FORMULA).predict_partial_hazard(holdout)
        return concordance_index(holdout.time, -risk, holdout.status)

    assert list(result.figures.loc["c_index"]) == pytest.approx([score(synthetic), score(real)], abs=1e-3)


@pytest.mark.usefixtures("economical")
def test_without_censoring_unos_c_is_harrells_and_brier_beats_a_coin(law):
    real, synthetic, holdout = (law(seed).assign(status=1) for seed in range(3))
    metrics = evaluate(real, synthetic, "time", "status", holdout=holdout).metrics
    # Uno's stops at the 90th percentile, which leaves out a hundredth of the pairs.
    assert metrics["c_index_uno"] == pytest.approx(metrics["c_index"], abs=0.01)
    grid = np.linspace(holdout.time.min(), holdout.time.quantile(0.9), 50)
    alive = (holdout.time.to_numpy()[:, None] > grid).mean(0)
    assert 0.8 < metrics["brier"] / np.mean(alive * (1 - alive)) < 1


@pytest.mark.usefixtures("economical")
def test_a_copy_scores_the_extremes(real, holdout):
    metrics = evaluate(real, real, "time", "status", holdout=holdout).metrics
    extremes = {"identical_share": 1, "member_auc": 1, "nn_distance_ratio": 0, "ci_overlap": 1, "hr_error": 0}
    assert {name: metrics[name] for name in extremes} == pytest.approx(extremes, abs=1e-6)
    assert metrics["attribute_inference"] > 0.9
    assert metrics["dcr_share"] > 0.7


def test_a_fresh_draw_scores_what_the_reference_says(law):
    names = ["shape", "js", "corr_error", "km_gap", "hr_error", "member_auc", "dcr_share"]
    tables = [[law(seed + part, 300) for part in range(3)] for seed in range(100, 160, 10)]
    results = [evaluate(a, b, "time", "status", holdout=holdout, models=()) for a, b, holdout in tables]
    figures = [result.figures.loc[names] for result in results]
    gaps = pd.concat([table.value - table.fresh_sample for table in figures], axis=1)
    # Student's t on five degrees of freedom passes 5 once in 240 times.
    assert (gaps.mean(axis=1).abs() < 5 * gaps.sem(axis=1)).all()
