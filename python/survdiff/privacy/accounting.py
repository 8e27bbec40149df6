"""How much noise a budget needs, and what that noise spends."""

import functools
import logging
import math
import warnings
from dataclasses import dataclass

from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr

from survdiff.errors import missing_extra

LEAST_NOISE = 0.4  # below this the accountant's grid outgrows memory; a larger budget is left unspent
ACCURACY = 0.002  # of ε; what the accountant is unsure of is left unspent, so it is kept small
FINEST_ACCURACY = 0.001  # finer takes the accountant minutes
MOST_NOISE = 1e6  # ends the search where no noise would be enough
RENYI_ORDERS = [*(1 + k / 10 for k in range(1, 100)), *(round(11 * 1.1**k) for k in range(68))]


@dataclass(frozen=True)
class Guarantee:
    """Every field follows from the declaration and the settings."""

    epsilon: float
    delta: float
    histograms: int
    histogram_noise: float  # in patients
    steps: int
    sample_rate: float
    noise_multiplier: float  # in clipping norms
    unit: str = "one row"
    calibration_noise: tuple[float, ...] = ()  # for each round, in clipping norms


@functools.cache
def plan(
    epsilon: float,
    delta: float,
    histograms: int,
    histogram_share: float,
    steps: int,
    sample_rate: float,
    rounds: tuple[float, ...] = (),
) -> Guarantee:
    """The least noise for the gradients that keeps them, the histograms and calibration within the budget.

    `rounds` has the share, of what the histograms leave, that each round of calibration takes.
    """
    # Gaussian mechanisms compose exactly, so all histograms count as one, and so do all rounds.
    margins = gaussian_noise(epsilon, delta, histogram_share)
    calibration = calibration_noise(epsilon, delta, histogram_share, rounds)
    whole_table = [margins, *([sum(noise**-2 for noise in calibration) ** -0.5] if rounds else [])]
    accuracy = max(ACCURACY * epsilon, FINEST_ACCURACY)

    @functools.cache
    def spent(noise: float) -> float:
        if noise > MOST_NOISE:
            raise ValueError(
                "The budget leaves nothing for training. Lower histogram_share, or raise epsilon."
            )
        history = [*((each, 1.0, 1) for each in whole_table), (noise, sample_rate, steps)]
        return _epsilon(history, delta, accuracy)

    # The central limit of Bu et al. (2020) gives a start, which spares most of the accountant's calls.
    left = (1 - histogram_share) * (1 - sum(rounds))
    strength = math.sqrt(left) * gaussian_strength(epsilon, delta)
    low = high = max(math.log1p(strength**2 / (sample_rate**2 * steps)) ** -0.5, LEAST_NOISE)
    while spent(high) > epsilon:
        low, high = high, 1.2 * high
    while spent(low) <= epsilon and low > LEAST_NOISE:
        low, high = max(low / 1.2, LEAST_NOISE), low
    if spent(low) > epsilon:
        # Aimed a little low, so that the root's own error cannot overspend.
        aim = max((1 - ACCURACY) * epsilon, spent(1.01 * high))
        root = brentq(lambda noise: spent(noise) - aim, low, 1.01 * high, rtol=1e-4)
        low = root if spent(root) <= epsilon else high
    each = margins * math.sqrt(histograms)
    return Guarantee(
        spent(low), delta, histograms, each, steps, sample_rate, low, calibration_noise=calibration
    )


def calibration_noise(
    epsilon: float, delta: float, histogram_share: float, rounds: tuple[float, ...]
) -> tuple[float, ...]:
    together = gaussian_noise(epsilon, delta, sum(rounds) * (1 - histogram_share)) if rounds else 0
    return tuple(together * math.sqrt(sum(rounds) / share) for share in rounds)


def gaussian_noise(epsilon: float, delta: float, share: float) -> float:
    return max(1 / (math.sqrt(share) * gaussian_strength(epsilon, delta)), LEAST_NOISE)


def gaussian_strength(epsilon: float, delta: float) -> float:
    """Sensitivity over noise of the one Gaussian mechanism that spends the budget (Balle and Wang 2018)."""

    def excess(mu: float) -> float:
        return ndtr(mu / 2 - epsilon / mu) - math.exp(epsilon + log_ndtr(-mu / 2 - epsilon / mu)) - delta

    return brentq(excess, 1e-6, 20 + epsilon)


def _epsilon(history: list[tuple[float, float, int]], delta: float, accuracy: float) -> float:
    """An upper bound. Each entry of `history` is a noise multiplier, a sampling rate and a count."""
    # Importing Opacus configures the root logger, unless that has a handler already.
    logging.root.addHandler(placeholder := logging.NullHandler())
    try:
        from opacus.accountants import PRVAccountant, RDPAccountant
    except ModuleNotFoundError as error:
        raise missing_extra("privacy", error) from error
    finally:
        logging.root.removeHandler(placeholder)
    tight, loose = PRVAccountant(), RDPAccountant()
    tight.history = loose.history = history
    with warnings.catch_warnings():
        # A sampling rate of 1 takes a logarithm of 0, and the grid is sized by a looser accountant.
        warnings.simplefilter("ignore")
        try:
            return float(tight.get_epsilon(delta, eps_error=accuracy))
        except (ValueError, RuntimeError):
            # A small δ is lost in the grid's rounding, above all where a long double is a plain double.
            return float(loose.get_epsilon(delta, alphas=RENYI_ORDERS))
