"""How to read the time, status and entry columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from survdiff.cohort.reversal import Status, suggestion, warn_if_events_end_follow_up, warn_if_reversed
from survdiff.cohort.roles import Roles
from survdiff.columns.codecs import Codec
from survdiff.errors import DataError, warn
from survdiff.limits import SMALLEST_GROUP
from survdiff.runtime.tensors import Array, among, takes_arrays
from survdiff.survival.follow_up import FollowUp, merge_near_ties
from survdiff.wording import either, listing, literal

MOST_CAUSES = 20  # a column with more values is a measurement, named as the status by mistake


@dataclass(frozen=True)
class Outcome:
    """Positions in the matrix of values, and the status codes as they stand there."""

    time: int
    event: int
    entry: int | None
    censored: list[float]
    causes: list[list[float]]  # the codes of each cause

    @property
    def columns(self) -> list[int]:
        return [self.time, self.event, *([] if self.entry is None else [self.entry])]

    @takes_arrays
    def cause_of(self, values: Tensor) -> Array:
        """0 for censored, then 1, 2, ... for the causes."""
        cause = torch.zeros(len(values), dtype=torch.long, device=values.device)
        for number, codes in enumerate(self.causes, start=1):
            cause.add_(among(values[:, self.event], codes), alpha=number)
        return cause

    def entry_of(self, values: Array) -> Array:
        return None if self.entry is None else values[:, self.entry]

    def follow_up(self, values: Array) -> FollowUp:
        return FollowUp(values[:, self.time], self.cause_of(values), self.entry_of(values))

    def reasons(self, values: np.ndarray) -> list[float]:
        """Codes that share a cause, or censoring, with a commoner one, and have enough patients."""
        found = []
        for codes in (self.censored, *self.causes):
            counts = (values[:, self.event, None] == codes).sum(0)
            found += [
                codes[k] for k in np.argsort(-counts, kind="stable")[1:] if counts[k] >= 2 * SMALLEST_GROUP
            ]
        return found

    def study_end(self, values: np.ndarray) -> float | None:
        """The last time, if several patients reach it and all of them are censored."""
        time = values[:, self.time]
        last = time == time.max()
        closed = last.sum() >= SMALLEST_GROUP and not self.cause_of(values[last]).any()
        return float(time.max()) if closed else None


def learn_outcome(values: np.ndarray, codecs: list[Codec], roles: Roles) -> Outcome:
    names = [codec.name for codec in codecs]
    time, event = names.index(roles.time), names.index(roles.event)
    entry = None if roles.entry is None else names.index(roles.entry)
    seen = np.unique(values[:, event]).tolist()
    censored = censored_codes(codecs[event], seen, roles.censored)
    causes = event_codes(codecs[event], seen, censored, roles.merge_causes)
    if len(causes) > 1 and not set(censored) & set(seen):
        absent, present = (listing(map(codecs[event].show, codes)) for codes in (censored, seen))
        warn(
            f"Column {roles.event!r} never has its censored value {absent}, so each of {present} is read as "
            f"a cause of an event. If one of them means censored, {_say_which()}"
        )
    outcome = Outcome(time, event, entry, censored, causes)
    status, is_event = _status(codecs[event], seen), outcome.cause_of(values) > 0
    warn_if_events_end_follow_up(status, _positions(seen, censored), values[:, time], is_event)
    return outcome


def censored_codes(status: Codec, seen: list[float], censored: list[Any] | None) -> list[float]:
    shown = [status.show(code) for code in seen]
    if status.kind not in ("number", "label") or len(seen) > MOST_CAUSES:
        raise DataError(
            f"Column {status.name!r} is the status, but has {len(seen)} values, like {listing(shown, 3)}. "
            "Name the column that says whether the event happened; are time and event swapped?"
        )
    if censored is not None:
        return _stated_codes(status, seen, censored)
    if status.categorical and str(status.labels[0]).strip():
        return [0.0]
    if status.kind == "label" and all(isinstance(label, bool) for label in status.labels):
        return status.encode_values([False]).tolist()
    if status.kind == "number" and len(seen) <= 2:
        if 0 in seen or seen == [1]:
            return [0.0]
        if set(seen) <= {1, 2}:
            return [1.0]
    remedy = either(python=suggestion(_status(status, seen)), r="Name the event in Surv() with ==.")
    raise DataError(
        f"Column {status.name!r} has the status values {listing(shown)}, and it is not clear which mean "
        f"censored. {remedy}"
    )


def _say_which() -> str:
    return either(python="name it in censored.", r="make it the factor's first level.")


def _status(codec: Codec, codes: list[float]) -> Status:
    shown = [codec.show(code) for code in codes]
    # Among levels, a 1 that comes before a 0 was seldom put there on purpose.
    return Status(codec.name, shown, list(map(str, shown)) if codec.categorical else shown)


def _positions(codes: list[float], chosen: list[float]) -> list[int]:
    return [k for k, code in enumerate(codes) if code in chosen]


def event_codes(status: Codec, seen: list[float], censored: list[float], merge: bool) -> list[list[float]]:
    """The codes of each cause, with a warning if the reading looks reversed."""
    events = [code for code in seen if code not in censored]
    if not events:
        raise DataError(
            f"Column {status.name!r} has no events: every value is {listing(map(status.show, seen))}, "
            "which is read as censored. Check the coding, and "
            + either(
                python="say with censored which values mean that.", r="name the event in Surv() with ==."
            )
        )
    warn_if_reversed(_status(status, seen), _positions(seen, censored))
    return [events] if merge else [[code] for code in events]


def _stated_codes(status: Codec, seen: list[float], censored: list[Any]) -> list[float]:
    codes = status.encode_values(censored).tolist()
    # A value that never occurs is a slip, unless it is plain that nobody was censored.
    absent = len(seen) > 1 and codes != [0] and not status.categorical and not set(codes) & set(seen)
    if not codes or np.isnan(codes).any() or absent:
        raise DataError(
            f"Column {status.name!r} never has the value {listing(censored)} "
            f"{either(python='given in censored', r='that Surv() reads as censored')}. "
            f"Choose among {listing(map(status.show, seen))}."
        )
    return codes


def check_times(codec: Codec, times: np.ndarray) -> None:
    if codec.kind not in ("number", "duration"):
        raise DataError(
            f"Column {codec.name!r} must hold lengths of follow-up, but holds {codec.kind}s such as "
            f"{literal(codec.show(times[0]))}. Convert text to numbers, or subtract the start date from a "
            "date."
        )
    if (times < 0).any():
        raise DataError(
            f"Column {codec.name!r} has {(times < 0).sum()} negative times, such as "
            f"{literal(codec.show(times.min()))}. Correct them, or make them missing to leave those "
            "patients out."
        )


def check_entry(entry: Codec, time: Codec, starts: np.ndarray, stops: np.ndarray) -> None:
    if entry.kind != time.kind:
        raise DataError(f"Columns {entry.name!r} and {time.name!r} must be on one time scale. Convert one.")
    stops, starts = merge_near_ties(stops, starts)
    if (starts >= stops).any():
        raise DataError(
            f"Column {entry.name!r} is not before {time.name!r} in {(starts >= stops).sum()} rows, so those "
            "patients are never at risk. Correct the times, or leave the rows out."
        )


def check_unchained(entry: Codec, starts: np.ndarray, stops: np.ndarray) -> None:
    """In counting-process data, a late start continues the row above. Chance is read from two rows above."""
    stops, starts = merge_near_ties(stops, starts)
    chained, by_chance = (int((starts[lag:] == stops[:-lag]).sum()) for lag in (1, 2))
    if chained >= max(SMALLEST_GROUP, 3 * by_chance, (starts > starts.min()).sum() / 2):
        raise DataError(
            f"Column {entry.name!r} starts where the row above ends in {chained} rows, so the table has "
            "several rows a patient. Name the identifier in patient."
        )
