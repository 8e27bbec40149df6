"""Warn of a status that seems to be read backwards, and suggest only readings that do not."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import hypergeom

from survdiff.cohort.status_words import Meaning, is_doubtful_name, meanings
from survdiff.errors import warn
from survdiff.limits import SMALLEST_GROUP
from survdiff.wording import either, listing, literal

CHANCE = 0.001  # small, since a false warning would make users doubt a sound status
LONGEST_SHARE = 0.25  # of patients: few enough to be mostly censored, and enough to test
PILE_OVER_NEIGHBOUR = 3  # patients at the last time over those at the one before; a grid alone gives about 1


@dataclass(frozen=True)
class Status:
    """A status column as its user knows it. Readings of it are lists of positions in `values`."""

    name: Hashable
    values: list[Any]
    labels: list[Any]  # the values themselves, or the value labels of a file from SPSS, Stata or SAS

    @cached_property
    def meanings(self) -> list[Meaning | None]:
        return meanings(self.name, self.labels)

    def others(self, chosen: list[int]) -> list[int]:
        return [k for k in range(len(self.values)) if k not in chosen]

    def likely_censored(self) -> list[int]:
        """Empty where any suggestion would be a guess."""
        events = [k for k, meaning in enumerate(self.meanings) if meaning is Meaning.EVENT]
        found = [k for k, meaning in enumerate(self.meanings) if meaning in (Meaning.CENSORED, Meaning.LEFT)]
        if not found and events:
            found = self.others(events) if len(self.others(events)) == 1 else []
        elif not found and not is_doubtful_name(self.name):
            found = [k for k, label in enumerate(self.labels) if str(label) == "0"]
        return found if self.others(found) else []

    def likely_event(self) -> int:
        causes = self.others(self.likely_censored())
        return max(causes, key=lambda k: (self.meanings[k] is Meaning.EVENT, k))

    def looks_reversed(self, censored: list[int]) -> bool:
        """To censor a competing event beside the living is a cause-specific analysis, and no reversal."""
        of_censored, of_events = (
            {self.meanings[k] for k in part} for part in (censored, self.others(censored))
        )
        return (
            Meaning.CENSORED in of_events
            or (Meaning.LEFT in of_events and len(of_events) > 1)
            or of_censored == {Meaning.EVENT}
        )

    def shown(self, chosen: list[int]) -> str:
        pairs = [(self.values[k], self.labels[k]) for k in chosen]
        return ", ".join(
            literal(value) + f" ({label})" * (str(value) != str(label)) for value, label in pairs
        )


def warn_if_reversed(status: Status, censored: list[int]) -> None:
    if status.looks_reversed(censored):
        likely = status.likely_censored()
        _warn(status, censored, "Its name or its labels suggest otherwise", likely * (likely != censored))


def warn_if_events_end_follow_up(
    status: Status, censored: list[int], time: np.ndarray, is_event: np.ndarray
) -> None:
    """Where no word tells, the times may: those who are followed longest are censored, as a rule."""
    if any(status.meanings) or len(status.values) != 2 or len(censored) != 1:
        return
    counts = np.unique(time, return_counts=True)[1]
    last = time == time.max()
    piled = counts[-1] >= max(SMALLEST_GROUP, PILE_OVER_NEIGHBOUR * counts[-2:][0]) and is_event[last].all()
    if piled and _beyond_chance(is_event, last):
        reason = "But all who reach the last time then have the event, as if the study ended there"
    elif is_doubtful_name(status.name) and _beyond_chance(
        is_event, time > np.quantile(time, 1 - LONGEST_SHARE)
    ):
        reason = "But it is named for censoring, and the events gather among those who were followed longest"
    else:
        return
    _warn(status, censored, reason, status.others(censored))


def _beyond_chance(is_event: np.ndarray, group: np.ndarray) -> bool:
    return bool(hypergeom.sf(is_event[group].sum() - 1, len(group), is_event.sum(), group.sum()) < CHANCE)


def _warn(status: Status, censored: list[int], reason: str, instead: list[int]) -> None:
    events = status.others(censored)
    reading = f"{status.shown(events)} as {'the event' if len(events) == 1 else 'events'}"
    remedy = either(
        python="name the values that mean censored in censored",
        r="name the event in Surv() with ==, or make the censored value a factor's first level",
    )
    if instead:
        remedy = either(
            python=f"pass {_argument(status, instead)}", r=f"write {_in_r(status, instead)} in Surv()"
        )
    warn(
        f"Column {status.name!r} is read with {status.shown(censored) or 'nobody'} as censored, and "
        f"{reading}. {reason}. If the reading is wrong, {remedy}."
    )


def suggestion(status: Status) -> str:
    """How to say, in Python, which values mean censored."""
    if not (censored := status.likely_censored()):
        return "Name those that do in censored. Each other value is then a cause of an event."
    if len(causes := status.others(censored)) == 1:
        return f"If {status.shown(causes)} is the event, pass {_argument(status, censored)}."
    event = [status.likely_event()]
    return (
        f"For one event, such as {status.shown(event)}, list all the others: "
        f"{_argument(status, status.others(event))}. For competing risks, give only what means censored: "
        f"{_argument(status, censored)}."
    )


def _argument(status: Status, censored: list[int]) -> str:
    listed = listing((status.values[k] for k in censored), len(censored))
    return f"censored={listed}" if len(censored) == 1 else f"censored=[{listed}]"


def _in_r(status: Status, censored: list[int]) -> str:
    name = status.name if re.fullmatch(r"[^\W\d_][\w.]*", str(status.name)) else f"`{status.name}`"
    events = [status.values[k] for k in status.others(censored)]
    return f"{name} == {literal(events[0])}" if len(events) == 1 else f"{name} %in% {literal(events)}"
