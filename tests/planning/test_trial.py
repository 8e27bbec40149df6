import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter

import survdiff
from efron import cox
from survdiff import DataError, DataWarning
from survdiff.trials.conduct import randomise

pytestmark = pytest.mark.filterwarnings("ignore:Column 'dose' is constant within an arm")
MODELS = Path(__file__).parents[1] / "models"


def log_ratio(table, *columns):
    return cox(table, " + ".join(columns)).params_.iloc[0]


def std_error(table):
    return 2 / np.sqrt(table.status.sum())


@pytest.mark.parametrize("ratio", [0.6, 1.5])
def test_the_stated_ratio_is_the_crude_one_despite_a_strong_covariate(registry, ratio):
    trial = registry.trial(8000, arm="new", hazard_ratio=ratio, follow_up=900, seed=1)
    assert log_ratio(trial, "new") == pytest.approx(np.log(ratio), abs=3 * std_error(trial))
    assert log_ratio(trial[trial.new == 1], "score") > 0.4


@pytest.mark.quick
def test_a_delayed_effect_starts_when_stated(model):
    trial = model.trial(8000, arm="new", hazard_ratio={0: 1, 5: 0.5}, seed=1)
    early = trial.assign(status=trial.status * (trial.time <= 5), time=trial.time.clip(upper=5))
    late = trial[trial.time > 5]
    assert log_ratio(early, "new") == pytest.approx(0, abs=3 * std_error(early))
    assert log_ratio(late, "new") == pytest.approx(np.log(0.5), abs=3 * std_error(late))


def test_the_cohorts_arm_is_randomised_and_keeps_its_adjusted_effect(registry, confounded):
    with pytest.warns(DataWarning, match="'dose' is constant within an arm"):
        trial = registry.trial(6000, arm="arm", allocation=[1, 2], follow_up=900, seed=1)
    assert list(trial.columns) == [*confounded.columns, "enrolled"]
    assert trial.dtypes.iloc[:-1].equals(confounded.dtypes)
    assert trial.arm.value_counts().to_dict() == {"placebo": 2000, "drug": 4000}
    trial, real = (table.assign(drug=table.arm == "drug") for table in (trial, confounded))
    assert real.score.corr(real.drug) > 0.4
    assert abs(trial.score.corr(trial.drug)) < 3 / np.sqrt(len(trial))
    wanted = log_ratio(real, "drug", "score")
    # Calibration leaves the model about a quarter of the cohort's standard error from its estimate.
    assert log_ratio(trial, "drug", "score") == pytest.approx(wanted, abs=3 * std_error(trial) + 0.03)


def test_other_columns_agree_with_the_new_arm_and_outcome(registry):
    trial = registry.trial(600, arm="arm", hazard_ratio=0.5, accrual=300, follow_up=600, dropout=1e-3, seed=1)
    assert ((trial.dose > 0) == (trial.arm == "drug")).all()
    assert ((trial.cause == "alive") == (trial.status == 0)).all()
    assert ((trial.ended - trial.started).dt.days == trial.time).all()


@pytest.mark.filterwarnings("ignore:.*look like another endpoint. If they are")
def test_a_further_endpoint_ends_with_the_trial_or_draws_a_warning(confounded):
    cohort = confounded[["score", "time", "status"]].head(500)
    relapse = np.ceil(cohort.time * np.random.default_rng(0).uniform(0.2, 1.6, 500)).astype(int)
    cohort = cohort.assign(first=np.minimum(relapse, cohort.time), relapsed=1 * (relapse < cohort.time))
    model = survdiff.SurvDiff(seed=1, calibrate=False, steps=60, sampling_steps=3)
    design = {"arm": "new", "hazard_ratio": 0.5, "accrual": 200, "follow_up": 100, "seed": 1}

    trial = model.fit(cohort, "first", "relapsed", endpoints=[("time", "status")]).trial(500, **design)
    assert (trial.enrolled + trial.time).max() == pytest.approx(trial.enrolled.max() + 100, abs=1)
    assert (trial["first"] <= trial.time).all()
    assert (trial["first"] < trial.time).any()
    with pytest.warns(DataWarning, match="may tell of events after the trial's end"):
        model.fit(cohort, "time", "status").trial(500, **design)


