"""A column that varies within a patient, and the ways in which it never does."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import shortest_path
from torch import Tensor

from survdiff.cohort.cohort import Cohort
from survdiff.columns.codecs import Codec
from survdiff.encoding.column import MISSING, Column, learn_column
from survdiff.encoding.scales import Scale
from survdiff.encoding.smoothing import learn_scale
from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.ordering import NO_BOUNDS
from survdiff.rules.rule import MOST_DIGITS, MOST_VIOLATIONS
from survdiff.runtime.tensors import Array, stack_features, takes_arrays


@dataclass(frozen=True)
class Drift:
    """The value is the patient's first, plus a multiple of an added column: an age, a date or a count."""

    column: int
    rate: float


@dataclass(frozen=True)
class Process:
    position: int
    column: Column
    drawable: list[bool]  # by state: whether the rows that are drawn have it
    rises: bool = True
    falls: bool = True
    reachable: list[list[bool]] | None = None  # by level: those that ever come after it
    missing_with: int | None = None  # a column drawn before it that has the same gaps
    drift: Drift | None = None
    extreme_rank: float = 0.001  # no value counts as further out than this

    @property
    def width(self) -> int:
        return (self.column.scale is not None) + len(self.column.levels) + self.may_be_missing

    @property
    def may_be_missing(self) -> bool:
        return MISSING in self.column.other_states

    def states_of(self, values: np.ndarray) -> np.ndarray:
        return self.column.states_of(values)

    def ranks_of(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        assert self.column.scale is not None
        low, high = self.column.scale.ranks_between(*self.column.precision.cell(values))
        return low.clip(max=1 - self.extreme_rank), high.clip(min=self.extreme_rank)

    def scores(self, values: Array) -> Array:
        return self.column.scores_of(values, self.extreme_rank)

    @takes_arrays
    def features(self, values: Tensor) -> Array:
        """(rows, width): the score, an indicator for each level, and one for a gap."""
        parts = [self.scores(values).nan_to_num()] if self.column.scale is not None else []
        parts += [values == level for level in self.column.levels] + [values.isnan()] * self.may_be_missing
        return stack_features(parts, self.width, values).T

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
            return f"{name} moves in step with {codecs[self.drift.column].name}."
        if not (self.rises and self.falls):
            verb = "falls" if self.rises else "rises" if self.falls else "changes"
            return f"Within a patient, {name} never {verb}."
        if self.reachable is None:
            return None
        verb = "goes back" if np.sum(self.reachable) > len(self.reachable) else "changes"
        return f"Within a patient, {name} never {verb}."


def learn_process(
    histories: Cohort,
    j: int,
    drawn: np.ndarray,
    codec: Codec,
    levels: list[float] | None,
    rng: np.random.Generator,
) -> Process:
    """`drawn` picks the rows in which the course draws this column."""
    values = histories.rows[:, j]
    sample = values[histories.one_each(~np.isnan(values), rng)]
    sample = np.r_[sample, np.full(histories.patients_with(np.isnan(values)), np.nan)]
    column = learn_column(sample, NO_BOUNDS, rng, levels=levels, codec=codec)
    if column.scale is not None:
        column = replace(column, scale=_widened(column, histories, values, rng))
    states = column.states_of(values)
    patients = np.array([histories.patients_with(drawn & (states == k)) for k in range(column.states)])
    return Process(j, column, (patients >= min(SMALLEST_GROUP, patients.max())).tolist())


def _widened(column: Column, histories: Cohort, values: np.ndarray, rng: np.random.Generator) -> Scale:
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


def with_directions(process: Process, histories: Cohort) -> Process:
    values = histories.rows[:, process.position]
    latest, levels = histories.last_known(values), len(process.column.levels)
    if process.column.scale is not None:
        return replace(process, rises=bool((values > latest).any()), falls=bool((values < latest).any()))
    transitions = np.eye(process.column.states + 1)
    transitions[process.states_of(latest), process.states_of(values)] = 1
    reachable = np.isfinite(shortest_path(transitions[:levels, :levels])) if levels else np.ones(0, bool)
    return process if reachable.all() else replace(process, reachable=reachable.tolist())


def find_drift(process: Process, histories: Cohort, counts: list[int], timed: int) -> Drift | None:
    """A drift follows `counts` exactly, and `timed` to within its own rounding."""
    values, step = histories.rows[:, process.position], process.column.precision.step
    change = values - values[histories.first][histories.owner]
    known = ~np.isnan(change) & (histories.number > 0)
    if histories.patients_with(known & (change != 0)) < SMALLEST_GROUP:
        return None
    change = change[known]
    for added in [*counts, timed]:
        clock = histories.rows[known, added]
        if not clock.any():
            continue
        rate = (
            change @ clock / (clock @ clock)
            if added == timed
            else np.median(change[clock > 0] / clock[clock > 0])
        )
        room = (1.01 * step if added == timed else 0) + 1e-6 * np.abs(change).max()
        # Rounding must not be all that there is to a change.
        if np.quantile(np.abs(change), 0.9) < 3 * room:
            continue
        for digits in range(1, MOST_DIGITS):
            rounded = float(f"{rate:.{digits}g}")
            if rounded and np.mean(np.abs(change - rounded * clock) > room) <= MOST_VIOLATIONS / 10:
                return Drift(added, rounded)
    return None
