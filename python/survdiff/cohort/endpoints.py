"""Further times to an event, beside the outcome."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from survdiff.cohort.outcome import Outcome, check_entry, check_times, learn_outcome
from survdiff.cohort.roles import Roles
from survdiff.columns.codecs import Codec
from survdiff.errors import DataError, warn
from survdiff.limits import SMALLEST_GROUP
from survdiff.wording import either

SEARCHED_ROWS = 5000  # enough to tell shares of a few percent, and every pair of columns is tried
LEAST_TIED, MOST_ASTRAY = 0.1, 0.02  # shares of rows: endpoints tie often, and cross only by mistake
LEAST_AGREEMENT = 0.7  # between a flag and an early time; a mere risk factor correlates far less
RARE_EVENT = 5  # rows for each event, beyond which exceptions are counted against the events
OTHER_UNIT = 6.0  # a ratio of longest times; weeks are the unit nearest to days


@dataclass(frozen=True)
class WithEndpoints(Outcome):
    """The main outcome of a cohort that has further ones. They share its entry."""

    endpoints: list[Outcome]


def endpoints_of(outcome: Outcome) -> list[Outcome]:
    return outcome.endpoints if isinstance(outcome, WithEndpoints) else []


def endpoint_columns(outcome: Outcome) -> list[int]:
    return [j for endpoint in endpoints_of(outcome) for j in (endpoint.time, endpoint.event)]


def with_endpoints(outcome: Outcome, endpoints: list[Outcome]) -> Outcome:
    return WithEndpoints(**vars(outcome), endpoints=endpoints) if endpoints else outcome


def read_endpoints(codecs: list[Codec], outcome: Outcome, values: np.ndarray, roles: Roles) -> Outcome:
    """The outcome with its declared endpoints, each checked as it was. An endpoint may be unknown."""
    names, endpoints = [codec.name for codec in codecs], []
    for own in roles.of_endpoints:
        time, event = names.index(own.time), names.index(own.event)
        known = values[~np.isnan(values[:, [time, event]]).any(axis=1)]
        if len(known) < SMALLEST_GROUP:
            raise DataError(
                f"Columns {own.time!r} and {own.event!r} are both filled in for only {len(known)} patients. "
                "Fill them in, or leave them out of endpoints."
            )
        check_times(codecs[time], known[:, time])
        check_same_scale(codecs[time], codecs[outcome.time])
        untimed = values[np.isnan(values[:, time]) & ~np.isnan(values[:, event]), event]
        if len(np.setdiff1d(untimed, known[:, event])):
            raise DataError(
                f"Column {own.time!r} is missing wherever {own.event!r} is "
                f"{codecs[event].show(np.setdiff1d(untimed, known[:, event])[0])}. An endpoint needs a time "
                "for censored patients too: fill in the end of their follow-up."
            )
        if outcome.entry is not None:
            check_entry(codecs[outcome.entry], codecs[time], known[:, outcome.entry], known[:, time])
        endpoints.append(learn_outcome(known, codecs, own))
        _warn_of_other_unit(codecs, known, time, outcome.time)
    return with_endpoints(outcome, endpoints)


def check_same_scale(endpoint: Codec, time: Codec) -> None:
    if endpoint.kind != time.kind:
        raise DataError(
            f"Columns {endpoint.name!r} and {time.name!r} must be on one time scale. Convert one."
        )


def _warn_of_other_unit(codecs: list[Codec], values: np.ndarray, first: int, second: int) -> None:
    shorter, longer = sorted(values[:, [first, second]].max(0))
    if longer > OTHER_UNIT * shorter and (values[:, first] == values[:, second]).mean() < MOST_ASTRAY:
        warn(
            f"Columns {codecs[first].name!r} and {codecs[second].name!r} seem to be in different units. "
            "Endpoints are compared and censored on one time scale, so convert one."
        )


def successions(outcome: Outcome, values: np.ndarray) -> list[tuple[Outcome, Outcome]]:
    """Pairs of outcomes in which the first all but never ends after the second."""
    pairs = []
    for one, other in combinations([outcome, *endpoints_of(outcome)], 2):
        gaps = values[:, other.time] - values[:, one.time]
        sooner, later = np.count_nonzero(gaps > 0), np.count_nonzero(gaps < 0)
        first, second = (one, other) if sooner > later else (other, one)
        # A rare endpoint seldom comes first, and yet follows no order.
        scale = min(np.count_nonzero(~np.isnan(gaps)), RARE_EVENT * np.count_nonzero(second.cause_of(values)))
        if min(sooner, later) <= MOST_ASTRAY * scale:
            pairs.append((first, second))
    return pairs


def hint_at_endpoints(codecs: list[Codec], outcome: Outcome, values: np.ndarray) -> None:
    declared = endpoint_columns(outcome)
    for time, flag in apparent_endpoints(codecs, outcome, values):
        if time not in declared and flag not in declared:
            a, b = codecs[time].name, codecs[flag].name
            a_in_r, b_in_r = (name if str(name).isidentifier() else f"`{name}`" for name in (a, b))
            warn(
                f"Columns {a!r} and {b!r} look like another endpoint. If they are, add "
                + either(python=f"endpoints=[({a!r}, {b!r})]", r=f"endpoints = ~ Surv({a_in_r}, {b_in_r})")
                + ", saying which value means censored if it is not 0, so that its curve and hazard ratios "
                "are kept and censor_at cuts it."
            )


def apparent_endpoints(codecs: list[Codec], outcome: Outcome, values: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of a time and a flag, in which the time is mostly the outcome's own unless the flag is set."""
    values = values[:: -(-len(values) // SEARCHED_ROWS)]
    time, others = values[:, outcome.time], [j for j in range(len(codecs)) if j not in outcome.columns]
    found = []
    for j in others:
        known = ~np.isnan(values[:, j])
        sides = np.bincount(np.sign(values[known, j] - time[known]).astype(int) + 1, minlength=3)
        if codecs[j].kind != codecs[outcome.time].kind or min(sides[1], sides[0] + sides[2]) < SMALLEST_GROUP:
            continue
        if sides[1] < LEAST_TIED * known.sum() or min(sides[0], sides[2]) > MOST_ASTRAY * known.sum():
            continue
        # An earlier event ends its time sooner. A later one can happen only after the outcome's own.
        sooner = sides[0] > sides[2]
        signs = [values[:, j] < time] if sooner else [values[:, j] > time, outcome.cause_of(values) > 0]
        scores = {k: _agreement(values[known, k], [sign[known] for sign in signs]) for k in others if k != j}
        flag = max(scores, key=scores.__getitem__, default=None)
        if flag is not None and scores[flag] >= LEAST_AGREEMENT:
            found.append((j, flag))
    return found


def _agreement(flag: np.ndarray, signs: list[np.ndarray]) -> float:
    if len(np.unique(flag)) != 2 or np.isnan(flag).any():
        return 0.0
    return max(
        (abs(float(np.corrcoef(flag, sign)[0, 1])) for sign in signs if 0 < sign.mean() < 1), default=0.0
    )
