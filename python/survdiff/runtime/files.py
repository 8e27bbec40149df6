"""Writing files."""

import os
import shutil
import uuid
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], payload: bytes) -> None:
    """An interrupted write leaves any earlier file as it was."""
    given = Path(path)
    target = given.expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"The folder {given.parent} does not exist. Create it, or choose another path."
        )
    if target.is_dir():
        raise IsADirectoryError(f"{given} is a folder. Give the path of a file.")
    try:
        _replace(target, payload)
    except OSError as error:
        # The system's own error names the partial file, which the user never asked for.
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


def _replace(target: Path, payload: bytes) -> None:
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            file.write(payload)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
