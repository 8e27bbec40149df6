"""Mend the rules that a changed outcome has broken, in columns that say what happened during follow-up."""

from collections.abc import Iterator, Set

import numpy as np

from survdiff.cohort.endpoints import endpoint_columns, endpoints_of
from survdiff.encoding.column import AT_CEILING, MISSING
from survdiff.encoding.schema import Schema
from survdiff.rules.deadlines import Deadline
from survdiff.rules.exclusions import excluded
from survdiff.rules.orders import Order
from survdiff.rules.regions import Bound, Region
from survdiff.rules.rule import SMALLEST_HEAP, Rule
from survdiff.sampling.keeping import breaks_any, carry_changes

DONORS_A_ROW = 8  # tried in turn; a value that suits so few of them is too rare to stand in
JUST_BEFORE = 0.1  # less than a second or a day, and rounded down to a whole step

Change = tuple[int, np.ndarray]  # a column, and a new value for each of the broken rows


def give_way(
    schema: Schema, before: np.ndarray, values: np.ndarray, fixed: Set[int], later: Set[int]
) -> None:
    """In place, for rules that held `before`. No outcome is touched and no row refused, so no curve bends."""
    outcome, rules = schema.outcome, schema.listed_rules
    settled = {*fixed, *outcome.columns, *endpoint_columns(outcome)}
    settled |= {rule.target for rule in schema.rules.derivations}
    # What happened within follow-up stays, though it now lies nearer the end than in any real patient.
    ends = _ends(schema)
    milestones = {j for j, end in schema.ordering.pairs if end in ends}
    milestones |= {rule.date for rule in schema.rules.deadlines if ends.intersection(rule.columns)}
    for rule in rules:
        rows = np.flatnonzero(rule.broken(values) & ~rule.broken(before))
        if not len(rows):
            continue
        waiting = np.ones(len(rows), bool)
        kept = settled if isinstance(rule, Order | Deadline) else settled | milestones
        for j, wanted, is_certain in _changes(schema, rule, before, values[rows], kept, later):
            old, new = values[rows], values[rows]
            set_with_its_kin(schema, new, waiting & np.isnan(wanted), j, np.nan)
            new[:, j] = np.where(waiting, wanted, old[:, j])
            carry_changes(schema, old, new, fixed)
            suits = waiting & ~rule.broken(new) & (is_certain or ~breaks_any(rules, new, old))
            new[:, sorted(fixed)] = old[:, sorted(fixed)]
            values[rows[suits]], waiting = new[suits], waiting & ~suits
            if not waiting.any():
                break


def _ends(schema: Schema) -> set[int]:
    """The times of all outcomes, and what is worked out from them."""
    times = [each.time for each in [schema.outcome, *endpoints_of(schema.outcome)]]
    return {*times, *schema.rules.following_from(times)}


def _changes(
    schema: Schema, rule: Rule, before: np.ndarray, broken: np.ndarray, settled: Set[int], later: Set[int]
) -> Iterator[tuple[int, np.ndarray, bool]]:
    """What to try, in order, and whether it is done whatever else it breaks."""
    outcome, gap, times = schema.outcome, np.full(len(broken), np.nan), _ends(schema)
    if (found := _last_moment(rule, broken, times, later, settled)) is not None:
        j, last = found
        yield j, gap if ends_as_missing(schema, before, j) else _rounded_down(schema, j, last), True
    mended = {rule.mended} if isinstance(rule, Region) and len(set(rule.columns) - settled) == 1 else set()
    free = [j for j in reversed(rule.columns) if j not in settled and j in {*later, *mended}]
    gaps = [(j, gap, False) for j in free if MISSING in schema.columns[j].other_states]
    # What has not happened by now is missing. What only an event brings takes a censored patient's value.
    yield from gaps * bool(times.intersection(rule.columns))
    donors = before[(outcome.cause_of(before) == 0) & ~rule.broken(before)]
    for turn in range(min(DONORS_A_ROW, len(donors))):
        yield from ((j, np.resize(np.roll(donors[:, j], -turn), len(broken)), False) for j in free)
    yield from gaps


def _last_moment(
    rule: Rule, values: np.ndarray, times: Set[int], later: Set[int], settled: Set[int]
) -> Change | None:
    """If the rule keeps a column within follow-up: that column, and its latest value in each row."""
    if isinstance(rule, Deadline) and rule.date not in settled:
        return rule.date, rule.latest(values)
    if isinstance(rule, Order) and rule.smaller not in settled and rule.larger in {*times, *later}:
        return rule.smaller, values[:, rule.larger]
    for bound in rule.conditions if isinstance(rule, Region) else ():
        if isinstance(bound, Bound) and bound.weights:
            weight = dict(zip(bound.columns, bound.weights, strict=True))
            side = np.sign(sum(weight[j] for j in times & weight.keys()))
            # The region lies where the time is short, and so the column opposite it is late.
            shortens = bound.relation in (("<", "<=", "!=") if side > 0 else (">", ">=", "!="))
            for j in [j for j in weight if shortens and weight[j] * side < 0 and j not in settled][:1]:
                last = values[:, j] - (bound.value_in(values) - bound.cut) / weight[j]
                return j, last - JUST_BEFORE * (bound.relation in ("<=", ">="))
    return None


def _rounded_down(schema: Schema, j: int, values: np.ndarray) -> np.ndarray:
    precision = schema.columns[j].precision
    nearest = precision.round(values)
    return np.where(
        nearest > values + 1e-9 * precision.step, precision.round(nearest - precision.step), nearest
    )


def ends_as_missing(schema: Schema, values: np.ndarray, j: int) -> bool:
    """Whether a time is missing until it happens, and not the end of follow-up. A stray tie is no coding."""
    column = schema.columns[j]
    if MISSING not in column.other_states or AT_CEILING not in column.other_states:
        return MISSING in column.other_states
    censored = schema.outcome.cause_of(values) == 0
    rows = values[censored] if censored.any() else values
    tied = column.states_of(rows[:, j], schema.ordering.bounds(rows, j)) == column.state(AT_CEILING)
    return bool(tied.sum() <= max(1, SMALLEST_HEAP * len(rows)))


def set_with_its_kin(schema: Schema, values: np.ndarray, rows: np.ndarray, j: int, value: float) -> None:
    """Set a column, and those that it leaves one choice, such as the cause of death of the living."""
    values[rows, j] = value
    for other, allowed in allowed_states(schema, j, value).items():
        column = schema.columns[other]
        if allowed == [column.state(MISSING)]:
            values[rows, other] = np.nan
        elif len(allowed) == 1 and allowed[0] < len(column.levels):
            values[rows, other] = column.levels[allowed[0]]


def allowed_states(schema: Schema, j: int, value: float) -> dict[int, list[int]]:
    """The states that the cohort has beside this level or gap, for each covariate that lacks some."""
    column, channel = schema.columns[j], schema.state_channel[j]
    if channel is None or not (np.isnan(value) or value in column.levels):
        return {}
    state = column.state(MISSING) if np.isnan(value) else column.levels.index(value)
    allowed = {}
    for other, own in enumerate(schema.state_channel):
        rules = [pair for pair in schema.exclusions if {fact.channel for fact in pair} == {own, channel}]
        if (
            own is None
            or other in (j, *schema.outcome.columns, *endpoint_columns(schema.outcome))
            or not (rules or own == channel)
        ):
            continue
        states = np.full((schema.columns[other].states, max(own, channel) + 1), state)
        states[:, own] = np.arange(len(states))
        allowed[other] = np.flatnonzero((states[:, channel] == state) & ~excluded(states, rules)).tolist()
    return allowed
