"""Administrative censoring of generated rows (section 4.4)."""

from collections.abc import Mapping, Set, Sized
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from survdiff.cohort.endpoints import endpoint_columns, endpoints_of
from survdiff.cohort.outcome import Outcome
from survdiff.encoding.column import AT_CEILING, MISSING
from survdiff.encoding.schema import Schema
from survdiff.errors import DataError, warn
from survdiff.rules.derivations import Formula
from survdiff.rules.exclusions import excluded
from survdiff.sampling.given import Given
from survdiff.sampling.keeping import breaks_any, carry_changes
from survdiff.wording import literal

Horizon = float | np.ndarray  # one time, or one for each row
WHOLE_DECIMALS = 9  # so that a time just short of a whole number by rounding error counts as that number


def rows_for(censor_at: Any, otherwise: int) -> int:
    return len(censor_at) if isinstance(censor_at, Sized) and is_list_like(censor_at) else otherwise


def read_horizon(given: Given, censor_at: Any) -> Horizon:
    """`censor_at` in the matrix's units, rounded down where a time column holds integers."""
    schema, many = given.schema, is_list_like(censor_at)
    times, codecs = [each.time for each in _outcomes(schema)], schema.frame.codecs
    if many and (isinstance(censor_at, Set | Mapping) or np.shape(censor_at) != (given.rows,)):
        raise DataError(
            f"censor_at must be one time, or one for each of the {given.rows} rows, in their order."
        )
    asked = pd.Series(censor_at if many else [censor_at])
    horizon = np.array(
        codecs[times[0]].encode(asked) if many else codecs[times[0]].encode_values([censor_at])
    )
    if any(codecs[j].whole for j in times):
        horizon = np.floor(horizon.round(WHOLE_DECIMALS))
    if not (horizon > 0).all():
        raise DataError(
            f"censor_at must be a positive time in the units of {codecs[times[0]].name!r}, not "
            f"{literal(asked.iloc[np.argmin(horizon > 0)])}."
        )
    for j in set(times) & given.columns:
        if late := np.count_nonzero((given.exact | given.matched)[j] > horizon):
            raise DataError(
                f"Column {codecs[j].name!r} is given as later than censor_at in {late} rows. Drop one of "
                "the two."
            )
    return horizon if many else float(horizon[0])


def censored(
    schema: Schema, drawn: np.ndarray, horizon: Horizon, fixed: Set[int]
) -> tuple[np.ndarray, np.ndarray]:
    """The rows with all their follow-up ended at the horizon, and whether each is then possible."""
    outcome, values, rules = schema.outcome, drawn.copy("F"), schema.rules
    horizon, further = np.broadcast_to(horizon, len(drawn)), endpoint_columns(outcome)
    times, fixed = [each.time for each in _outcomes(schema)], {*fixed, *further}
    for each in _outcomes(schema):
        cut = drawn[:, each.time] > horizon
        values[cut, each.time] = horizon[cut]
        _overwrite(schema, values, cut, each.event, each.censored[0])
    for j, last in _last_values(schema, horizon).items():
        after = values[:, j] > horizon
        if last is None:
            _overwrite(schema, values, after, j, np.nan)
        else:
            values[after, j] = last[after]
    _move_ends(schema, drawn, values, fixed)
    carry_changes(schema, drawn, values, fixed)
    # What happened after an end date that has now moved, has not happened.
    ends, late = rules.following_from(times), (drawn[:, times] > horizon[:, None]).any(axis=1)
    for j, end in schema.ordering.pairs:
        if end in ends and j not in {*ends, *outcome.columns, *further}:
            after = late & (values[:, j] > values[:, end])
            values[after, j] = np.nan if _ends_as_missing(schema, j) else values[after, end]
    # A censored patient's value stands in for one that only patients with an event have.
    combinations = [
        rule
        for rule in rules.combinations
        if rule.columns[0] == outcome.event and {outcome.time, *further}.isdisjoint(rule.columns)
    ]
    donors = np.flatnonzero(
        (drawn[:, outcome.event] == outcome.censored[0]) & ~breaks_any(combinations, drawn)
    )
    for rule in combinations:
        rows, j = np.flatnonzero(rule.broken(values) & ~rule.broken(drawn)), rule.columns[-1]
        if len(donors):
            values[rows, j] = drawn[np.resize(donors, len(rows)), j]
    carry_changes(schema, drawn, values, fixed)

    # A shorter study has courses that the cohort lacks, such as a relapse in a patient who is still alive.
    binding = [rule for rule in rules.derivations if isinstance(rule, Formula) or rule.target not in further]
    possible = ~breaks_any([*binding, *combinations], values, drawn)
    for pair in schema.ordering.pairs:
        possible &= ~schema.ordering.broken(values, pair) | schema.ordering.broken(drawn, pair)
    return values, possible


