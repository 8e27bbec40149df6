"""The plain averages that calibration matches: covariate margins, and events and censorings over time."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from survdiff.calibration.targets import MeanTarget, perturbed_means
from survdiff.cohort.cohort import Cohort
from survdiff.cohort.outcome import Outcome
from survdiff.cohort.views import RowFeatures, View, Viewed
from survdiff.columns.missing_codes import likely_codes, rare_codes
from survdiff.encoding.column import Column
from survdiff.encoding.schema import Schema
from survdiff.limits import SMALLEST_GROUP
from survdiff.runtime.tensors import (
    Array,
    on_host,
    stack_features,
    takes_arrays,
)

PATIENTS_PER_INTERVAL = 20  # so that a count over time singles nobody out
MOST_TIME_INTERVALS = 12  # the hazards' own scales hold the finer detail
WIDEST_SQUARED = 1e15  # beyond this range a column's squares overflow single precision
MOST_MOMENTS = 300  # each is worked out for every candidate row


@dataclass(frozen=True)
class Moment:
    """Of one column: x − value or its square (0 if missing), x = value, x ≤ value, or that x is missing."""

    kind: str  # mean, square, equals, at_most or missing
    column: int
    value: float = 0.0
    # With a cause, only the patients who have that outcome by the time `until` count.
    cause: int | None = None
    until: float | None = None

    @takes_arrays
    def __call__(self, values: Tensor, time: Tensor, cause: Tensor) -> Array:
        column = values[:, self.column]
        if self.kind in ("mean", "square"):
            result = (column - self.value).nan_to_num_().pow_(1 + (self.kind == "square"))
        elif self.kind == "missing":
            result = column.isnan()
        else:
            result = column == self.value if self.kind == "equals" else column <= self.value
        return result if self.until is None else result * ((cause == self.cause) & (time <= self.until))


@dataclass(frozen=True)
class Moments(RowFeatures):
    outcome: Outcome
    moments: list[Moment]

    @property
    def size(self) -> int:
        return len(self.moments)

    @takes_arrays
    def __call__(self, values: Tensor) -> Array:
        time, cause, _ = self.outcome.follow_up(values)
        return stack_features((moment(values, time, cause) for moment in self.moments), self.size, values)


def without_rare_codes(schema: Schema, real: Cohort) -> Cohort:
    """A lone 999 is never generated, so no target may rest on it: there it counts as missing."""
    own = real.patients
    for j, codec in enumerate(schema.frame.codecs):
        rare = rare_codes(likely_codes(codec, own[:, j]), own[:, j])
        if rare and j not in schema.outcome.columns:
            own = own.copy("F") if own is real.patients else own
            own[np.isin(own[:, j], rare), j] = np.nan
    return replace(real, rows=own if real.is_flat else real.rows, own=own)


def moment_target(
    schema: Schema, real: np.ndarray, reference: np.ndarray, rng: np.random.Generator
) -> MeanTarget:
    """Cut points come from the generated rows, not from patients."""
    outcome = schema.outcome
    means, shares, medians = [], [], []
    for j, (codec, column) in enumerate(zip(schema.frame.codecs, schema.columns, strict=True)):
        shares += _shares(j, column, real[:, j])
        drawn = reference[~np.isnan(reference[:, j]), j]
        two_valued = column.scale is None and len(column.levels) <= 2
        if codec.kind == "label" or j == outcome.event or two_valued or len(drawn) == 0:
            continue
        means += [
            Moment(kind, j, float(drawn.mean()))
            for kind in ("mean", "square")[: 1 + (np.ptp(drawn) < WIDEST_SQUARED)]
        ]
        cuts = (
            []
            if column.scale is None or j == outcome.time
            else np.unique(np.quantile(drawn, [0.5], method="lower")).tolist()
        )
        medians += [Moment("at_most", j, cut) for cut in cuts]

    time, cause = real[:, outcome.time], outcome.cause_of(real)
    moments, targets, spreads = [], [], []
    # A wide table keeps those that come first.
    for moment in [*time_grid(outcome, cause, reference), *means, *shares, *medians]:
        found = moment(real, time, cause)
        # An average that rests on very few patients would single them out.
        if min(np.count_nonzero(found), len(real) - np.count_nonzero(found == 1)) >= SMALLEST_GROUP:
            if moment.kind in ("mean", "square"):
                # A lone far value is not generated, so it must not count.
                ends = np.array(_plausible(reference[:, moment.column] - moment.value))
                found = found.clip(*ends) if moment.kind == "mean" else found.clip(max=np.max(ends**2))
            elif moment.kind == "equals" and schema.columns[moment.column].withholds:
                # Patients whose labels are withheld are shared among the others.
                own, levels = real[:, moment.column], schema.columns[moment.column].levels
                found = found * np.count_nonzero(~np.isnan(own)) / np.count_nonzero(np.isin(own, levels))
            moments.append(moment)
            targets.append(float(found.mean()))
            spreads.append(float(found.std()) or 1.0)
        if len(moments) == MOST_MOMENTS:
            break
    return perturbed_means(Moments(outcome, moments), targets, spreads, len(real), rng)


def weighted_moments(plain: MeanTarget, weights: int, real: Cohort, rng: np.random.Generator) -> MeanTarget:
    """The population's means, shares and survival, for which the weighted patients stand."""
    assert isinstance(plain.features, Moments)
    outcome, moments = plain.features.outcome, plain.features.moments
    chosen = [each for each in moments if each.column != weights and each.kind != "square"]
    features = Viewed(View(outcome, weights=weights), Moments(outcome, chosen))
    found = on_host(features.by_patient(real)).astype(float)
    spreads = np.where(found.std(1) > 0, found.std(1), 1)
    return perturbed_means(features, found.mean(1).tolist(), spreads.tolist(), len(real), rng)


def _plausible(drawn: np.ndarray) -> tuple[float, float]:
    low, high = np.nanmin(drawn), np.nanmax(drawn)
    return low - (high - low) / 2, high + (high - low) / 2


def _shares(j: int, column: Column, real: np.ndarray) -> list[Moment]:
    seen, counts = np.unique(real[np.isin(real, column.levels)], return_counts=True)
    common = seen[counts >= SMALLEST_GROUP].tolist()
    levels = common[1:] if len(common) == column.states else common
    return [Moment("missing", j)] * bool(column.missing_share) + [
        Moment("equals", j, level) for level in levels
    ]


def time_grid(outcome: Outcome, real_cause: np.ndarray, reference: np.ndarray) -> list[Moment]:
    moments, drawn_cause = [], outcome.cause_of(reference)
    for cause in np.unique(drawn_cause).tolist():
        patients = int(np.count_nonzero(real_cause == cause))
        intervals = min(max(patients // PATIENTS_PER_INTERVAL, 1), MOST_TIME_INTERVALS)
        # The late intervals are narrower, since there each patient moves the survival curve most.
        still_followed = (np.arange(1, intervals) / intervals) ** 1.6
        cuts = np.unique(
            np.quantile(reference[drawn_cause == cause, outcome.time], 1 - still_followed)
        ).tolist()
        moments += [Moment("at_most", outcome.time, cut, cause, cut) for cut in cuts]
    return moments
