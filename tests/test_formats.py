"""Models that earlier releases saved, from simulated patients. Never write these files again."""

import io
from pathlib import Path

import pandas as pd
import pytest

import survdiff
from survdiff.persistence import FORMAT

MODELS = Path(__file__).with_name("models")


def load(name):
    return survdiff.load(MODELS / f"{name}.survdiff", device="cpu")


@pytest.mark.parametrize("name", sorted(path.stem for path in MODELS.glob("*.survdiff")))
def test_a_saved_model_gives_the_rows_that_it_gave(name):
    expected = pd.read_csv(MODELS / f"{name}.csv")
    drawn = pd.read_csv(io.StringIO(load(name).sample(len(expected), seed=1).to_csv(index=False)))
    # Another processor rounds differently, which can move a value by its last recorded digit.
    pd.testing.assert_frame_equal(drawn, expected, rtol=0.02, atol=0.011)


def test_every_format_has_a_saved_model():
    assert {int(path.stem.split("-")[1]) for path in MODELS.glob("*.survdiff")} == set(range(1, FORMAT + 1))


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