def test_the_trials_cut_off_replaces_the_cohorts(registry, confounded):
    trial = registry.trial(3000, arm="new", hazard_ratio=1, follow_up=1200, seed=1)
    assert (confounded.time[confounded.status == 0] < 1200).mean() > 0.3
    assert (trial.time[trial.status == 0] == 1200).all()
    real = KaplanMeierFitter().fit(confounded.time, confounded.status).predict(1200)
    assert 1 - trial.status.mean() == pytest.approx(real, abs=3 * np.sqrt(0.2 * 0.8 * (1 / 3000 + 1 / 1500)))


def test_dropout_replaces_the_cohorts_censoring_and_leaves_its_curve(model):
    drawn, design = model.sample(8000, seed=1), {"arm": "new", "hazard_ratio": 1, "follow_up": 15, "seed": 1}

    def rate_of_censoring(table):
        return ((table.status == 0) & (table.time < 15)).sum() / table.time.clip(upper=15).sum()

    # About 1,800 patients are censored, so a rate has a relative standard error of 2.4%.
    assert rate_of_censoring(model.trial(8000, **design)) == pytest.approx(rate_of_censoring(drawn), rel=0.1)
    assert rate_of_censoring(model.trial(8000, dropout=0.1, **design)) == pytest.approx(0.1, rel=0.05)
    complete = model.trial(8000, dropout=0, **design)
    assert rate_of_censoring(complete) == 0
    curve = KaplanMeierFitter().fit(drawn.time, drawn.status)
    assert 1 - complete.status.mean() == pytest.approx(curve.predict(15), abs=0.025)


def test_an_earlier_end_is_an_interim_look(registry):
    design = {"arm": "arm", "hazard_ratio": 0.7, "accrual": 700, "dropout": 2e-4, "seed": 3}
    interim, final = (registry.trial(400, events=events, **design) for events in (60, 200))
    assert (interim.status.sum(), final.status.sum()) == (60, 200)
    assert len(interim) < len(final) == 400
    final, ended = final.head(len(interim)), interim.status == 1
    known = ["score", "arm", "dose", "started", "enrolled"]
    pd.testing.assert_frame_equal(interim[known], final[known])
    pd.testing.assert_frame_equal(interim[ended], final[ended])
    cut_off = (interim.enrolled + interim.time)[ended].max()
    assert (interim.time == np.minimum(final.time, np.floor(cut_off - final.enrolled + 1e-9))).all()


@pytest.mark.quick
def test_accrual_follows_its_rates_and_eligibility_its_criteria(model):
    design = {"accrual": {0: 50, 4: 0, 6: 200}, "follow_up": 2, "eligible": lambda d: d.age >= 70}
    trial = model.trial(1000, arm="new", hazard_ratio=1, seed=1, **design)
    assert len(trial) == 1000
    assert trial.age.min() == 70
    assert (trial.enrolled < 4).sum() == pytest.approx(200, abs=3 * np.sqrt(1000 * 0.2 * 0.8))
    assert not trial.enrolled.between(4, 6).any()
    assert trial.enrolled.max() == pytest.approx(10, abs=0.05)
    assert (trial.enrolled + trial.time).max() == pytest.approx(trial.enrolled.max() + 2, abs=0.01)


@pytest.mark.quick
def test_blocks_keep_the_arms_balanced_throughout():
    arm = randomise(1003, np.array([1, 2]), np.random.default_rng(0))
    assert np.bincount(arm).tolist() == [334, 669]
    assert (arm[:1002].reshape(-1, 6).sum(1) == 4).all()
    assert len(np.unique(arm[:1002].reshape(-1, 6), axis=0)) == 15


def test_each_stratum_is_balanced_throughout(model):
    trial = model.trial(600, arm="new", hazard_ratio=0.7, accrual=9, strata=["stage", "subgroup"], seed=1)
    lead = (2 * trial.new - 1).groupby([trial.stage, trial.subgroup]).cumsum()
    assert set(lead) == {-2, -1, 0, 1, 2}


def test_dropout_differs_by_arm(model):
    trial = model.trial(6000, arm="new", hazard_ratio=1, follow_up=15, dropout={1: 0.1, 0: 0.02}, seed=1)
    left = ((trial.status == 0) & (trial.time < 15)).groupby(trial.new).sum()
    rates = left / trial.time.groupby(trial.new).sum()
    assert (np.abs(np.log(rates / [0.02, 0.1])) < 3 / np.sqrt(left)).all()


