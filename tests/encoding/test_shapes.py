"""Missing values and awkward shapes are kept as they are."""

import numpy as np
import pandas as pd
import pytest

from economies import small_reference
from helpers import assert_same_share
from survdiff import SurvDiff
from trials import proportional_trial

pytestmark = pytest.mark.filterwarnings("ignore:Calibration does not fully preserve")


@pytest.fixture(scope="module", params=[True, False], ids=["calibrated", "plain"])
@small_reference()
def awkward(request):
    table, rng = proportional_trial(4, 800), np.random.default_rng(4)
    table["status"] *= table.time < 20
    table["time"] = table.time.clip(upper=20).mask(rng.random(800) < 0.04, 0).mask(rng.random(800) < 0.1, 6)
    table["smoker"] = rng.random(800) < 0.4
    table["pack_years"] = table.smoker * rng.gamma(2, 10, 800).round(1)
    table["cost"] = rng.pareto(1.5, 800)
    table["cause"] = pd.Series(rng.choice(["heart", "cancer", "other"], 800)).where(table.status == 1)
    table.loc[rng.random(800) < 0.25, ["marker", "weight", "stage"]] = np.nan
    table = table.assign(constant="x", flag=np.where(rng.random(800) < 0.3, 1, np.nan), empty=np.nan)
    model = SurvDiff(seed=1, calibrate=request.param).fit(table, "time", "status")
    return table, model.sample(10_000, seed=1), model


def test_missing_rates_and_patterns(awkward):
    real, synthetic, _ = awkward
    assert (synthetic.isna().mean() - real.isna().mean()).abs().max() < 0.03
    assert (synthetic.cause.notna() == (synthetic.status == 1)).mean() > 0.97
    assert (synthetic[["marker", "weight", "stage"]].isna().nunique(axis=1) == 1).mean() > 0.97


def test_spikes_ties_and_tails(awkward):
    real, synthetic, _ = awkward
    assert ((synthetic.pack_years > 0) == synthetic.smoker).mean() > 0.97
    for holds in (
        lambda t: t.pack_years == 0,
        lambda t: t.time == 0,
        lambda t: t.time == 6,
        lambda t: t.cost > 8,
    ):
        assert_same_share(holds(real), holds(synthetic), errors=2)
    assert set(synthetic.constant) == {"x"}
    assert set(synthetic.flag.dropna()) == {1}


def test_the_end_of_follow_up_stays_censored(awkward):
    real, synthetic, _ = awkward
    assert_same_share(real.time == 20, synthetic.time == 20, errors=2)
    assert not synthetic.status[synthetic.time == 20].any()


def test_censor_at_removes_the_cause_of_death(awkward):
    synthetic = awkward[2].sample(1000, seed=1, censor_at=3)
    assert synthetic.cause[synthetic.status == 0].isna().all()


@pytest.mark.parametrize(
    "reshape",
    [
        lambda t: t[["time", "status"]],
        lambda t: t[["stage", "time", "status"]].assign(time=t.time.clip(upper=4).round()),
        lambda t: t[["marker", "time"]].assign(status=1),
        lambda t: t.assign(status=t.status * (t.index % 30 == 0)),
        lambda t: t[[]].assign(time=5, status=1),
    ],
    ids=["no covariate", "no number", "no category or censoring", "2% events", "nothing varies"],
)
@pytest.mark.usefixtures("economical")
def test_degenerate_tables(trial, reshape):
    real = reshape(trial)
    synthetic = SurvDiff(seed=1, sampling_steps=4).fit(real, "time", "status").sample(5000, seed=1)
    assert_same_share(real.status, synthetic.status, errors=2)
    assert_same_share(real.time <= real.time.median(), synthetic.time <= real.time.median(), errors=2)


@pytest.mark.usefixtures("economical")
def test_hundreds_of_levels_keep_their_shares_and_their_effect():
    table, rng = proportional_trial(5, 2000), np.random.default_rng(5)
    site = rng.integers(200, size=2000)
    table = table.assign(site=[f"site {number}" for number in site], marker=table.marker + 3 * (site % 2))
    synthetic = SurvDiff(seed=1, sampling_steps=6).fit(table, "time", "status").sample(10_000, seed=1)
    assert set(synthetic.site) <= set(table.site)
    assert synthetic.site.value_counts().corr(table.site.value_counts()) > 0.7
    odd = synthetic.site.str[5:].astype(int) % 2 == 1
    assert synthetic.marker[odd].mean() - synthetic.marker[~odd].mean() == pytest.approx(3, rel=0.25)
