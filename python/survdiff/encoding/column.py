"""One column as the diffusion sees it: a state, a rank, or both.

The state says whether the value is one of a few exact `levels`, is missing, ties with a column that
bounds it, or is an ordinary number. Only an ordinary number has a rank.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from scipy.stats import rankdata
from torch import Tensor

from survdiff.columns.codecs import Codec
from survdiff.columns.missing_codes import likely_codes, rare_codes
from survdiff.columns.precision import Precision, learn_precision
from survdiff.encoding.gaps import wide_gaps
from survdiff.encoding.heaps import preferred_digits
from survdiff.encoding.scales import Scale
from survdiff.encoding.smoothing import allowed_range, learn_scale
from survdiff.limits import SMALLEST_GROUP
from survdiff.perturbation import perturbed_counts
from survdiff.rules.ordering import NO_BOUNDS, Bounds
from survdiff.runtime.tensors import (
    Array,
    constant,
    takes_arrays,
    trues,
)

MOST_NUMERIC_LEVELS = 10  # stages, grades and short scores, whose effects need not follow their order
# A spike is a state of its own, with its own relation to other columns. Lesser heaps stay in the scale.
MOST_SPIKES = 3  # a floor, a ceiling and an imputed value
SMALLEST_SPIKE_SHARE = 0.05  # a rarer state is seen too seldom in training to be learnt apart
SPIKE_OVER_NEIGHBOURS = 5  # the mode of a skewed count is seldom so far above the next value

MISSING, AT_FLOOR, AT_CEILING, ORDINARY = "missing", "at_floor", "at_ceiling", "ordinary"


@dataclass(frozen=True)
class Column:
    levels: list[float]
    other_states: list[str]
    missing_share: float | None = 0.0  # perturbed; None under differential privacy
    allowed: tuple[float, float] = (0.0, 0.0)  # the range that `given` may ask for
    precision: Precision = field(default_factory=Precision)
    scale: Scale | None = None
    # A column under an ordering rule is learnt as its place between its bounds, so the rule always holds.
    placement: str | None = None  # share, above_floor or below_ceiling
    placement_scale: Scale | None = None
    tie_range: tuple[float, float] = (0.0, 0.0)
    withholds: bool = False  # the cohort had further levels, each of too few patients to be learnt
    gaps: list[tuple[float, float]] = field(default_factory=list)  # in which no place or tie may land
    exact_missing_share: float | None = None  # for whoever fitted the model, and never saved

    @property
    def states(self) -> int:
        return len(self.levels) + len(self.other_states)

    def state(self, name: str) -> int:
        """The code of a state, or one that no row has."""
        return len(self.levels) + self.other_states.index(name) if name in self.other_states else self.states

    @takes_arrays
    def states_of(self, values: Tensor, bounds: Bounds = NO_BOUNDS) -> Array:
        states = torch.full_like(values, self.state(ORDINARY), dtype=torch.long)
        if self.levels:
            levels = constant(self.levels, values)
            index = torch.searchsorted(levels[:-1], values.contiguous())
            states = index.where(levels.index_select(0, index) == values, states)
        for name, bound in ((AT_CEILING, bounds[1]), (AT_FLOOR, bounds[0])):
            if name in self.other_states and bound is not None:
                states.masked_fill_(values == bound, self.state(name))
        return states.masked_fill_(values.isnan(), self.state(MISSING))

    def ranks_of(self, values: Tensor, states: Tensor, bounds: Bounds) -> tuple[Tensor, Tensor]:
        """Rank intervals. A value that is not an ordinary number gets (0, 1), which is pure noise."""
        assert self.scale is not None
        if self.placement_scale is None:
            low, high = self.scale.ranks_between(*self.precision.cell(values))
        else:
            low, high = self.placement_scale.rank_interval(self.place(values, bounds))
        other = states != self.state(ORDINARY)
        return low.masked_fill_(other, 0), high.masked_fill_(other, 1)

    @takes_arrays
    def scores_of(self, values: Tensor, extreme_rank: float) -> Array:
        """Normal scores of the middle ranks, or NaN."""
        assert self.scale is not None
        low, high = self.scale.ranks_between(*self.precision.cell(values))
        return torch.special.ndtri(low.add_(high).div_(2).clamp_(extreme_rank, 1 - extreme_rank))

    @takes_arrays
    def decode(self, states: Tensor, ranks: Tensor, bounds: Bounds = NO_BOUNDS) -> tuple[Array, Array]:
        """The values, and whether each is possible."""
        values = constant([*self.levels, *[np.nan] * len(self.other_states)], states).index_select(0, states)
        possible = trues(states)
        if self.scale is None:
            return values, possible
        if self.placement_scale is None:
            ordinary = self.scale.quantile(ranks)
        else:
            ordinary = self._unplace(self.placement_scale.quantile(ranks), bounds)
        values = self._round(ordinary).where(states == self.state(ORDINARY), values)
        for name, bound in zip((AT_FLOOR, AT_CEILING), bounds, strict=True):
            if name in self.other_states:
                tied = states == self.state(name)
                values = values if bound is None else self.precision.round(bound).where(tied, values)
                possible &= ~tied | ((values >= self.tie_range[0]) & (values <= self.tie_range[1]))
        margin = self.precision.step / 2
        for low, high in self.gaps:
            possible &= ~((states >= len(self.levels)) & (values > low + margin) & (values < high - margin))
        return values, possible

    def _round(self, ordinary: Tensor) -> Tensor:
        assert self.scale is not None
        rounded = self.precision.round(ordinary)
        if self.precision.calendar is None:
            return rounded
        # Sharing out a week may move a date past the cohort's first or last.
        ends = self.precision.even.round(np.array([self.scale.values[0], self.scale.values[-1]]))
        return rounded.clamp(*self.precision.round(ends).tolist())

    @takes_arrays
    def place(self, values: Tensor, bounds: Bounds) -> Array:
        floor, ceiling = self._room(bounds, values)
        if self.placement == "share":
            return ((values - floor) / (ceiling - floor)).where(ceiling > floor, 0)
        return self.precision.even.round(
            values - floor if self.placement == "above_floor" else ceiling - values
        )

    def _unplace(self, place: Tensor, bounds: Bounds) -> Tensor:
        assert self.scale is not None
        floor, ceiling = self._room(bounds, place)
        if self.placement == "share":
            values = floor + place * (ceiling - floor)
        else:
            values = floor + place if self.placement == "above_floor" else ceiling - place
        # Ties have states of their own, so an ordinary value keeps a step away from its bounds.
        values = values if bounds[0] is None else values.fmax(bounds[0] + self.precision.step)
        values = values if bounds[1] is None else values.fmin(bounds[1] - self.precision.step)
        return values.clamp(self.scale.values[0], self.scale.values[-1])

    def _room(self, bounds: Bounds, like: Tensor) -> tuple[Tensor, Tensor]:
        """The scale's ends stand in for missing bounds. A share also stays within them."""
        assert self.scale is not None
        low, high = self.scale.values[0], self.scale.values[-1]
        floor, ceiling = (
            torch.full_like(like, end) if bound is None else bound.nan_to_num(end)
            for bound, end in zip(bounds, (low, high), strict=True)
        )
        return (
            (floor.clamp(min=low), ceiling.clamp(max=high)) if self.placement == "share" else (floor, ceiling)
        )


