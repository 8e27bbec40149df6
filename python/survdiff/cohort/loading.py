"""A user's table of any shape as a checked cohort."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from survdiff.cohort.cohort import Cohort, varying_columns
from survdiff.cohort.endpoints import endpoint_columns, read_endpoints
from survdiff.cohort.frame import Frame
from survdiff.cohort.history_reading import read_histories
from survdiff.cohort.outcome import Outcome
from survdiff.cohort.reading import read_cohort
from survdiff.cohort.roles import Roles
from survdiff.cohort.timeline import Timeline
from survdiff.cohort.weights import read_weights
from survdiff.errors import DataError


class Loaded(NamedTuple):
    frame: Frame
    outcome: Outcome  # how each patient's follow-up ends, with the further endpoints
    cohort: Cohort
    timeline: Timeline | None = None  # with several rows a patient
    row_identifiers: tuple[int, ...] = ()  # positions among the frame's identifiers of those that vary
    weights: int | None = None

    @property
    def timing(self) -> list[int]:
        """The columns that tell of follow-up or of sampling, and so are no covariates."""
        of_rows = [] if self.timeline is None else [*self.timeline.outcome.columns, self.timeline.start]
        weights = [] if self.weights is None else [self.weights]
        return [*self.outcome.columns, *endpoint_columns(self.outcome), *of_rows, *weights]

    @property
    def events(self) -> int:
        causes = (
            self.outcome.cause_of(self.cohort.rows)
            if self.timeline is None
            else self.timeline.causes(self.cohort)
        )
        return int(np.count_nonzero(causes))


def load_cohort(data: pd.DataFrame, roles: Roles) -> Loaded:
    if roles.patient is None:
        frame, outcome, values = read_cohort(data, roles)
        outcome, weights = (
            read_endpoints(frame.codecs, outcome, values, roles),
            read_weights(frame.codecs, values, roles),
        )
        return Loaded(frame, outcome, Cohort.flat(values), weights=weights)
    frame, timeline, cohort, row_identifiers = read_histories(data, roles)
    read_weights(frame.codecs, cohort.rows, roles)
    outcome = timeline.outcome
    # A start that all patients share is no delayed entry.
    if outcome.entry is not None and np.ptp(cohort.patients[:, outcome.entry]) == 0:
        outcome = replace(outcome, entry=None)
    ends = cohort.rows[cohort.last]
    if outcome.entry is not None:
        ends[:, outcome.entry] = cohort.rows[cohort.first, outcome.entry]
    outcome = read_endpoints(frame.codecs, outcome, ends, roles)
    for j in sorted(set(endpoint_columns(outcome)).intersection(varying_columns(cohort)))[:1]:
        raise DataError(
            f"Column {frame.codecs[j].name!r}, named in endpoints, varies within patients. Repeat each "
            "patient's endpoint in every row, or make it a level of the status in a table of intervals."
        )
    return Loaded(frame, outcome, cohort, timeline, tuple(row_identifiers))
