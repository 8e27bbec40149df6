"""Calibration under differential privacy. It sees generated rows and noisy sums, and never a real row."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
from torch import Tensor

from survdiff.calibration.balancing import LEAST_KEPT, Balance, Balancer
from survdiff.calibration.diagnostics import Diagnostics, ModelDiagnostics
from survdiff.calibration.models import ModelTargets, model_diagnostics
from survdiff.calibration.noisy_cox import NoisyCox
from survdiff.calibration.noisy_moments import held_margins, life_table, spreads_of
from survdiff.calibration.targets import MEAN_RIDGE, MeanTarget, Target
from survdiff.calibration.tilt import LOWEST_CHANCE, Tilt
from survdiff.cohort.cohort import Cohort
from survdiff.encoding.schema import Schema
from survdiff.runtime.tensors import (
    on_host,
)
from survdiff.survival.design import with_knots
from survdiff.survival.estimates import HARMLESS, estimate
from survdiff.survival.terms import Model

NoisySum = Callable[[Callable[[np.ndarray], np.ndarray]], np.ndarray]

# Shares of calibration's budget. The first round measures plain means, and the others the Cox scores.
ROUNDS = (0.16, 0.05, 0.24, 0.55)
FIRST_KEPT = 2  # the round before it begins too far off to be more than a start
LIFE_TABLE_PORTION = 0.25  # of the first round; the spreads have many more figures
MOST_SPREAD_COLUMNS = 20  # their products grow with the square, and share one round's budget
FEWEST_WORKING_ROWS = 16_000  # whose noise is small beside that of privacy
COHORTS_TO_JUDGE = 10  # a column with too few events in so many generated cohorts is left to the generator
UNSEEN_NOISES = 2  # patients that a histogram may have made up, in standard deviations of its noise
REACHED = 0.15  # in real standard errors, and small beside the noise of privacy


class Asker(Protocol):
    size: int

    def question(self, values: np.ndarray) -> np.ndarray:
        """(size, rows), each row's of a norm up to 1."""


def calibrate_privately(
    schema: Schema,
    models: list[Model],
    reference: Cohort,
    patients: float,
    noisy_sum: NoisySum,
    noise: tuple[float, ...],
    histogram_noise: float,
) -> Tilt:
    """`patients` is a noisy count, and `noise` is that of each round's sum."""
    # Only the last weights need all the rows.
    working = reference.of(slice(max(FEWEST_WORKING_ROWS, len(reference) // 3)))
    unseen = UNSEEN_NOISES * histogram_noise / patients
    started = [_start(model, schema, working, patients, unseen) for model in models]
    fits = [fit for _, own in started for fit in own]
    means = [
        held_margins(schema, on_host(reference.rows)),
        *_measure_means(schema, fits, on_host(working.rows), patients, noisy_sum, noise[0]),
    ]
    balance = _balance([], means, working, patients)
    # From here on they are held where they came to rest. If not, dropping events would meet any score.
    means = [
        MeanTarget(each.features, each.means + gap, each.units, min(each.ridge, MEAN_RIDGE))
        for each, gap in zip(means, balance.gaps, strict=True)
    ]

    portions = np.array([fit.size for fit in fits]) / sum(fit.size for fit in fits)
    for number in range(1, len(ROUNDS)) if fits else ():
        for fit, portion in zip(fits, portions, strict=True):
            fit.prepare(balance.weights, noise[number] / np.sqrt(portion))
        for fit, total in zip(fits, _ask(noisy_sum, fits, portions), strict=True):
            fit.learn(total, trust(number))
            fit.linearise(balance.weights)
            if number == len(ROUNDS) - 1:
                fit.use(reference)
        balance = _balance(fits, means, fits[0].reference, patients)

    features = [each.features for each in fits] + [each.features for each in means]
    by_model = [_diagnostics(*pair, balance.weights, len(models) > 1) for pair in started]
    return Tilt(features, balance.intercept, balance.slopes.tolist(), LOWEST_CHANCE, Diagnostics(by_model))


def trust(number: int) -> float:
    """A round's weight beside those before it. The kept rounds are averaged by their precision."""
    return ROUNDS[number] / sum(ROUNDS[min(FIRST_KEPT, number) : number + 1])


def _start(
    model: Model, schema: Schema, reference: Cohort, patients: float, unseen: float
) -> tuple[ModelTargets, list[NoisyCox]]:
    """The generated rows decide the knots, and which columns can be estimated."""
    rows = on_host(reference.rows)
    outcome, terms = schema.outcome, with_knots(model.terms, rows)
    asked, fits, cohort = ModelTargets(model, None), [], rows[: round(COHORTS_TO_JUDGE * patients)]
    for cause in range(1, len(outcome.causes) + 1):
        fitted, fallen = estimate(terms, cohort, outcome.follow_up(cohort), cause)
        asked.reasons |= {label: f"{reason}, in the generated rows" for label, reason in fallen.items()}
        asked.altered_by += [label for label, reason in fallen.items() if reason not in HARMLESS]
        if fitted is not None:
            fits.append(NoisyCox(fitted, outcome, patients, reference, unseen))
    return asked, fits


def _measure_means(
    schema: Schema, fits: list[NoisyCox], rows: np.ndarray, patients: float, noisy_sum: NoisySum, noise: float
) -> list[Target]:
    askers, portions = [life_table(schema, rows, patients, noise / np.sqrt(LIFE_TABLE_PORTION))], np.ones(1)
    if narrow := [fit for fit in fits if fit.size <= MOST_SPREAD_COLUMNS]:
        askers.append(spreads_of(max(narrow, key=lambda fit: fit.size).start.design, rows))
        portions = np.array([LIFE_TABLE_PORTION, 1 - LIFE_TABLE_PORTION])
    return [
        asker.target(total / patients, noise / np.sqrt(portion) / patients, rows)
        for asker, total, portion in zip(askers, _ask(noisy_sum, askers, portions), portions, strict=True)
    ]


def _ask(noisy_sum: NoisySum, askers: Sequence[Asker], portions: np.ndarray) -> list[np.ndarray]:
    """All of a round's questions in one sum. The portions add up to 1, so a row's norm stays within 1."""
    scaled = list(zip(np.sqrt(portions), askers, strict=True))
    total = noisy_sum(
        lambda values: np.concatenate([scale * each.question(values) for scale, each in scaled])
    )
    parts = np.split(total, np.cumsum([each.size for each in askers])[:-1])
    return [part / scale for part, (scale, _) in zip(parts, scaled, strict=True)]


def _balance(fits: list[NoisyCox], means: list[Target], rows: Cohort, patients: float) -> Balance:
    """Every target has a ridge, so the weights exist however far the noise has thrown it."""
    balancer = Balancer([*fits, *means], rows, round(patients))
    share = balancer.affordable_share()
    while True:
        balance = balancer.solve(share)
        gaps = [np.abs(fit.units @ gap).max() for fit, gap in zip(fits, balance.gaps, strict=False)]
        if max(gaps, default=0) * np.sqrt(patients) < REACHED or share <= LEAST_KEPT:
            return balance
        share = max(0.6 * share, LEAST_KEPT)


def _diagnostics(
    asked: ModelTargets, fits: list[NoisyCox], weights: Tensor, several: bool
) -> ModelDiagnostics:
    """With several causes, a term's added variance is that of the worst."""
    added: dict[str, float] = {}
    for fit in fits:
        added |= {label: max(own, added.get(label, 0)) for label, own in fit.added_variance(weights).items()}
    return replace(model_diagnostics(asked, several, {}), added_variance=added)
