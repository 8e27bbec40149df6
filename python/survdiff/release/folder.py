"""The files of a release, and their checksums."""

import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path

from survdiff.errors import DataError
from survdiff.runtime.files import write_atomically

FORMAT = 1  # raised only by a change that an earlier reader would misread; further files and tables are none
MANIFEST, CHECKSUMS = "release.json", "checksums.sha256"
FIRST_TABLE = "patients"

# Plain names only, so that a reader never leaves the folder.
_CHECKSUM_LINE = re.compile(r"([0-9a-f]{64})  (\w[\w.-]*)")


def report_beside(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}-custodian.html")


def check_destination(folder: Path) -> None:
    if not folder.parent.is_dir():
        raise FileNotFoundError(
            f"The folder {folder.parent} does not exist. Create it, or choose another path."
        )
    for path in (folder, report_beside(folder)):
        if os.path.lexists(path):
            raise FileExistsError(
                f"{path} exists already, and a release replaces nothing. Choose a new path."
            )


def write_folder(folder: Path, files: Iterable[tuple[str, bytes]], report: bytes) -> None:
    """The folder gets its name last, so it is whole if it exists."""
    partial = folder.with_name(f".{uuid.uuid4().hex}.partial")
    partial.mkdir()
    try:
        lines = []
        for name, content in files:
            write_atomically(partial / name, content)
            lines.append(f"{hashlib.sha256(content).hexdigest()}  {name}\n")
        write_atomically(partial / CHECKSUMS, "".join(lines).encode())
        check_destination(folder)
        try:
            write_atomically(report_beside(folder), report)
            partial.rename(folder)
        except BaseException:
            report_beside(folder).unlink(missing_ok=True)
            raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)


class CheckedFolder:
    """Gives only files that match their checksums."""

    def __init__(self, folder: Path) -> None:
        if not (folder / CHECKSUMS).is_file():
            raise FileNotFoundError(
                f"{folder} is not a release, since it has no file {CHECKSUMS}. Give the folder that holds "
                "README.txt, and unpack it first if it is an archive."
            )
        lines = (folder / CHECKSUMS).read_text("ascii", "replace").splitlines()
        self.folder, self.checksums = folder, {}
        for line in lines:
            if not (found := _CHECKSUM_LINE.fullmatch(line)):
                raise self._damaged(CHECKSUMS, "has changed")
            self.checksums[found[2]] = found[1]
        for name in self.checksums:
            self.read(name)

    def read(self, name: str) -> bytes:
        if name not in self.checksums:
            raise self._damaged(name, "has no checksum")
        if not (self.folder / name).is_file():
            raise self._damaged(name, "is missing")
        content = (self.folder / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != self.checksums[name]:
            raise self._damaged(name, "has changed")
        return content

    def _damaged(self, name: str, fault: str) -> DataError:
        return DataError(
            f"File {name!r} of the release in {self.folder} {fault}. Saving from a spreadsheet changes a "
            "file. Get the folder again from its custodian."
        )
