"""A column that varies within a patient, and the ways in which it never does."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import shortest_path
from scipy.special import ndtri

from survdiff.cohort.histories import Histories
from survdiff.columns.codecs import Codec
from survdiff.encoding.column import MISSING, Column, learn_column
from survdiff.encoding.scales import Scale
from survdiff.encoding.smoothing import learn_scale
from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.rule import MOST_DIGITS, MOST_LAPSES

EXTREME_RANK = 0.001


@dataclass(frozen=True)
class Drift:
    """The value is the patient's first, plus a multiple of a mark: an age, a date or a count."""

    mark: int
    rate: float


@dataclass(frozen=True)
class Track:
    position: int
    column: Column
    drawable: list[bool]  # by state: whether the rows that are drawn have it
    rises: bool = True
    falls: bool = True
    reachable: list[list[bool]] | None = None  # by level: those that ever come after it
    missing_with: int | None = None  # a column drawn before it that has the same gaps
    drift: Drift | None = None

    @property
    def width(self) -> int:
        return (self.column.scale is not None) + len(self.column.levels) + self.may_be_missing

    @property
    def may_be_missing(self) -> bool:
        return MISSING in self.column.other_states

    def states_of(self, values: np.ndarray) -> np.ndarray:
        return self.column.states_of(values, _no_bounds(values))

    def ranks_of(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        assert self.column.scale is not None
        low, high = self.column.scale.rank_interval(values, self.column.precision.step)
        return low.clip(max=1 - EXTREME_RANK), high.clip(min=EXTREME_RANK)

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Normal scores, or NaN."""
        low, high = self.ranks_of(values)
        middle = ((low + high) / 2).clip(EXTREME_RANK, 1 - EXTREME_RANK)
        return np.where(np.isnan(values), np.nan, ndtri(middle))

    def features(self, values: np.ndarray) -> np.ndarray:
        """(rows, width): the score, an indicator for each level, and one for a gap."""
        parts = [np.nan_to_num(self.scores(values))[:, None]] if self.column.scale is not None else []
        parts += [values[:, None] == np.array(self.column.levels), np.isnan(values)[:, None]]
        return np.concatenate(parts, 1, dtype=np.float32)[:, : self.width]

    def allowed_states(self, latest: np.ndarray) -> np.ndarray:
        """(rows, states), given each patient's latest recorded value."""
        allowed = np.tile(self.drawable, (len(latest), 1))
        if self.reachable is not None:
            count = len(self.reachable)
            reachable = np.r_[self.reachable, np.ones((1, count), bool)]
            allowed[:, :count] &= reachable[self.states_of(latest).clip(max=count)]
        return allowed

    def without_going_back(self, values: np.ndarray, latest: np.ndarray) -> np.ndarray:
        back = ((values > latest) & (not self.rises)) | ((values < latest) & (not self.falls))
        return np.where(back, latest, values)

    def sentence(self, codecs: list[Codec]) -> str | None:
        name = codecs[self.position].name
        if self.drift is not None:
            return f"{name} moves in step with {codecs[self.drift.mark].name}."
        if not (self.rises and self.falls):
            verb = "falls" if self.rises else "rises" if self.falls else "changes"
            return f"Within a patient, {name} never {verb}."
        if self.reachable is None:
            return None
        verb = "goes back" if np.sum(self.reachable) > len(self.reachable) else "changes"
        return f"Within a patient, {name} never {verb}."


def _no_bounds(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (np.full(len(values), np.nan),) * 2


def learn_track(
    histories: Histories,
    j: int,
    drawn: np.ndarray,
    codec: Codec,
    levels: list[float] | None,
    rng: np.random.Generator,
) -> Track:
    """`drawn` marks the rows in which the course draws this column."""
    values = histories.values[:, j]
    sample = values[histories.one_each(~np.isnan(values), rng)]
    sample = np.r_[sample, np.full(histories.patients_with(np.isnan(values)), np.nan)]
    column = learn_column(sample, _no_bounds(sample), rng, levels=levels, codec=codec)
    if column.scale is not None:
        column = replace(column, scale=_widened(column, histories, values, rng))
    states = column.states_of(values, _no_bounds(values))
    patients = np.array([histories.patients_with(drawn & (states == k)) for k in range(column.states)])
    return Track(j, column, (patients >= min(SMALLEST_GROUP, patients.max())).tolist())


def _widened(column: Column, histories: Histories, values: np.ndarray, rng: np.random.Generator) -> Scale:
    """One row a patient seldom holds the extremes, so the ends come from each one's lowest and highest."""
    assert column.scale is not None
    ordinary = np.where(np.isin(values, column.levels), np.nan, values)
    lowest, highest = (pick.reduceat(ordinary, histories.first) for pick in (np.fmin, np.fmax))
    knots, shares, known = list(column.scale.values), column.scale.shares, ~np.isnan(lowest)
    if known.sum() >= SMALLEST_GROUP and len(knots) > 2:
        reach = knots[-1] - knots[0]
        # An end that is a heap stays one, and a far cluster is not joined to the rest.
        if knots[0] < knots[1]:
            knots[0] = float(np.clip(learn_scale(lowest[known], rng).values[0], knots[0] - reach, knots[0]))
        if knots[-2] < knots[-1]:
            end = learn_scale(highest[known], rng).values[-1]
            knots[-1] = float(np.clip(end, knots[-1], knots[-1] + reach))
    return Scale(shares, knots)


def with_directions(track: Track, histories: Histories) -> Track:
    values = histories.values[:, track.position]
    latest, levels = histories.last_known(values), len(track.column.levels)
    if track.column.scale is not None:
        return replace(track, rises=bool((values > latest).any()), falls=bool((values < latest).any()))
    moves = np.eye(track.column.states + 1)
    moves[track.states_of(latest), track.states_of(values)] = 1
    reachable = np.isfinite(shortest_path(moves[:levels, :levels])) if levels else np.ones(0, bool)
    return track if reachable.all() else replace(track, reachable=reachable.tolist())


def find_drift(track: Track, histories: Histories, marks: list[int], timed: int) -> Drift | None:
    """`marks` are counts, which a drift follows exactly. It follows `timed` to within its own rounding."""
    values, step = histories.values[:, track.position], track.column.precision.step
    change = values - values[histories.first][histories.owner]
    known = ~np.isnan(change) & (histories.number > 0)
    if histories.patients_with(known & (change != 0)) < SMALLEST_GROUP:
        return None
    change = change[known]
    for mark in [*marks, timed]:
        clock = histories.values[known, mark]
        if not clock.any():
            continue
        rate = (
            change @ clock / (clock @ clock)
            if mark == timed
            else np.median(change[clock > 0] / clock[clock > 0])
        )
        room = (1.01 * step if mark == timed else 0) + 1e-6 * np.abs(change).max()
        # Rounding must not be all that there is to a change.
        if np.quantile(np.abs(change), 0.9) < 3 * room:
            continue
        for digits in range(1, MOST_DIGITS):
            rounded = float(f"{rate:.{digits}g}")
            if rounded and np.mean(np.abs(change - rounded * clock) > room) <= MOST_LAPSES / 10:
                return Drift(mark, rounded)
    return None
