import numpy as np
import pandas as pd
import pytest
from lifelines.statistics import logrank_test, multivariate_logrank_test
from scipy.stats import multivariate_normal, norm

from survdiff.trials.log_rank import event_times, log_rank, max_combo, p_of_largest

pytestmark = pytest.mark.quick


def times_of(time, event, arm, stratum=None):
    """The same trial twice, so that one trial's sums would show in the next."""
    time, event, arm = (np.tile(each, (2, 1)) for each in (time, event, arm))
    return event_times(
        time, event == 1, arm, np.unique(arm), None if stratum is None else np.tile(stratum, (2, 1))
    )


def test_the_log_rank_test_is_lifelines_with_ties_and_three_arms(trial):
    time, arm = np.ceil(trial.time), pd.factorize(trial.stage)[0]
    wanted = multivariate_logrank_test(time, arm, trial.status).p_value
    assert 2 * norm.sf(log_rank(times_of(time, trial.status, arm))[0]) == pytest.approx(wanted, rel=1e-8)


@pytest.mark.parametrize(("rho", "gamma"), [(0, 1), (1, 1), (0.5, 2)])
def test_weights_are_lifelines_and_a_benefit_is_positive(trial, rho, gamma):
    time, status, treated = np.ceil(trial.time), trial.status, trial.arm == 1
    wanted = logrank_test(
        time[treated],
        time[~treated],
        status[treated],
        status[~treated],
        weightings="fleming-harrington",
        p=rho,
        q=gamma,
    )
    z = log_rank(times_of(time, status, trial.arm), (rho, gamma))[0]
    assert z == pytest.approx(np.sqrt(wanted.test_statistic), rel=1e-8)


@pytest.mark.parametrize(("rho", "square"), [(0, 6.6749360399), (1, 8.4672607416)])
def test_strata_are_survdiffs(rho, square):
    """From `survival::survdiff(Surv(time, status) ~ arm + strata(stratum), rho = rho)` on these rows."""
    i = np.arange(90)
    arm, stratum = i % 2, i % 7 % 3
    times = times_of(1 + i * i % 11 + 2 * arm + stratum, i % 5 > 0, arm, stratum)
    assert log_rank(times, (rho, 0))[0] ** 2 == pytest.approx(square, rel=1e-8)


def test_the_score_at_a_margin_is_centred_despite_ties():
    rng, arm = np.random.default_rng(0), np.tile([0, 1], (2000, 300))
    time = np.ceil(rng.exponential(8 / 1.5**arm))
    z = log_rank(event_times(time.clip(max=12), time <= 12, arm, np.arange(2)), margin=1.5)[0]
    assert z.mean() == pytest.approx(0, abs=3 / np.sqrt(2000))
    assert z.std() == pytest.approx(1, abs=3 / np.sqrt(4000))


@pytest.mark.parametrize(("largest", "sides"), [(2.2, 1), (3.2, 1), (-0.5, 1), (-2.4, 2)])
def test_the_chance_of_a_larger_maximum_is_scipys(largest, sides):
    s = np.linspace(0.4, 1, 50)
    weights = np.array([1 - s, s**0, s, s * (1 - s)])
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    normal = multivariate_normal(cov=weights @ weights.T + 1e-9 * np.eye(4), allow_singular=True, seed=0)
    low, high = (-np.inf, largest) if sides == 1 else (-abs(largest), abs(largest))
    wanted = 1 - normal.cdf(np.full(4, high), lower_limit=np.full(4, low))
    found = p_of_largest(np.array([largest]), (weights @ weights.T)[None], sides)
    assert found == pytest.approx(wanted, rel=0.005, abs=3e-5)


@pytest.mark.parametrize("sides", [1, 2])
def test_max_combo_has_uniform_p_values_under_no_effect(sides):
    time = np.random.default_rng(0).exponential(size=(4000, 200))
    z = max_combo(event_times(time.clip(max=1), time < 1, np.tile([0, 1], (4000, 100)), np.arange(2)), sides)[
        0
    ]
    for level in (0.025, 0.2):
        assert np.mean(z > norm.isf(level)) == pytest.approx(
            level, abs=3 * np.sqrt(level * (1 - level) / 4000)
        )
