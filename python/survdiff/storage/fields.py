"""The types of a saved record's fields. Each writes a value as JSON, and checks it on the way back."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

TAG = "record"


class InvalidFieldError(ValueError):
    def __init__(self, place: str, wanted: str) -> None:
        super().__init__(f"{place} must be {wanted}")


class Field(Protocol):
    def write(self, value: Any) -> Any: ...

    def read(self, stored: Any, place: str) -> Any: ...


@dataclass(frozen=True)
class Scalar:
    """A value that is stored as it is."""

    wanted: str
    accepts: Callable[[Any], bool]
    options: tuple[str | int, ...] = ()

    def write(self, value: Any) -> Any:
        return value

    def read(self, stored: Any, place: str) -> Any:
        if not self.accepts(stored):
            raise InvalidFieldError(place, self.wanted)
        return stored


def whole(least: int, most: int) -> Scalar:
    return Scalar(f"a whole number from {least} to {most}", lambda x: type(x) is int and least <= x <= most)


def number(least: float = -math.inf, most: float = math.inf) -> Scalar:
    def accepts(stored: Any) -> bool:
        return type(stored) in (int, float) and math.isfinite(stored) and least <= stored <= most

    return Scalar(f"a finite number from {least} to {most}", accepts)


def choice(*options: str | int) -> Scalar:
    wanted = f"one of {', '.join(map(str, options))}"
    return Scalar(wanted, lambda stored: type(stored) in (str, int) and stored in options, options)


NUMBER = number()
SHARE = number(0, 1)
TEXT = Scalar("text", lambda stored: type(stored) is str)
FLAG = Scalar("true or false", lambda stored: type(stored) is bool)
MAPPING = Scalar("an object", lambda stored: type(stored) is dict)


@dataclass(frozen=True)
class Maybe:
    present: Field

    def write(self, value: Any) -> Any:
        return None if value is None else self.present.write(value)

    def read(self, stored: Any, place: str) -> Any:
        return None if stored is None else self.present.read(stored, place)


@dataclass(frozen=True)
class Many:
    each: Field
    length: int | None = None
    container: type = list
    may_be_empty: bool = True

    def write(self, value: Any) -> Any:
        return [self.each.write(item) for item in value]

    def read(self, stored: Any, place: str) -> Any:
        if type(stored) is not list or self.length not in (None, len(stored)):
            raise InvalidFieldError(place, "a list" if self.length is None else f"a list of {self.length}")
        if not (stored or self.may_be_empty):
            raise InvalidFieldError(place, "a list that is not empty")
        return self.container(self.each.read(item, place) for item in stored)


class Record:
    """A tag and a closed list of keys. The keys are the format: to rename an attribute, use `attributes`."""

    def __init__(
        self, tag: str, kind: type, attributes: dict[str, str] | None = None, /, **fields: Field
    ) -> None:
        self.tag, self.kind, self.fields = tag, kind, fields
        self.attributes = {key: key for key in fields} | (attributes or {})

    def write(self, value: Any) -> Any:
        written = {
            key: field.write(getattr(value, self.attributes[key])) for key, field in self.fields.items()
        }
        return {TAG: self.tag} | written

    def read(self, stored: Any, place: str) -> Any:
        if type(stored) is not dict or stored.get(TAG) != self.tag:
            raise InvalidFieldError(place, f"a record of the kind {self.tag}")
        if odd := sorted(stored.keys() ^ {TAG, *self.fields}):
            raise InvalidFieldError(f"{place}.{odd[0]}", "present" if odd[0] in self.fields else "absent")
        found = {key: field.read(stored[key], f"{place}.{key}") for key, field in self.fields.items()}
        return self.kind(**{self.attributes[key]: value for key, value in found.items()})


class Either:
    """One of several records, told apart by their tags."""

    def __init__(self, *records: Record) -> None:
        self.records = records

    def write(self, value: Any) -> Any:
        (record,) = (record for record in self.records if type(value) is record.kind)
        return record.write(value)

    def read(self, stored: Any, place: str) -> Any:
        for record in self.records:
            if type(stored) is dict and stored.get(TAG) == record.tag:
                return record.read(stored, place)
        raise InvalidFieldError(
            place, f"a record of the kind {' or '.join(each.tag for each in self.records)}"
        )
