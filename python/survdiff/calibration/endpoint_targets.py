"""What is matched for further endpoints: curves, Cox models, courses, and survival after an event."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations, compress
from typing import TypeVar

import numpy as np

from survdiff.blur import blur_in_standard_errors
from survdiff.calibration.endpoint_features import Courses, Viewed
from survdiff.calibration.models import model_targets
from survdiff.calibration.moments import SLACK, Moment, Moments, time_grid
from survdiff.calibration.targets import Features, MeanTarget, Target
from survdiff.cohort.endpoints import endpoints_of
from survdiff.cohort.views import View, later_survival
from survdiff.encoding.schema import Schema
from survdiff.limits import SMALLEST_GROUP
from survdiff.survival.design import columns_of
from survdiff.survival.terms import Factor, Model, Term

MOST_ARMS = 4
MOST_CRUDE_COLUMNS = 8
UNNAMED_SLACK = 0.005  # above that of the models that were asked for, which so come first

T = TypeVar("T")


def endpoint_models(schema: Schema, models: list[Model]) -> list[tuple[Model, View]]:
    views = [View(endpoint) for endpoint in endpoints_of(schema.outcome)]
    return [
        (replace(model, name=f"{model.name}, for {view.name(schema.frame.codecs)}"), view)
        for view in views
        for model in models
    ]


def endpoint_targets(
    schema: Schema, models: list[Model], real: np.ndarray, reference: np.ndarray, rng: np.random.Generator
) -> list[Target]:
    """All but the `endpoint_models`, for which the fit gives an account."""
    outcome, endpoints = schema.outcome, endpoints_of(schema.outcome)
    if not endpoints:
        return []
    later = [view for view in later_survival(outcome, real) if view.rows(reference).any()]
    views = [*map(View, endpoints), *later]
    targets: list[Target] = []
    for first, second in combinations([outcome, *endpoints], 2):
        targets += _shares(partial(Courses, first, second), list(range(8)), real, rng)
    for view in views:
        grid = time_grid(view.outcome, view.outcome.cause_of(view.of(real)), view.of(reference))
        targets += _shares(partial(_curve, view), grid, real, rng)

    crude = _crude_models(schema, models, real)
    unnamed = [(model, view) for view in [View(outcome), *views] for model in crude]
    for model, view in unnamed + [(model, view) for view in later for model in models]:
        for target in model_targets(model, {}, real, reference, view, schema.frame.codecs, rng).targets:
            target.slack = UNNAMED_SLACK
            targets.append(target)
    return targets


def _curve(view: View, grid: list[Moment]) -> Features:
    return Viewed(view, Moments(view.outcome, grid))


def _shares(
    indicators: Callable[[list[T]], Features], groups: list[T], real: np.ndarray, rng: np.random.Generator
) -> list[MeanTarget]:
    """A share that rests on very few patients would single them out."""
    counts = indicators(groups)(real).sum(1, dtype=float)
    common = np.minimum(counts, len(real) - counts) >= SMALLEST_GROUP
    if not common.any():
        return []
    shares = counts[common] / len(real)
    spreads = np.sqrt(shares * (1 - shares))
    noise = rng.normal(size=len(shares)) * spreads * blur_in_standard_errors(len(real)) / np.sqrt(len(real))
    features = indicators(list(compress(groups, common)))
    return [MeanTarget(features, shares + noise, np.diag(1 / spreads), SLACK)]


def _crude_models(schema: Schema, models: list[Model], real: np.ndarray) -> list[Model]:
    """One for each column that could be a trial's arm: of few levels, and the most evenly split first."""
    largest_share = {}
    for j in columns_of([term for model in models for term in model.terms]):
        column = schema.columns[j]
        if column.scale is None and 2 <= len(column.levels) <= MOST_ARMS:
            largest_share[j] = max(np.mean(real[:, j] == level) for level in column.levels)
    chosen = sorted(largest_share, key=largest_share.__getitem__)[:MOST_CRUDE_COLUMNS]
    return [Model("crude", [Term(f"crude {j}", (Factor("factor", j),))], []) for j in chosen]
