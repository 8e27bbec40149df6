"""Conditional patients, against known conditional laws."""

import numpy as np
import pandas as pd
import pytest

from economies import small_reference
from efron import gaps
from helpers import assert_same_share
from survdiff import DataError, SurvDiff
from trials import proportional_trial

SIZE = 2000


@pytest.fixture(scope="module")
@small_reference()
def large():
    table = proportional_trial(7, SIZE, lambda x: -0.5 * x.arm)
    frail = np.random.default_rng(7).random(SIZE) < np.where(table.stage == "III", 0.7, 0.2)
    table = table.assign(frail=frail, weight=(table.weight - 10 * frail).round(1))
    return table, SurvDiff(seed=1).fit(table, "time", "status")


@pytest.mark.parametrize("age", [45, 70])
def test_number_given_number(large, age):
    """The marker is normal, with mean 0.04 (age - 60) and variance 0.84."""
    marker = large[1].sample(20_000, given={"age": age}, seed=1).marker
    error = np.sqrt(0.84 * (1 + ((age - 60) / 10) ** 2) / SIZE)
    assert marker.mean() == pytest.approx(0.04 * (age - 60), abs=3 * error)
    assert marker.std() == pytest.approx(np.sqrt(0.84), abs=3 * error)


def test_category_and_number_given_category(large):
    real, model = large
    late = model.sample(5000, given={"stage": "III"}, seed=1)
    assert set(late.stage) == {"III"}
    assert late.frail.mean() == pytest.approx(0.7, abs=3 * np.sqrt(0.21 / (0.2 * SIZE)))
    weight = model.sample(5000, given={"frail": True}, seed=1).weight
    assert weight.mean() == pytest.approx(np.exp(4.32) - 10, abs=3 * real.weight[real.frail].sem())


def test_category_given_number(large):
    real, model = large
    light = real[real.weight < 60]
    synthetic = model.sample(given=pd.concat([light[["weight"]]] * 10), seed=1)
    assert_same_share(light.frail, synthetic.frail)


def test_outcomes_for_the_real_covariates_give_the_real_hazard_ratios(large):
    real, model = large
    covariates = pd.concat([real.drop(columns=["time", "status"])] * 10, ignore_index=True)
    synthetic = model.sample(given=covariates, seed=1)
    pd.testing.assert_frame_equal(synthetic[covariates.columns], covariates)
    assert gaps(real, synthetic, " + ".join(covariates)).mean() < 1


@pytest.mark.quick
def test_every_column_may_be_given_in_any_order(trial, model):
    shuffled = trial.sample(frac=1, random_state=0)
    synthetic = model.sample(given=shuffled[trial.columns[::-1]])
    pd.testing.assert_frame_equal(synthetic, shuffled.reset_index(drop=True))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"given": {"stage": "IV"}}, "'stage' has no level 'IV'"),
        ({"given": {"arm": 2}}, "'arm' never had the value 2"),
        ({"given": {"age": 140}}, "'age' is given as 140, outside the fitted range"),
        ({"given": {"age": "old"}}, "'age' holds numbers"),
        ({"given": {"age": None}}, "'age' is missing in given"),
        ({"given": {"Age": 60}}, "Did you mean 'age'"),
        ({"given": {"age": [50, 60]}, "n": 3}, "different numbers of rows"),
    ],
)
@pytest.mark.quick
def test_impossible_requests_are_named(model, arguments, message):
    with pytest.raises(DataError, match=message):
        model.sample(**arguments)
