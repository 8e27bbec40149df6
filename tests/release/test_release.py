"""A release, from the custodian's call to the recipient's pooled table."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import survdiff
from economies import few_resamples, small_transport
from helpers import quick_fit
from survdiff import DataError, SurvDiff, read_release
from survdiff.evaluation import Evaluation

MODELS = Path(__file__).parents[1] / "models"
FITS = [pd.DataFrame({"estimate": [b], "std_error": [0.2]}, ["x"]) for b in (0.1, 0.3)]

pytestmark = pytest.mark.filterwarnings("ignore::survdiff.DataWarning")


@pytest.fixture(scope="module", autouse=True)
def brief_evaluation():
    with few_resamples(), small_transport(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(Evaluation, "html", lambda self: "the report")
        patch.setattr("survdiff.evaluation.generator.COHORTS_TO_TELL", 1)
        yield


@pytest.fixture(scope="module")
def real():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": [f"secret-{k}" for k in range(120)],
            "x": rng.normal(size=120),
            "arm": pd.Categorical(rng.choice(["=b", "NA"], 120), ["NA", "=b"]),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=120), "D"),
            "time": rng.exponential(size=120),
            "status": rng.choice(["alive", "dead"], 120),
        }
    )


@pytest.fixture(scope="module")
def fitted(real):
    return quick_fit(real, ids="id", censored="alive")


@pytest.fixture(scope="module")
def folder(fitted, real, tmp_path_factory):
    path = tmp_path_factory.mktemp("release") / "out"
    assert isinstance(
        fitted.release(path, real.assign(unfitted=1), copies=2, keys=["arm"], seed=3), Evaluation
    )
    return path


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_the_recipient_gets_the_rows_that_were_drawn_and_pools_them(fitted, folder):
    release = read_release(folder)
    assert list(map(len, release.copies)) == [120, 120]
    drawn = fitted.sample(240, seed=3)
    pd.testing.assert_frame_equal(pd.concat(release.copies, ignore_index=True), drawn, check_exact=True)
    assert (
        release.codebook.set_index("name").note["status"] == "Status at time. Censored: alive. Event: dead."
    )
    assert release.pool(FITS).std_error["x"] == pytest.approx(0.2 * np.sqrt(1 + 1 / 2))
    assert (folder.parent / "out-custodian.html").read_text() == "the report"


def test_the_folder_follows_from_the_saved_model_alone(fitted, real, folder, tmp_path):
    fitted.save(tmp_path / "model")
    survdiff.load(tmp_path / "model").release(tmp_path / "out", real.assign(x=-real.x), copies=2, seed=3)
    assert contents(tmp_path / "out") == contents(folder)
    assert not any(b"secret" in content for content in contents(folder).values())


def test_the_recipient_never_imports_torch(folder):
    code = (
        "import sys, pandas; from survdiff import read_release, pool;"
        "read_release(sys.argv[1]).pool([pandas.DataFrame({'estimate': [1.], 'std_error': [1.]})]);"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, folder], check=True)


def test_one_copied_patient_in_the_last_copy_stops_the_release(fitted, real, tmp_path, monkeypatch):
    rows = fitted.sample(240, seed=3)
    rows.iloc[-1, 1:] = real.iloc[5, 1:]
    monkeypatch.setattr(SurvDiff, "_release_rows", lambda *_: (rows, []))
    with pytest.raises(DataError, match="exact copy of 1 of the real patients"):
        fitted.release(tmp_path / "out", real, copies=2)
    assert not list(tmp_path.iterdir())


def test_rows_that_coincide_by_chance_are_released(tmp_path):
    coarse = pd.DataFrame(np.random.default_rng(1).integers([0, 1, 0], [2, 6, 2], (200, 3)))
    quick_fit(coarse, 1, 2).release(tmp_path / "out", coarse, copies=1, seed=1)
    assert len(read_release(tmp_path / "out").copies[0].merge(coarse.drop_duplicates())) > 100


@pytest.mark.parametrize("step", ["survdiff.release.contents.page", "pathlib.Path.rename"])
def test_an_interrupted_write_leaves_nothing(fitted, real, tmp_path, monkeypatch, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(step, interrupt)
    with pytest.raises(KeyboardInterrupt):
        fitted.release(tmp_path / "out", real, copies=1, seed=3)
    assert not list(tmp_path.iterdir())


def test_an_existing_folder_or_part_of_the_cohort_is_refused(fitted, real, folder, tmp_path):
    with pytest.raises(FileExistsError, match="replaces nothing"):
        fitted.release(folder, real)
    with pytest.raises(DataError, match="100 patients, and the model learnt from 120"):
        fitted.release(tmp_path / "out", real[:100])
    with pytest.raises(DataError, match="no column 'x'"):
        fitted.release(tmp_path / "out", real.drop(columns="x"))


@pytest.mark.parametrize("name", ["patients-2.csv", "README.txt", "checksums.sha256"])
def test_a_changed_file_is_named(folder, tmp_path, name):
    file = shutil.copytree(folder, tmp_path / "out") / name
    file.write_bytes(file.read_bytes() + b"1")
    with pytest.raises(DataError, match=f"{name}.* has changed"):
        read_release(file.parent)


@pytest.mark.parametrize("kind", ["intervals", "endpoints", "private"])
def test_every_kind_of_model_is_released(kind, tmp_path):
    model = survdiff.load(MODELS / f"format-2-{kind}.survdiff")
    facts = model.describe()
    stand_in = model.sample(seed=1)
    if facts["patient"]:
        # Every draw has the same identifiers, and a release refuses those of the real table.
        stand_in[facts["patient"]] = pd.factorize(stand_in[facts["patient"]])[0]
    model.release(tmp_path / "out", stand_in, copies=2, seed=2)
    release = read_release(tmp_path / "out")
    drawn = model.sample(2 * facts["patients"], seed=2)
    pd.testing.assert_frame_equal(pd.concat(release.copies, ignore_index=True), drawn, check_exact=True)
    for copy in release.copies:
        assert (copy[facts["patient"]].nunique() if facts["patient"] else len(copy)) == facts["patients"]
    pooled = release.pool(FITS)
    assert pooled.std_error.equals(survdiff.pool(FITS, facts["patients"], model=model).std_error)
    assert (pooled.std_error["x"] > 0.2 * np.sqrt(1.5) + 1e-9) == (kind == "private")
