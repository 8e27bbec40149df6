"""What all kinds of rule share, and the evidence that each must have."""

import math
from typing import Protocol

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from survdiff.columns.codecs import SECONDS_A_DAY, Codec
from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.table import PROFILED_ROWS
from survdiff.runtime.tensors import Array

MOST_VIOLATIONS = 0.02  # of real rows, since data entry leaves a few exceptions to a true rule
CHANCE_OVER_VIOLATIONS = 10  # chance must break a rule so much more often, or it is a mere tendency
FALSE_ALARM = 0.005  # that independent columns yield a rule of one kind; small, since the kinds add up
MOST_DIGITS = 12  # a number that needs more is not round
SMALLEST_HEAP = 0.05  # of patients at one value or bound; fewer could be the work of rounding
MOST_OF_A_KIND = 500  # of rules, since each is checked in every row that is drawn


class Rule(Protocol):
    @property
    def columns(self) -> list[int]:
        """The last is the one that gives way, where the rule is kept or is violated."""

    @property
    def violation_rate(self) -> float:
        """The share of rows that break it."""

    def broken(self, values: Array) -> Array: ...

    def sentence(self, codecs: list[Codec]) -> str: ...


def fewest_expected(tests: int) -> float:
    """The rows that chance must give, for none at all to be a surprise among so many tests."""
    return math.log(max(tests, 1) / FALSE_ALARM) + 2


def is_clear(broken: int, judged: int, expected: float, tests: int) -> bool:
    """Whether a rule is one, if it is broken in so many of the `judged` rows and by chance in `expected`."""
    enough = max(fewest_expected(tests) + 3 * broken, CHANCE_OVER_VIOLATIONS * broken)
    return broken <= MOST_VIOLATIONS * judged and expected >= enough


def violation_rate_of(broken: int, patients: int) -> float:
    """To one digit, since it is stored. Too few exceptions to be a group are not imitated."""
    return float(f"{broken / patients:.1g}") if broken >= SMALLEST_GROUP else 0.0


def correlated_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draws with these margins and their correlation but no rule: a Gaussian copula."""
    scores = [ndtri(rankdata(x) / (len(x) + 1)) for x in (first, second)]
    # Ties weaken a correlation of scores by about their own correlation with untied ones.
    untied = ndtri(np.arange(1, len(first) + 1) / (len(first) + 1))
    weakening = math.prod(np.corrcoef(np.sort(own), untied)[0, 1] for own in scores)
    r = np.clip(np.corrcoef(*scores)[0, 1] / weakening, -0.99, 0.99)
    u, v = np.random.default_rng(0).normal(size=(2, PROFILED_ROWS))
    ranks = (
        (z.argsort().argsort() * len(first)) // PROFILED_ROWS for z in (u, r * u + math.sqrt(1 - r * r) * v)
    )
    return np.sort(first)[next(ranks)], np.sort(second)[next(ranks)]


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`."""
    if low <= 0 <= high:
        return 0.0
    middle = (low + high) / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, MOST_DIGITS))
    return next((number for number in rounded if low <= number <= high), middle)


def unit_of(codec: Codec) -> float:
    """Dates and durations are held in seconds, and spoken of in days."""
    return SECONDS_A_DAY if codec.kind in ("date", "duration") else 1


def shown(codec: Codec, value: float) -> str:
    return str(codec.show(value)).removesuffix(" 00:00:00")
