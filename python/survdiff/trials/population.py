"""The patients from whom trials enrol, each with an outcome under every arm."""

from dataclasses import dataclass

import numpy as np

from survdiff.errors import DataError, warn
from survdiff.trials.latent import Latent, durations, follow_up_end, latent_times, treated
from survdiff.trials.patients import Recruiter, Timing
from survdiff.trials.protocol import Protocol
from survdiff.wording import listing

FEWEST_ROWS = 1000  # so that a small trial still gets a smooth control curve


@dataclass(frozen=True)
class Population:
    """A stated ratio moves the control's times, so the outcome is then drawn under the control alone."""

    recruiter: Recruiter
    timing: Timing
    rows: list[np.ndarray]  # by arm, the generated rows from which its times come
    event: np.ndarray  # (arms, patients), as in `Latent`
    code: np.ndarray
    censoring: np.ndarray
    end: float  # of the cohort's follow-up

    @property
    def size(self) -> int:
        return self.event.shape[1]


def draw_population(recruiter: Recruiter, protocol: Protocol, needed: int, wanted: int) -> Population:
    source, arms, outcome = recruiter.fitted.source, protocol.arms, recruiter.schema.outcome
    values, timing, share = recruiter.recruit(arms, protocol.eligible, max(needed, FEWEST_ROWS), wanted)
    if not outcome.cause_of(values).any():
        raise DataError("No eligible patient has an event, so no trial could show an effect. Widen eligible.")
    if len(outcome.causes) > 1:
        status = recruiter.schema.frame.codecs[outcome.event]
        warn(
            f"Column {status.name!r} has the causes {listing(status.show(c[0]) for c in outcome.causes)}. "
            "hazard_ratio, events and the built-in tests count any of them as the event."
        )
    end = follow_up_end(durations(source, values), source.patients * share)

    def under(level: float) -> tuple[np.ndarray, Latent]:
        rows = recruiter.under(values, timing, arms, level)
        return rows, latent_times(source, rows, timing.baseline, end, recruiter.stream)

    rows, control = under(arms.levels[0])
    if protocol.ratios is None:
        others = [
            under(level) if part else (rows, control)
            for level, part in zip(arms.levels[1:], protocol.allocation[1:], strict=True)
        ]
    else:
        others = [(rows, treated(control, ratio)) for ratio in protocol.ratios]
    times = [control, *(latent for _, latent in others)]
    return Population(
        recruiter,
        timing,
        [rows, *(own for own, _ in others)],
        np.array([each.event for each in times]),
        np.array([each.code for each in times]),
        np.array([each.censoring for each in times]),
        end,
    )
