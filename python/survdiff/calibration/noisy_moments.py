"""The averages that a private calibration measures or holds, beside the Cox scores."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from survdiff.calibration.clipping import clipped
from survdiff.calibration.moments import MOST_MOMENTS, PATIENTS_PER_INTERVAL, Moment, Moments, time_grid
from survdiff.calibration.targets import MEAN_RIDGE, MeanTarget
from survdiff.cohort.views import RowFeatures
from survdiff.encoding.schema import Schema
from survdiff.runtime.tensors import (
    Array,
    constant,
    takes_arrays,
)
from survdiff.survival.design import Design

NOISES_A_CELL = 4  # patients wanted in a cell of the life table, in standard deviations of the noise
WITHIN_RADIUS = 0.8  # of generated rows
LEAST_PRIOR = 0.03  # the generator's own error is taken as no less, in spreads of a feature
HOLDING_RIDGE = 0.3  # loose, since noisy histograms are no truth either
HELD_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)  # about as fine as those histograms


@dataclass(frozen=True)
class Spreads(RowFeatures):
    """A design's whitened columns z, clipped to a radius, and z zᵀ − I. They decide its standard errors."""

    design: Design
    centre: list[float]
    whitening: list[list[float]]
    radius: float

    @property
    def size(self) -> int:
        return len(self.centre) * (len(self.centre) + 3) // 2

    @property
    def longest(self) -> float:
        """The largest norm of a row's features."""
        return math.sqrt(max(self.radius**4 - self.radius**2, 0) + len(self.centre))

    @takes_arrays
    def __call__(self, values: Tensor) -> Array:
        x, complete = self.design.matrix(values)
        z = clipped(
            constant(self.whitening, x) @ (x - constant(self.centre, x)[:, None]), self.radius
        ).float()
        first, second = torch.triu_indices(len(z), len(z), 1, device=z.device)
        features = z.new_zeros(self.size, len(values))
        features[:, complete] = torch.cat([z, z**2 - 1, math.sqrt(2) * z[first] * z[second]])
        return features


class NoisyMeans:
    """One question about plain means. `mixing` takes the features to a norm of at most 1."""

    def __init__(self, features: RowFeatures, mixing: np.ndarray) -> None:
        self.features, self.mixing, self.size = features, mixing, features.size

    def question(self, values: np.ndarray) -> np.ndarray:
        return self.mixing @ self.features(values)

    def target(self, means: np.ndarray, noise: float, reference: np.ndarray) -> MeanTarget:
        """The ridge is the noise's variance over that of the generator's error, as in a ridge regression."""
        drawn = self.question(reference)
        spread = math.sqrt(drawn.var(1).mean()) or 1.0
        prior = max(np.mean((means - drawn.mean(1)) ** 2) - noise**2, (LEAST_PRIOR * spread) ** 2)
        ridge = max(noise**2 / prior, MEAN_RIDGE)
        return MeanTarget(self.features, np.linalg.solve(self.mixing, means), self.mixing / spread, ridge)


def spreads_of(design: Design, reference: np.ndarray) -> NoisyMeans:
    x = design.matrix(reference)[0].T
    centre = x.mean(0)
    sizes, directions = np.linalg.eigh(np.atleast_2d(np.cov(x.T)))
    whitening = directions.T / np.sqrt(sizes.clip(1e-9))[:, None]
    radius = float(np.quantile(np.linalg.norm((x - centre) @ whitening.T, axis=1), WITHIN_RADIUS))
    spreads = Spreads(design, centre.tolist(), whitening.tolist(), max(radius, 1.0))
    return NoisyMeans(spreads, np.eye(spreads.size) / spreads.longest)


def life_table(schema: Schema, reference: np.ndarray, patients: float, noise: float) -> NoisyMeans:
    """A histogram of time by cause. The features count up to each cut, so the mixing takes differences."""
    outcome = schema.outcome
    causes, end = outcome.cause_of(reference), float(reference[:, outcome.time].max())
    counted = patients * min(PATIENTS_PER_INTERVAL / (NOISES_A_CELL * noise), 1)
    grid, moments = time_grid(outcome, causes[: round(counted)], reference), []
    for cause in np.unique(causes).tolist():
        moments += [moment for moment in grid if moment.cause == cause and moment.value < end]
        moments.append(Moment("at_most", outcome.time, end, cause, end))
    follows = np.diff([moment.cause or 0 for moment in moments]) == 0
    return NoisyMeans(Moments(outcome, moments), np.eye(len(moments)) - np.diag(follows, -1))


def held_margins(schema: Schema, reference: np.ndarray) -> MeanTarget:
    """The generator has the noisy histograms' margins, and the weights must not undo that."""
    moments = []
    for j, column in enumerate(schema.columns):
        if j in (schema.outcome.time, schema.outcome.event):
            continue
        drawn = reference[~np.isnan(reference[:, j]), j]
        moments.append(Moment("missing", j))
        moments += [Moment("equals", j, level) for level in column.levels[len(column.levels) == 2 :]]
        if column.scale is not None and len(drawn):
            cuts = np.unique(np.quantile(drawn, HELD_QUANTILES, method="lower"))
            moments += [Moment("at_most", j, cut) for cut in cuts.tolist()]
    time, cause, _ = schema.outcome.follow_up(reference)
    shares = {moment: float(moment(reference, time, cause).mean()) for moment in moments}
    kept = [moment for moment, share in shares.items() if 0.01 < share < 0.99][:MOST_MOMENTS]
    means = np.array([shares[moment] for moment in kept])
    units = np.diag(1 / np.sqrt(means * (1 - means)))
    return MeanTarget(Moments(schema.outcome, kept), means, units, HOLDING_RIDGE)
