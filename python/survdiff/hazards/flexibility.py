"""Curves, thresholds, interactions and changes with time, as far as cross-validation supports them.

Each fold screens the terms by score tests and selects among them by itself, so the held-out likelihood is an
honest one. All of it is in the quadratic approximation around the current fit, and costs no further fit.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from survdiff.hazards.regression import FOLDS, Regression
from survdiff.runtime.tensors import on_host

THRESHOLDS = (5.0, 4.0, 3.4, 2.9, 2.5)  # of |z|, of which cross-validation picks one or none
SHORTLIST = 24  # terms for each fold and each kind, which are then weighed against each other
LEAST_GAIN = 1.0  # in held-out log likelihood, below which the plainer model stays
FEWEST_EXPECTED = 5.0  # events behind a term, or it would rest on single patients


class Proposal(NamedTuple):
    """One input, or the product of two, with an effect that follows one of the waves in time."""

    first: int
    second: int | None = None
    wave: int = 0

    def at(self, inputs: Tensor, waves: Tensor) -> Tensor:
        """`inputs` and `waves` are by row."""
        return inputs[self.first] * (waves[self.wave] if self.second is None else inputs[self.second])


def training_residuals(regression: Regression) -> tuple[Tensor, Tensor]:
    """Martingale residuals for each fold's training rows and then for all, and the expected events."""
    model, folds = regression.model(), regression.spells.folds
    return (model.sets.event - model.expected) * torch.cat(
        [1 - folds, torch.ones_like(folds[:1])]
    ), model.expected


def shortlisted(
    first: Tensor, second: Tensor, residuals: Tensor, expected: Tensor, allowed: Tensor
) -> list[list[tuple[int, int]]]:
    """By set of residuals, the pairs of rows of `first` and `second` whose product scores highest."""
    first, second = (
        each - (each @ expected / expected.sum())[:, None] * (len(each) > 1) for each in (first, second)
    )
    variances = (first.square() * expected) @ second.square().T
    lists = []
    for own in residuals:
        squares = (
            ((first * own) @ second.T).square() / variances.clamp(min=FEWEST_EXPECTED) * allowed
        ).flatten()
        top = squares.topk(min(SHORTLIST, len(squares)))
        lists.append([divmod(k, len(second)) for k in top.indices[top.values > 1].tolist()])
    return lists


def supported(
    regression: Regression, terms: Tensor, offered: list[list[int]], precision: float, most: int
) -> list[int]:
    """The rows of `terms` to add. `offered` holds each fold's shortlist, and then the whole cohort's."""
    known, model = len(regression.x), regression.model()
    model.x = torch.cat([regression.x, terms])
    whole, by_fold = model.information().double(), (regression.spells.folds @ model.residuals().T).double()
    # What the terms add beyond the covariates that the model has.
    prior = regression.precisions
    slopes = torch.linalg.solve(whole[:known, :known] + prior.diag(), whole[:known, known:])
    held_out = on_host(
        by_fold[:, known:] - (by_fold[:, :known] - prior * regression.coefficients / FOLDS) @ slopes
    )
    information = on_host(whole[known:, known:] - whole[known:, :known] @ slopes)

    gains, ridge = np.zeros(len(THRESHOLDS)), precision * np.eye(len(information))
    for own, scores in zip(offered, held_out, strict=False):
        trained, curvature = held_out.sum(0) - scores, information * (1 - 1 / FOLDS) + ridge
        order, sizes = _forward(trained, curvature, own, most)
        for k, threshold in enumerate(THRESHOLDS):
            chosen = order[: np.searchsorted(-sizes, -threshold)]
            step = np.linalg.solve(curvature[np.ix_(chosen, chosen)], trained[chosen])
            gains[k] += step @ scores[chosen] - step @ information[np.ix_(chosen, chosen)] @ step / FOLDS / 2
    order, sizes = _forward(held_out.sum(0), information + ridge, offered[-1], most)
    # A term beyond the highest threshold is no noise, whatever the folds made of it.
    threshold = THRESHOLDS[gains.argmax()] if gains.max() > LEAST_GAIN else THRESHOLDS[0]
    return order[: np.searchsorted(-sizes, -threshold)]


def _forward(
    scores: np.ndarray, information: np.ndarray, offered: list[int], most: int
) -> tuple[list[int], np.ndarray]:
    """Forward selection: the terms in order, and the smallest |z| up to each."""
    scores, left, sizes = scores[offered], information[np.ix_(offered, offered)], []
    order: list[int] = []
    while len(order) < min(most, len(offered)):
        z = np.abs(scores) / np.sqrt(left.diagonal().clip(FEWEST_EXPECTED))
        if z[best := int(z.argmax())] < THRESHOLDS[-1]:
            break
        order.append(offered[best])
        sizes.append(z[best])
        scores, left = (
            scores - scores[best] * left[best] / left[best, best],
            left - np.outer(left[best], left[best]) / left[best, best],
        )
    return order, np.minimum.accumulate(sizes)
