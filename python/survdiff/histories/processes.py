"""A column that varies within a patient, and the ways in which it never does."""

from dataclasses import dataclass, field, replace
from itertools import islice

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
from survdiff.rules.rule import MOST_DIGITS, MOST_VIOLATIONS, fewest_expected, is_clear, shown
from survdiff.runtime.tensors import Array, stack_features, takes_arrays

# Far jumps are rare even without a rule, so an empty pair of levels needs so many times the usual evidence.
JUMP_EVIDENCE = 3
MOST_LISTED = 6  # levels in a sentence, which a column of many would otherwise fill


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
    stays_recorded: bool = False  # it is missing only before its first value, as when carried forward
    barred: list[tuple[int, int]] = field(default_factory=list)  # levels, and those that never come next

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
        for before, after in self.barred:
            allowed[latest == self.column.levels[before], after] = False
        if self.stays_recorded:
            allowed[~np.isnan(latest), self.column.state(MISSING)] = False
        return allowed

    def may_follow(self, latest: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Whether each level ever comes after the other. A gap may follow anything."""
        if self.reachable is None:
            return np.ones(len(values), bool)
        count = len(self.reachable)
        reachable = np.pad(self.reachable, (0, 1), constant_values=True)
        return reachable[self.states_of(latest).clip(max=count), self.states_of(values).clip(max=count)]

    def without_going_back(self, values: np.ndarray, latest: np.ndarray) -> np.ndarray:
        back = ((values > latest) & (not self.rises)) | ((values < latest) & (not self.falls))
        return np.where(back, latest, values)

    def sentences(self, codecs: list[Codec]) -> list[str]:
        codec = codecs[self.position]
        pairs = ([shown(codec, self.column.levels[k]) for k in pair] for pair in self.barred)
        jumps = ", or ".join(f"from {before} to {after}" for before, after in pairs)
        found = [
            self._direction(codecs),
            f"{codec.name} never goes straight {jumps}." * bool(jumps),
            f"Once {codec.name} is recorded, it is never missing again." * self.stays_recorded,
        ]
        return [sentence for sentence in found if sentence]

    def _direction(self, codecs: list[Codec]) -> str | None:
        name = codecs[self.position].name
        if self.drift is not None:
            return f"{name} moves in step with {codecs[self.drift.column].name}."
        if not (self.rises and self.falls):
            verb = "falls" if self.rises else "rises" if self.falls else "changes"
            return f"Within a patient, {name} never {verb}."
        if self.reachable is None:
            return None
        reachable, codec = np.array(self.reachable), codecs[self.position]
        if np.triu(reachable & reachable.T, 1).any():
            levels = np.array([shown(codec, level) for level in self.column.levels])
            lost = (
                f"{' or '.join(levels[~onward])} after {level}"
                for level, onward in zip(levels, reachable, strict=True)
                if not onward.all()
            )
            return f"Within a patient, {name} is never {', nor '.join(islice(lost, MOST_LISTED))}."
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


def with_barred_changes(process: Process, histories: Cohort, columns: int) -> Process:
    """With the changes that never occur, though chance would give many. So many `columns` are tried."""
    values, column = histories.rows[:, process.position], process.column
    latest, gaps = histories.last_known(values), np.isnan(values)
    if process.may_be_missing and process.drawable[column.state(MISSING)]:
        known, unknown = ~np.isnan(latest), np.isnan(latest) & (histories.number > 0)
        judged, broken = histories.patients_with(known), histories.patients_with(known & gaps)
        # Gaps cluster in patients, so chance is taken from all later rows and not from those after a gap.
        expected = judged * float(gaps[known | unknown].mean())
        process = replace(process, stays_recorded=is_clear(broken, judged, expected, columns))
    if column.scale is not None or (count := len(column.levels)) <= 2:
        return process
    before, after = process.states_of(latest), process.states_of(values)
    changed = (before != after) & (before < count) & (after < count)
    pairs = np.unique((histories.owner * count**2 + before * count + after)[changed]) % count**2
    patients = np.bincount(pairs, minlength=count**2).reshape(count, count)
    # By chance, a patient who leaves a level goes where those who leave the other levels go.
    open_to = np.array(process.reachable or np.ones((count, count))) * ~np.eye(count, dtype=bool)
    arrivals = open_to * patients.sum(0)
    expected = patients.sum(1, keepdims=True) * arrivals / arrivals.sum(1, keepdims=True).clip(1)
    barred = (patients == 0) & (expected >= JUMP_EVIDENCE * fewest_expected(columns * count**2))
    return replace(process, barred=[(a, b) for a, b in np.argwhere(barred).tolist()])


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
