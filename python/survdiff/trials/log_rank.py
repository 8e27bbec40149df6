"""Log-rank tests of many trials at once: stratified, weighted, against a margin, and MaxCombo."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import erfc

from survdiff.trials.scores import z_of_contrast, z_of_p

Exponents = tuple[float, float]  # Fleming and Harrington's weight is S^rho (1 - S)^gamma

LOG_RANK = (0.0, 0.0)  # every event weighs the same
MAX_COMBO = [(0.0, 1.0), LOG_RANK, (1.0, 0.0), (1.0, 1.0)]  # the first gathers its information latest
DIRECTIONS = 500  # on the sphere, which give MaxCombo's p-value to a few parts in a thousand


@dataclass(frozen=True)
class EventTimes:
    """A column for each time of an event in each stratum of each trial, in order."""

    trials: int
    trial: np.ndarray
    stratum: np.ndarray  # numbered through all the trials
    events: np.ndarray  # a row for each arm
    at_risk: np.ndarray

    @cached_property
    def survival(self) -> np.ndarray:
        """The stratum's Kaplan-Meier curve, of all arms together, just before each time."""
        drops = np.log1p(-(self.events.sum(0) / self.at_risk.sum(0)).clip(max=1 - 1e-9))
        before = np.r_[0, np.cumsum(drops)][:-1]
        return np.exp(before - before[np.searchsorted(self.stratum, self.stratum)])

    def weights(self, exponents: Exponents) -> np.ndarray | float:
        rho, gamma = exponents
        return 1.0 if exponents == LOG_RANK else self.survival**rho * (1 - self.survival) ** gamma

    def by_trial(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.trial, values, self.trials)


def event_times(
    time: np.ndarray, event: np.ndarray, arm: np.ndarray, arms: np.ndarray, stratum: np.ndarray | None = None
) -> EventTimes:
    """From arrays of (trials, patients). `arms` are those to compare, with the control first."""
    trials, n = time.shape
    offsets, new_stratum = n * np.arange(trials)[:, None], np.zeros(time.size, bool)
    order = np.argsort(time) + offsets
    if stratum is not None:
        codes = stratum.astype(np.min_scalar_type(stratum.max())).ravel()
        order = order.ravel()[np.argsort(codes[order], kind="stable") + offsets]
        new_stratum[1:] = np.diff(codes[order.ravel()]) != 0
    new_stratum[::n] = True
    time, event, arm = (each.ravel()[order.ravel()] for each in (time, event, arm))

    ties = np.r_[np.flatnonzero(new_stratum | np.r_[True, time[1:] != time[:-1]]), len(time)]
    some = np.flatnonzero(np.diff(_running(event)[ties]))
    starts, stops = ties[some], ties[some + 1]
    number = np.cumsum(new_stratum)[starts]
    ends = np.r_[np.flatnonzero(new_stratum), len(time)][number]
    patients, failed = [_running(arm == k) for k in arms], [_running(event & (arm == k)) for k in arms]
    return EventTimes(
        trials,
        starts // n,
        number,
        np.array([each[stops] - each[starts] for each in failed], float),
        np.array([each[ends] - each[starts] for each in patients], float),
    )


def _running(flags: np.ndarray) -> np.ndarray:
    """How many are set before each position."""
    counts = np.zeros(len(flags) + 1, np.int32)
    np.cumsum(flags, out=counts[1:])
    return counts


def _moments(times: EventTimes, margin: float) -> tuple[np.ndarray, np.ndarray]:
    """The treated arms' expected less observed events, and their covariance, if the ratio is the margin."""
    deaths, total, control = times.events.sum(0), times.at_risk.sum(0), times.at_risk[0]
    treated = times.at_risk[1:]
    if margin != 1:
        # Where many events share a time, the ratio of its risks is nearer 1 than that of the hazards.
        hazard = (deaths - 1) / (control + margin * treated.sum(0))
        treated = treated * margin ** (1 - hazard * (margin - 1) / (2 * np.log(margin)))
    shares = treated / (control + treated.sum(0))
    spread = deaths * (total - deaths) / np.maximum(total - 1, 1)
    covariance = spread * shares * (np.eye(len(shares))[:, :, None] - shares[:, None])
    return deaths * shares - times.events[1:], covariance


def log_rank(
    times: EventTimes, exponents: Exponents = LOG_RANK, margin: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's z, and its information."""
    (spared, covariance), weights = _moments(times, margin), times.weights(exponents)
    score = np.array([times.by_trial(weights * each) for each in spared]).T
    variance = np.array([[times.by_trial(weights**2 * each) for each in row] for row in covariance]).T
    return z_of_contrast(score, variance), variance[:, 0, 0]


def max_combo(times: EventTimes, sides: int) -> tuple[np.ndarray, np.ndarray]:
    """For two arms: the z of the largest statistic's p-value, and the information of the first."""
    ((spared,), ((spread,),)), weights = _moments(times, 1.0), [times.weights(each) for each in MAX_COMBO]
    scores = np.array([times.by_trial(each * spared) for each in weights]).T
    covariance = np.array([[times.by_trial(a * b * spread) for a in weights] for b in weights]).T
    variances = np.einsum("tii->ti", covariance)
    known = (variances > 0).all(1)
    scales = np.sqrt(np.where(known[:, None], variances, 1))
    z, correlation = scores / scales, covariance / scales[:, None] / scales[:, :, None]
    largest = z[np.arange(len(z)), (z if sides == 1 else np.abs(z)).argmax(1)]
    combined = z_of_p(p_of_largest(largest, correlation, sides), sides)
    return np.where(known, combined if sides == 1 else np.copysign(combined, largest), np.nan), variances[
        :, 0
    ]


def p_of_largest(largest: np.ndarray, correlation: np.ndarray, sides: int) -> np.ndarray:
    """The chance of a larger maximum, among correlated normal statistics.

    Two of MaxCombo's weights sum to a third, so its statistics span three dimensions. Along each direction
    there, the chance is a tail of the chi distribution. SciPy's routine takes far longer than a trial.
    """
    sizes, axes = np.linalg.eigh(correlation)
    turns = np.arange(DIRECTIONS) + 0.5
    height, angle = 1 - 2 * turns / DIRECTIONS, np.pi * (1 + np.sqrt(5)) * turns  # Fibonacci's lattice
    ring = np.sqrt(1 - height**2)
    sphere = np.array([ring * np.cos(angle), ring * np.sin(angle), height])
    along = (axes * np.sqrt(sizes.clip(0))[:, None])[:, :, -3:] @ sphere
    if sides == 2:
        along, largest = np.abs(along), np.abs(largest)
    slope = along.max(1) * np.where(largest < 0, -1, 1)[:, None]
    radius = np.abs(largest)[:, None] / slope.clip(1e-12)
    tail = erfc(radius / np.sqrt(2)) + np.sqrt(2 / np.pi) * radius * np.exp(-(radius**2) / 2)
    beyond = (tail * (slope > 0)).mean(1)
    return np.where(largest < 0, 1 - beyond, beyond)
