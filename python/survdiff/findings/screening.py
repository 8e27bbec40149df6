"""Score tests of thousands of analyses at once, from products of matrices.

Under no effect, an analysis's score is the sum of its covariate times the martingale residuals (Therneau,
Grambsch and Fleming 1990). The tests are rough for strong effects, and only choose what is worth fitting.
"""

from collections.abc import Iterator

import numpy as np

from survdiff.cohort.outcome import Outcome
from survdiff.findings.analyses import Analysis
from survdiff.findings.estimating import spaced
from survdiff.findings.variables import Variable, coded
from survdiff.runtime.cores import in_order
from survdiff.runtime.tensors import (
    on_host,
)
from survdiff.survival.cox import expected_events
from survdiff.survival.risk_sets import RiskSets

STANDS_OUT = 1.9  # in |z|: a little under what an analyst would call significant
ROUGHNESS = 0.5
FEWEST_EVENTS_EACH_SIDE = 8  # of a covariate, for its effect to be a finding about a group
MOST_PAIRED = 96  # variables; in a wider table, those with the clearest effects
MOST_SCREENED_VALUES = 2**23
MOST_SKEW = 1.0
SAME_VARIABLE = 0.98  # the correlation of a column with its own recoding

Key = tuple[str, int, bool]  # family, cause and side


