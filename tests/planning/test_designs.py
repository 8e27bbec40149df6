"""Figures are from rpact's getDesignGroupSequential, getPowerSurvival, getSampleSizeSurvival."""

import numpy as np
import pytest
from lifelines.statistics import logrank_test
from scipy.stats import norm

from survdiff import DataError, DataWarning
from survdiff.trials.boundaries import boundaries_of

ONE_SIDED = {"arm": "new", "accrual": 12, "dropout": 0, "sides": 1, "alpha": 0.025, "seed": 1}
SEQUENTIAL = ONE_SIDED | {"hazard_ratio": 0.75, "looks": [0.5, 0.75, 1], "futility": [0, 0.5]}


def near(chance, trials):
    return pytest.approx(chance, abs=3 * np.sqrt(chance * (1 - chance) / trials))


@pytest.mark.quick
@pytest.mark.parametrize(
    ("spending", "alpha", "sides", "looks", "wanted"),
    [
        ("obrien-fleming", 0.025, 1, [0.5, 0.75, 1], [2.96259, 2.35902, 2.01408]),
        ("obrien-fleming", 0.05, 2, [0.3, 0.95, 1], [3.92857, 2.0246, 2.06266]),
        ("pocock", 0.2, 2, [0.25, 0.5, 0.75, 1], [1.80245, 1.74566, 1.69994, 1.66461]),
    ],
)
def test_boundaries_are_rpacts(spending, alpha, sides, looks, wanted):
    assert boundaries_of(spending, alpha, sides, *np.array([looks] * 2)) == pytest.approx(wanted, abs=1e-4)


def test_trials_stop_as_often_as_rpact_says(model):
    row = model.power(700, events=380, trials=3000, **SEQUENTIAL).iloc[0]
    assert row.index[:5].tolist() == ["n", "power", "std_error", "events", "duration"]
    assert row.filter(like="efficacy_").tolist() == [near(each, 3000) for each in [0.1636, 0.3678, 0.2585]]
    assert row.filter(like="futility_").tolist() == [near(each, 3000) for each in [0.0237, 0.0153]]
    assert row.power == pytest.approx(row.filter(like="efficacy_").sum())
    assert row.events == pytest.approx(308, rel=0.015)  # a trial's events have an sd of about 70
    assert row.duration_1 < row.duration < row.duration_3
    assert row.patients_1 < row.patients < row.patients_3 == 700


def test_a_function_is_asked_at_every_look_and_held_to_the_users_boundaries(model):
    def own(table):
        a, b = (table[table.new == arm] for arm in (0, 1))
        return logrank_test(a.time, b.time, a.status, b.status).p_value

    design = {"arm": "new", "hazard_ratio": 0.6, "accrual": 12, "events": 80, "trials": 12, "seed": 1}
    design |= {"looks": [0.5, 1], "boundaries": [2.178, 2.178]}
    power = model.power(200, **design)
    assert power.boundary_1[0] == 2.178
    assert 0 < power.efficacy_1[0] < power.power[0] < 1
    assert model.power(200, test=own, **design).equals(power)
    with pytest.warns(DataWarning, match="two-sided level of 0.083"):
        model.power(200, **design | {"boundaries": [1.96, 1.96]})


def test_a_look_that_follow_up_forestalls_stops_no_trial(model):
    row = model.power(200, events=190, follow_up=1, trials=200, **SEQUENTIAL | {"looks": [0.8, 0.9, 1]}).iloc[
        0
    ]
    assert row.futility_1 == row.futility_2 == row.efficacy_1 == 0 < row.efficacy_3


@pytest.mark.parametrize(
    "design",
    [
        {"hazard_ratio": 1.5, "margin": 1.5, "strata": "stage"},
        {"hazard_ratio": 1, "test": "fh(0, 1)", "looks": [0.3, 0.6, 1], "spending": "pocock"},
    ],
)
def test_a_design_keeps_its_level(model, design):
    assert model.power(200, events=120, trials=5000, **ONE_SIDED | design).power[0] == near(0.025, 5000)


@pytest.mark.parametrize(("test", "trials"), [("logrank", 1000), ("cox", 150)])
def test_non_inferiority_has_schoenfelds_power(model, test, trials):
    options = {"test": test, "trials": trials, "adjust": "weight" if test == "cox" else None}
    power = model.power(400, events=200, hazard_ratio=1, margin=1.4, **ONE_SIDED | options).power[0]
    assert power == near(norm.cdf(np.log(1.4) * np.sqrt(200) / 2 - 1.96), trials)


