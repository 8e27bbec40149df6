"""How much noise a budget needs, and what that noise spends."""

import functools
import math
import warnings
from dataclasses import dataclass

from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr

from survdiff.errors import missing_extra

LEAST_NOISE = 0.4  # below this the accountant's grid outgrows memory; a larger budget is left unspent
ACCURACY = 0.002  # of ε
FINEST_ACCURACY = 0.001  # finer takes the accountant minutes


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


@functools.cache
def plan(
    epsilon: float, delta: float, histograms: int, histogram_share: float, steps: int, sample_rate: float
) -> Guarantee:
    """The least noise for the gradients that keeps them and the histograms together within the budget."""
    # Gaussian mechanisms compose exactly, so all histograms count as one, with this noise.
    margins = max(1 / (math.sqrt(histogram_share) * _gaussian_strength(epsilon, delta)), LEAST_NOISE)
    accuracy = max(ACCURACY * epsilon, FINEST_ACCURACY)

    @functools.cache
    def spent(noise: float) -> float:
        return _epsilon([(margins, 1.0, 1), (noise, sample_rate, steps)], delta, accuracy)

    # The central limit of Bu et al. (2020) gives a start, which spares most of the accountant's calls.
    strength = math.sqrt(1 - histogram_share) * _gaussian_strength(epsilon, delta)
    low = high = max(math.log1p(strength**2 / (sample_rate**2 * steps)) ** -0.5, LEAST_NOISE)
    while spent(high) > epsilon:
        low, high = high, 1.2 * high
    while spent(low) <= epsilon and low > LEAST_NOISE:
        low, high = max(low / 1.2, LEAST_NOISE), low
    if spent(low) > epsilon:
        # Aimed a little low, so that the root's own error cannot overspend.
        root = brentq(lambda noise: spent(noise) - (1 - ACCURACY) * epsilon, low, 1.01 * high, rtol=1e-4)
        low = root if spent(root) <= epsilon else high
    return Guarantee(spent(low), delta, histograms, margins * math.sqrt(histograms), steps, sample_rate, low)


def _gaussian_strength(epsilon: float, delta: float) -> float:
    """Sensitivity over noise of the one Gaussian mechanism that spends the budget (Balle and Wang 2018)."""

    def excess(mu: float) -> float:
        return ndtr(mu / 2 - epsilon / mu) - math.exp(epsilon + log_ndtr(-mu / 2 - epsilon / mu)) - delta

    return brentq(excess, 1e-6, 20 + epsilon)


def _epsilon(history: list[tuple[float, float, int]], delta: float, accuracy: float) -> float:
    """An upper bound. Each entry of `history` is a noise multiplier, a sampling rate and a count."""
    try:
        from opacus.accountants import PRVAccountant
    except ModuleNotFoundError as error:
        raise missing_extra("privacy", error) from error
    accountant = PRVAccountant()
    accountant.history = history
    with warnings.catch_warnings():
        # A sampling rate of 1 takes a logarithm of 0, and the grid is sized by a looser accountant.
        warnings.simplefilter("ignore")
        return float(accountant.get_epsilon(delta, eps_error=accuracy))
