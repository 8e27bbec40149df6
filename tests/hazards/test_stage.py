"""Outcomes from the hazards, without calibration, against constant hazards that are known."""

import numpy as np
import pandas as pd
import pytest

from survdiff import SurvDiff

pytestmark = pytest.mark.quick

SIZE, STUDY_END = 3000, 24
RATES = {"lost": (0.02, 0.01), "relapse": (0.05, 0.02), "death": (0.01, 0.04)}  # a month, by arm


def fitted(table, **roles):
    return SurvDiff(seed=1, calibrate=False, steps=200, sampling_steps=4).fit(
        table, "time", "status", **roles
    )


def assert_share(found, truth, patients=SIZE / 2):
    assert abs(np.mean(found) - truth) < 3 * np.sqrt(truth * (1 - truth) * (1 / patients + 1 / len(found)))


@pytest.fixture(scope="module")
def monthly():
    rng = np.random.default_rng(0)
    arm = rng.integers(2, size=SIZE)
    times = np.array([rng.exponential(1 / np.array(rates)[arm]) for rates in RATES.values()])
    status = np.where(times.min(0) > STUDY_END, "alive", np.array(list(RATES))[times.argmin(0)])
    time = np.ceil(times.min(0)).clip(max=STUDY_END).astype(int)
    table = pd.DataFrame({"arm": arm, "time": time + (status == "alive"), "status": status})
    return fitted(table, censored=["alive", "lost"]).sample(20_000, seed=1)


@pytest.mark.parametrize("arm", [0, 1])
@pytest.mark.parametrize("cause", ["relapse", "death"])
def test_competing_causes_have_their_true_incidence(monthly, cause, arm):
    rows, total = monthly[monthly.arm == arm], sum(rates[arm] for rates in RATES.values())
    for month in (3, 12, STUDY_END):
        truth = RATES[cause][arm] / total * -np.expm1(-total * month)
        assert_share((rows.status == cause) & (rows.time <= month), truth)


def test_tied_times_keep_their_shares(monthly):
    for month in (1, 2, 10, STUDY_END):
        truth = np.mean([np.exp(-rate * (month - 1)) - np.exp(-rate * month) for rate in (0.08, 0.07)])
        assert_share(monthly.time == month, truth, SIZE)


@pytest.mark.parametrize(("arm", "total"), [(0, 0.08), (1, 0.07)])
def test_the_study_ends_with_the_true_share_still_followed(monthly, arm, total):
    assert monthly.time.max() == STUDY_END + 1
    assert ((monthly.status == "alive") == (monthly.time > STUDY_END)).all()
    assert_share(monthly.time[monthly.arm == arm] > STUDY_END, np.exp(-total * STUDY_END))


def test_after_a_delayed_entry_the_hazard_is_that_of_the_age_reached():
    """A Gompertz hazard, 0.02 at 60 and doubling every 10 years, that treatment halves."""
    rng, growth = np.random.default_rng(1), np.log(2) / 10
    arm, entry = rng.integers(2, size=SIZE), rng.uniform(50, 80, SIZE).round(1)

    def hazard(age, arm):
        return 0.02 * np.exp(growth * (age - 60)) / (1 + arm)

    wait = np.log1p(growth * rng.exponential(size=SIZE) / hazard(entry, arm)) / growth
    lost = rng.uniform(5, 20, SIZE)
    time = (entry + np.minimum(wait, lost) + 0.01).round(2)
    table = pd.DataFrame({"arm": arm, "entry": entry, "time": time, "status": (wait < lost).astype(int)})
    synthetic = fitted(table, entry="entry").sample(20_000, seed=1)
    assert (synthetic.entry < synthetic.time).all()
    for treated in (0, 1):
        for low, high in ((50, 65), (65, 75), (75, 90)):
            rows = synthetic[synthetic.arm == treated]
            at_risk = (hazard(age.clip(low, high), treated) for age in (rows.time, rows.entry))
            expected = np.subtract(*at_risk).sum() / growth
            observed = rows.status[rows.time.between(low, high, "right")].sum()
            error = np.sqrt((1 + len(synthetic) / SIZE) / expected)
            assert observed / expected == pytest.approx(1, abs=3 * error)
