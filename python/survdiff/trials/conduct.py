"""Trials, from the first enrolment to a cut-off."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from survdiff.errors import DataError, warn
from survdiff.trials.population import Population
from survdiff.trials.protocol import Protocol
from survdiff.trials.quantities import Steps

BLOCK_REPEATS = 2  # of the allocation, which gives the usual blocks of four for equal arms
SMALLEST_STRATUM = 4  # patients on average: one such block
MOST_OUTLASTING = 0.01  # of patients, whom the end of the cohort's follow-up may censor without a warning


@dataclass(frozen=True)
class Enrolment:
    """Trials that no cut-off has ended yet: a row for each, with its patients in the order of enrolment."""

    patients: np.ndarray  # positions in the population
    arm: np.ndarray
    enrolled: np.ndarray
    time: np.ndarray  # since randomisation
    event: np.ndarray
    last_seen: np.ndarray  # when dropout ends all follow-up, also that after the event


@dataclass(frozen=True)
class Trial:
    """One trial's patients at its cut-off."""

    patients: np.ndarray
    arm: np.ndarray
    enrolled: np.ndarray
    time: np.ndarray
    event: np.ndarray
    horizon: np.ndarray  # when dropout or the cut-off ends all follow-up


@dataclass(frozen=True)
class Trials:
    """The same trials at a cut-off. Whoever enrols after it has a negative time, and so is never at risk."""

    enrolment: Enrolment
    time: np.ndarray
    event: np.ndarray
    left: np.ndarray  # from randomisation to the cut-off
    duration: np.ndarray
    outlasting: np.ndarray  # the share who are censored because the cohort's follow-up ends
    reached: np.ndarray  # its events
    short: np.ndarray  # of its events, with nothing else to end it
    delayed: bool  # times count from a delayed entry, which must come before the exit

    @property
    def sizes(self) -> np.ndarray:
        """Without those whom the trial ended too soon to enrol or, after a delayed entry, to follow."""
        seen = self.enrolment.enrolled <= self.duration[:, None]
        return (seen & ((self.left > 0) | self.event) if self.delayed else seen).sum(1)

    def __iter__(self) -> Iterator[Trial]:
        own = self.enrolment
        horizon = np.maximum(self.time, np.minimum(self.left, own.last_seen))
        columns = (own.patients, own.arm, own.enrolled, self.time, self.event, horizon)
        return (Trial(*(each[row, :size] for each in columns)) for row, size in enumerate(self.sizes))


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


