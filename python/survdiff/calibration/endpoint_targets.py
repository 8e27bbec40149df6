"""What is matched for further endpoints: curves, Cox models, courses, and survival after an event."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, compress
from typing import TypeVar

import numpy as np
from torch import Tensor

from survdiff.calibration.models import unnamed_targets
from survdiff.calibration.moments import Moment, Moments, time_grid
from survdiff.calibration.sample import Sample
from survdiff.calibration.targets import Features, MeanTarget, Target, perturbed_means
from survdiff.cohort.cohort import Cohort
from survdiff.cohort.endpoints import endpoints_of
from survdiff.cohort.outcome import Outcome
from survdiff.cohort.views import RowFeatures, View, Viewed, later_survival, reason_views
from survdiff.encoding.schema import Schema
from survdiff.limits import SMALLEST_GROUP
from survdiff.runtime.tensors import (
    constant,
    on_host,
)
from survdiff.survival.design import columns_of
from survdiff.survival.terms import Factor, Model, Term

MOST_ARMS = 4  # few trials have more
MOST_CRUDE_COLUMNS = 8  # each adds a figure for every endpoint, and so some exposure

T = TypeVar("T")


@dataclass(frozen=True)
class Courses(RowFeatures):
    """How two endpoints end together. A course adds 1 for the first event, 2 for the second, 4 for a tie."""

    first: Outcome
    second: Outcome
    courses: list[int]

    @property
    def size(self) -> int:
        return len(self.courses)

    def __call__(self, values: Tensor) -> Tensor:
        first, second = (each.follow_up(values) for each in (self.first, self.second))
        course = (first.cause > 0) + 2 * (second.cause > 0) + 4 * (first.time == second.time)
        return (course == constant(self.courses, values)[:, None]).float()


def endpoint_models(schema: Schema, models: list[Model]) -> list[tuple[Model, View]]:
    views = [View(endpoint) for endpoint in endpoints_of(schema.outcome)]
    return [
        (replace(model, name=f"{model.name}, for {view.name(schema.frame.codecs)}"), view)
        for view in views
        for model in models
    ]


def endpoint_targets(
    schema: Schema, models: list[Model], sample: Sample, rng: np.random.Generator
) -> list[Target]:
    """All but the `endpoint_models`, on which the fit reports."""
    outcome, endpoints, real, reference = (
        schema.outcome,
        endpoints_of(schema.outcome),
        sample.real_arrays,
        sample.reference_arrays,
    )
    reasons = [
        target
        for view in reason_views(outcome, real.patients).values()
        for target in _curve_targets(view, sample, rng)
    ]
    if not endpoints:
        return [*reasons]
    later = [view for view in later_survival(outcome, real.patients) if len(view.of(reference).rows)]
    views = [*map(View, endpoints), *later]
    targets: list[Target] = [*reasons]
    for first, second in combinations([outcome, *endpoints], 2):
        targets += _shares(partial(Courses, first, second), list(range(8)), sample.real, rng)
    for view in views:
        targets += _curve_targets(view, sample, rng)
    unnamed = [
        (model, view)
        for view in [View(outcome), *views]
        for model in _crude_models(schema, models, real.patients)
    ]
    unnamed += [(model, view) for view in later for model in models]
    return [*targets, *unnamed_targets(unnamed, sample, schema.frame.codecs, rng)]


def _curve_targets(view: View, sample: Sample, rng: np.random.Generator) -> list[MeanTarget]:
    real, reference = (view.of(each).rows for each in (sample.real_arrays, sample.reference_arrays))
    return _shares(
        partial(_curve, view),
        time_grid(view.outcome, view.outcome.cause_of(real), reference),
        sample.real,
        rng,
    )


def _curve(view: View, grid: list[Moment]) -> Features:
    return Viewed(view, Moments(view.outcome, grid))


def _shares(
    indicators: Callable[[list[T]], Features], groups: list[T], real: Cohort, rng: np.random.Generator
) -> list[MeanTarget]:
    """A share that rests on very few patients would single them out."""
    counts = on_host(indicators(groups).by_patient(real).double().sum(1))
    common = np.minimum(counts, len(real) - counts) >= SMALLEST_GROUP
    if not common.any():
        return []
    shares = counts[common] / len(real)
    features = indicators(list(compress(groups, common)))
    return [
        perturbed_means(features, shares.tolist(), np.sqrt(shares * (1 - shares)).tolist(), len(real), rng)
    ]


def _crude_models(schema: Schema, models: list[Model], real: np.ndarray) -> list[Model]:
    """One for each column that could be a trial's arm: of few levels, and the most evenly split first."""
    largest_share = {}
    for j in columns_of([term for model in models for term in model.terms]):
        column = schema.columns[j]
        if column.scale is None and 2 <= len(column.levels) <= MOST_ARMS:
            largest_share[j] = max(np.mean(real[:, j] == level) for level in column.levels)
    chosen = sorted(largest_share, key=largest_share.__getitem__)[:MOST_CRUDE_COLUMNS]
    return [Model("crude", [Term(f"crude {j}", (Factor("factor", j),))], []) for j in chosen]
