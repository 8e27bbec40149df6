"""Administrative censoring of patients whose rows depend on how their follow-up would have ended."""

from collections.abc import Callable

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.errors import DataError
from survdiff.sampling.censoring import Horizon, warn_of_censoring
from survdiff.sampling.checking import AFTER_CUT, warn_of_unkept
from survdiff.sampling.given import Given
from survdiff.sampling.source import PatientSource

MOST_REDRAWS = 200  # enough where one patient in ten enters before the horizon


def cut_patients(
    source: PatientSource,
    given: Given,
    drawn: np.ndarray,
    horizon: Horizon,
    draw: Callable[[Given], Cohort] | None,
) -> np.ndarray:
    """The patients as censored. Those who cannot be, as after a later entry, are replaced in `drawn`."""
    horizons = np.broadcast_to(horizon, len(drawn))
    for _ in range(MOST_REDRAWS):
        shown, possible = source.cut_short(given, Cohort.flat(drawn), horizons)
        if possible.all():
            warn_of_censoring(source.schema, shown.patients, horizon)
            warn_of_unkept(source.schema, shown.patients, AFTER_CUT, given.columns)
            return shown.patients
        if draw is None:
            raise DataError(
                "Some patients cannot be censored at this censor_at, as after a later entry, and their "
                "clusters cannot take others in a study with linked tables. Choose a later one."
            )
        drawn[~possible] = draw(given.of(np.flatnonzero(~possible))).patients
    raise DataError("Hardly any patient is possible with this censor_at. Choose a later one, or give less.")