def shortlist(
    variables: list[Variable], outcome: Outcome, real: np.ndarray, other: np.ndarray, most: int
) -> tuple[dict[Analysis, float], int]:
    """Analyses that nearly stand out in either table, with their z in `other`; and how many more do.

    Of too many, crude effects come first, up to half of the list, and then those that differ most.
    """
    if not variables:
        return {}, 0
    patients, rows = len(real), max(MOST_SCREENED_VALUES // len(variables), 2000)
    ours, theirs = in_order(
        lambda table: _Screen(variables, spaced(table, rows), outcome, patients), (real, other)
    )
    paired = np.sort(np.argsort(-ours.strength(), kind="stable")[:MOST_PAIRED])

    found: dict[Analysis, tuple[float, float]] = {}
    for ((family, cause, side), z, allowed), (_, other_z, _) in zip(
        *in_order(lambda screen: list(screen.tests(paired)), (ours, theirs)), strict=True
    ):
        standing_out = allowed & (np.maximum(np.abs(z), np.abs(other_z)) > STANDS_OUT - ROUGHNESS)
        if family == "curve":
            # Beside a strong effect the score test misses them, and they are few enough to fit.
            standing_out[paired] = allowed[paired]
        for index in np.argwhere(standing_out):
            first, second = paired[index].tolist() if z.ndim == 2 else (int(index[0]), 0)
            found[Analysis(family, cause, first, second, side)] = z[tuple(index)], other_z[tuple(index)]
    crude = sorted(
        (each for each in found if each.family == "crude"), key=lambda each: -abs(sum(found[each]))
    )
    differing = sorted(found, key=lambda each: -abs(found[each][0] - found[each][1]))
    listed = list(dict.fromkeys(crude[: most // 2] + differing))[:most]
    return {each: float(found[each][1]) for each in listed}, len(found) - len(listed)


class _Screen:
    """Each z is scaled to a table of `patients` rows."""

    def __init__(
        self, variables: list[Variable], values: np.ndarray, outcome: Outcome, patients: int
    ) -> None:
        self.follow_up, self.causes = outcome.follow_up(values), len(outcome.causes)
        self.scale = np.sqrt(patients / len(values))
        self.kinds = np.array([variable.kind for variable in variables])
        self.columns = np.array([variable.column for variable in variables])
        self.raw = coded(variables, values)
        known = ~np.isnan(self.raw)
        means = np.nansum(self.raw, 1, keepdims=True) / known.sum(1, keepdims=True).clip(1)
        self.x = np.where(known, self.raw - means, 0).astype(np.float32)
        self.skewed = (self.kinds == "value") & (
            np.abs(np.mean(self.x**2 * self.x, 1)) > MOST_SKEW * self.x.std(1) ** 3
        )

    def strength(self) -> np.ndarray:
        return np.max(
            [np.abs(self._single(self.x, self.follow_up.cause == k)[0]) for k in range(self.causes + 1)], 0
        )

    def tests(self, paired: np.ndarray) -> Iterator[tuple[Key, np.ndarray, np.ndarray]]:
        """z, and whether the table allows the test: by variable, or by pair of `paired` variables."""
        time, cause, _ = self.follow_up
        whole, ranks = self.kinds != "above", np.isin(self.kinds, ["rank", "value"])
        z, enough = self._single(self.x, cause == 0)
        yield ("censoring", 0, True), z, enough & whole

        # A skewed number's finer effects rest on a few patients, so they are left to its ranks.
        even = ~self.skewed
        x = self.x[paired]
        pairs = (self.columns[paired, None] != self.columns[paired]) & whole[paired, None]
        # An analyst codes both numbers of a pair in the same way.
        mixed = np.outer(self.kinds[paired] == "rank", self.kinds[paired] == "value")
        distinct = np.triu(pairs & whole[paired]) & ~mixed & ~mixed.T
        products = x @ x.T
        correlation = products / np.sqrt(np.outer(*[products.diagonal().clip(1e-9)] * 2))
        distinct &= np.abs(correlation) < SAME_VARIABLE
        yield ("association", 0, True), correlation * np.sqrt(x.shape[1]) * self.scale, distinct

        for number in range(1, self.causes + 1):
            event = cause == number
            z, enough = self._single(self.x, event)
            yield ("crude", number, True), z, enough
            late = time > (np.median(time[event]) if event.any() else 0)
            for side in (False, True):
                z, enough_then = self._single(self.x, event & (late == side))
                yield ("period", number, side), z, enough_then & whole & even

            residual, expected = self._residuals(event)
            left = _beyond_main_effects(x, residual, expected)
            squares = self.x**2 - np.mean(self.x**2, 1, keepdims=True)
            yield (
                ("curve", number, True),
                self._z(squares @ left, squares**2 @ expected),
                enough & ranks & even,
            )
            signs = [((sign * x > 0) & event).astype(np.float32) for sign in (1, -1)]
            corners = np.min([first @ second.T for first in signs for second in signs], 0)
            z = self._z((x * left) @ x.T, (x**2 * expected) @ (x**2).T)
            yield (
                ("interaction", number, True),
                z,
                distinct & np.outer(*[even[paired]] * 2) & (corners >= FEWEST_EVENTS_EACH_SIDE),
            )

            for side in (False, True):
                inside = (self.raw[paired] == side).astype(np.float32)
                totals = (x * expected) @ inside.T
                means = totals / (inside @ expected).clip(1e-9)
                # The subgroup has its own level of hazard.
                ratio = (inside @ event.astype(np.float32)) / (inside @ expected).clip(1e-9)
                score = (x * event) @ inside.T - ratio * totals
                z = self._z(score, ratio * ((x**2 * expected) @ inside.T - means * totals))
                enough_inside = np.minimum(*(sign @ inside.T for sign in signs)) >= FEWEST_EVENTS_EACH_SIDE
                yield (
                    ("subgroup", number, side),
                    z,
                    pairs & even[paired, None] & ~ranks[paired] & enough_inside,
                )

    def _single(self, x: np.ndarray, event: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        residual, expected = self._residuals(event)
        variance = x**2 @ expected - (x @ expected) ** 2 / max(expected.sum(), 1e-9)
        sides = np.minimum(*(np.count_nonzero(side & event, 1) for side in (x > 0, x < 0)))
        return self._z(x @ residual, variance), sides >= FEWEST_EVENTS_EACH_SIDE

    def _residuals(self, event: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Martingale residuals under no effect, and the expected events behind them."""
        expected = np.ones(len(event))
        if event.any():
            expected = on_host(expected_events(RiskSets(self.follow_up.time, event, self.follow_up.entry)))
        return (event - expected).astype(np.float32), expected.astype(np.float32)

    def _z(self, score: np.ndarray, variance: np.ndarray) -> np.ndarray:
        return self.scale * score / np.sqrt(variance.clip(1e-6))


def _beyond_main_effects(x: np.ndarray, residual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    information = (x * expected) @ x.T
    # The ridge keeps a wide table from explaining everything away.
    slopes = np.linalg.solve(information + np.eye(len(x)) * (1 + len(x) / 4), x @ residual)
    return (residual - expected * (slopes @ x)).astype(np.float32)
