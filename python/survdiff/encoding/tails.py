"""How far a scale reaches: nearly as far as the cohort, but by a way that gives no patient's value back."""

import numpy as np

from survdiff.limits import SMALLEST_GROUP

NEIGHBOURS = 10  # whose span is the measure of a gap; an exponential tail's last gap is about half of it
FEWEST_STEPS = 2.5  # a gap of one or two unused values is no more than rounding, or a weekend
# Where an end lies, from the mean of the outer patients to the extreme: far enough out for the standard
# deviation, and loosely enough that the extreme cannot be worked back.
REACH = (2 / 3, 0.95)


def tail_scale(ordered: np.ndarray) -> tuple[float, float]:
    """A centre and a unit. In them, arcsinh is straight in the bulk and a logarithm in either tail."""
    last = len(ordered) - 1
    low, centre, high = ordered[[last // 4, last // 2, last - last // 4]]
    return float(centre), float(high - low) or 1.0


def winsorised(ordered: np.ndarray, step: float) -> np.ndarray:
    """No gap among the outer patients is wider than the span of the next ones, on the tails' scale.

    However long the tail, none puts a patient more than twice as far from the centre as the one before.
    """
    centre, unit = tail_scale(ordered)
    result = ordered.copy()
    for values, sign in ((result, 1), (result[::-1], -1)):
        outer = sign * (values[-SMALLEST_GROUP - NEIGHBOURS :] - centre) / unit
        for k in range(max(len(outer) - SMALLEST_GROUP + 1, SMALLEST_GROUP - 1), len(outer)):
            inner, edge = np.arcsinh(outer[[max(k - 1 - NEIGHBOURS, 0), k - 1]])
            limit = min(np.sinh(2 * edge - inner), 2 * max(outer[k - 1], 1))
            limit = max(limit, outer[k - 1] + FEWEST_STEPS * step / unit)
            if outer[k] > limit:
                outer[k:] = limit + (outer[k:] - outer[k])
                values[k - len(outer) :] = centre + sign * unit * outer[k:]
    return result


def reach(mean: float, extreme: float, rng: np.random.Generator) -> float:
    return mean + rng.uniform(*REACH) * (extreme - mean)
