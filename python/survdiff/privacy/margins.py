"""Each column's margin from noisy histograms. One row adds one to one count of each histogram."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from survdiff.encoding.column import MISSING, Column
from survdiff.encoding.scales import Scale, even_edges
from survdiff.encoding.schema import Schema
from survdiff.privacy.secret import secret_normal

FEWEST_BINS, MOST_BINS = 4, 24  # fewer show no shape, and more would each add noise and little detail
KNOTS = 4 * MOST_BINS  # in every scale, so that the file's layout says nothing of the counts
NOISES_A_BIN = 6  # patients in a bin, in standard deviations of the noise, so that its count can be trusted
CLEAR = 3.5  # standard deviations, above which a count that is usually zero is believed
TAIL_DECAY = 0.5  # from bin to bin, since counts in a tail are mostly noise and need a shape


class Margins(NamedTuple):
    schema: Schema
    shares: np.ndarray  # of each state of each categorical channel
    time: Scale
    patients: float  # a noisy count


def histogram_count(schema: Schema) -> int:
    """One for each column's states and two for its scale. The times of all causes share theirs."""
    return len(schema.stated) + 2 * len(schema.ranked)


def noisy_counts(cells: np.ndarray, size: int, noise: float) -> np.ndarray:
    return np.bincount(cells, minlength=size) + noise * secret_normal(size).numpy()


def learn_margins(schema: Schema, values: np.ndarray, noise: float) -> Margins:
    """`schema` is the declared one."""
    outcome, states = schema.outcome, schema.encode(values).states
    counts = {}
    for channel, (j,) in enumerate(schema.stated):
        counts[j] = noisy_counts(states[:, channel], schema.columns[j].states, noise)
    # Every row is in every histogram, so their totals estimate one number, the small ones best.
    sizes = np.array([len(each) for each in counts.values()])
    patients = max(np.average([each.sum() for each in counts.values()], weights=1 / sizes), 1)
    counts = {j: _state_counts(schema.columns[j], each, patients, noise) for j, each in counts.items()}

    columns, by_cause = list(schema.columns), []
    for j in schema.ranked:
        if j != outcome.time:
            present = values[~np.isnan(values[:, j]), j]
            columns[j] = _scaled(columns[j], present, counts[j][-1] if j in counts else patients, noise)

    time, status = columns[outcome.time], np.empty((len(columns[outcome.event].levels), len(columns)))
    status[:, outcome.event] = columns[outcome.event].levels
    of_cause = np.bincount(outcome.cause_of(status), counts[outcome.event], len(outcome.causes) + 1)
    if time.scale is None:
        edges = np.cumsum(counts.get(outcome.time, np.ones(1)))
        overall = Scale((edges / edges[-1]).tolist(), time.levels)
    else:
        cause = outcome.cause_of(values)
        for number, size in enumerate(of_cause):
            by_cause.append(_scaled(time, values[cause == number, outcome.time], size, noise))
        overall = _mixture([column.scale for column in by_cause if column.scale], of_cause / patients)
        columns[outcome.time] = replace(time, scale=overall)
    shares = np.concatenate(list(counts.values())) / patients
    return Margins(replace(schema, columns=columns, time_by_cause=by_cause), shares, overall, float(patients))


def _state_counts(column: Column, counts: np.ndarray, patients: float, noise: float) -> np.ndarray:
    believed = np.ones(len(counts), bool)
    if MISSING in column.other_states:
        # Most columns are complete, and noise alone should not punch holes in them.
        believed[column.state(MISSING)] = counts[column.state(MISSING)] > CLEAR * noise
    return _nearest_counts(np.where(believed, counts, -np.inf), patients)


def _scaled(column: Column, values: np.ndarray, patients: float, noise: float) -> Column:
    """Even bins first. Then those that proved full are split, which finds the data within loose bounds."""
    (low, high), step, patients = column.allowed, column.precision.step, max(patients, 1)
    bins = int(np.clip(patients / (NOISES_A_BIN * noise), FEWEST_BINS, MOST_BINS))
    edges = even_edges(low, high, bins, step)
    # Zeros, clipped values and the end of follow-up pile up on the bounds, so each is a cell of its own.
    cells = np.where(values == low, 0, np.searchsorted(edges[1:-1], values) + 1)
    cells[values == high] = len(edges)
    coarse = noisy_counts(cells, len(edges) + 1, noise)
    ends = np.where(coarse > 2 * noise, coarse, -np.inf)
    coarse = np.r_[ends[0], coarse[1:-1], ends[-1]]
    edges, likely = np.r_[low, edges, high], _with_thin_tails(coarse, patients, noise)

    splits = [
        even_edges(start, end, max(round(2 * bins * count / patients), 1), step)
        if start < end
        else [start, end]
        for start, end, count in zip(edges[:-1], edges[1:], likely, strict=True)
    ]
    fine = [
        noisy_counts(np.searchsorted(split[1:-1], values[cells == cell]), len(split) - 1, noise)
        for cell, split in enumerate(splits)
    ]
    # A bin has now been counted twice: once whole, and once as the noisier sum of its parts.
    totals = [
        (len(parts) * whole + parts.sum()) / (len(parts) + 1)
        for whole, parts in zip(coarse, fine, strict=True)
    ]
    settled = _with_thin_tails(np.array(totals), patients, noise)
    counts = np.concatenate(
        [_nearest_counts(parts, total) for parts, total in zip(fine, settled, strict=True)]
    )
    shares = np.r_[0, counts.cumsum() / counts.sum()]
    knots = np.array([shares, np.concatenate([[low], *(split[1:] for split in splits)])])
    padded = np.pad(knots, [(0, 0), (0, KNOTS - len(shares))], "edge")
    return replace(column, scale=Scale(*padded.tolist()))


def _with_thin_tails(noisy: np.ndarray, total: float, noise: float) -> np.ndarray:
    """The nearest counts, with each bin capped by its distance from one that is clearly full.

    Within loose bounds, noise would leave a few patients so far out that they ruled every regression.
    """
    counts = _nearest_counts(noisy, total)
    full = np.flatnonzero(noisy >= min(CLEAR * noise, noisy.max()))
    distance = np.abs(np.arange(len(noisy))[:, None] - full).min(1)
    counts = np.where(distance == 0, counts, counts.clip(max=CLEAR * noise * TAIL_DECAY ** (distance - 1.0)))
    return counts * total / counts.sum()


def _nearest_counts(noisy: np.ndarray, total: float) -> np.ndarray:
    """The nearest counts that are not negative and add up to `total`: a projection on the simplex."""
    falling = np.sort(noisy[np.isfinite(noisy)])[::-1]
    cut = ((falling.cumsum() - total) / np.arange(1, len(falling) + 1)).max()
    return np.maximum(noisy - cut, 0)


def _mixture(scales: list[Scale], weights: np.ndarray) -> Scale:
    grid = np.linspace(scales[0].values[0], scales[0].values[-1], KNOTS)
    shares = weights @ [scale.rank_interval(grid)[1] for scale in scales]
    return Scale(np.r_[0, shares[1:] / shares[-1]].tolist(), grid.tolist())