def warn_of_censoring(schema: Schema, values: np.ndarray, horizon: Horizon) -> None:
    """Of a horizon that nobody reaches, and of columns that may still tell of what happened after it."""
    outcome, codecs = schema.outcome, schema.frame.codecs
    longest, j = max((_longest(schema, values, each.time), each.time) for each in _outcomes(schema))
    time, earliest = schema.columns[j], np.min(horizon, initial=np.inf)
    if earliest > longest + time.precision.step and np.isfinite(earliest):
        show = codecs[j].show
        warn(
            f"censor_at is {'at least ' * np.ndim(horizon)}{show(earliest)}, but {codecs[j].name!r} ends at "
            f"about {show(time.precision.floor(longest))}. Follow-up is never extended, so nobody is "
            "censored by it. Check that censor_at is in that column's units."
        )
    rows = (values[:, outcome.time] == horizon) & (values[:, outcome.event] == outcome.censored[0])
    cut = values[rows]
    for j, last in _last_values(schema, np.broadcast_to(horizon, len(values))[rows]).items():
        if last is not None and (capped := np.count_nonzero(cut[:, j] == last)):
            warn(
                f"censor_at capped column {codecs[j].name!r} in {capped} rows. If another column says what "
                "happened at that time, it was left as drawn: set it to censored in those rows, or name both "
                "in endpoints when you fit."
            )
    ends = schema.rules.following_from([outcome.time])
    for j, allowed in _allowed_states(schema, outcome.event, outcome.censored[0]).items():
        states = schema.columns[j].states_of(cut[:, j], schema.ordering.bounds(cut, j))
        if j not in ends and (count := np.count_nonzero(~np.isin(states, allowed))):
            warn(
                f"After censor_at, column {codecs[j].name!r} has a value that no censored patient had, in "
                f"{count} rows. If it is recorded at the end of follow-up, reset it in those rows."
            )


def _outcomes(schema: Schema) -> list[Outcome]:
    return [schema.outcome, *endpoints_of(schema.outcome)]


def _outcome_columns(schema: Schema) -> list[int]:
    return schema.outcome.columns + endpoint_columns(schema.outcome)


def _longest(schema: Schema, values: np.ndarray, j: int) -> float:
    column = schema.columns[j]
    return float(max([column.tie_range[1], *column.levels, np.fmax.reduce(values[:, j], initial=0)]))


def _last_values(schema: Schema, horizon: np.ndarray) -> dict[int, np.ndarray | None]:
    """For each column that comes before a time, its value if nothing has happened yet; None for a gap."""
    last, times = {}, [each.time for each in _outcomes(schema)]
    for j, larger in schema.ordering.pairs:
        if larger in times and j not in _outcome_columns(schema):
            capped = np.floor(horizon) if schema.frame.codecs[j].whole else horizon
            last[j] = None if _ends_as_missing(schema, j) else capped
    return last


def _move_ends(schema: Schema, drawn: np.ndarray, values: np.ndarray, fixed: Set[int]) -> None:
    """Where an endpoint's time is worked out, as an end date less a start, the end gives way, in place."""
    for rule in schema.rules.derivations:
        if isinstance(rule, Formula) and rule.target in endpoint_columns(schema.outcome):
            rising = [j for j, weight in zip(rule.sources, rule.weights, strict=True) if weight > 0]
            for j in [j for j in rising if j not in fixed and j not in schema.outcome.columns][:1]:
                moved = rule.broken(values) & ~rule.broken(drawn)
                schema.overwrite(values, j, rule.solve(values, j), moved)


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
        if own is None or other in (j, *_outcome_columns(schema)) or not (rules or own == channel):
            continue
        states = np.full((schema.columns[other].states, max(own, channel) + 1), state)
        states[:, own] = np.arange(len(states))
        allowed[other] = np.flatnonzero((states[:, channel] == state) & ~excluded(states, rules)).tolist()
    return allowed
