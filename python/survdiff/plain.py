"""Rebuild nested dataclasses from the JSON that `dataclasses.asdict` made of them."""

import dataclasses
import functools
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

_fields = functools.cache(get_type_hints)


def rebuild(kind: Any, plain: Any) -> Any:
    """The classes come from our own annotations, never from the file."""
    origin, parts = get_origin(kind), get_args(kind)
    if not isinstance(plain, list | dict):
        return plain
    if origin is UnionType:
        return rebuild(parts[0], plain)
    if origin is list:
        return [rebuild(parts[0], item) for item in plain]
    if origin is tuple:
        return tuple(map(rebuild, parts, plain))
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{name: rebuild(_fields(kind)[name], value) for name, value in dict(plain).items()})
    return plain
