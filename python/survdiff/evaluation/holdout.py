"""A holdout that would hide a disclosure is refused."""

import numpy as np
import pandas as pd

from survdiff.cohort.cohort import differs, varying_columns
from survdiff.cohort.disclosure_risk import row_hashes
from survdiff.cohort.roles import Roles
from survdiff.columns.labels import spelling
from survdiff.errors import DataError
from survdiff.evaluation.comparison import Cohorts, Written
from survdiff.evaluation.views import profiles
from survdiff.limits import SMALLEST_COHORT

MOST_SHARED = 0.4  # of a holdout, beyond chance; so high that a small table of coarse columns stays below it


def check_holdout(cohorts: Cohorts, real_identifiers: pd.Index, holdout: Written, roles: Roles) -> None:
    if not cohorts.is_flat:
        _check_times(cohorts, holdout, roles)
        _check_identifiers(cohorts, real_identifiers, holdout, roles)
    patients = profiles(cohorts)
    assert patients.holdout is not None
    known = row_hashes(patients.real)
    shared = row_hashes(patients.holdout).isin(known).mean()
    if shared > known.duplicated(keep=False).mean() + MOST_SHARED:
        raise DataError(
            f"{shared:.0%} of the holdout's rows are in the real table too, which would hide any disclosure. "
            "Hold patients out before fitting, and pass only the others as real."
        )


def _check_times(cohorts: Cohorts, holdout: Written, roles: Roles) -> None:
    histories, timeline = holdout.cohort, cohorts.timeline
    start, time = histories.rows[:, timeline.start], histories.rows[:, timeline.outcome.time]
    late = start < histories.last_known(time) if timeline.visit is None else start > time
    if unsound := np.count_nonzero(holdout.unplaced | (histories.totals(late) > 0)):
        raise DataError(
            f"Column {roles.time!r} of the holdout table is missing, negative or out of step with the rows' "
            f"starts in {unsound} patients. Correct their rows as for a fit, or leave those patients out."
        )


def _check_identifiers(cohorts: Cohorts, real_identifiers: pd.Index, holdout: Written, roles: Roles) -> None:
    """Two tables may each number their own patients, so an identifier counts only with the same baseline."""
    known = pd.Series(np.arange(len(real_identifiers)), real_identifiers.map(spelling))
    match = holdout.identifiers.map(spelling).map(known[~known.index.duplicated()]).to_numpy(float)
    theirs = np.flatnonzero(~np.isnan(match))
    if len(theirs) < SMALLEST_COHORT:
        return
    varying = varying_columns(cohorts.real)
    ours = np.delete(cohorts.real.patients[match[theirs].astype(int)], varying, 1)
    held = np.delete(holdout.cohort.patients[theirs], varying, 1)
    same, by_chance = (1 - differs(ours, np.roll(held, shift, 0)).any(axis=1).mean() for shift in (0, 1))
    if same > by_chance + MOST_SHARED:
        raise DataError(
            f"Column {roles.patient!r} puts {len(theirs)} patients in both the holdout and the real table, "
            "which would hide any disclosure. Hold whole patients out before fitting, with all their rows."
        )
