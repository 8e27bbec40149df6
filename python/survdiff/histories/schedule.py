"""When a row ends: at a time from the study's schedule, weighted by the gap and by the follow-up to come.

    P(stop in a cell) ∝ schedule(cell) · exp(a[gap's band] + b[remaining time's band])

The schedule keeps planned visit days, and the gap keeps intervals between them. A stop beyond the end of
follow-up makes the row the patient's last.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.cohort.timeline import Timeline
from survdiff.columns.precision import Precision, learn_precision
from survdiff.encoding.heaps import heaped_counts
from survdiff.encoding.scales import Scale
from survdiff.encoding.smoothing import learn_scale, mixture
from survdiff.limits import SMALLEST_GROUP
from survdiff.perturbation import PERTURBATION_PATIENTS, perturbed_counts

MOST_BLOCKS, SMALLEST_BLOCK = 256, 2 * SMALLEST_GROUP  # enough to show each visit of a long study
MOST_GAP_BANDS = 16  # each is a cell of every row that is drawn
REMAINING_SHARES = (0.03, 0.12, 0.3, 0.6)  # finer towards the end, where stops crowd before an event
FEWEST_FOLLOWED = 0.05  # as a share, by which the schedule is divided


class Cells(NamedTuple):
    """Each row's future, cut wherever the gap or the remaining time enters another band."""

    edges: np.ndarray  # (rows, cells + 1)
    ranks: np.ndarray  # the same, on the schedule
    gap_band: np.ndarray  # (rows, cells)
    remaining_band: np.ndarray  # 0 is beyond the end of follow-up


