import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from scipy.stats import norm

from economies import small_reference
from efron import cox
from survdiff import DataError, DataWarning, SurvDiff

OUTCOMES = {"os": "died", "first": "failed"}


@pytest.fixture(scope="module", params=["progression-free survival", "relapse, as the main outcome"])
@small_reference()
def fitted(request):
    """Death counts as progression-free survival's event, and censors the time to relapse."""
    rng = np.random.default_rng(0)
    score, end = rng.normal(size=800).round(2), rng.uniform(5, 70, 800)
    relapse, death, after = rng.exponential([[14], [35], [15]] / np.exp(0.5 * score))
    first, last = np.minimum(relapse, death), np.where(death < relapse, death, relapse + after)
    counts_death = request.param == "progression-free survival"
    cohort = pd.DataFrame({"score": score, "died": 1 * (last < end)}).assign(
        os=(np.minimum(last, end) + 0.01).round(2),
        first=(np.minimum(first, end) + 0.01).round(2),
        failed=1 * ((first < end) & (counts_death | (relapse < death))),
    )
    main, further = list(OUTCOMES.items())[:: 1 if counts_death else -1]
    return SurvDiff(seed=1, sampling_steps=4, findings=False, steps=150).fit(
        cohort, *main, endpoints=[further]
    ), counts_death


def test_each_endpoint_has_its_stated_ratio_and_the_models_curve(fitted):
    (model, counts_death), ratios = fitted, {"os": 0.85, "first": 0.6}
    trial = model.trial(6000, arm="new", hazard_ratio=ratios, follow_up=30, dropout=0, seed=1)
    drawn, control = model.sample(6000, seed=1), trial[trial.new == 0]
    for time, status in OUTCOMES.items():
        estimate = cox(trial.assign(time=trial[time], status=trial[status]), "new").params_.iloc[0]
        assert estimate == pytest.approx(np.log(ratios[time]), abs=6 / np.sqrt(trial[status].sum()))
        own, wanted = (
            KaplanMeierFitter().fit(each[time], each[status]).predict(20) for each in (control, drawn)
        )
        assert own == pytest.approx(wanted, abs=3 * 0.5 * np.sqrt(1 / 3000 + 2 / 6000))
    assert (trial["first"] <= trial.os).all()
    assert (trial.os[trial.died == 0] == 30).all()
    assert trial.failed[(trial.died == 1) & (trial["first"] == trial.os)].mean().round() == counts_death


@pytest.mark.filterwarnings("error:The hazard ratio stated")
def test_the_named_endpoint_is_counted_and_tested(fitted):
    design = {"arm": "new", "hazard_ratio": {"os": 1, "first": 0.65}, "accrual": 9, "events": 150, "seed": 1}
    for time, wanted in (("os", 0.05), ("first", norm.cdf(-np.log(0.65) * np.sqrt(150) / 2 - 1.96))):
        assert fitted[0].trial(400, endpoint=time, **design)[OUTCOMES[time]].sum() == 150
        power = fitted[0].power(400, endpoint=time, trials=2000, **design).power[0]
        assert power == pytest.approx(wanted, abs=3 * np.sqrt(wanted * (1 - wanted) / 2000))


def test_ratios_that_are_incomplete_or_cannot_both_hold_say_so(fitted):
    model, counts_death = fitted
    with pytest.raises(DataError, match="each of the model's outcomes"):
        model.trial(100, arm="new", hazard_ratio={"first": 0.7})
    if counts_death:
        with pytest.warns(DataWarning, match="stated for 'first' cannot hold beside that for 'os'"):
            model.trial(100, arm="new", hazard_ratio={"os": 1.2, "first": 0.3}, seed=1)