def has_few_values(distinct: int, filled: int) -> bool:
    """Whether a number is learnt as a set of codes."""
    return distinct <= min(max(filled / 2, 2), MOST_NUMERIC_LEVELS)


def learn_column(
    values: np.ndarray,
    bounds: Bounds,
    rng: np.random.Generator,
    *,
    levels: list[float] | None = None,
    spike: float | None = None,
    codec: Codec | None = None,
) -> Column:
    """With `levels`, those are the column's only values. A `spike` is kept as a level."""
    present = ~np.isnan(values)
    floor, ceiling = (np.full(len(values), np.nan) if bound is None else bound for bound in bounds)
    distinct, counts = np.unique(values[present], return_counts=True)
    codes = [] if codec is None or levels is not None else likely_codes(codec, values)
    measured = ~np.isin(distinct, codes)
    states = [] if present.all() else [MISSING]
    missing, filled = perturbed_counts(np.bincount(present, minlength=2), rng) if states else (0, 1)
    column = Column(
        [],
        states,
        float(missing / (missing + filled)),
        precision=learn_precision(
            distinct[measured], counts[measured], dates=codec is not None and codec.kind == "date"
        ),
        exact_missing_share=float(1 - present.mean()),
    )
    if levels is not None:
        return replace(column, levels=levels, withholds=len(levels) < len(distinct))

    ties = {AT_FLOOR: values == floor, AT_CEILING: (values == ceiling) & (values != floor)}
    free = present & ~ties[AT_FLOOR] & ~ties[AT_CEILING]
    # A code for a missing value is a level, or is left out if it is rare. It never shapes the ranks.
    rare = rare_codes(codes, values)
    levels = sorted(
        {
            *_spikes(values[free], column.precision.step),
            *([] if spike is None else [spike]),
            *set(codes) - set(rare),
        }
    )
    ordinary = free & ~np.isin(values, levels)
    states = states + [name for name, tied in ties.items() if tied.any()] + [ORDINARY] * bool(ordinary.any())
    if (learnt := present & ~np.isin(values, rare)).sum() >= SMALLEST_GROUP:
        present, ordinary = learnt, ordinary & learnt
    whole_scale, enough = learn_scale(values[present], rng), ordinary.sum() >= SMALLEST_GROUP
    column = replace(
        column,
        levels=levels,
        other_states=states,
        allowed=allowed_range(whole_scale, distinct, column.precision.even),
        scale=learn_scale(values[ordinary], rng) if enough and (present != ordinary).any() else whole_scale,
        tie_range=(whole_scale.values[0], whole_scale.values[-1]),
    )
    if np.isnan([floor, ceiling]).all():
        return column
    column = replace(column, gaps=wide_gaps(whole_scale, column.precision.step))
    if not enough:
        return column
    return _placed(column, values[ordinary], (floor[ordinary], ceiling[ordinary]), rng)


