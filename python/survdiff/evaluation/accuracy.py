"""How well predictions suit censored patients.

scikit-survival has the same figures, but on many machines it cannot be installed without a compiler.
"""

import numpy as np
from scipy.integrate import trapezoid

from survdiff.survival.curves import Curve

TIED_RISK = 1e-8  # scikit-survival's tolerance, so that the two agree
CHUNK_EVENTS = 256  # so that memory grows with the patients, and not with their pairs


def censoring_curve(time: np.ndarray, event: np.ndarray) -> Curve:
    """The reverse Kaplan-Meier estimate of still being followed. At a tie, events come first."""
    times, position, leaving = np.unique(time, return_inverse=True, return_counts=True)
    censored, later = np.bincount(position, ~event), len(time) - leaving.cumsum()
    return Curve(times, np.cumprod(1 - censored / np.maximum(later + censored, 1)), start=1)


def concordance(time: np.ndarray, event: np.ndarray, risk: np.ndarray, weights: np.ndarray) -> float:
    """Harrell's C if the events' `weights` are equal, and that of Uno et al. (2011) if they are G(t)⁻²."""
    failed, agreeing, pairs = np.flatnonzero(event), 0.0, 0.0
    for start in range(0, len(failed), CHUNK_EVENTS):
        rows, own = failed[start : start + CHUNK_EVENTS, None], weights[start : start + CHUNK_EVENTS]
        outlived_by = (time > time[rows]) | ((time == time[rows]) & ~event)
        credit = np.where(np.abs(risk[rows] - risk) <= TIED_RISK, 0.5, risk[rows] > risk)
        agreeing += own @ (credit * outlived_by).sum(1)
        pairs += own @ outlived_by.sum(1)
    return float(agreeing / pairs)


def integrated_brier(
    time: np.ndarray, event: np.ndarray, survival: np.ndarray, times: np.ndarray, followed: Curve
) -> float:
    """The squared error of `survival`, by patient and at `times`, weighted by 1 / G (Graf et al. 1999)."""
    alive = time[:, None] > times
    failures = (1 / followed.at(time[event])) @ (survival**2 * ~alive)[event]
    survivors = ((1 - survival) ** 2 * alive).sum(0) / followed.at(times)
    return float(trapezoid(failures + survivors, times) / len(time) / (times[-1] - times[0]))