@pytest.mark.parametrize("kind", [object, "category"])
def test_the_alphabet_does_not_choose_the_control_in_silence(trial, kind):
    cohort = trial[["time", "status"]].assign(arm=trial.arm.map({0: "Placebo", 1: "Drug"}).astype(kind))
    model = survdiff.SurvDiff(seed=1, calibrate=False, steps=60, sampling_steps=3).fit(
        cohort, "time", "status"
    )
    design = {"arm": "arm", "hazard_ratio": 0.5, "allocation": [1, 2], "follow_up": 20, "seed": 1}
    with pytest.warns(DataWarning, match="'Drug' is taken as the control"):
        assert "control: arm = Drug" in repr(model.power(90, trials=2, **design))
    with warnings.catch_warnings(action="error"):
        assert "control: arm = Placebo" in repr(model.power(90, trials=2, control="placebo", **design))
        named = model.trial(3000, control="Placebo", **design).eval("drug = arm == 'Drug'")
    assert named.drug.sum() == 2000
    assert log_ratio(named, "drug") == pytest.approx(np.log(0.5), abs=3 * std_error(named))


def test_nobody_is_followed_for_longer_than_the_cohort_without_a_warning(model, trial):
    with pytest.warns(DataWarning, match="follow-up ends at about .* Nothing is extrapolated"):
        long = model.trial(500, arm="new", hazard_ratio=0.5, follow_up=500, dropout=0, seed=1)
    assert long.time.max() <= trial.time.max()


@pytest.mark.filterwarnings("ignore::survdiff.DataWarning")
@pytest.mark.parametrize(
    "name", ["format-1-registry", "format-2-private", "format-2-entry", "format-2-rules"]
)
def test_every_kind_of_model_runs_a_trial(name):
    model = survdiff.load(MODELS / f"{name}.survdiff")
    trial, facts = (
        model.trial(200, arm="new", hazard_ratio=0.7, accrual=1, events=20, seed=1),
        model.describe(),
    )
    assert trial.dtypes.tolist()[:-2] == model.sample(0).dtypes.tolist()
    assert trial.columns.is_unique
    assert (~trial[facts["event"]].isin(facts["censored"])).sum() == 20


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"events": 101}, "100 patients cannot have 101 events"),
        ({"events": 95}, "cannot be expected to reach 95 events"),
        ({"arm": "new"}, "no effect to keep"),
        ({"arm": "Arm", "hazard_ratio": 0.7}, "the cohort's column is 'arm'"),
        ({"arm": "age"}, "does not hold two or more groups"),
        ({"arm": "status"}, "tells of the outcome"),
        ({"hazard_ratio": 0}, "above 0"),
        ({"hazard_ratio": {6: 0.7}}, "from 0 on"),
        ({"hazard_ratio": [1, 0.7]}, "2 values for 1 treated arms"),
        ({"allocation": 2}, "one number for each of the arms 0, 1"),
        ({"accrual": {0: 5, 10: 0}}, "stops after 50 patients"),
        ({"control": "placebo"}, "the arms in 'arm' are 0, 1"),
        ({"arm": "new", "hazard_ratio": 0.7, "control": "placebo"}, "a new one, of 0 for the control"),
        ({"strata": ["arm"]}, "is the arm"),
        ({"strata": ["stage", "site"]}, "'site', which is no column"),
        ({"strata": "age"}, "is a measurement"),
        ({"strata": "status"}, "not known before randomisation"),
        ({"dropout": [0.1]}, "one for each of the arms 0, 1"),
        ({"endpoint": "status"}, "must be the time column"),
        ({"follow_up": 0}, "nobody is followed"),
        ({"eligible": lambda d: d.age > 500}, "Only 0 of"),
        ({"eligible": lambda d: d["time"] > 5}, "known before randomisation"),
        ({"eligible": lambda d: d.age}, "one logical value"),
    ],
)
def test_a_design_that_cannot_be_met_says_why(model, design, message):
    with pytest.raises(DataError, match=message):
        model.trial(100, **{"arm": "arm"} | design)
