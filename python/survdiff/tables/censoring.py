"""Administrative censoring of generated rows (section 4.4)."""

from typing import Any

import numpy as np

from survdiff.errors import DataError
from survdiff.tables.columns import MISSING
from survdiff.tables.exclusions import Fact
from survdiff.tables.scales import Precision
from survdiff.tables.schema import Schema


def read_horizon(schema: Schema, censor_at: Any) -> float:
    """`censor_at` in the matrix's units, rounded down where the time column holds integers."""
    codec = schema.frame.codecs[schema.outcome.time]
    horizon = float(codec.encode_values([censor_at])[0])
    horizon = Precision(0).floor(horizon) if codec.whole and np.isfinite(horizon) else horizon
    if not horizon > 0:
        raise DataError(
            f"censor_at must be a positive time in the units of {codec.name!r}, not {censor_at!r}."
        )
    return horizon


def censor(schema: Schema, values: np.ndarray, horizon: float) -> np.ndarray:
    """End follow-up at the horizon, in place. Returns whether each patient entered before it."""
    outcome = schema.outcome
    late = values[:, outcome.time] > horizon
    values[late, outcome.time] = horizon
    values[late, outcome.event] = outcome.censored[0]
    for smaller, larger in schema.ordering.pairs:
        if larger == outcome.time and smaller != outcome.entry:
            whole = schema.frame.codecs[smaller].whole
            values[:, smaller] = np.minimum(values[:, smaller], np.floor(horizon) if whole else horizon)
    for column in _absent_when_censored(schema):
        values[late, column] = np.nan
    return schema.ordering.holds(values)


def _absent_when_censored(schema: Schema) -> list[int]:
    """Columns such as a cause of death."""
    event, code = schema.outcome.event, schema.outcome.censored[0]
    channel, levels = schema.state_channel[event], schema.columns[event].levels
    if channel is None or code not in levels:
        return []
    censored = Fact(channel, levels.index(code), True)
    rules = {frozenset(pair) for pair in schema.exclusions}
    return [
        j
        for j, (column, own) in enumerate(zip(schema.columns, schema.state_channel, strict=True))
        if own is not None
        and MISSING in column.other_states
        and (
            frozenset([censored, Fact(own, column.state(MISSING), False)]) in rules
            or (own == channel and column.state(MISSING) == censored.state)
        )
    ]