def randomise_within(stratum: np.ndarray, allocation: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each stratum has its own list of permuted blocks, whose last may stay unfinished."""
    block = np.repeat(np.arange(len(allocation)), BLOCK_REPEATS * allocation)
    order, arm = np.argsort(stratum, kind="stable"), np.empty(len(stratum), np.int64)
    place = (np.arange(len(stratum)) - np.searchsorted(stratum[order], stratum[order])) % len(block)
    number = np.cumsum(place == 0) - 1
    arm[order] = rng.permuted(np.tile(block, (number[-1] + 1, 1)), axis=1)[number, place]
    return arm


def enrol(
    population: Population, protocol: Protocol, patients: np.ndarray, rng: np.random.Generator
) -> Enrolment:
    """No random number depends on when the trial ends, so an earlier end is an interim look."""
    n, strata, precision = patients.shape[1], population.stratum, population.precision
    arm, places, patience = np.empty(patients.shape, np.int64), *np.empty((2, *patients.shape))
    for trial, own in enumerate(patients):
        if strata is None:
            arm[trial] = randomise(n, protocol.allocation, rng)
        else:
            arm[trial] = randomise_within(strata[own], protocol.allocation, rng)
        places[trial], patience[trial] = np.sort(rng.random(n)), rng.exponential(size=n)
    accrual = protocol.accrual
    enrolled = accrual.reaching(places * n) if isinstance(accrual, Steps) else places * accrual

    if protocol.dropout is None:
        leaving = population.censoring[arm, patients]
    else:
        with np.errstate(divide="ignore"):
            leaving = patience / protocol.dropout[arm]
        if step := precision.step:
            leaving = precision.round(np.ceil(leaving / step) * step)
    latent, competing = population.tested.event[arm, patients], population.tested.competing[arm, patients]
    time = np.minimum(np.minimum(latent, competing), np.minimum(leaving, population.end))
    event = latent <= time
    last_seen = np.where(event | (competing <= time), np.inf if protocol.dropout is None else leaving, time)
    return Enrolment(patients, arm, enrolled, time, event, last_seen)


def look(population: Population, protocol: Protocol, enrolment: Enrolment, events: int | None) -> Trials:
    """The trials at so many events, or at the end of `follow_up` if that is sooner."""
    enrolled, precision = enrolment.enrolled, population.precision
    exits = enrolled + enrolment.time
    cut_off = enrolled[:, -1] + (np.inf if protocol.follow_up is None else protocol.follow_up)
    reached = np.zeros(len(exits), bool)
    if events is not None:
        moment = np.partition(np.where(enrolment.event, exits, np.inf), events - 1)[:, events - 1]
        cut_off, reached = np.minimum(cut_off, moment), np.isfinite(moment) & (moment <= cut_off)
    late, left = exits > cut_off[:, None], cut_off[:, None] - enrolled
    if step := precision.step:
        left = precision.round(np.floor(left / step + 1e-9) * step)
    time, event = np.where(late, left, enrolment.time), enrolment.event & ~late
    return Trials(
        enrolment,
        time,
        event,
        left,
        duration=np.where(np.isinf(cut_off), exits.max(1), cut_off),
        outlasting=(~late & ~event & (time == population.end)).mean(1),
        reached=reached,
        short=np.isinf(cut_off) & (events is not None),
        delayed=population.tested.outcome.entry is not None,
    )


def check_events(population: Population, protocol: Protocol, n: int) -> None:
    """Refuse a trial that waits for more events than its patients can be expected to have."""
    if protocol.events is None or protocol.follow_up is not None:
        return
    event = population.tested.event
    known = np.isfinite(event)
    if protocol.dropout is None:
        seen = known & (event <= population.censoring)
    else:
        seen = known * np.exp(-protocol.dropout[:, None] * np.where(known, event, 0))
    expected = n * seen.mean(1) @ protocol.allocation / protocol.allocation.sum()
    if expected < protocol.events - 0.5:
        raise DataError(
            f"A trial of {n} patients cannot be expected to reach {protocol.events} events: about "
            f"{expected:.0f} occur before dropout and the end of the cohort's follow-up, at "
            f"{population.end / protocol.unit:.4g}. Enrol more patients, or wait for fewer events."
        )


def check_strata(population: Population, n: int) -> None:
    if population.stratum is not None and (count := population.stratum.max() + 1) * SMALLEST_STRATUM > n:
        raise DataError(
            f"strata makes {count} strata of only {n} patients, so most would not fill one block. Name fewer "
            "columns, or merge their levels before you fit."
        )


def warn_of_ends(population: Population, protocol: Protocol, outlasting: float, short: float) -> None:
    """Given the share of patients who outlast the cohort's follow-up, and of trials short of their events."""
    planned = any(each is not None for each in (protocol.follow_up, protocol.events, protocol.dropout))
    beyond = protocol.follow_up is not None and protocol.follow_up > population.end
    if beyond or (planned and outlasting > MOST_OUTLASTING):
        schema = population.recruiter.schema
        warn(
            f"The cohort's follow-up ends at about {population.end / protocol.unit:.4g} in "
            f"{schema.frame.codecs[protocol.tested.time].name!r}, and the trial runs longer. Nothing is "
            f"extrapolated, so {outlasting:.1%} of patients are censored there. Shorten accrual or "
            "follow_up, and check their units."
        )
    if short:
        warn(
            f"{100 * short:.3g}% of trials never reach {protocol.events} events, and end when their last "
            "patient leaves. Enrol more patients, or set follow_up."
        )
