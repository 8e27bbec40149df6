"""The last step of a fit: draw patients as `sample` does, and measure on them what the model claims."""

from dataclasses import replace

import numpy as np

from survdiff.calibration.claims import Claims, fresh_patients
from survdiff.clusters.drawing import ClusterSource
from survdiff.cohort.cohort import Cohort
from survdiff.fitting.fitted import Fitted
from survdiff.fitting.run import Run
from survdiff.fitting.searching import OutputSearch
from survdiff.runtime.progress import reporting
from survdiff.sampling.given import Given
from survdiff.sampling.keeping import breaks_any


def checked(fitted: Fitted, claims: Claims, real: Cohort, search: OutputSearch | None, run: Run) -> Fitted:
    tilt, fresh = fitted.tilt, _fresh(fitted, fresh_patients(real), run)
    assert tilt is not None
    if search is not None:
        # Calibration makes some patients commoner, and may so fill a region that was nearly empty.
        known, fitted = len(fitted.source.schema.rules.regions), search.emptied(fitted, fresh.patients)
        new = fitted.source.schema.rules.regions[known:]
        if any(region.mended is not None for region in new):
            fresh = _fresh(fitted, len(fresh), run)
        elif new:
            fresh = fresh.of(np.flatnonzero(~breaks_any(new, fresh.patients)))
    diagnostics = claims.measured(
        real.to(run.device), fresh.to(run.device), fitted.source.schema.frame.codecs
    )
    return replace(fitted, tilt=replace(tilt, diagnostics=diagnostics))


def _fresh(fitted: Fitted, patients: int, run: Run) -> Cohort:
    given = Given(fitted.source.schema, patients, {}, {})
    with reporting(run.progress, "Checking", "patient") as report:
        draw = fitted.drawer(run.stream, report)
        if fitted.clusters is not None:
            return ClusterSource(fitted.clusters, draw, run.stream).unmatched(given)
        return draw(given, None, False)
