"""A file that cannot be written or read is named as the user named it."""

import errno
import os

import pytest

import survdiff
from survdiff.runtime.files import write_atomically

pytestmark = pytest.mark.quick


def test_a_full_disk_names_the_path_and_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.chdir(tmp_path)
    write_atomically("model", b"earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"space.*: 'model'$"):
        write_atomically("model", b"later")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


def test_a_folder_and_an_absent_file_are_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    with pytest.raises(IsADirectoryError, match=r"^models is a folder"):
        write_atomically("models", b"")
    with pytest.raises(FileNotFoundError, match=r"'absent'$"):
        survdiff.load("absent")
