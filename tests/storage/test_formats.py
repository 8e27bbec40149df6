"""Saved models of simulated patients. Never write a released format's files again."""

import functools
import io
import pickle
from pathlib import Path

import pandas as pd
import pytest

import survdiff
from survdiff.model import from_bytes
from survdiff.storage.container import FORMAT, pack, unpack
from survdiff.storage.tilt_records import TILT

MODELS = Path(__file__).parents[1] / "models"


def load(name):
    return survdiff.load(MODELS / f"{name}.survdiff", device="cpu")


def assert_gives_its_rows(model, name):
    expected = pd.read_csv(MODELS / f"{name}.csv")
    patients = expected.get(model.describe()["patient"], expected.index).nunique()
    drawn = pd.read_csv(io.StringIO(model.sample(patients, seed=1).to_csv(index=False)))
    # Another processor rounds differently, which can move a value by its last recorded digit.
    pd.testing.assert_frame_equal(drawn, expected, rtol=0.02, atol=0.011)


@pytest.mark.parametrize("name", sorted(path.stem for path in MODELS.glob("*.survdiff")))
@pytest.mark.quick
def test_a_saved_model_gives_the_rows_that_it_gave(name):
    assert_gives_its_rows(load(name), name)


def test_every_earlier_format_has_a_saved_model():
    assert {int(path.stem.split("-")[1]) for path in MODELS.glob("*.survdiff")} >= set(range(1, FORMAT))


def test_format_1_keeps_types_calibration_and_history():
    model = load("format-1-registry")
    rows = model.sample(5, seed=1, given={"arm": 1})
    assert rows.stage.dtype == pd.CategoricalDtype(["I", "II", "III", "IV"], ordered=True)
    assert (rows.smoker.dtype, rows.age.dtype, str(rows.diagnosed.dt.tz)) == ("boolean", int, "Europe/Berlin")
    assert "arm:subgroup" in model.describe()["preserved"]
    assert model.describe()["causes"] == ["relapse", "death"]
    assert len(model.history_) == 100


def test_format_1_keeps_its_guarantee():
    model = load("format-1-private")
    assert 7.9 < model.epsilon_ <= 8
    assert len(model.sample()) == 400


@pytest.mark.parametrize("name", sorted(p.stem for p in MODELS.glob("*.pickle") if "unfitted" not in p.stem))
def test_a_pickle_gives_the_rows_that_it_gave(name):
    assert_gives_its_rows(pickle.loads((MODELS / f"{name}.pickle").read_bytes()), name)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.usefixtures("economical")
def test_a_pickled_declaration_still_fits(trial, version):
    model = pickle.loads((MODELS / f"format-{version}-unfitted.pickle").read_bytes())
    assert model.privacy.domains["age"].codes == [18, 100]
    synthetic = model.fit(trial[["age", "stage", "time", "status"]], "time", "status").sample(seed=1)
    assert len(synthetic) == 300
    assert synthetic.age.dropna().between(18, 100).all()


@pytest.mark.parametrize(
    "name",
    ["format-1-registry", "format-1-paper", "format-1-private", "format-2-intervals", "format-2-endpoints"],
)
def test_a_migrated_model_survives_being_saved_again(name):
    model = load(name)
    again = pickle.loads(pickle.dumps(model))
    pd.testing.assert_frame_equal(again.sample(50, seed=1), model.sample(50, seed=1))
    assert again.describe() == model.describe()


@pytest.mark.parametrize(
    ("name", "record", "key", "value"),
    [
        ("format-1-tilted", "tilt", "lowest_chance", 0.03),
        ("format-2-registry", "tilt", "lowest_chance", 0.03),
        ("format-2-registry", "plan", "fewest_chunk_rows", 64),
        ("format-2-entry", "settings", "time_frequency", 1.4),
        ("format-2-wide", "settings", "rho", 6.0),
        ("format-2-paper", "settings", "sigma_max", 19.0),
        ("format-2-private", "settings", "sampling_steps", 11),
        ("format-2-visits", "course.settings", "recent_weight", 0.3),
        ("format-2-visits", "course.settings", "logistic_tail", 0.05),
        ("format-2-intervals", "course.settings", "fewest_chunk_patients", 500),
    ],
)
def test_the_kept_rows_show_a_change_in_a_saved_constant(name, record, key, value):
    _, stored, tensors = unpack(load(name).to_bytes())
    functools.reduce(dict.get, record.split("."), stored)[key] = value
    with pytest.raises(AssertionError, match="different"):
        assert_gives_its_rows(from_bytes(pack(stored, tensors), "cpu"), name)


def test_format_2_holds_every_kind_of_feature():
    models = (
        load(name)
        for name in ("format-2-registry", "format-2-endpoints", "format-2-visits", "format-2-private")
    )
    features = [each for model in models for each in unpack(model.to_bytes())[1]["tilt"]["features"]]
    assert {each["record"] for each in features} == {
        each.tag for each in TILT.fields["features"].each.records
    }