def test_late_weights_win_back_power_from_a_delay(model):
    design = ONE_SIDED | {"hazard_ratio": {0: 1, 5: 0.5}, "events": 200, "trials": 500}
    early, plain, combined, late = (
        model.power(300, test=test, **design).power[0]
        for test in ("fh(1,0)", "logrank", "maxcombo", "FH(0, 1)")
    )
    assert early < plain < combined < late  # on the same trials


def test_the_events_that_are_found_are_rpacts(model):
    row = model.sample_size(0.8, n=700, trials=2000, **SEQUENTIAL).iloc[0]
    error = 1.02 / np.sqrt(4000)  # relative, from the binomial error of the power and its slope
    assert row.max_events == row.events_3 == pytest.approx(389.8, rel=3 * error)
    assert row.max_events_high - row.max_events_low == pytest.approx(2 * 1.96 * error * 389.8, rel=0.4)
    assert row.power == near(0.8, 2000 / 1.5)


def test_the_patients_that_are_found_give_schoenfelds_events_also_for_harm(model):
    row = model.sample_size(0.9, arm="new", hazard_ratio=1.4, follow_up=10, trials=1500, seed=1).iloc[0]
    wanted = 4 * (norm.ppf(0.975) + norm.ppf(0.9)) ** 2 / np.log(1.4) ** 2
    assert row.events == pytest.approx(wanted, rel=3 * 1.06 / np.sqrt(3000))
    assert row.n_low < row.n < row.n_high


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"looks": [50, 100]}, "shares of the events that rise"),
        ({"looks": [0.7, 0.5, 1]}, "shares of the events that rise"),
        ({"looks": [0.5, 1], "events": None}, "State those in events"),
        ({"looks": [0.5, 0.52, 1], "events": 10}, "looks come at 5, 5, 10"),
        ({"looks": [0.5, 1], "spending": "haybittle"}, "spending must be one of"),
        ({"looks": [0.5, 1], "spending": "pocock", "boundaries": [3, 2]}, "State one of them"),
        ({"looks": [0.5, 1], "boundaries": [3]}, "one value for each look"),
        ({"looks": [0.5, 1], "boundaries": [0.003, 0.024]}, "not p-values"),
        ({"looks": [0.5, 1], "futility": 3}, "no trial could go on"),
        ({"looks": [0.5, 1], "futility": [0, 1]}, "each look before the last"),
        ({"looks": [0.5, 1], "test": "rmst"}, "would not hold their level"),
        ({"looks": [0.5, 1], "test": lambda table: True}, "must give a p-value"),
        ({"looks": [0.5, 1], "test": lambda table: 0.5, "futility": 0}, "which arm is ahead"),
        ({"futility": 0}, "needs interim looks"),
        ({"sides": 3}, "1 or 2"),
        ({"margin": 1.3}, "is one-sided"),
        ({"margin": 0.8, "sides": 1}, "above 1"),
        ({"margin": 1.3, "sides": 1, "test": "maxcombo"}, "serves only the tests"),
        ({"arm": "stage", "control": "I", "sides": 1}, "one treated arm with the control"),
    ],
)
def test_a_plan_that_contradicts_itself_says_why(model, design, message):
    with pytest.raises(DataError, match=message):
        model.power(100, **{"arm": "arm", "events": 40, "trials": 2} | design)


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"power": 80, "n": 300}, "between alpha and 1"),
        ({"n": 300, "events": 100}, "nothing is left to find"),
        ({"events": 100}, "much the same power with any number"),
        ({"follow_up": 9, "looks": [0.5, 1]}, "State n"),
        ({"n": 300, "hazard_ratio": 1.2, "sides": 1, "margin": 1.2}, "never below 1.2"),
        ({"n": 150}, "out of reach: 150 patients"),
        ({"events": 100, "follow_up": 9}, "Wait for more events"),
    ],
)
def test_a_size_that_cannot_be_found_says_why(model, design, message):
    with pytest.raises(DataError, match=message):
        model.sample_size(
            **{"power": 0.8, "arm": "arm", "hazard_ratio": 0.7, "trials": 100, "seed": 1} | design
        )
