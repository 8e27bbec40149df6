"""What someone can read or solve from a saved model. Values are rounded, as in a real table."""

import json

import numpy as np
import pandas as pd
import pytest

from helpers import quick_fit
from survdiff import SurvDiff
from survdiff.calibration.targets import perturbed_means
from survdiff.encoding.smoothing import learn_scale
from survdiff.model import from_bytes
from survdiff.storage.container import unpack
from trials import cox, proportional_trial

SIZE = 300
QUICK = {"seed": 1, "steps": 20, "sampling_steps": 3}
pytestmark = pytest.mark.filterwarnings("ignore::survdiff.DataWarning")


def stored(model):
    return unpack(model.to_bytes())[1]


def numbers_in(description):
    found = []
    json.loads(json.dumps(description), parse_float=lambda text: found.append(float(text)))
    return np.array(found)


@pytest.fixture(scope="module")
def registry():
    table, rng = proportional_trial(10, SIZE)[["arm", "time", "status"]], np.random.default_rng(10)
    table["time"] = (table.time * 365.25 * 24).round()
    table["income"] = rng.lognormal(10.5, 0.6, SIZE).round()
    table["viral_load"] = pd.Series([12345.0, 67891.0, 23456.0])
    return table, numbers_in(stored(SurvDiff(**QUICK).fit(table, "time", "status")))


@pytest.mark.parametrize("column", ["income", "time", "viral_load"])
def test_no_value_near_an_end_can_be_read(registry, column):
    table, numbers = registry
    ordered = np.sort(table[column].dropna())
    assert not np.isclose(numbers[:, None], np.r_[ordered[:4], ordered[-4:]], 0, 1e-6).any()


@pytest.mark.parametrize("column", ["income", "time", "viral_load"])
def test_no_figure_is_the_exact_mean_of_neighbouring_patients(registry, column):
    """From two such means that overlap, single values can be solved."""
    table, numbers = registry
    fractional = numbers[numbers % 1 != 0]  # a whole number can be a generated row's, and equal by chance
    for patients in (table, table[table.status == 0], table[table.status == 1]):
        totals = np.r_[0, np.sort(patients[column].dropna()).cumsum()]
        first, after = np.triu_indices(len(totals), 1)
        means = (totals[after] - totals[first]) / (after - first)
        assert not np.isin(fractional.round(8), means.round(8)).any()


@pytest.mark.parametrize("size", [10, 17, 60, 1000])
def test_the_ends_of_a_scale_lie_loosely_short_of_the_extremes(size):
    short = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        values = np.sort(rng.lognormal(10, 0.5, size).round())
        knots = learn_scale(values, rng).values
        assert values[0] < knots[0] <= knots[-1] < values[-1]
        short.append((values[-1] - knots[-1]) / (values[-1] - values[-5:].mean()))
    assert np.ptp(short) > 0.2


@pytest.fixture(scope="module")
def a_patient_apart():
    """The two files of a cohort with many half-empty columns, and which of them the last patient lacks."""
    rng = np.random.default_rng(11)
    labs = pd.DataFrame(rng.normal(size=(SIZE, 60)).round(3)).mask(rng.random((SIZE, 60)) < 0.5)
    table = labs.add_prefix("lab").join(proportional_trial(11, SIZE)[["time", "status"]])
    return labs, [stored(quick_fit(rows)) for rows in (table, table[:-1])]


def test_two_files_do_not_give_a_patients_missing_values(a_patient_apart):
    labs, files = a_patient_apart
    with_them, without = (
        np.array([column["missing_share"] for column in file["schema"]["columns"][:60]]) * file["patients"]
        for file in files
    )
    # Each count has a noise of 2 patients, so the best guess is right for 57% of the columns.
    assert np.mean((with_them - without > 0.5) == labs.iloc[-1].isna()) < 0.57 + 3 * np.sqrt(0.25 / 60)
    assert np.abs(with_them - labs.isna().sum()).max() < 4 * 2


def test_a_scale_does_not_give_the_number_of_its_patients(a_patient_apart):
    labs, (file, _) = a_patient_apart
    for filled, column in zip(labs.count(), file["schema"]["columns"], strict=False):
        halves = 2 * filled * np.array(column["scale"]["shares"])
        assert not np.allclose(halves, halves.round(), 0, 1e-6)


def test_the_clock_does_not_give_the_number_of_patients_still_followed(trial):
    closed = trial.assign(time=trial.time.clip(upper=20), status=trial.status * (trial.time < 20))
    left = stored(quick_fit(closed))["hazards"]["clock"]["shares"][-1] * len(closed)
    assert 1e-6 < abs(left - (closed.time < 20).sum()) < 4 * 2


def test_two_files_do_not_give_a_patients_influence_on_the_coefficients():
    rng = np.random.default_rng(12)
    labs = pd.DataFrame(rng.normal(size=(SIZE, 12)).round(1)).add_prefix("lab")
    table = labs.join(proportional_trial(12, SIZE)[["time", "status"]])

    def saved_and_exact(rows):
        features = stored(SurvDiff(findings=False, **QUICK).fit(rows, "time", "status"))["tilt"]["features"][
            0
        ]
        saved = np.divide(features["features"]["coefficients"], features["features"]["design"]["spreads"])
        return np.array([saved, cox(rows, " + ".join(labs)).params_[labs.columns]])

    solved, influence = saved_and_exact(table) - saved_and_exact(table[:-1])
    assert np.linalg.norm(solved - influence) > np.linalg.norm(influence)


def test_exact_counts_of_missing_values_stay_with_whoever_fitted_the_model(trial):
    table = trial[["arm", "time", "status"]].assign(age=trial.age.where(trial.index < 450))
    model = SurvDiff(findings=False, **QUICK).fit(table, "time", "status")
    fresh, saved = model.describe(), from_bytes(model.to_bytes()).describe()
    assert (fresh["columns"][-1]["missing"], fresh["models"][0]["patients"]) == (0.25, 450)
    assert 0 < abs(saved["columns"][-1]["missing"] - 0.25) < 4 * 2 / len(trial)
    assert saved["models"][0]["patients"] is None


@pytest.mark.quick
def test_a_mean_that_calibration_matches_is_off_by_the_influence_of_two_patients():
    count, spread = 2000, 7.0
    target = perturbed_means(None, [50.0] * count, [spread] * count, SIZE, np.random.default_rng(0))
    # A patient who lies one standard deviation out moves a mean by spread / SIZE.
    assert np.std(target.means) == pytest.approx(2 * spread / SIZE, rel=4 / np.sqrt(2 * count))
