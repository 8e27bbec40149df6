import datetime as dt
import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from lifelines.utils import concordance_index
from scipy.stats import ks_2samp

import survdiff
from helpers import assert_same_share
from survdiff import DataError, DataWarning, Privacy, SurvDiff
from survdiff.cohort.roles import Roles
from survdiff.privacy import secret
from survdiff.privacy.declared import declared_schema, read_declared
from trials import cox, proportional_trial

pytestmark = pytest.mark.usefixtures("economical")

QUICK = {"steps": 4, "batch_size": 30, "sampling_steps": 2}


def quick_fit(table, privacy, seed=1, calibrate=False, **roles):
    model = SurvDiff(privacy=privacy, seed=seed, calibrate=calibrate, **QUICK)
    return model.fit(table, "time", "status", **roles)


def header(model):
    payload = model.to_bytes()
    return json.loads(payload[8 : 8 + int.from_bytes(payload[:8], "little")])


@pytest.fixture(scope="module")
def private(trial, declare):
    return quick_fit(trial, declare(n=500))


@pytest.fixture
def seeded_secrets(monkeypatch):
    monkeypatch.setattr(secret.os, "urandom", np.random.default_rng(0).bytes)


def test_a_full_fit_keeps_margins_and_ranks_patients(declare, seeded_secrets):
    real, holdout = (proportional_trial(seed, 1500, lambda x: -0.9 * x.arm) for seed in range(2))
    real["weight"] = real.weight.mask(real.index % 5 == 0)
    model = SurvDiff(seed=1, privacy=declare(n=1500)).fit(real, "time", "status")
    synthetic = model.sample(seed=1)
    for name in ("age", "marker", "weight", "time"):
        assert ks_2samp(real[name].dropna(), synthetic[name].dropna().astype(float)).pvalue > 1e-3
    assert_same_share(real.weight.isna(), synthetic.weight.isna())
    assert_same_share(real.status, synthetic.status)
    assert synthetic.drop(columns="weight").notna().all(axis=None)

    def score(table):
        risk = cox(table.astype({"age": float, "arm": float}), "arm + age").predict_partial_hazard(holdout)
        return concordance_index(holdout.time, -risk, holdout.status)

    assert score(synthetic) > score(real) - 2 * 0.5 / np.sqrt(holdout.status.sum())


def test_two_tables_under_one_declaration_give_identical_metadata(trial, declare):
    other = proportional_trial(5, 411).astype({"stage": "category", "arm": float, "age": int})
    other["stage"] = other.stage.cat.add_categories("a rare stage")
    other.loc[0, ["stage", "weight", "arm", "time"]] = "a rare stage", 999.123, np.nan, np.inf
    first = quick_fit(trial.assign(record=range(600)), declare(), seed=1, ids="record")
    with pytest.warns(DataWarning):
        second = quick_fit(other.assign(record=other.index.astype(str)), declare(), seed=2, ids="record")
    assert header(first) == header(second)
    assert first.describe() == second.describe()
    assert first.sample(seed=1).dtypes.equals(second.sample(seed=1).dtypes)
    assert b"rare" not in pickle.dumps(second)


def test_the_model_states_its_guarantee_and_no_true_count(private, trial, tmp_path):
    private.save(tmp_path / "model")
    loaded = survdiff.load(tmp_path / "model")
    assert 7.9 < loaded.epsilon_ == private.epsilon_ <= 8
    assert "δ = 1e-05 for one row" in repr(loaded)
    assert loaded.history_ is None
    assert (loaded.describe()["events"], loaded.describe()["calibrated"]) == (None, False)
    assert len(loaded.sample()) == 500 != len(trial)
    pd.testing.assert_frame_equal(loaded.sample(seed=1), private.sample(seed=1))
    with pytest.raises(ValueError, match="would not be private"):
        loaded.fit(trial, "time", "status")


def test_types_and_precision_follow_the_declaration(private):
    synthetic = private.sample(2000, seed=1)
    types = ["Int64", "Int64", "Int64", "float64", "category", "float64", "float64", "int64"]
    assert list(synthetic.dtypes.astype(str)) == types
    assert list(synthetic.stage.cat.categories) == ["I", "II", "III", "IV"]
    assert synthetic.weight.equals(synthetic.weight.round(1))
    assert synthetic.age.dropna().between(18, 110).all()
    assert synthetic[["time", "status"]].notna().all(axis=None)


def test_given_and_censor_at_work(private):
    synthetic = private.sample(200, seed=1, given={"age": 100, "stage": "IV"}, censor_at=5)
    assert (set(synthetic.age), set(synthetic.stage), synthetic.time.max()) == ({100}, {"IV"}, 5)


def test_values_beyond_the_bounds_pile_up_on_them(trial, declare, seeded_secrets):
    with pytest.warns(DataWarning, match=f"'age' has {(trial.age > 60).sum()} values beyond"):
        model = quick_fit(trial, declare(bounds={"age": (18, 60)}))
    assert_same_share(trial.age >= 60, model.sample(seed=1).age.dropna() == 60)


