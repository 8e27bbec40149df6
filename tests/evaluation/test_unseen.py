"""Analyses that calibration never saw, Table 1, tails and empty regions."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter, WeibullAFTFitter
from lifelines.utils import restricted_mean_survival_time

from survdiff import evaluate
from survdiff.cohort.roles import Roles
from survdiff.evaluation import regressions, unseen
from survdiff.evaluation.assessment import POSSIBILITY_LEVEL, TABLE_ONE_LEVEL, TAILS_LEVEL, UNSEEN_LEVEL
from survdiff.evaluation.possibility import judge_possibility
from survdiff.evaluation.reading import compare
from survdiff.evaluation.table_one import judge_table_one, table_one
from survdiff.evaluation.tails import judge_tails
from survdiff.findings.comparison import compare_findings
from survdiff.survival.follow_up import FollowUp
from trials import proportional_trial

NUMBERS = ["age", "marker", "weight"]


def compared(real, synthetic):
    return compare(real, synthetic, None, Roles("time", "status"))


def follow_up(table):
    entry = table.entry.to_numpy(copy=True) if "entry" in table else None
    return FollowUp(table.time.to_numpy(copy=True), table.status.to_numpy(copy=True), entry)


def test_weibull_agrees_with_lifelines(real):
    table = real[["arm", "marker", "time", "status"]].assign(entry=real.time * (real.index % 3) / 4)
    theirs = WeibullAFTFitter().fit(table, "time", "status", entry_col="entry").params_
    ours = regressions.weibull(table[["arm", "marker"]].to_numpy().T, follow_up(table))
    expected = -theirs["lambda_"][["arm", "marker"]] * np.exp(theirs["rho_"].item())
    assert ours.estimates == pytest.approx(expected.to_numpy(), abs=1e-3)


def test_logistic_agrees_with_the_two_by_two_table(real):
    cells = pd.crosstab(real.arm, real.status).to_numpy()
    ours = regressions.logistic(real[["arm"]].to_numpy(float).T, follow_up(real))
    assert ours.estimates.item() == pytest.approx(np.log(cells).ravel() @ [1, -1, -1, 1], abs=1e-4)
    assert ours.std_errors.item() == pytest.approx(np.sqrt((1 / cells).sum()), abs=1e-4)


def test_the_restricted_mean_and_its_variance(real):
    curve = KaplanMeierFitter().fit(real.time, real.status)
    assert regressions.restricted_mean(follow_up(real), 10)[0] == pytest.approx(
        restricted_mean_survival_time(curve, 10), rel=1e-3
    )
    mean, variance = regressions.restricted_mean(follow_up(real.assign(status=1)), 10)
    cut = real.time.clip(upper=10)
    assert (mean, variance) == pytest.approx((cut.mean(), cut.var(ddof=0) / len(cut)))


def unseen_in(real, synthetic):
    comparison = compared(real, synthetic)
    plans = unseen.plan_analyses(comparison, comparison.covariates, np.random.default_rng(0))
    table = unseen.compare_unseen(comparison, plans)
    return table, *unseen.judge_unseen(table, UNSEEN_LEVEL)


def test_unseen_analyses_pass_new_patients_and_catch_a_lost_effect(law, real):
    table, measures, concerns = unseen_in(real, law(2))
    assert set(table.family) == set(unseen.FAMILIES)
    assert measures["unseen_error"].fresh_sample == pytest.approx(2 / np.sqrt(np.pi), rel=0.1)
    assert not concerns
    table, _, concerns = unseen_in(real, proportional_trial(2, 3000))
    assert table.name[0].startswith("effect of arm")
    assert "never saw" in concerns[0].sentence


def test_a_finding_is_refitted_on_values_beyond_the_real_range(law, real):
    synthetic = law(2)
    synthetic.loc[synthetic.time.nlargest(60).index[::12], "age"] = 150
    comparison = compared(real, synthetic)
    found = compare_findings(comparison.codecs, comparison.outcome, comparison.real, comparison.synthetic)
    row = found.set_index("name").loc["effect of age"]
    ours, theirs = (CoxPHFitter().fit(t, "time", "status", formula="age") for t in (real, synthetic))
    gap = (theirs.params_ - ours.params_) / ours.standard_errors_
    assert (row.synthetic - row.real) / row.real_std_error == pytest.approx(gap.item(), abs=0.15)


def test_table_one_agrees_with_pandas_and_hides_small_groups(law, real):
    real = real.assign(weight=real.weight.mask(real.index < 30), stage=real.stage.mask(real.index < 4, "IV"))
    table = table_one(compared(real, synthetic := law(2))).set_index(["column", "figure"])
    assert table.real["age", "mean"] == pytest.approx(real.age.mean())
    assert table.real_std_error["age", "mean"] == pytest.approx(real.age.sem())
    assert table.synthetic["weight", "standard deviation"] == pytest.approx(synthetic.weight.std())
    assert table.real["marker", "upper quartile"] == pytest.approx(real.marker.quantile(0.75))
    assert table.loc[("weight", "share missing"), ["real", "synthetic"]].tolist() == [0.05, 0]
    assert table.loc["stage"].index.tolist() == ["share of I", "share of II", "share of III"]


def test_a_narrowed_column_is_named(law, real):
    narrowed = law(2).eval("marker = 0.7 * marker")
    assert not judge_table_one(table_one(compared(real, law(2))), TABLE_ONE_LEVEL)[1]
    (concern,) = judge_table_one(table_one(compared(real, narrowed)), TABLE_ONE_LEVEL)[1]
    assert "standard deviation of 'marker'" in concern.sentence


def lost_tails(real, synthetic):
    return judge_tails(compared(real, synthetic), TAILS_LEVEL, np.random.default_rng(0))[2]


def clipped(table, share):
    return table.assign(
        **{name: table[name].clip(*table[name].quantile([share, 1 - share])) for name in NUMBERS}
    )


def test_tails_are_judged_against_chance(law, real):
    assert not any(lost_tails(real, law(seed, size)) for seed in range(2, 6) for size in (40, 600, 3000))
    assert "tails are cut off" in lost_tails(real, clipped(law(2), 0.02))[0].sentence
    assert "a higher 'weight'" in lost_tails(real, law(2).query("weight < 100"))[0].sentence


def test_follow_up_that_ends_early_is_no_lost_tail(law, real):
    table = law(2)
    assert not lost_tails(
        real, table.assign(time=table.time.clip(upper=20), status=table.status * (table.time < 20))
    )


def test_a_kind_of_patient_that_the_cohort_lacks_is_impossible(law):
    def lacking(table):
        return table.query("not (arm == 1 and subgroup == 1 and age > 60)")

    real = lacking(law(0))
    assert not judge_possibility(compared(real, lacking(law(2))), POSSIBILITY_LEVEL).concerns
    (concern,) = judge_possibility(compared(real, law(2)), POSSIBILITY_LEVEL).concerns
    assert all(name in concern.sentence for name in ("arm", "subgroup", "age"))


@pytest.mark.usefixtures("economical")
def test_clipped_rows_of_a_sound_model_are_not_good_and_kept_is_measured_on_them(trial, model):
    result = evaluate(trial, clipped(model.sample(seed=1), 0.03), "time", "status", model=model)
    assert result.answers.standing["Do analyses agree?"] == "bad"
    table = result.analyses
    gaps = (table.synthetic - table.real).abs() / table.real_std_error
    assert ((table.verdict == "kept") == (gaps <= 1)).all()
    assert table.synthetic_std_error.median() > 2 * result.model_analyses.synthetic_std_error.median()
    assert all(words in result.html() for words in ("calibration never saw", "Table 1", "tails are cut off"))
