"""The last word on every patient: a declared rule is never waived, whatever came before."""

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.errors import DataError
from survdiff.rules.requirements import Requirement, breaches
from survdiff.runtime.tensors import on_host

# Patients who are refused for how they were censored are the long survivors, so many would bend the curve.
MOST_REFUSED_SHARE, FEWEST_TELLING = 0.02, 10


def obeying(required: list[Requirement], cohort: Cohort, passed: np.ndarray) -> np.ndarray:
    """Those among the `passed` patients who break no rule in any row."""
    for rule in required:
        passed = passed & on_host(cohort.totals(rule.broken(cohort.rows)) == 0)
    return passed


def check_censoring(required: list[Requirement], censored: Cohort, passed: np.ndarray) -> None:
    """The `passed` patients obeyed every rule before they were censored."""
    for rule in required:
        refused = passed.sum() - obeying([rule], censored, passed).sum()
        if refused >= max(FEWEST_TELLING, MOST_REFUSED_SHARE * passed.sum()):
            raise DataError(
                f"censor_at makes {refused / passed.sum():.0%} of patients break the declared rule "
                f"`{rule.text}`, and leaving them out would bias survival. Censor later, or fit without that "
                "rule. A time that ends with follow-up belongs in order or endpoints."
            )


def check_trial(required: list[Requirement], rows: np.ndarray) -> None:
    """A randomised patient cannot be left out."""
    if broken := breaches(required, rows):
        raise DataError(
            f"The trial's own arms and follow-up break a declared rule: {broken}. Change the design, or fit "
            "without that rule."
        )
