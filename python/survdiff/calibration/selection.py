"""Which of many analyses to match: few, chosen so that the others follow.

Matching one feature moves each other by their regression coefficient. So the covariance of the features says
what each choice would leave of every gap, and forward selection takes the choices that are worth their cost.
"""

import numpy as np
import torch
from torch import Tensor

from survdiff.calibration.sample import Sample
from survdiff.calibration.targets import MEAN_RIDGE, Target, in_chunks, in_units
from survdiff.runtime.cores import in_order
from survdiff.runtime.tensors import on_host

# Matching d figures of n patients lets the best membership test reach an AUC of Φ(√(d / 2n)).
FIGURES_PER_PATIENT = 0.25
MOST_FIGURES = 300  # each is worked out for every candidate row
# What a figure must remove of the weighted squared gaps: for being one more, and for each squared standard
# error by which it moves the generator. Moving it is what exposes patients, and what rejects rows.
FIGURE_COST, MOVING_COST = 0.2, 0.2
JUDGED_PER_PATIENT, FEWEST_JUDGED = 16, 8192  # reference patients, whose noise is then a quarter of an error
COVARIANCE_ROWS = 6144  # several times the features


def worth_matching(
    settled: list[Target], offered: list[Target], importance: np.ndarray, sample: Sample
) -> np.ndarray:
    """Whether each feature of the offered targets is to be matched, beside all of the settled ones."""
    gaps, covariance, noise = _gaps_and_covariance([*settled, *offered], sample)
    fixed = len(gaps) - len(importance)
    slopes = np.linalg.solve(
        covariance[:fixed, :fixed] + MEAN_RIDGE * np.eye(fixed), covariance[:fixed, fixed:]
    )
    gaps, left = (
        gaps[fixed:] - gaps[:fixed] @ slopes,
        covariance[fixed:, fixed:] - covariance[fixed:, :fixed] @ slopes,
    )

    chosen, reach = np.zeros(len(gaps), bool), importance @ left**2
    for _ in range(min(round(FIGURES_PER_PATIENT * len(sample.real)), MOST_FIGURES, len(gaps))):
        variance = left.diagonal().clip(0) + MEAN_RIDGE
        steps = gaps / variance
        # The noise in a measured gap hides a true one of about its size.
        gain = 2 * steps * (left @ (importance * gaps)) - (steps**2 - noise**2 / variance) * reach
        gain -= FIGURE_COST + MOVING_COST * steps * gaps + np.where(chosen, np.inf, 0)
        if gain[best := int(gain.argmax())] <= 0:
            break
        chosen[best], pull = True, left[best] / np.sqrt(variance[best])
        gaps = gaps - steps[best] * left[best]
        reach += pull * (pull * (importance @ pull**2) - 2 * left @ (importance * pull))
        left -= np.outer(pull, pull)
    return chosen


def _gaps_and_covariance(targets: list[Target], sample: Sample) -> tuple[np.ndarray, np.ndarray, float]:
    """The gaps are in real standard errors, and so is their noise."""
    patients, chunks = len(sample.real), in_chunks(sample.reference)
    chunks = chunks[: -(-max(JUDGED_PER_PATIENT * patients, FEWEST_JUDGED) // len(chunks[0]))]
    kept, judged = -(-COVARIANCE_ROWS // len(chunks[0])), sum(map(len, chunks))

    def measured(number: int) -> tuple[Tensor, Tensor]:
        features = torch.cat([target.features.by_patient(chunks[number]) for target in targets])
        return features.sum(1), features[:, : COVARIANCE_ROWS * (number < kept)].clone()

    sums, parts = zip(*in_order(measured, range(len(chunks))), strict=True)
    some, sizes = torch.cat(parts, 1), [target.features.size for target in targets]
    means = np.split(on_host(torch.stack(sums).double().sum(0)) / judged, np.cumsum(sizes)[:-1])
    for target, own in zip(targets, some.sub_(some.mean(1, keepdim=True)).split(sizes), strict=True):
        own.copy_(in_units(target.units, own))
    gaps = np.concatenate(
        [target.units @ (target.means - own) for target, own in zip(targets, means, strict=True)]
    )
    return (
        gaps * np.sqrt(patients),
        on_host(some @ some.T).astype(float) / some.shape[1],
        (patients / judged) ** 0.5,
    )