def _spikes(values: np.ndarray, step: float) -> list[float]:
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 2:
        return []
    neighbours = np.maximum(np.r_[0, counts[:-1]], np.r_[counts[1:], 0])
    if (preferred := preferred_digits(distinct, counts, step)) is not None:
        # A round number must stand out from the next round ones, as 140 from 130 and 135.
        for k in np.flatnonzero(counts >= SMALLEST_SPIKE_SHARE * len(values)):
            near = (np.abs(distinct - distinct[k]) < 2.5 * preferred[0]) & (distinct != distinct[k])
            neighbours[k] = counts[near].max(initial=neighbours[k])
    least = np.maximum(
        SPIKE_OVER_NEIGHBOURS * neighbours, max(SMALLEST_GROUP, SMALLEST_SPIKE_SHARE * len(values))
    )
    spikes = np.flatnonzero(counts >= least)
    return distinct[spikes[np.argsort(-counts[spikes], kind="stable")[:MOST_SPIKES]]].tolist()


def _placed(column: Column, values: np.ndarray, bounds: Bounds, rng: np.random.Generator) -> Column:
    """Choose the placement that depends least on the bounds, since that one is the easiest to learn."""
    sides = {"above_floor": bounds[0], "below_ceiling": bounds[1]}
    sides = {name: bound for name, bound in sides.items() if not np.isnan(bound).all()}

    def dependence(placement: str) -> float:
        place = replace(column, placement=placement).place(values, bounds)
        return sum(_rank_dependence(place, bound) for bound in sides.values())

    column = replace(column, placement=min(["share", *sides], key=dependence))
    return rescaled(column, values, bounds, rng)


def rescaled(column: Column, values: np.ndarray, bounds: Bounds, rng: np.random.Generator) -> Column:
    """The column with its ranks learnt from these rows alone, if they are enough."""
    ordinary = column.states_of(values, bounds) == column.state(ORDINARY)
    if ordinary.sum() < SMALLEST_GROUP:
        return column
    if column.placement is None:
        return replace(column, scale=learn_scale(values[ordinary], rng))
    place = column.place(values, bounds)[ordinary]
    return replace(
        column, placement_scale=learn_scale(place.clip(0, 1) if column.placement == "share" else place, rng)
    )


def _rank_dependence(values: np.ndarray, bound: np.ndarray) -> float:
    first, second = (rankdata(x[~np.isnan(bound)]) for x in (values, bound))
    return abs(float(np.mean((first - first.mean()) * (second - second.mean())))) / len(first) ** 2
