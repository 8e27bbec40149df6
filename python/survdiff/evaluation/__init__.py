"""Is a synthetic cohort like the real one, does it give the same answers, and does it expose anyone?"""

from survdiff.evaluation.entry import evaluate
from survdiff.evaluation.result import Evaluation

__all__ = ["Evaluation", "evaluate"]
