import numpy as np
import pytest
from lifelines import CoxPHFitter
from scipy.stats import norm

from survdiff import DataError
from survdiff.trials.analyses import restricted_means
from survdiff.trials.conduct import Trial


def as_trial(time, event, arm):
    return Trial(np.arange(len(arm)), arm, np.zeros(len(arm)), time, event, time)


@pytest.mark.quick
def test_restricted_means_without_censoring_are_plain_means(trial):
    time, arm = trial.time.to_numpy(), trial.arm.to_numpy()
    groups = [time[arm == each].clip(max=10) for each in (0, 1)]
    z = (groups[1].mean() - groups[0].mean()) / np.sqrt(sum(group.var() / len(group) for group in groups))
    assert restricted_means(as_trial(time, time > 0, arm), 10) == pytest.approx(z, rel=1e-8)


@pytest.mark.quick
def test_stratified_restricted_means_weigh_each_stratum_by_its_size(trial):
    cells = trial.time.clip(upper=10).groupby([trial.subgroup, trial.arm])
    sizes, variances = trial.subgroup.value_counts(), cells.var(ddof=0) / cells.size()
    benefit = cells.mean().unstack().diff(axis=1)[1]
    z = (sizes * benefit).sum() / np.sqrt((sizes**2 * variances.unstack().sum(axis=1)).sum())
    time, arm, stratum = (trial[name].to_numpy() for name in ("time", "arm", "subgroup"))
    assert restricted_means(as_trial(time, time > 0, arm), 10, stratum) == pytest.approx(z, rel=1e-8)


def test_restricted_means_are_not_carried_beyond_follow_up(trial):
    time = trial.time.to_numpy()
    assert np.isnan(restricted_means(as_trial(time.clip(max=8), time < 8, trial.arm.to_numpy()), 10))


def test_power_is_schoenfelds_at_the_stated_ratio_and_events(model):
    power = model.power([400, 550], arm="new", hazard_ratio=0.65, accrual=10, events=150, trials=1000, seed=1)
    assert list(power.columns) == ["n", "power", "std_error", "events", "duration"]
    wanted = norm.cdf(-np.log(0.65) * np.sqrt(150) / 2 - norm.ppf(0.975))
    assert (abs(power.power - wanted) < 3 * power.std_error).all()
    assert power.events.tolist() == [150, 150]
    assert power.duration[0] > power.duration[1]


@pytest.mark.parametrize(("test", "trials"), [("logrank", 1500), ("rmst", 1500), ("cox", 400)])
def test_a_ratio_of_one_leaves_nothing_of_the_cohorts_effect(model, test, trials):
    power = model.power(200, arm="arm", hazard_ratio=1, follow_up=20, test=test, trials=trials, seed=1)
    assert power.power[0] == pytest.approx(0.05, abs=3 * np.sqrt(0.05 * 0.95 / trials))


@pytest.mark.parametrize(("adjust", "strata"), [("age + strata(stage)", None), ("age + stage", "stage")])
def test_the_cox_test_decides_as_lifelines_does_on_the_same_trials(model, adjust, strata):
    design = {"arm": "arm", "hazard_ratio": 0.8, "follow_up": 20, "strata": strata, "trials": 5, "seed": 1}
    p_values = []

    def own(table):
        fitted = CoxPHFitter().fit(table, "time", "status", formula="arm + age", strata="stage")
        p_values.append(fitted.summary.p["arm"])
        return p_values[-1]

    assert model.power(200, test=own, alpha=0.5, **design).power[0] == np.mean(np.array(p_values) < 0.5)
    for factor, wanted in ((0.999, 0.4), (1.001, 0.6)):
        alpha = np.median(p_values) * factor
        assert model.power(200, test="cox", adjust=adjust, alpha=alpha, **design).power[0] == wanted


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": "wilcoxon"}, "one of 'logrank', 'cox', 'rmst'"),
        ({"alpha": 5}, "between 0 and 1"),
        ({"tau": 5}, "serves only test='rmst'"),
        ({"test": "rmst", "tau": 1000}, "within the cohort's follow-up"),
        ({"test": "cox", "adjust": "arm * age"}, "cannot adjust for 'arm:age'"),
        ({"test": lambda table: 2.5}, "one p-value"),
    ],
)
def test_a_test_that_cannot_run_says_why(model, options, message):
    with pytest.raises(DataError, match=message):
        model.power(100, arm="arm", trials=2, **options)
