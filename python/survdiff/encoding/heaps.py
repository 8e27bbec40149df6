"""Values that recur more than a smooth column's would: codes, single heaps, and preferred digits."""

import numpy as np
from scipy.special import bdtrc

from survdiff.limits import SMALLEST_GROUP

MOST_CODES = 1024  # each is a knot of the stored scale
MOST_HEAPS = 96  # in a column that is otherwise smooth: two for each month of four years
MOST_UNREPEATED_SHARE = 0.1  # Good and Turing: the share of new patients who would bring a new value
MOST_RARE_SHARE = 0.05  # of patients, whose rare codes can be left out with little change to the margin
HEAP_NEIGHBOURS = 3  # on one side: enough for a level to compare with, and near enough for a slope
FALSE_HEAP = 0.02  # the chance that a smooth column gets any
# In steps. Five comes before two, since a liking for fives and tens also favours even numbers.
ROUND_NUMBERS = (5, 2, 10, 50, 100, 1000)
CLEAR_PREFERENCE = 3.0  # standard errors; over all of `ROUND_NUMBERS`, chance passes it under once in 100
LEAST_PREFERENCE = 1.25  # times the neighbours' patients; a large cohort's curvature alone can give less
MOST_ROUND_NUMBERS = 32  # between the quartiles; finer rounding changes no estimate, and takes many knots


def heaped_counts(distinct: np.ndarray, counts: np.ndarray, step: float | np.ndarray) -> np.ndarray:
    """Each value's patients beyond a smooth column's: 0, `SMALLEST_GROUP` or more, or −1 if a rare code."""
    common = counts >= SMALLEST_GROUP
    if _recur_apart(distinct, counts, step):
        return np.where(common, counts, -1 if are_codes(distinct, counts, step) else 0)

    # Given the patients on its fuller side, a value of a smooth column has a binomial share of them.
    side, candidates = np.maximum(*_beside(distinct, counts, step, HEAP_NEIGHBOURS)), np.flatnonzero(common)
    chance = bdtrc(counts[candidates] - 1, (counts + side)[candidates], 1 / (HEAP_NEIGHBOURS + 1))
    clear = candidates[chance < (FALSE_HEAP / len(distinct) if np.any(step) else 1)]
    clear = clear[np.argsort(-counts[clear], kind="stable")[:MOST_HEAPS]]
    heaped = np.zeros_like(counts)
    heaped[clear] = counts[clear] - side[clear] // HEAP_NEIGHBOURS
    return np.where(heaped >= SMALLEST_GROUP, heaped, 0)


def are_codes(distinct: np.ndarray, counts: np.ndarray, step: float | np.ndarray) -> bool:
    """Like doses, which gain no new values. A measurement has many rare values, or a tail of them."""
    common, alone = counts >= SMALLEST_GROUP, np.maximum(*_beside(distinct, counts, step, 1)) == 0
    return bool(
        _recur_apart(distinct, counts, step)
        and counts[alone].sum() > counts.sum() / 2
        and counts[~common].sum() <= MOST_RARE_SHARE * counts.sum()
        and not has_tail(distinct, counts)
    )


def has_tail(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Whether too many patients lie beyond the common values to be left out.

    Evenly spaced values, like a score's, can be smoothed without inventing any, so there one group is enough.
    """
    common = np.flatnonzero(counts >= SMALLEST_GROUP)
    if not len(common):
        return False
    beyond, spacing = (counts[: common[0]].sum(), counts[common[-1] + 1 :].sum()), np.diff(distinct)
    even = (
        len(spacing) > 1
        and np.median(spacing) <= spacing.min() * (1 + 1e-9)
        and spacing.max() < 3 * spacing.min()
    )
    return bool(sum(beyond) > 2 * SMALLEST_GROUP or (even and max(beyond) >= SMALLEST_GROUP))


def preferred_digits(
    distinct: np.ndarray, counts: np.ndarray, step: float
) -> tuple[float, np.ndarray] | None:
    """A coarser step to which some patients were rounded, and how many of each value's patients were."""
    if not step:
        return None
    whole, usual = np.round(distinct / step), np.mean(_beside(distinct, counts, step, 1), 0)
    quartiles = whole[np.searchsorted(counts.cumsum(), counts.sum() * np.array([0.25, 0.75]))]
    for multiple in (each for each in ROUND_NUMBERS if np.ptp(quartiles) <= MOST_ROUND_NUMBERS * each):
        coarser = [each for each in ROUND_NUMBERS if each > multiple and each % multiple == 0][:1]
        # A round value that nobody has counts too, through its neighbours.
        on, below, above = (
            (x % multiple == 0) & ~np.any([x % each == 0 for each in coarser], 0)
            for x in (whole, whole + 1, whole - 1)
        )
        if on.sum() < HEAP_NEIGHBOURS:
            continue
        # One heap, such as a zero, shows no habit.
        largest = np.flatnonzero(on)[np.argmax((counts - usual)[on])]
        found = counts[on].sum() - counts[largest]
        expected = (counts[below].sum() + counts[above].sum()) / 2 - usual[largest]
        if found > max(LEAST_PREFERENCE * expected, expected + CLEAR_PREFERENCE * np.sqrt(found + expected)):
            return multiple * step, np.where(
                whole % multiple == 0, (counts - usual).round().clip(0), 0
            ).astype(int)
    return None


def _recur_apart(distinct: np.ndarray, counts: np.ndarray, step: float | np.ndarray) -> bool:
    """Whether most patients share their value with several others, and nobody has the one beside it."""
    if (counts == 1).sum() > MOST_UNREPEATED_SHARE * counts.sum() or len(distinct) > MOST_CODES:
        return False
    isolated = np.minimum(*_beside(distinct, counts, step, 1)) == 0
    return bool(counts[isolated & (counts >= SMALLEST_GROUP)].sum() > counts.sum() / 2)


def _beside(
    distinct: np.ndarray, counts: np.ndarray, step: float | np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """The patients within so many steps below each value, and above it."""
    running, distance = np.r_[0, counts.cumsum()], (steps + 0.5) * step
    first = np.searchsorted(distinct, distinct - distance)
    after = np.searchsorted(distinct, distinct + distance, "right")
    return running[:-1] - running[first], running[after] - running[1:]
