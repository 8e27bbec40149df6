"""Administrative censoring of generated rows (section 4.4)."""

from collections.abc import Mapping, Set, Sized
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from survdiff.cohort.endpoints import endpoint_columns, endpoints_of
from survdiff.cohort.outcome import Outcome
from survdiff.encoding.schema import Schema
from survdiff.errors import DataError, warn
from survdiff.rules.derivations import Formula
from survdiff.sampling.given import Given
from survdiff.sampling.giving_way import allowed_states, ends_as_missing, give_way, set_with_its_kin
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
    schema: Schema, drawn: np.ndarray, horizon: Horizon, fixed: Set[int], later: Set[int] = frozenset()
) -> tuple[np.ndarray, np.ndarray]:
    """The rows with all their follow-up ended at the horizon, and whether each is then possible.

    Only `fixed` values and a later entry refuse a row, since a refusal bends the curve.
    """
    outcome, values, rules = schema.outcome, drawn.copy("F"), schema.rules
    horizon, further = np.broadcast_to(horizon, len(drawn)), endpoint_columns(outcome)
    times, asked, fixed = [each.time for each in _outcomes(schema)], fixed, {*fixed, *further}
    for each in _outcomes(schema):
        cut = drawn[:, each.time] > horizon
        values[cut, each.time] = horizon[cut]
        set_with_its_kin(schema, values, cut, each.event, each.censored[0])
    for j, last in _last_values(schema, drawn, horizon).items():
        after = values[:, j] > horizon
        if last is None:
            set_with_its_kin(schema, values, after, j, np.nan)
        else:
            values[after, j] = last[after]
    _move_ends(schema, drawn, values, fixed)
    carry_changes(schema, drawn, values, fixed)
    # What happened after an end date that has now moved, has not happened.
    ends, late = rules.following_from(times), (drawn[:, times] > horizon[:, None]).any(axis=1)
    for j, end in schema.ordering.pairs:
        if end in ends and j not in {*ends, *outcome.columns, *further}:
            after = late & (values[:, j] > values[:, end])
            values[after, j] = np.nan if ends_as_missing(schema, drawn, j) else values[after, end]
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
        if len(donors) and j not in asked:
            values[rows, j] = drawn[np.resize(donors, len(rows)), j]
    carry_changes(schema, drawn, values, fixed)
    give_way(schema, drawn, values, asked, later)

    # A shorter study has courses that the cohort lacks, such as a relapse in a patient who is still alive.
    binding = [rule for rule in rules.derivations if isinstance(rule, Formula) or rule.target not in further]
    binding = [rule for rule in binding if rule.target in asked]
    possible = ~breaks_any(binding, values, drawn)
    for pair in schema.ordering.pairs:
        if pair[0] == outcome.entry or pair[0] in asked:
            possible &= ~schema.ordering.broken(values, pair) | schema.ordering.broken(drawn, pair)
    possible &= ~breaks_any([each for each in rules.deadlines if each.date in asked], values, drawn)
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
    for j, last in _last_values(schema, values, np.broadcast_to(horizon, len(values))[rows]).items():
        if last is not None and (capped := np.count_nonzero(cut[:, j] == last)):
            warn(
                f"censor_at capped column {codecs[j].name!r} in {capped} rows. If another column says what "
                "happened at that time, it was left as drawn: set it to censored in those rows, or name both "
                "in endpoints when you fit."
            )
    ends = schema.rules.following_from([outcome.time])
    for j, allowed in allowed_states(schema, outcome.event, outcome.censored[0]).items():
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


def _last_values(schema: Schema, values: np.ndarray, horizon: np.ndarray) -> dict[int, np.ndarray | None]:
    """For each column that comes before a time, its value if nothing has happened yet; None for a gap."""
    last, times = {}, [each.time for each in _outcomes(schema)]
    for j, larger in schema.ordering.pairs:
        if larger in times and j not in _outcome_columns(schema):
            capped = np.floor(horizon) if schema.frame.codecs[j].whole else horizon
            last[j] = None if ends_as_missing(schema, values, j) else capped
    return last


def _move_ends(schema: Schema, drawn: np.ndarray, values: np.ndarray, fixed: Set[int]) -> None:
    """Where an endpoint's time is worked out, as an end date less a start, the end gives way, in place."""
    for rule in schema.rules.derivations:
        if isinstance(rule, Formula) and rule.target in endpoint_columns(schema.outcome):
            rising = [j for j, weight in zip(rule.sources, rule.weights, strict=True) if weight > 0]
            for j in [j for j in rising if j not in fixed and j not in schema.outcome.columns][:1]:
                moved = rule.broken(values) & ~rule.broken(drawn)
                schema.overwrite(values, j, rule.solve(values, j), moved)
