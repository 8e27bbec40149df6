"""The intervals of follow-up, and the way between a time and its place in them.

Hazards are constant on a clock that is −log of the share still followed, so the cohort as a whole leaves at
a rate of one. Within an interval, each way of leaving takes its times from a scale of its own, which keeps
ties, visit days and the like.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from survdiff.encoding.scales import Scale
from survdiff.encoding.smoothing import learn_gaps, learn_scale
from survdiff.limits import SMALLEST_GROUP
from survdiff.perturbation import perturbed_counts
from survdiff.runtime.tensors import (
    constant,
)

MOST_INTERVALS = 24  # finer detail is left to the scales
STILL_FOLLOWED = -1  # in place of a cause, for a patient whom the end of the study cut short


@dataclass(frozen=True)
class Clock:
    cuts: list[float]  # interval b holds the times in (cuts[b − 1], cuts[b]]
    shares: list[float]  # of patients who have left by each edge. The last is 1, unless the study ends
    scales: list[Scale | None]  # by way of leaving; None where nobody leaves so

    @cached_property
    def ranks(self) -> np.ndarray:
        """(ways of leaving, edges): each scale's share up to each edge."""
        cuts = np.array(self.cuts)
        return np.array([
            np.zeros(len(cuts) + 2) if scale is None else np.r_[0, scale.rank_interval(cuts)[1], 1]
            for scale in self.scales
        ])  # fmt: skip

    @cached_property
    def edges(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return -np.log1p(-np.array(self.shares))

    @property
    def possible(self) -> np.ndarray:
        """(ways of leaving, intervals)"""
        return np.diff(self.ranks) > 0

    def read(
        self, time: np.ndarray, cause: np.ndarray, step: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each patient's last interval, and the clock's reading at the exit. Ties are spread at random."""
        shares, interval = np.array(self.shares), np.zeros(len(time), np.intp)
        left_by = np.zeros(len(time))
        for way, scale in enumerate(self.scales):
            if scale is None:
                continue
            own, ranks = cause == way, self.ranks[way]
            low, high = scale.rank_interval(time[own], step)
            rank = rng.uniform(low, high).clip(1e-9, 1 - 0.5 / max(own.sum(), 1))
            interval[own] = last = np.searchsorted(ranks, rank) - 1
            left_by[own] = shares[last] + np.diff(shares)[last] * (rank - ranks[last]) / np.diff(ranks)[last]

        followed, scales = cause == STILL_FOLLOWED, [scale for scale in self.scales if scale is not None]
        knots = [min(each.values[0] for each in scales), *self.cuts, max(each.values[-1] for each in scales)]
        left_by[followed] = np.interp(time[followed], knots, shares)
        return interval, -np.log1p(-left_by)

    def exits(self, hazards: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor]:
        """Times and ways of leaving, by inverting each row's cumulative hazard. To outlast it is infinite."""
        total, (edges, shares) = hazards.sum(1).double(), constant([self.edges, self.shares], hazards)
        cumulative = functional.pad((total * edges.diff()).cumsum(1), (1, 0))
        threshold = -(-uniforms[:, :1]).log1p()
        interval = (cumulative[:, 1:-1] < threshold).sum(1, keepdim=True)
        reading = edges[interval] + (threshold - cumulative.gather(1, interval)) / total.gather(1, interval)
        running = hazards.gather(2, interval[:, None].expand(-1, hazards.shape[1], 1))[..., 0].cumsum(1)
        way = (running[:, :-1] <= running[:, -1:] * uniforms[:, 1:2].clamp(max=1 - 1e-6)).sum(1)

        interval, ranks = interval[:, 0], constant(self.ranks, hazards)
        within = (-(-reading[:, 0]).expm1() - shares[interval]) / shares.diff()[interval]
        rank = ranks[way, interval] + within.clamp(1e-9, 1 - 1e-9) * ranks.diff()[way, interval]
        time = torch.full_like(rank, torch.inf)
        for number, scale in enumerate(self.scales):
            time = time if scale is None else scale.quantile(rank).where(way == number, time)
        return time.masked_fill_(threshold[:, 0] > cumulative[:, -1], torch.inf), way


def learn_clock(time: np.ndarray, cause: np.ndarray, is_event: np.ndarray, rng: np.random.Generator) -> Clock:
    """`is_event` says for each way of leaving whether it is an event."""
    counts = np.bincount(cause - STILL_FOLLOWED, minlength=len(is_event) + 1)[1:]
    left = cause != STILL_FOLLOWED
    # Too few patients for a scale of their own borrow everyone's. So do late windows, which hold few events.
    everyone = time[left] if left.sum() >= SMALLEST_GROUP else time
    gaps = learn_gaps(everyone, rng)
    common = learn_scale(everyone, rng, gaps)
    scales = [
        learn_scale(time[cause == way], rng, gaps) if count >= SMALLEST_GROUP else common if count else None
        for way, count in enumerate(counts)
    ]
    sizes = perturbed_counts(np.r_[np.count_nonzero(~left), counts], rng)
    counts, share_left = sizes[1:], 1 - sizes[0] / sizes.sum()
    # Half of the weight goes to the events, however rare they are.
    weights = counts / np.where(is_event, counts @ is_event, counts @ ~is_event).clip(1)
    present = [(scale, way) for way, scale in enumerate(scales) if scale is not None]
    grid = np.unique(np.concatenate([scale.quantile(np.linspace(0, 1, 201)) for scale, _ in present]))
    ranks = np.array([scale.rank_interval(grid)[1] for scale, _ in present])
    ways = [way for _, way in present]

    # As for a histogram, the best number grows with the cube root of the patients.
    count = int(np.clip(np.cbrt(counts).sum(), 1, MOST_INTERVALS))
    # The late intervals hold fewer patients, since there each one moves the survival curve most.
    wanted = 1 - np.linspace(1, 0, count + 1)[1:-1] ** 1.3
    chosen = np.unique(np.searchsorted(weights[ways] @ ranks / weights.sum(), wanted).clip(max=len(grid) - 1))
    shares = counts[ways] @ ranks[:, chosen] / counts.sum()
    shares, first = np.unique(shares, return_index=True)
    inner = (shares > 0) & (shares < 1 - 1e-9)
    return Clock(
        grid[chosen[first[inner]]].tolist(), (np.r_[0, shares[inner], 1] * share_left).tolist(), scales
    )
