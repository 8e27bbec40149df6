"""The patients from whom trials enrol, each with an outcome under every arm."""

from dataclasses import dataclass

import numpy as np

from survdiff.cohort.outcome import Outcome
from survdiff.columns.precision import Precision
from survdiff.errors import DataError, warn
from survdiff.trials.endpoints import Prognosis
from survdiff.trials.latent import follow_up_end, observed
from survdiff.trials.patients import Recruiter, Timing
from survdiff.trials.protocol import Protocol
from survdiff.wording import listing

FEWEST_ROWS = 1000  # so that a small trial still gets a smooth control curve


@dataclass(frozen=True)
class Times:
    """One outcome, by (arm, patient). Times count from randomisation, and are infinite where none comes."""

    outcome: Outcome
    event: np.ndarray
    code: np.ndarray  # the status at the event
    competing: np.ndarray  # when another outcome ends this one, as death does a time to relapse


@dataclass(frozen=True)
class Population:
    """A stated ratio moves the control's times, so the outcome is then drawn under the control alone."""

    recruiter: Recruiter
    timing: Timing
    rows: list[np.ndarray]  # by arm, the generated rows from which its times come
    stratum: np.ndarray | None
    outcomes: list[Times]
    tested: Times
    censoring: np.ndarray  # the cohort's own, by (arm, patient)
    end: float  # of the cohort's follow-up

    @property
    def size(self) -> int:
        return self.censoring.shape[1]

    @property
    def precision(self) -> Precision:
        return self.recruiter.schema.columns[self.tested.outcome.time].precision


def draw_population(
    recruiter: Recruiter, protocol: Protocol, needed: int, wanted: int, *, within_strata: bool = False
) -> Population:
    """A stated ratio is the crude one, or with `within_strata` that in each stratum."""
    source, arms, tested = recruiter.fitted.source, protocol.arms, protocol.tested
    values, timing, share = recruiter.recruit(protocol, max(needed, FEWEST_ROWS), wanted)
    time, cause = observed(source, values, tested)
    if not cause.any():
        raise DataError("No eligible patient has an event, so no trial could show an effect. Widen eligible.")
    if len(tested.causes) > 1:
        status = recruiter.schema.frame.codecs[tested.event]
        warn(
            f"Column {status.name!r} has the causes {listing(status.show(c[0]) for c in tested.causes)}. "
            "hazard_ratio, events and the built-in tests count any of them as the event."
        )
    end, stratum = follow_up_end(time, source.patients * share), strata_among(values, protocol.strata)
    group = stratum if within_strata and stratum is not None else np.zeros(len(values))
    groups = [np.flatnonzero(group == each) for each in np.unique(group)]

    def under(level: float) -> Prognosis:
        rows = recruiter.under(values, timing, arms, level)
        return Prognosis.of(source, rows, protocol.outcomes, timing.baseline, end, recruiter.stream)

    control, stated = under(arms.levels[0]), protocol.ratios
    prognoses, by_arm = [control], [control.times(None, groups)]
    for number, level in enumerate(arms.levels[1:]):
        ratios = None if stated is None else {j: each[number] for j, each in stated.items()}
        prognoses.append(under(level) if ratios is None and protocol.allocation[number + 1] else control)
        by_arm.append(prognoses[-1].times(ratios, groups))
    outcomes = {
        each.time: Times(each, *np.stack([times[each.time] for times in by_arm], axis=1))
        for each in protocol.outcomes
    }
    return Population(
        recruiter,
        timing,
        [each.rows for each in prognoses],
        stratum,
        list(outcomes.values()),
        outcomes[tested.time],
        np.array([each.censoring for each in prognoses]),
        end,
    )


def strata_among(values: np.ndarray, columns: list[int]) -> np.ndarray | None:
    """Each row's stratum, from 0. A gap is a level of its own."""
    if not columns:
        return None
    keys = np.nan_to_num(values[:, columns], nan=np.inf)
    return np.unique(keys, axis=0, return_inverse=True)[1].reshape(-1)
