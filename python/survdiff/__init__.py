"""SurvDiff learns a survival cohort with a diffusion model and generates new patients."""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

from survdiff.errors import DataError, DataWarning, ModelFileError, TrainingError
from survdiff.version import VERSION as __version__

if TYPE_CHECKING:
    from survdiff import datasets
    from survdiff.evaluation import Evaluation, evaluate
    from survdiff.inference.forecast import interval_widths
    from survdiff.inference.pooled import anova, confint, contrast, vcov
    from survdiff.inference.pooling import pool
    from survdiff.linked.table import Table
    from survdiff.model import SurvDiff, load
    from survdiff.privacy.declaration import Privacy
    from survdiff.release.reading import Release, read_release

__all__ = [
    "DataError",
    "DataWarning",
    "Evaluation",
    "ModelFileError",
    "Privacy",
    "Release",
    "SurvDiff",
    "Table",
    "TrainingError",
    "__version__",
    "anova",
    "confint",
    "contrast",
    "datasets",
    "evaluate",
    "interval_widths",
    "load",
    "pool",
    "read_release",
    "vcov",
]

# Imported on first use, so that the recipient of a release never loads torch.
_MODULES = {
    "Evaluation": "evaluation",
    "Privacy": "privacy.declaration",
    "Release": "release.reading",
    "SurvDiff": "model",
    "Table": "linked.table",
    "anova": "inference.pooled",
    "confint": "inference.pooled",
    "contrast": "inference.pooled",
    "vcov": "inference.pooled",
    "evaluate": "evaluation",
    "interval_widths": "inference.forecast",
    "load": "model",
    "pool": "inference.pooling",
    "read_release": "release.reading",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    if name.isidentifier() and importlib.util.find_spec(f"{__name__}.{name}"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
