"""Administrative censoring of generated rows (section 4.4)."""

from collections.abc import Set
from typing import Any

import numpy as np

from survdiff.columns.precision import Precision
from survdiff.encoding.column import AT_CEILING, MISSING
from survdiff.encoding.schema import Schema
from survdiff.errors import DataError, warn
from survdiff.rules.exclusions import excluded
from survdiff.sampling.given import Given
from survdiff.sampling.keeping import breaks_any, carry_changes
from survdiff.wording import literal


def read_horizon(given: Given, censor_at: Any) -> float:
    """`censor_at` in the matrix's units, rounded down where the time column holds integers."""
    time = given.schema.outcome.time
    codec = given.schema.frame.codecs[time]
    horizon = float(codec.encode_values([censor_at])[0])
    horizon = Precision(0).floor(horizon) if codec.whole and np.isfinite(horizon) else horizon
    if not horizon > 0:
        raise DataError(
            f"censor_at must be a positive time in the units of {codec.name!r}, not {literal(censor_at)}."
        )
    if late := np.count_nonzero((given.exact | given.matched).get(time, np.empty(0)) > horizon):
        raise DataError(
            f"Column {codec.name!r} is given as later than censor_at in {late} rows. Drop one of the two."
        )
    return horizon


def censored(
    schema: Schema, drawn: np.ndarray, horizon: float, fixed: Set[int]
) -> tuple[np.ndarray, np.ndarray]:
    """The rows with their follow-up ended at the horizon, and whether each is then possible."""
    outcome, values, rules = schema.outcome, drawn.copy("F"), schema.rules
    late = values[:, outcome.time] > horizon
    values[late, outcome.time] = horizon
    _overwrite(schema, values, late, outcome.event, outcome.censored[0])
    for j, last in _last_values(schema, horizon).items():
        _overwrite(schema, values, values[:, j] > horizon, j, last)
    carry_changes(schema, drawn, values, fixed)
    # What happened after an end date that has now moved, has not happened.
    ends = rules.following_from([outcome.time])
    for j, end in schema.ordering.pairs:
        if end in ends and j not in ends and j not in outcome.columns:
            after = late & (values[:, j] > values[:, end])
            values[after, j] = np.nan if _ends_as_missing(schema, j) else values[after, end]
    # A censored patient's value stands in for one that only patients with an event have.
    combinations = [
        rule
        for rule in rules.combinations
        if rule.columns[0] == outcome.event and outcome.time not in rule.columns
    ]
    donors = np.flatnonzero(
        (drawn[:, outcome.event] == outcome.censored[0]) & ~breaks_any(combinations, drawn)
    )
    for rule in combinations:
        rows, j = np.flatnonzero(rule.broken(values) & ~rule.broken(drawn)), rule.columns[-1]
        if len(donors):
            values[rows, j] = drawn[np.resize(donors, len(rows)), j]
    carry_changes(schema, drawn, values, fixed)

    possible = ~breaks_any([*rules.derivations, *combinations], values, drawn)
    for pair in schema.ordering.pairs:
        possible &= ~schema.ordering.broken(values, pair) | schema.ordering.broken(drawn, pair)
    return values, possible


def warn_of_censoring(schema: Schema, values: np.ndarray, horizon: float) -> None:
    """Of a horizon that nobody reaches, and of columns that may still tell of what happened after it."""
    outcome, codecs = schema.outcome, schema.frame.codecs
    time = schema.columns[outcome.time]
    longest = max([time.tie_range[1], *time.levels, values[:, outcome.time].max(initial=0)])
    if horizon > longest + time.precision.step and np.isfinite(horizon):
        show = codecs[outcome.time].show
        warn(
            f"censor_at is {show(horizon)}, but {codecs[outcome.time].name!r} ends at about "
            f"{show(time.precision.floor(longest))}. Follow-up is never extended, so nobody is censored "
            "by it. Check that censor_at is in that column's units."
        )
    cut = values[(values[:, outcome.time] == horizon) & (values[:, outcome.event] == outcome.censored[0])]
    for j, last in _last_values(schema, horizon).items():
        if capped := np.count_nonzero(cut[:, j] == last):
            warn(
                f"censor_at capped column {codecs[j].name!r} in {capped} rows. If another column says what "
                "happened at that time, it was left as drawn: set it to censored in those rows."
            )
    ends = schema.rules.following_from([outcome.time])
    for j, allowed in _allowed_states(schema, outcome.event, outcome.censored[0]).items():
        states = schema.columns[j].states_of(cut[:, j], schema.ordering.bounds(cut, j))
        if j not in ends and (count := np.count_nonzero(~np.isin(states, allowed))):
            warn(
                f"After censor_at, column {codecs[j].name!r} has a value that no censored patient had, in "
                f"{count} rows. If it is recorded at the end of follow-up, reset it in those rows."
            )


def _last_values(schema: Schema, horizon: float) -> dict[int, float]:
    """For each column that comes before the time, how it says that nothing has happened by the horizon."""
    last = {}
    for j, larger in schema.ordering.pairs:
        if larger == schema.outcome.time and j != schema.outcome.entry:
            capped = float(np.floor(horizon)) if schema.frame.codecs[j].whole else horizon
            last[j] = np.nan if _ends_as_missing(schema, j) else capped
    return last


def _ends_as_missing(schema: Schema, j: int) -> bool:
    states = schema.columns[j].other_states
    return MISSING in states and AT_CEILING not in states


def _overwrite(schema: Schema, values: np.ndarray, rows: np.ndarray, j: int, value: float) -> None:
    """Set a column, and those that it leaves one choice, such as the cause of death of the living."""
    values[rows, j] = value
    for other, allowed in _allowed_states(schema, j, value).items():
        column = schema.columns[other]
        if allowed == [column.state(MISSING)]:
            values[rows, other] = np.nan
        elif len(allowed) == 1 and allowed[0] < len(column.levels):
            values[rows, other] = column.levels[allowed[0]]


def _allowed_states(schema: Schema, j: int, value: float) -> dict[int, list[int]]:
    """The states that the cohort has beside this level or gap, for each covariate that lacks some."""
    column, channel = schema.columns[j], schema.state_channel[j]
    if channel is None or not (np.isnan(value) or value in column.levels):
        return {}
    state = column.state(MISSING) if np.isnan(value) else column.levels.index(value)
    allowed = {}
    for other, own in enumerate(schema.state_channel):
        rules = [pair for pair in schema.exclusions if {fact.channel for fact in pair} == {own, channel}]
        if own is None or other in (j, *schema.outcome.columns) or not (rules or own == channel):
            continue
        states = np.full((schema.columns[other].states, max(own, channel) + 1), state)
        states[:, own] = np.arange(len(states))
        allowed[other] = np.flatnonzero((states[:, channel] == state) & ~excluded(states, rules)).tolist()
    return allowed
