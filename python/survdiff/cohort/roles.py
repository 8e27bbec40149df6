"""Which column plays which part."""

import difflib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survdiff.errors import DataError
from survdiff.wording import listing, literal


class Endpoint(NamedTuple):
    """A further time to an event."""

    time: Hashable
    event: Hashable
    censored: Any = None
    merge_causes: bool = False


class Declared(NamedTuple):
    """A rule in `require`."""

    text: str  # in the user's language
    code: str  # in Python's syntax


@dataclass(frozen=True)
class Roles:
    """The arguments of `fit`, by column name."""

    time: Hashable
    event: Hashable
    censored: Any = None
    entry: Hashable | None = None
    ids: Any = ()
    order: Any = ()
    merge_causes: bool = False  # the user's model counts every cause as one event
    implied_terms: bool = False  # R has written out the `.` of the user's formula
    rules: bool = True  # find the cohort's rules, and keep them
    endpoints: Any = ()
    patient: Hashable | None = None  # with it, the table has several rows a patient
    visit: Hashable | None = None
    require: Any = ()
    cluster: Hashable | None = None  # the patients' centre, family or pair
    weights: Hashable | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.rules, bool | np.bool_):
            raise TypeError(
                f"rules must be {literal(True)} or {literal(False)}, not {literal(self.rules)}. Rules are "
                "found in the table. Declare your own in require."
            )
        object.__setattr__(self, "ids", as_list(self.ids))
        object.__setattr__(self, "order", _order_pairs(self.order))
        object.__setattr__(self, "endpoints", _endpoints(self.endpoints))
        object.__setattr__(self, "require", _declared(self.require))
        if self.cluster == self.patient:
            object.__setattr__(self, "cluster", None)
        object.__setattr__(self, "ids", [name for name in self.ids if name != self.cluster])
        if self.censored is not None:
            object.__setattr__(self, "censored", as_list(self.censored))

    @property
    def outcome(self) -> list[Hashable]:
        return [self.time, self.event, *([] if self.entry is None else [self.entry])]

    @property
    def identifiers(self) -> list[Hashable]:
        groups = [name for name in (self.patient, self.cluster) if name is not None]
        return list(dict.fromkeys([*groups, *self.ids]))

    @property
    def of_endpoints(self) -> list["Roles"]:
        """These roles, with each endpoint in turn as the outcome."""
        return [replace(self, **endpoint._asdict(), endpoints=()) for endpoint in self.endpoints]

    def check(self, names: Sequence[Hashable]) -> None:
        if self.patient is not None and self.cluster is not None:
            raise DataError(
                f"Column {self.cluster!r} is named in cluster, but clusters need one row a patient. Keep it "
                "as a covariate, or keep each patient's baseline and outcome in one row."
            )
        ordered = [name for pair in self.order for name in pair]
        arguments = {"time": [self.time], "event": [self.event], "entry": self.outcome[2:]}
        for argument in ("patient", "visit", "weights", "cluster"):
            arguments[argument] = [] if (name := getattr(self, argument)) is None else [name]
        for argument, wanted in (arguments | {"ids": self.ids, "order": ordered}).items():
            for name in wanted:
                require_column(name, names, argument)
        if self.visit is not None and self.patient is None:
            raise DataError(
                f"Column {self.visit!r} is named in visit, but nothing says whose visits they are. "
                "Name the identifier in patient."
            )
        parts = [*self.outcome, *arguments["visit"], *arguments["weights"], *self.identifiers]
        for name in parts:
            if parts.count(name) > 1 or (name in ordered and name in [self.event, *self.identifiers]):
                raise DataError(
                    f"Column {name!r} is named in more than one of time, event, entry, ids, order, patient, "
                    "visit, weights and cluster. Give each part a column of its own."
                )
        for endpoint in self.endpoints:
            for name in (endpoint.time, endpoint.event):
                require_column(name, names, "endpoints")
                if name in parts or (name == endpoint.event and name in ordered):
                    raise DataError(
                        f"Column {name!r}, named in endpoints, has another part too. List only further "
                        "endpoints there, each with a time and a status column of its own."
                    )
                parts.append(name)


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if pd.api.types.is_list_like(value) else [value]


def require_column(name: Any, names: Sequence[Hashable], argument: str) -> None:
    if not pd.api.types.is_hashable(name):
        raise DataError(f"{argument} takes the name of a column, not a {type(name).__name__}.")
    if name in names:
        return
    spelled = {str(known).strip().casefold(): known for known in names}
    near = [spelled[match] for match in difflib.get_close_matches(str(name).casefold(), spelled)]
    if len(names) == 1 or sum(str(known).startswith("Unnamed: ") for known in names) > len(names) / 2:
        remedy = "Was the file read with the wrong separator, or with a title row as its header?"
    else:
        remedy = f"Did you mean {listing(near)}?" if near else "Use one of these names."
    raise DataError(
        f"Column {name!r}, named in {argument}, is not in the table. "
        f"Its columns are {listing(names, 30)}. {remedy}"
    )


def _endpoints(endpoints: Any) -> list[Endpoint]:
    found = []
    for each in as_list(endpoints):
        if isinstance(each, Mapping) and {"time", "event"} <= each.keys() <= set(Endpoint._fields):
            found.append(Endpoint(**each))
        elif isinstance(each, Endpoint) or (isinstance(each, list | tuple) and len(each) in (2, 3)):
            found.append(Endpoint(*each))
        else:
            raise DataError(
                "endpoints takes a list of pairs of a time and a status, as in [('rtime', 'recur')], with "
                f"the censored values as an optional third item, not {endpoints!r}."
            )
    return found


def _declared(require: Any) -> list[Declared]:
    rules = as_list(require)
    if isinstance(require, Mapping) or not all(isinstance(each, str | Declared) for each in rules):
        raise DataError("require takes rules as text, as in ['hdl + ldl <= total']. Put each in quotes.")
    return list(
        dict.fromkeys(Declared(each.strip(), each) if isinstance(each, str) else each for each in rules)
    )


def _order_pairs(order: Iterable[Any] | None) -> list[tuple[Hashable, Hashable]]:
    pairs = [as_list(pair) for pair in as_list(order)]
    if any(len(pair) != 2 for pair in pairs):
        raise DataError(f"order takes a list of pairs, as in [('relapse', 'death')], not {order!r}.")
    return [(first, second) for first, second in pairs]
