"""One trial, from the first enrolment to the cut-off."""

from dataclasses import dataclass, replace

import numpy as np

from survdiff.errors import DataError, warn
from survdiff.trials.population import Population
from survdiff.trials.protocol import Protocol, Steps

BLOCK_REPEATS = 2  # of the allocation, which gives the usual blocks of four for equal arms
MOST_OUTLASTING = 0.01  # of patients, whom the end of the cohort's follow-up may censor without a warning


@dataclass(frozen=True)
class Trial:
    """The planned patients, in the order of enrolment."""

    patients: np.ndarray  # positions in the population
    arm: np.ndarray
    enrolled: np.ndarray
    time: np.ndarray  # since randomisation
    event: np.ndarray
    horizon: np.ndarray  # when dropout or the cut-off ends all follow-up, also that after the event
    duration: float
    outlasting: int  # censored because the cohort's follow-up ends
    short: bool  # of its events, with nothing else to end it
    delayed: bool = False  # times count from a delayed entry, which must come before the exit

    def at_cut_off(self) -> "Trial":
        """Without those whom the trial ended too soon to enrol or, after a delayed entry, to follow."""
        count = int(np.searchsorted(self.enrolled, self.duration, "right"))
        if self.delayed:
            count = len(np.trim_zeros(self.horizon[:count] + self.event[:count], "b"))
        names = ("patients", "arm", "enrolled", "time", "event", "horizon")
        return replace(self, **{name: getattr(self, name)[:count] for name in names})


def randomise(n: int, allocation: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Permuted blocks. The last, part of a block, comes as close to the allocation as its size allows."""
    arms, size = np.arange(len(allocation)), BLOCK_REPEATS * int(allocation.sum())
    blocks, rest = divmod(n, size)
    counts, remainders = np.divmod(rest * allocation, allocation.sum())
    counts[np.lexsort((rng.random(len(arms)), -remainders))[: rest - counts.sum()]] += 1
    block = np.repeat(arms, BLOCK_REPEATS * allocation * (blocks > 0))
    return np.r_[
        rng.permuted(np.tile(block, (blocks, 1)), axis=1).ravel(), rng.permutation(np.repeat(arms, counts))
    ]


def conduct(
    population: Population, protocol: Protocol, patients: np.ndarray, rng: np.random.Generator
) -> Trial:
    """No random number depends on when the trial ends, so an earlier end is an interim look."""
    n, schema = len(patients), population.recruiter.schema
    precision = schema.columns[schema.outcome.time].precision
    step = precision.step
    arm, places, patience = (
        randomise(n, protocol.allocation, rng),
        np.sort(rng.random(n)),
        rng.exponential(size=n),
    )
    accrual = protocol.accrual
    enrolled = accrual.reaching(places * n) if isinstance(accrual, Steps) else places * accrual

    if protocol.dropout is None:
        leaving = population.censoring[arm, patients]
    else:
        leaving = patience / protocol.dropout if protocol.dropout else np.full(n, np.inf)
        leaving = precision.round(np.ceil(leaving / step) * step) if step else leaving
    latent = population.event[arm, patients]
    time = np.minimum(np.minimum(latent, leaving), population.end)
    event, exits = latent <= time, enrolled + time

    cut_off = np.inf if protocol.follow_up is None else enrolled[-1] + protocol.follow_up
    if protocol.events is not None and event.sum() >= protocol.events:
        cut_off = min(cut_off, np.partition(exits[event], protocol.events - 1)[protocol.events - 1])
    short = protocol.events is not None and np.isinf(cut_off)
    late, left = exits > cut_off, cut_off - enrolled
    left = precision.round(np.floor(left / step + 1e-9) * step) if step else left
    time, event = np.where(late, left, time), event & ~late
    after_event = np.maximum(time, left if protocol.dropout is None else np.minimum(left, leaving))
    return Trial(
        patients,
        arm,
        enrolled,
        time,
        event,
        horizon=np.where(event, after_event, time),
        duration=float(exits.max() if np.isinf(cut_off) else cut_off),
        outlasting=int(np.count_nonzero(~late & ~event & (time == population.end))),
        short=bool(short),
        delayed=schema.outcome.entry is not None,
    )


def check_events(population: Population, protocol: Protocol, n: int) -> None:
    """Refuse a trial that waits for more events than its patients can be expected to have."""
    if protocol.events is None or protocol.follow_up is not None:
        return
    known = np.isfinite(population.event)
    if protocol.dropout is None:
        seen = known & (population.event <= population.censoring)
    else:
        seen = known * np.exp(-protocol.dropout * np.where(known, population.event, 0))
    expected = n * seen.mean(1) @ protocol.allocation / protocol.allocation.sum()
    if expected < protocol.events - 0.5:
        raise DataError(
            f"A trial of {n} patients cannot be expected to reach {protocol.events} events: about "
            f"{expected:.0f} occur before dropout and the end of the cohort's follow-up, at "
            f"{population.end / protocol.unit:.4g}. Enrol more patients, or wait for fewer events."
        )


def warn_of_ends(population: Population, protocol: Protocol, outlasting: float, short: float) -> None:
    """Given the share of patients who outlast the cohort's follow-up, and of trials short of their events."""
    planned = (protocol.follow_up, protocol.events, protocol.dropout) != (None, None, None)
    beyond = protocol.follow_up is not None and protocol.follow_up > population.end
    if beyond or (planned and outlasting > MOST_OUTLASTING):
        schema = population.recruiter.schema
        warn(
            f"The cohort's follow-up ends at about {population.end / protocol.unit:.4g} in "
            f"{schema.frame.codecs[schema.outcome.time].name!r}, and the trial runs longer. Nothing is "
            f"extrapolated, so {outlasting:.1%} of patients are censored there. Shorten accrual or "
            "follow_up, and check their units."
        )
    if short:
        warn(
            f"{100 * short:.3g}% of trials never reach {protocol.events} events, and end when their last "
            "patient leaves. Enrol more patients, or set follow_up."
        )
