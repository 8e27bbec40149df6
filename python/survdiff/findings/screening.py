"""Score tests of thousands of analyses at once, from products of matrices.

Under no effect, an analysis's score is the sum of its covariate times the martingale residuals (Therneau,
Grambsch and Fleming 1990). The tests are rough for strong effects, and only choose what is worth fitting.
"""

from collections.abc import Iterator

import numpy as np

from survdiff.cohort.outcome import Outcome
from survdiff.findings.analyses import Analysis
from survdiff.findings.estimating import spaced
from survdiff.findings.variables import PLAIN_SKEW, Variable, coded
from survdiff.runtime.cores import in_order
from survdiff.runtime.tensors import (
    on_host,
)
from survdiff.survival.cox import expected_events
from survdiff.survival.risk_sets import RiskSets

STANDS_OUT = 1.9  # in |z|: a little under what an analyst would call significant
ROUGHNESS = 0.5  # by which a score test may fall short of the fitted z
FEWEST_EVENTS_EACH_SIDE = 8  # of a covariate, for its effect to be a finding about a group
MOST_PAIRED = 96  # variables; in a wider table, those with the clearest effects
MOST_CONFOUNDERS = 5  # weaker ones hardly change another covariate's effect
MOST_SCREENED_VALUES = 2**23  # variables times rows; a longer table is sampled
SAME_VARIABLE = 0.98  # the correlation of a column with its own recoding

Key = tuple[str, int, bool, int]  # family, cause, side and quarter


