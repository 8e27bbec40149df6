"""Labels and column names as JSON, from a closed list of types."""

import datetime as dt
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd


def to_json(value: Any) -> Any:
    """Raises `TypeError` for a value that a saved model could not hold."""
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if value is pd.NA or value is pd.NaT:
        return {"missing": str(value)}
    match value:
        case float() if not np.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case tuple():
            return {"tuple": [to_json(part) for part in value]}
        case pd.Interval():
            return {"interval": [to_json(value.left), to_json(value.right), value.closed]}
        case pd.Period():
            return {"period": [str(value), value.freqstr]}
        case dt.datetime():
            return {"timestamp": value.isoformat()}
        case dt.date():
            return {"date": value.isoformat()}
        case dt.timedelta():
            return {"timedelta": pd.Timedelta(value).isoformat()}
        case Decimal():
            return {"decimal": str(value)}
    raise TypeError(type(value).__name__)


_READERS: dict[str, Any] = {
    "missing": {"<NA>": pd.NA, "NaT": pd.NaT}.get,
    "float": float,
    "tuple": lambda parts: tuple(from_json(part) for part in parts),
    "interval": lambda parts: pd.Interval(from_json(parts[0]), from_json(parts[1]), parts[2]),
    "period": lambda parts: pd.Period(*parts),
    "timestamp": pd.Timestamp,
    "date": dt.date.fromisoformat,
    "timedelta": pd.Timedelta,
    "decimal": Decimal,
}


def from_json(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    ((tag, content),) = stored.items()
    return _READERS[tag](content)