@dataclass(frozen=True)
class Schedule:
    times: Scale
    precision: Precision
    gaps: list[float]  # the edges of the bands, from the shortest gap that is drawn to the longest
    remaining: list[float]  # the inner edges
    ends_with_visit: bool  # whether a visit may fall on the last day of follow-up
    span: float  # about the longest follow-up

    def cells(self, start: np.ndarray, end: np.ndarray) -> Cells:
        gaps, half = np.array(self.gaps), self.precision.even.step / 2
        # Half a step keeps every edge between two recorded values.
        end = end - (half or 1e-9 * self.span)
        cuts = np.c_[start[:, None] + gaps, end[:, None] - np.r_[0, self.remaining]]
        cuts = cuts.clip(cuts[:, :1], cuts[:, len(gaps) - 1 : len(gaps)])
        order = np.argsort(cuts, axis=1, kind="stable")
        edges = np.take_along_axis(cuts, order, 1)
        gap_band = ((order < len(gaps)).cumsum(1)[:, :-1] - 1).clip(max=len(gaps) - 2)
        remaining_band = len(self.remaining) + 1 - (order >= len(gaps)).cumsum(1)[:, :-1]
        return Cells(edges, np.interp(edges, self.times.values, self.times.shares), gap_band, remaining_band)

    def time_in(self, cells: Cells, cell: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        low, high = (cells.ranks[np.arange(len(cell)), cell + side] for side in (0, 1))
        return self.precision.round(self.times.quantile(low + (high - low) * uniforms))


def learn_schedule(histories: Cohort, timeline: Timeline, rng: np.random.Generator) -> Schedule:
    start, stop, inner = histories.rows[:, timeline.start], timeline.stops(histories), ~histories.is_last
    end = stop[histories.last][histories.owner]
    precision = learn_precision(*np.unique(stop[inner], return_counts=True))
    grid, follow_up = precision.even, learn_scale(end[histories.first], rng)

    gap = grid.round(stop - start)
    gaps = learn_scale(gap[histories.one_each(inner, rng)], rng)
    bands = int(np.clip(1.5 * np.cbrt(perturbed_counts(np.array([inner.sum()]), rng)[0]), 4, MOST_GAP_BANDS))
    cuts = grid.round(gaps.quantile(np.linspace(0, 1, bands + 1)))
    # A gap that many share, such as a cycle of 28 days, gets a band to itself.
    heaps = cuts[1:][np.diff(cuts) == 0]
    half_step = grid.step / 2 or 1e-9 * cuts[-1]
    shortest, longest = grid.round(cuts[0] / np.array([2, 8])), grid.round(cuts[-1] * np.array([1.5, 4]))
    outer = np.r_[
        shortest[gap[inner].min() < np.r_[cuts[0], shortest[0]]],
        longest[gap[inner].max() > np.r_[cuts[-1], longest[0]]],
    ]
    edges = np.r_[np.r_[cuts[:-1], outer] - half_step, np.r_[heaps, cuts[-1]] + half_step].clip(min=half_step)

    remaining = learn_scale((end - stop)[histories.one_each(inner, rng)], rng)
    remaining_cuts = np.unique(grid.round(remaining.quantile(np.array(REMAINING_SHARES))))
    early = inner & (stop < end)
    early = early if histories.patients_with(early) >= SMALLEST_GROUP else inner
    schedule = _fine_scale(stop[early], histories.owner[early], grid.step, rng)
    return Schedule(
        _among_the_followed(schedule, follow_up),
        precision,
        np.unique(edges).tolist(),
        remaining_cuts[remaining_cuts > 0].tolist(),
        histories.patients_with(inner & (stop == end)) >= SMALLEST_GROUP,
        max(follow_up.values[-1] - min(schedule.values[0], follow_up.values[0]), float(cuts[-1])),
    )


def _fine_scale(times: np.ndarray, owner: np.ndarray, step: float, rng: np.random.Generator) -> Scale:
    """Fine enough to show each planned visit. Every knot is the perturbed mean of several patients' times."""
    order = np.argsort(times, kind="stable")
    distinct, index, counts = np.unique(times[order], return_inverse=True, return_counts=True)
    heaps = heaped_counts(distinct, counts, step)
    smooth = (heaps == 0)[index]
    times, owner = times[order][smooth], owner[order][smooth]

    edges = _block_edges(owner)
    pieces = [(np.array([value]), np.ones(1)) for value in distinct[heaps > 0]]
    sizes = counts[heaps > 0]
    if len(edges) > 2:
        starts, lengths = np.array(edges[:-1]), np.diff(edges)
        spread = np.sort(times + step * rng.uniform(-0.5, 0.5, len(times)))
        spacing = (spread[starts + lengths - 1] - spread[starts]) / lengths
        knots = np.add.reduceat(spread, starts) / lengths + PERTURBATION_PATIENTS * spacing * rng.normal(
            size=len(starts)
        )
        middles = (np.cumsum(lengths) - lengths / 2 + rng.uniform(-1, 1, len(starts))) / len(times)
        pieces.append((np.sort(knots).clip(times[0], times[-1]), np.r_[0, middles[1:-1], 1]))
        sizes = np.r_[sizes, len(times)]
    if not pieces:
        return learn_scale(np.repeat(distinct, counts), rng)
    sizes = perturbed_counts(sizes, rng)
    return mixture(pieces, sizes / sizes.sum())


def _block_edges(owner: np.ndarray) -> list[int]:
    """Blocks of neighbouring times, each of several patients. The outer two are the smallest."""
    firsts = [np.sort(np.unique(each, return_index=True)[1]) for each in (owner, owner[::-1])]
    if len(firsts[0]) < 2 * SMALLEST_GROUP:
        return []
    edges, last = [0, firsts[0][SMALLEST_GROUP - 1] + 1], len(owner) - firsts[1][SMALLEST_GROUP - 1] - 1
    size = max(SMALLEST_BLOCK, len(owner) // MOST_BLOCKS)
    for edge in range(edges[1] + size, last + 1, size):
        if len(np.unique(owner[edges[-1] : edge])) >= SMALLEST_GROUP:
            edges.append(edge)
    # What is left over joins the block before it.
    return [*edges[:-1], last, len(owner)]


def _among_the_followed(schedule: Scale, follow_up: Scale) -> Scale:
    """Late stops are fewer only because fewer patients are left."""
    followed = 1 - follow_up.rank_interval(np.array(schedule.values[:-1]))[0]
    shares = np.r_[0, np.cumsum(np.diff(schedule.shares) / followed.clip(FEWEST_FOLLOWED))]
    return Scale((shares / shares[-1]).tolist(), schedule.values)
