import pickle

import pandas as pd
import pytest

import survdiff
from helpers import quick_fit
from survdiff import ModelFileError
from survdiff.model import from_bytes
from survdiff.runtime import files
from survdiff.storage import container
from trials import proportional_trial


@pytest.mark.quick
def test_a_saved_or_pickled_model_gives_the_same_rows(model, tmp_path):
    model.save(tmp_path / "model")
    for restored in (survdiff.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(restored.sample(300, seed=4), model.sample(300, seed=4))
        pd.testing.assert_frame_equal(restored.history_, model.history_)
        assert restored.describe() == model.describe()


@pytest.mark.parametrize("kept", [0, 0.0001, 0.1, 0.999])
def test_a_truncated_file_is_refused(model, kept):
    payload = model.to_bytes()
    with pytest.raises(ModelFileError, match="truncated"):
        from_bytes(payload[: int(kept * len(payload))])


@pytest.mark.quick
def test_a_damaged_file_is_refused(model):
    payload = bytearray(model.to_bytes())
    payload[-100] ^= 1
    with pytest.raises(ModelFileError, match="damaged"):
        from_bytes(payload)


def test_a_damaged_tensor_name_is_refused(model):
    with pytest.raises(ModelFileError, match="damaged"):
        from_bytes(model.to_bytes().replace(b"input.bias", b"input.biar"))


def test_saving_again_keeps_the_files_permissions(model, tmp_path):
    (tmp_path / "model").touch(0o600)
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o600


def test_a_pickled_model_fits_again_with_its_settings(trial):
    copy = pickle.loads(pickle.dumps(quick_fit(trial)))
    assert copy.fit(trial, "time", "status").describe()["steps"] == 3


def test_a_newer_format_is_refused(model, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(container, "FORMAT", container.FORMAT + 1)
        payload = model.to_bytes()
    with pytest.raises(ModelFileError, match="Upgrade"):
        from_bytes(payload)


@pytest.mark.quick
def test_a_pickle_is_refused_and_not_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    with pytest.raises(ModelFileError):
        from_bytes(pickle.dumps(Touch()))
    assert not (tmp_path / "ran").exists()


def test_a_failed_save_leaves_the_earlier_file(model, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("full")

    (tmp_path / "model").write_bytes(b"earlier")
    monkeypatch.setattr(files.os, "fsync", full_disk)
    with pytest.raises(OSError, match="full"):
        model.save(tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


def test_the_file_does_not_grow_with_the_cohort():
    """Beyond 150,000 patients, by which the scales have all their knots."""
    table = proportional_trial(0, 300_000)[["weight", "time", "status"]]
    small, large = (len(quick_fit(table.head(size)).to_bytes()) for size in (150_000, 300_000))
    assert large < 1.05 * small
