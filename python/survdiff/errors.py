"""The errors and warnings that users are meant to read."""

import sys
import warnings
from pathlib import Path
from types import FrameType


class DataError(ValueError):
    """Input that cannot be used as it is. The message names the column, the cause and the remedy."""


class DataWarning(UserWarning):
    """Input that was used, though perhaps not as the caller meant."""


class TrainingError(RuntimeError):
    """Training diverged."""


class ModelFileError(ValueError):
    """A file that is not a whole SurvDiff model of a format that this release reads."""


def warn(message: str) -> None:
    """Issue a `DataWarning` that points at the caller's own line."""
    package, level = str(Path(__file__).parent), 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DataWarning, stacklevel=level)


def missing_extra(extra: str, error: ImportError) -> ImportError:
    """The error for an optional dependency that is not installed."""
    # Name the third-party packages: `survdiff[extra]` would make pip ask an index for our own name.
    packages = {"evaluation": "lifelines scikit-learn matplotlib jinja2 geomloss", "privacy": "opacus"}[extra]
    return ImportError(
        f"This needs SurvDiff's '{extra}' extra, and {error.name} is missing. Run: pip install {packages}"
    )


def missing_scikit_survival(purpose: str) -> ImportError:
    return ImportError(
        f"{purpose} needs scikit-survival. Run: pip install scikit-survival. On Python 3.13 or later, and on "
        "Arm processors such as Apple's, that needs a C compiler."
    )
