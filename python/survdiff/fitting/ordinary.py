"""The steps of a fit, in order."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survdiff.calibration.solving import calibrate, reference_size
from survdiff.cohort.formulas import read_terms
from survdiff.cohort.reading import read_cohort
from survdiff.cohort.roles import Roles
from survdiff.diffusion.training import train
from survdiff.encoding.channels import cohort_tensors, layout_of
from survdiff.encoding.schema import learn_schema
from survdiff.fitting.fitted import Fitted
from survdiff.fitting.run import Run, new_networks
from survdiff.rules.ordering import build_ordering
from survdiff.runtime.devices import fixed_threads, own_torch_state, torch_generator
from survdiff.runtime.progress import reporting
from survdiff.sampling.given import Given
from survdiff.sampling.rejection import draw_rows
from survdiff.sampling.source import PatientSource


def fit_cohort(
    data: pd.DataFrame, roles: Roles, preserve: str | Sequence[str] | None, calibrated: bool, run: Run
) -> Fitted:
    frame, outcome, values = read_cohort(data, roles)
    terms, replaced = read_terms(preserve, frame.codecs, outcome.columns) if calibrated else ([], [])
    with fixed_threads(1):
        schema = learn_schema(frame, outcome, build_ordering(frame.codecs, outcome, roles), values)
    layout, patients = layout_of(schema), len(values)
    settings = run.settings_for(layout, patients)

    with own_torch_state(settings.threads):
        denoiser, head = new_networks(layout, settings, run)
        with reporting(run.progress, "Training", "step") as report:
            cohort = cohort_tensors(schema, values, patients, run.device)
            history = train(denoiser, head, cohort, settings, torch_generator(run.stream, run.device), report)
        source = PatientSource(schema, denoiser, settings, patients)
        tilt = None
        if calibrated:
            with reporting(run.progress, "Calibrating", "row") as report:
                free = Given(schema, reference_size(*values.shape), {}, {})
                reference = draw_rows(source, free, run.stream, report, evenly=True)
            tilt = calibrate(schema, terms, replaced, values, reference)
    return Fitted(source, int(np.count_nonzero(outcome.cause_of(values))), history.cpu(), tilt)