def test_a_registry_table_goes_in(trial, declare):
    table = trial.assign(
        status=np.where(trial.status == 1, np.where(trial.arm == 1, "relapse", "death"), "alive"),
        entry=trial.time / 3,
        early=trial.time / 2,
        seen=pd.Timestamp("2015-01-01") + pd.to_timedelta(trial.age, "D"),
        stay=pd.to_timedelta(trial.age, "D"),
        smoker=trial.arm == 1,
    )
    bounds = dict.fromkeys(["entry", "early"], (0, 60)) | {
        "seen": (pd.Timestamp("2015-01-01"), pd.Timestamp("2016-01-01")),
        "stay": (dt.timedelta(0), dt.timedelta(200)),
    }
    privacy = declare(
        bounds=bounds, levels={"status": ["alive", "relapse", "death"], "smoker": [False, True]}
    )
    model = quick_fit(
        table, privacy, calibrate=True, censored="alive", entry="entry", order=[("early", "time")]
    )
    synthetic = model.sample(seed=1)
    assert list(synthetic) == list(table)
    assert (synthetic.entry < synthetic.time).all()
    assert not (synthetic.early > synthetic.time).any()
    assert synthetic.seen.equals(synthetic.seen.dt.normalize())
    assert [synthetic[name].dtype.kind for name in ("seen", "stay", "smoker")] == ["M", "m", "b"]
    assert model.describe()["causes"] == ["relapse", "death"]


@pytest.mark.parametrize("rows", [0, 1])
def test_no_table_is_too_small_and_empty_batches_are_steps(trial, declare, rows):
    with pytest.warns(DataWarning) as caught:
        model = quick_fit(trial.head(rows), declare(), calibrate=rows == 0)
    assert "far from the declared n" in str(caught[0].message)
    assert len(model.sample(seed=1)) == 600


def test_time_may_be_declared_as_levels(trial, declare):
    table = trial[["time", "status"]].assign(time=trial.time.clip(upper=30) // 10)
    privacy = Privacy(8, 1e-5, n=600, bounds={}, levels={"time": [0, 1, 2, 3], "status": [0, 1]})
    assert set(quick_fit(table, privacy).sample(seed=1).time) == {0, 1, 2, 3}


def test_which_status_is_censored_comes_from_the_declaration(trial, declare):
    with pytest.warns(DataWarning, match="no events"):
        model = quick_fit(trial.assign(status=1), declare(levels={"status": [1, 2]}))
    assert model.describe()["censored"] == [1]


@pytest.mark.parametrize(
    ("columns", "changes", "message"),
    [
        ({"height": 170}, {}, "'height' is not declared"),
        ({"age": "old"}, {}, "'age' holds numbers"),
        ({}, {"bounds": {"time": (-1, 5)}}, "'time' is a length"),
        ({}, {"levels": {"status": [1]}}, "'status' is the status"),
        ({"status": "dead"}, {"levels": {"status": ["dead", "alive"]}}, "not clear which mean"),
        ({}, {"bounds": {"age": (90, 18)}}, "'age' has the bounds"),
        ({}, {"bounds": {"age": (0, np.inf)}}, "'age' has the bounds"),
        ({}, {"bounds": {"age": 18}}, "'age' has the bounds"),
        ({}, {"bounds": {"arm": (0, 1)}}, "'arm' has both"),
        ({}, {"levels": {"stage": "I"}}, "'stage' has the levels"),
        ({}, {"levels": {"stage": ["I", "I"]}}, "'stage' has the levels"),
        ({}, {"digits": {"agee": 0}}, "'agee' has digits but no bounds"),
        ({}, {"digits": {"age": 0.5}}, "'age' has digits"),
    ],
)
def test_a_faulty_declaration_is_refused(trial, declare, columns, changes, message):
    with pytest.raises(DataError, match=message):
        quick_fit(trial.assign(**columns), declare(**changes))


@pytest.mark.parametrize(
    "change", [{"epsilon": 0}, {"epsilon": np.inf}, {"delta": 0}, {"delta": 1}, {"n": 2.5}]
)
def test_a_faulty_budget_is_refused(declare, change):
    with pytest.raises(ValueError, match=f"{next(iter(change))} must"):
        declare(**change)


def test_a_large_delta_warns(declare):
    with pytest.warns(DataWarning, match="1 / n"):
        declare(delta=0.01)


def test_one_stray_word_in_a_file_changes_no_other_row(trial, declare):
    text = trial.to_csv(index=False)
    tables = [pd.read_csv(io.StringIO(lines)) for lines in (text, text + "unknown,0,60,0,I,80,1,?\n")]
    roles = Roles("time", "status")
    schema = declared_schema(trial, roles, declare().domains)
    with pytest.warns(DataWarning):
        clean, strayed = (read_declared(table, roles, schema) for table in tables)
    np.testing.assert_array_equal(strayed, clean)


def test_a_categorical_status_that_disagrees_with_the_declaration_is_refused(trial, declare):
    with pytest.raises(DataError, match="Say which it is with censored"):
        quick_fit(trial.assign(status=pd.Categorical(trial.status, [1, 0])), declare())
