"""Code and values in messages, as the caller's own language writes them."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

_CALLER_IS_R = ContextVar("caller_is_r", default=False)


@contextmanager
def speaking_r() -> Iterator[None]:
    token = _CALLER_IS_R.set(True)
    try:
        yield
    finally:
        _CALLER_IS_R.reset(token)


def either(*, python: str, r: str) -> str:
    return r if _CALLER_IS_R.get() else python


def literal(value: object) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    if not _CALLER_IS_R.get():
        return repr(value)
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).upper()
        case list() | tuple():
            return f"c({', '.join(map(literal, value))})"
        case str() | int() | float():
            return repr(value)
    return json.dumps(value) if isinstance(value, dict) else str(value)


def listing(values: Iterable[object], most: int = 12) -> str:
    """Quote the first few values."""
    shown = [literal(value) for value in values]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def not_a_frame(value: object) -> str:
    """The end of a sentence about what should have been a table. Other libraries have DataFrames too."""
    kind = type(value)
    library = kind.__module__.partition(".")[0]
    found = kind.__name__ if library == "builtins" else f"{library} {kind.__name__}"
    remedy = "its to_pandas() method" if hasattr(value, "to_pandas") else "pandas.DataFrame()"
    return f"must be a pandas DataFrame, not a {found}. Convert it with {remedy}."


def argument(name: str, value: object) -> str:
    return either(python=f"{name}={literal(value)}", r=f"{name} = {literal(value)}")


def given_argument() -> str:
    return either(python="given", r="newdata")
