"""SurvDiff learns a survival cohort with a diffusion model and generates new patients."""

from survdiff import datasets
from survdiff.errors import DataError, DataWarning, ModelFileError, TrainingError
from survdiff.evaluation import Evaluation, evaluate
from survdiff.inference.forecast import interval_widths
from survdiff.inference.pooled import anova, confint, contrast, vcov
from survdiff.inference.pooling import pool
from survdiff.model import SurvDiff, load
from survdiff.privacy.declaration import Privacy
from survdiff.version import VERSION as __version__

__all__ = [
    "DataError",
    "DataWarning",
    "Evaluation",
    "ModelFileError",
    "Privacy",
    "SurvDiff",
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
    "vcov",
]
