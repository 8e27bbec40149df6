"""Status codings, identifiers, delayed entry and ordering rules."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

from economies import small_reference
from helpers import assert_same_share, quick_fit
from survdiff import DataWarning, SurvDiff
from trials import proportional_trial


@pytest.mark.parametrize(
    ("codes", "stated", "censored"),
    [
        ([0, 1], None, 0),
        ([1, 2], None, 1),
        ([False, True], None, False),
        ([1, 0], 1, 1),
        (["alive", "dead"], "alive", "alive"),
        (pd.Categorical(["z", "a"], ["z", "a"]), None, "z"),
        ([1, 1], None, 0),
        (["dead", "dead"], "alive", "alive"),
    ],
)
def test_status_is_read_and_written_in_its_coding(trial, codes, stated, censored):
    table = trial.assign(status=pd.Series(codes).iloc[trial.status].reset_index(drop=True))
    model = quick_fit(table, censored=stated)
    assert model.describe()["events"] == (table.status != censored).sum()
    assert set(model.sample().status) == set(table.status)
    cut = model.sample(censor_at=3.005)
    assert cut.status.dtype == table.status.dtype
    assert set(cut.status[cut.time == 3.005]) == {censored}


def test_censor_at_keeps_whole_days_and_durations(trial):
    days = (trial.time * 30).round().astype(int)
    assert quick_fit(trial.assign(time=days)).sample(censor_at=365.25).time.max() == 365
    year = pd.Timedelta(days=365)
    assert quick_fit(trial.assign(time=pd.to_timedelta(days, "D"))).sample(censor_at=year).time.max() == year


@pytest.mark.parametrize(
    "identifiers",
    [
        pd.Series(np.arange(600) + 7_654_001),
        pd.Series(np.arange(600) + 2_047_654_001, dtype="int32"),
        pd.Series(np.arange(600) + 7_654_001.0),
        pd.Series([f"MRN{row + 7_654_001}" for row in range(600)], dtype="string"),
        pd.Series([f"MRN{row + 7_654_001}" for row in range(600)], dtype="category"),
        pd.Series([f"synthetic-{row + 1}" for row in range(600)]),
    ],
)
def test_identifiers_are_fresh_and_never_stored(trial, identifiers):
    model = quick_fit(pd.concat([identifiers.rename("patient"), trial], axis=1), ids="patient")
    synthetic = model.sample(2000)
    assert synthetic.columns[0] == "patient"
    assert synthetic.patient.dtype.name == identifiers.dtype.name
    assert synthetic.patient.is_unique
    assert not set(synthetic.patient) & set(identifiers)
    # As whole words: a number's digits also occur, by chance, among the decimals of another.
    words = set(re.findall(rb"[\w.-]+", model.to_bytes()))
    assert not [value for value in identifiers if {f"{value}{end}".encode() for end in ("", ".0")} & words]


def test_censor_at_redraws_those_who_enter_later(trial):
    model = quick_fit(trial.assign(time=trial.age + trial.time), entry="age")
    synthetic = model.sample(500, censor_at=60)
    assert len(synthetic) == 500
    assert (synthetic.age < synthetic.time).all()


@pytest.fixture(scope="module")
@small_reference()
def registry():
    table, rng = proportional_trial(3, 1000), np.random.default_rng(3)
    relapsed = rng.random(1000) < 0.5
    table["relapse"] = np.where(relapsed, (table.time * rng.random(1000)).round(2), table.time)
    table["response"] = (table.relapse * rng.beta(2, 4, 1000)).round(2).mask(rng.random(1000) < 0.3)
    table["diagnosis"] = pd.Timestamp("2010") + pd.to_timedelta(rng.integers(3000, size=1000), "D")
    table["surgery"] = table.diagnosis + pd.to_timedelta(rng.geometric(0.05, 1000), "D")
    rules = [("response", "relapse"), ("relapse", "time"), ("diagnosis", "surgery")]
    return table, SurvDiff(seed=1, sampling_steps=4).fit(table, "time", "status", order=rules), rules


def test_ordering_rules_hold_without_distorting_the_margins(registry):
    real, model, rules = registry
    synthetic = model.sample(10_000, seed=1)
    for smaller, larger in rules:
        assert not (synthetic[smaller] > synthetic[larger]).any()
        assert ks_2samp(real[smaller].dropna(), synthetic[smaller].dropna()).pvalue > 0.01
    assert ks_2samp(*((table.surgery - table.diagnosis).dt.days for table in (real, synthetic))).pvalue > 0.01
    assert_same_share(real.relapse == real.time, synthetic.relapse == synthetic.time)
    assert_same_share(real.response.isna(), synthetic.response.isna())


@pytest.mark.parametrize(
    "columns", [["relapse"], ["time"], ["surgery", "response"], ["diagnosis", "surgery"]]
)
def test_ordering_rules_hold_around_given_columns(registry, columns):
    real, model, rules = registry
    synthetic = model.sample(given=real[columns].head(200), seed=1, censor_at=real.time.max())
    pd.testing.assert_frame_equal(synthetic[columns], real[columns].head(200))
    assert not any((synthetic[smaller] > synthetic[larger]).any() for smaller, larger in rules)
    assert_same_share(real.relapse == real.time, synthetic.relapse == synthetic.time)


def test_ordering_rules_survive_censor_at(registry):
    with pytest.warns(DataWarning, match="capped column 'relapse'"):
        synthetic = registry[1].sample(1000, seed=1, censor_at=4)
    assert synthetic.response.max() <= synthetic.relapse.max() == 4