def shortlist(
    variables: list[Variable],
    outcome: Outcome,
    real: np.ndarray,
    other: np.ndarray,
    most: int,
    *,
    any_size: bool = False,
    of_events_only: bool = False,
) -> tuple[dict[Analysis, float], int]:
    """Analyses that nearly stand out in either table, with their z in `other`; and how many more do.

    With `any_size` the others follow, and so do those that rest on a skewed number's tail. Of too many, each
    family has those that differ most, and crude effects have twice the room for the strongest.
    """
    if not variables:
        return {}, 0
    patients, rows = len(real), max(MOST_SCREENED_VALUES // len(variables), 2000)
    ours, theirs = in_order(
        lambda table: _Screen(variables, spaced(table, rows), outcome, patients, any_size), (real, other)
    )
    strength = ours.strength()
    # Adjusting changes an effect most where the other covariate is a strong one.
    plain = np.where(np.isin(ours.kinds, ["value", "log", "level"]), strength, -1)
    confounders = plain >= max(np.sort(plain)[-MOST_CONFOUNDERS:][0], STANDS_OUT)
    paired = np.sort(
        np.argsort(-strength, kind="stable")[: min(MOST_PAIRED, np.count_nonzero(ours.kinds != "cut"))]
    )
    keys: list[Key] = []
    parts = []
    for (key, z, allowed), (_, other_z, _) in zip(
        *in_order(lambda screen: list(screen.tests(paired, confounders)), (ours, theirs)), strict=True
    ):
        standing_out = np.maximum(np.abs(z), np.abs(other_z)) > STANDS_OUT - ROUGHNESS
        if key[0] == "curve":
            # Beside a strong effect the score test misses them, and they are few enough to fit.
            standing_out[paired] = True
        chosen = allowed & (standing_out | any_size) & (key[1] > 0 or not of_events_only)
        at = paired[np.argwhere(chosen)] if z.ndim == 2 else np.argwhere(chosen) * [1, 0]
        parts.append(np.c_[np.full(len(at), len(keys)), at, z[chosen], other_z[chosen], standing_out[chosen]])
        keys.append(key)
    kind, first, second, z, other_z, standing_out = np.concatenate(parts).T
    families, priority = np.array([key[0] for key in keys])[kind.astype(int)], np.empty(len(kind))
    for name in set(families.tolist()):
        own, is_crude = families == name, name == "crude"
        merit = (np.abs(z + other_z if is_crude else z - other_z) + 0.1) * (1 + 2 * standing_out)
        priority[own] = np.argsort(np.argsort(-merit[own], kind="stable")) / (1 + is_crude)
    listed, found = np.argsort(priority, kind="stable")[:most].tolist(), {}
    for k in listed:
        family, cause, side, quarter = keys[int(kind[k])]
        found[Analysis(family, cause, int(first[k]), int(second[k]), side, quarter)] = float(other_z[k])
    return found, int(standing_out.sum() - standing_out[listed].sum())


class _Screen:
    """Each z is scaled to a table of `patients` rows."""

    def __init__(
        self, variables: list[Variable], values: np.ndarray, outcome: Outcome, patients: int, finely: bool
    ) -> None:
        self.finely = finely
        self.follow_up, self.causes = outcome.follow_up(values), len(outcome.causes)
        self.scale = np.sqrt(patients / len(values))
        self.kinds = np.array([variable.kind for variable in variables])
        self.columns = np.array([variable.column for variable in variables])
        self.raw = coded(variables, values)
        known = ~np.isnan(self.raw)
        means = np.nansum(self.raw, 1, keepdims=True) / known.sum(1, keepdims=True).clip(1)
        self.x = np.where(known, self.raw - means, 0).astype(np.float32)
        self.skewed = (
            (self.kinds == "value")
            & (not finely)
            & (np.abs(np.mean(self.x**2 * self.x, 1)) > PLAIN_SKEW * self.x.std(1) ** 3)
        )

    def strength(self) -> np.ndarray:
        """Cuts beside the median are too many to pair."""
        z = [self._single(self.x, self.follow_up.cause == k)[0] for k in range(self.causes + 1)]
        return np.where(self.kinds == "cut", -1, np.abs(z).max(0))

    def tests(
        self, paired: np.ndarray, confounders: np.ndarray
    ) -> Iterator[tuple[Key, np.ndarray, np.ndarray]]:
        """z, and whether the table allows the test: by variable, or by pair of `paired` variables."""
        time, cause, _ = self.follow_up
        whole, ranks = ~np.isin(self.kinds, ["above", "cut"]), np.isin(self.kinds, ["rank", "value", "log"])
        z, enough = self._single(self.x, cause == 0)
        yield ("censoring", 0, True, 2), z, enough & whole

        # A skewed number's finer effects rest on a few patients, so they are left to its ranks.
        balanced = ~self.skewed
        x = self.x[paired]
        pairs = (self.columns[paired, None] != self.columns[paired]) & whole[paired, None]
        # An analyst codes both numbers of a pair in the same way.
        mixed = np.outer(self.kinds[paired] == "rank", np.isin(self.kinds[paired], ["value", "log"]))
        distinct = np.triu(pairs & whole[paired]) & ~mixed & ~mixed.T
        products = x @ x.T
        correlation = products / np.sqrt(np.outer(*[products.diagonal().clip(1e-9)] * 2))
        distinct &= np.abs(correlation) < SAME_VARIABLE
        halves = (self.kinds[paired] == "above") & self.finely
        crossed = distinct | (self.columns[paired, None] != self.columns[paired]) & halves & (
            self.kinds[paired, None] != "rank"
        )
        yield ("association", 0, True, 2), correlation * np.sqrt(x.shape[1]) * self.scale, distinct

        for number in range(1, self.causes + 1):
            event = cause == number
            z, enough = self._single(self.x, event)
            yield ("crude", number, True, 2), z, enough
            for side, quarter in [(False, 2), (True, 2), *[(False, 1), (True, 3)] * self.finely]:
                late = time > (np.quantile(time[event], quarter / 4) if event.any() else 0)
                z, enough_then = self._single(self.x, event & (late == side))
                yield (
                    ("period", number, side, quarter),
                    z,
                    enough_then & (whole | self.finely) & balanced,
                )

            residual, expected = self._residuals(event)
            if self.finely:
                information, scores = (x * expected) @ x.T, x @ residual
                slopes = information / information.diagonal().clip(1e-9)
                z = self._z(
                    scores[:, None] - slopes * scores, information.diagonal()[:, None] - slopes * information
                )
                usable = self.columns[paired, None] != self.columns[paired]
                yield (
                    ("adjusted", number, True, 2),
                    z,
                    usable
                    & enough[paired, None]
                    & confounders[paired]
                    & (np.abs(correlation) < SAME_VARIABLE),
                )
            left = _beyond_main_effects(x, residual, expected)
            squares = self.x**2 - np.mean(self.x**2, 1, keepdims=True)
            yield (
                ("curve", number, True, 2),
                self._z(squares @ left, squares**2 @ expected),
                enough & ranks & balanced,
            )
            signs = [((sign * x > 0) & event).astype(np.float32) for sign in (1, -1)]
            corners = np.min([first @ second.T for first in signs for second in signs], 0)
            z = self._z((x * left) @ x.T, (x**2 * expected) @ (x**2).T)
            yield (
                ("interaction", number, True, 2),
                z,
                crossed & np.outer(*[balanced[paired]] * 2) & (corners >= FEWEST_EVENTS_EACH_SIDE),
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
                    ("subgroup", number, side, 2),
                    z,
                    pairs & balanced[paired, None] & ~ranks[paired] & enough_inside,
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
