"""Which of many analyses to match: few, chosen so that the others follow.

Matching one feature moves each other by their regression coefficient. So the covariance of the features says
what each choice would leave of every gap, and forward selection takes the choices that are worth their cost.
A strong tilt also moves features in the second order, so the last choices are made under a trial's weights.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from survdiff.calibration.balancing import Balancer
from survdiff.calibration.sample import Sample
from survdiff.calibration.targets import MEAN_RIDGE, MeanTarget, Target, in_chunks, in_units
from survdiff.cohort.cohort import Cohort
from survdiff.runtime.cores import in_order
from survdiff.runtime.products import product
from survdiff.runtime.tensors import constant, on_host, tensor

# Matching d figures of n patients lets the best membership test reach an AUC of Φ(√(d / 2n)).
FIGURES_PER_PATIENT = 0.3
MOST_FIGURES = 300  # each is worked out for every candidate row
FIRST_SHARE = 0.6  # of the figures, chosen before the trial
# What a figure must remove of the weighted squared gaps: for being one more, and for each squared standard
# error by which it moves the generator. Moving it is what exposes patients, and what rejects rows.
FIGURE_COST, MOVING_COST = 0.25, 0.2
JUDGED_PER_PATIENT, MOST_JUDGED_VALUES = 64, 2**25  # reference patients; the second bounds time and memory
COVARIANCE_ROWS = 6144  # several times the features
# A long cohort has findings in cells of which the reference holds a handful of rows. No weights on those
# can match them, and trying drags other estimates along. Every feature has a variance near 1.
FEWEST_EFFECTIVE_ROWS, LEAST_VARIANCE = 10, 0.1


@dataclass(frozen=True)
class _Known:
    """Some of the features that have been worked out for each chunk."""

    chunks: dict[Cohort, Tensor]
    chosen: Tensor

    @property
    def size(self) -> int:
        return len(self.chosen)

    def by_patient(self, cohort: Cohort) -> Tensor:
        return self.chunks[cohort][self.chosen]


def worth_matching(
    settled: list[Target], offered: list[Target], importance: np.ndarray, sample: Sample
) -> np.ndarray:
    """Whether each feature of the offered targets is to be matched, beside all of the settled ones."""
    targets, patients, device = [*settled, *offered], len(sample.real), sample.real.rows.device
    size = sum(target.features.size for target in targets)
    judged = sample.reference.of(slice(min(JUDGED_PER_PATIENT * patients, MOST_JUDGED_VALUES // size)))

    def gaps_in(chunk: Cohort) -> Tensor:
        aims = (constant(target.means[:, None], chunk.rows, torch.float32) for target in targets)
        return torch.cat(
            [
                in_units(t.units, t.features.by_patient(chunk) - aim)
                for t, aim in zip(targets, aims, strict=True)
            ]
        )

    known = dict(zip(in_chunks(judged), in_order(gaps_in, in_chunks(judged)), strict=True))
    parts = list(known.values())
    some = torch.cat(parts[: -(-COVARIANCE_ROWS // parts[0].shape[1])], 1)[:, :COVARIANCE_ROWS]
    some = some.sub_(some.mean(1, keepdim=True)).div_(some.shape[1] ** 0.5)
    covariance, chosen = (
        on_host(product(some, some.T)).astype(float),
        np.arange(size) < size - len(importance),
    )
    importance, most = (
        np.r_[np.zeros(chosen.sum()), importance],
        min(FIGURES_PER_PATIENT * patients, MOST_FIGURES),
    )

    barred = _rests_on_few_rows(parts) & ~chosen
    importance[barred] = 0

    def choose(weights: Tensor, count: float) -> None:
        sums = [part @ own for part, own in zip(parts, weights.float().split(parts[0].shape[1]), strict=True)]
        gaps = on_host(torch.stack(sums).double().sum(0) / weights.sum()) * np.sqrt(patients)
        _extend(chosen, barred, gaps, covariance, importance, patients / len(judged), round(count))

    choose(judged.rows.new_ones(len(judged)), FIRST_SHARE * most)
    features = _Known(known, tensor(np.flatnonzero(chosen), device))
    trial = Balancer(
        [MeanTarget(features, np.zeros(features.size), np.eye(features.size), MEAN_RIDGE)], judged, patients
    )
    choose(trial.solve(trial.affordable_share()).weights, most - np.count_nonzero(importance[chosen]))
    return chosen[size - sum(target.features.size for target in offered) :]


def _rests_on_few_rows(parts: list[Tensor]) -> np.ndarray:
    """By Kish's effective number of the rows that make up each feature's variance."""
    rows = sum(part.shape[1] for part in parts)
    means = torch.stack([part.sum(1) for part in parts]).sum(0)[:, None] / rows
    squares = ((part - means).square_() for part in parts)
    second, fourth = on_host(
        torch.stack([torch.stack([x.sum(1), x.square().sum(1)]) for x in squares]).sum(0)
    )
    return (second**2 < FEWEST_EFFECTIVE_ROWS * fourth) | (second < LEAST_VARIANCE * rows)


def _extend(
    chosen: np.ndarray,
    barred: np.ndarray,
    gaps: np.ndarray,
    covariance: np.ndarray,
    importance: np.ndarray,
    noise: float,
    count: int,
) -> None:
    """Choose up to `count` more, in place. Gaps are in real standard errors, with the variance `noise`."""
    slopes = np.linalg.solve(
        covariance[np.ix_(chosen, chosen)] + MEAN_RIDGE * np.eye(chosen.sum()), covariance[chosen]
    )
    gaps, left = (
        gaps - gaps[chosen] @ slopes,
        (covariance - covariance[:, chosen] @ slopes).astype(np.float32),
    )
    importance, pulls = importance.astype(np.float32), np.zeros((count, len(gaps)), np.float32)
    reach, variance = importance @ left**2, left.diagonal().clip(0) + MEAN_RIDGE

    def times_left(vector: np.ndarray) -> np.ndarray:
        return left @ vector - pulls @ vector @ pulls

    towards = times_left(importance * gaps.astype(np.float32))
    for pull in pulls:
        steps = gaps / variance
        # The noise in a measured gap hides a true one of about its size.
        gain = 2 * steps * towards - (steps**2 - noise / variance) * reach
        gain -= FIGURE_COST + MOVING_COST * steps * gaps + np.where(chosen | barred, np.inf, 0)
        if gain[best := int(gain.argmax())] <= 0:
            return
        column = (left[best] - pulls[:, best] @ pulls) / np.sqrt(variance[best])
        moved, spread = steps[best] * np.sqrt(variance[best]), times_left(importance * column)
        chosen[best], pull[:], gaps = True, column, gaps - moved * column
        towards = towards - moved * spread - column * (column @ (importance * gaps))
        reach = reach + column * (column * (importance @ column**2) - 2 * spread)
        variance = (variance - column**2).clip(MEAN_RIDGE)
