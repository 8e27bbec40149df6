"""Many small analyses side by side: their estimates, and their influence functions (Hampel 1974).

A row's influence is how far one more such patient would move an estimate. Two tables with the same mean
influence give the same estimate, to first order. Each influence here has a variance of about one, so the gap
between two means, times the root of the patients, is in standard errors.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from survdiff.cohort.outcome import Outcome
from survdiff.findings.analyses import WIDTHS, Analysis
from survdiff.findings.variables import Variable, coded
from survdiff.survival.follow_up import FollowUp

INTERVALS = 12  # even, so that the median event time is an edge
NEWTON_STEPS = 5
RIDGE = 0.02  # keeps a separated fit finite
LARGEST_COEFFICIENT = 4.0  # the variables span at most 2


class Grid(NamedTuple):
    """Hazards are constant between `edges`. The late period starts at interval `late`."""

    edges: list[float]
    late: int


def event_grid(follow_up: FollowUp, cause: int) -> Grid:
    times = follow_up.time[follow_up.cause == cause]
    quantiles = np.quantile(
        times if len(times) else follow_up.time, np.linspace(0, 1, INTERVALS + 1)[1:], method="lower"
    )
    start = 0.0 if follow_up.entry is None else float(follow_up.entry.min())
    # Just before the start, so that an event at time zero has some exposure.
    edges = np.unique(np.r_[start - 1e-6 * (abs(quantiles[-1]) or 1), quantiles])
    return Grid(edges.tolist(), int(np.searchsorted(edges, quantiles[INTERVALS // 2 - 1])))


class Spells(NamedTuple):
    """By interval and row: the share of the interval spent at risk, and whether the row fails in it."""

    exposure: np.ndarray
    failures: np.ndarray


def spells_of(follow_up: FollowUp, cause: int, grid: Grid) -> Spells:
    edges, intervals = np.array(grid.edges), np.arange(len(grid.edges) - 1)
    reached = ((follow_up.time - edges[:-1, None]) / np.diff(edges)[:, None]).clip(0, 1)
    if follow_up.entry is not None:
        reached -= ((follow_up.entry - edges[:-1, None]) / np.diff(edges)[:, None]).clip(0, 1)
    last = (np.searchsorted(edges, follow_up.time) - 1).clip(0, intervals[-1])
    failures = (last == intervals[:, None]) & (follow_up.cause == cause)
    return Spells(reached.astype(np.float32), failures.astype(np.float32))


class Designs:
    """Cox analyses of one cause and width on one table. Arrays are by analysis, then by row or interval."""

    def __init__(self, analyses: list[Analysis], x: np.ndarray, spells: Spells, grid: Grid) -> None:
        """`x` holds the coded variables."""
        families = np.array([analysis.family for analysis in analyses])
        sides = np.array([analysis.side for analysis in analyses])
        firsts, seconds = ([getattr(each, name) for each in analyses] for name in ("first", "second"))
        known, width = ~np.isnan(x), WIDTHS[analyses[0].family]
        filled = np.where(known, x, np.float32(0))
        self.inside, self.columns = known[firsts], [filled[firsts]]
        if width == 2:
            self.columns.append(self.columns[0] ** 2)
        elif width == 3:
            self.columns += [filled[seconds], self.columns[0] * filled[seconds]]
            self.inside &= known[seconds]
        if len(within := np.flatnonzero(families == "subgroup")):
            self.inside[within] &= x[np.take(seconds, within)] == sides[within, None].astype(np.float32)

        (self.exposure, self.failures), intervals = spells, np.arange(len(grid.edges) - 1)
        window = (families != "period")[:, None] | ((intervals >= grid.late) == sides[:, None])
        self.window = window.astype(np.float32)

    @cached_property
    def _observed(self) -> tuple[np.ndarray, np.ndarray]:
        """The events by interval, and each column's sum over them."""
        inside = self.inside.astype(np.float32)
        events = (self.window @ self.failures) * inside
        sums = np.stack([np.einsum("ar,ar->a", column, events) for column in self.columns], 1)
        return (inside @ self.failures.T) * self.window, sums

    def combined(self, weights: np.ndarray) -> np.ndarray:
        weights = weights.astype(np.float32)
        total = self.columns[0] * weights[:, :1]
        for k, column in enumerate(self.columns[1:], 1):
            total += column * weights[:, k, None]
        return total

    def risk(self, coefficients: np.ndarray) -> np.ndarray:
        risk = self.combined(coefficients)
        return np.multiply(np.exp(risk, out=risk), self.inside, out=risk)

    def profile(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Baseline hazards, each column's mean among those at risk, the score and the information."""
        risk, (counts, observed) = self.risk(coefficients), self._observed
        at_risk = (risk @ self.exposure.T).clip(1e-9)
        hazards = counts / at_risk
        means = np.stack([(risk * column) @ self.exposure.T / at_risk for column in self.columns], 1)
        expected = risk * (hazards @ self.exposure)
        squares = [
            [np.einsum("ar,ar->a", part, column) for column in self.columns]
            for part in (expected * each for each in self.columns)
        ]
        information = np.moveaxis(np.array(squares, float), 2, 0) - (
            means * counts[:, None]
        ) @ means.swapaxes(1, 2)
        score = observed - (means * counts[:, None]).sum(2)
        return hazards, means, score, information + RIDGE * np.eye(len(self.columns))

    def fit(self) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients, and the standard error of the last."""
        coefficients = np.zeros((len(self.inside), len(self.columns)))
        for _ in range(NEWTON_STEPS):
            *_, score, information = self.profile(coefficients)
            step = np.linalg.solve(information, (score - RIDGE * coefficients)[..., None])[..., 0]
            step /= np.abs(step).max(1, keepdims=True).clip(1)
            coefficients = (coefficients + step).clip(-LARGEST_COEFFICIENT, LARGEST_COEFFICIENT)
        return coefficients, np.sqrt(np.abs(np.linalg.inv(information)[:, -1, -1]))


@dataclass(frozen=True)
class CoxInfluence:
    """δ (z − z̄(t)) − exp(xβ) ∫ (z − z̄) dΛ, where z combines the columns into the last one's direction."""

    outcome: Outcome
    variables: list[Variable]
    analyses: list[Analysis]
    edges: list[float]
    late: int
    coefficients: list[list[float]]
    directions: list[list[float]]
    hazards: list[list[float]]
    means: list[list[float]]

    @property
    def size(self) -> int:
        return len(self.analyses)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.given(values, self.spells(values))

    def spells(self, values: np.ndarray) -> Spells:
        return spells_of(self.outcome.follow_up(values), self.analyses[0].cause, Grid(self.edges, self.late))

    def given(self, values: np.ndarray, spells: Spells) -> np.ndarray:
        """The influence of these covariates with that follow-up, in which it is linear."""
        designs = Designs(self.analyses, coded(self.variables, values), spells, Grid(self.edges, self.late))
        coefficients, directions, hazards, means = self._arrays
        z = designs.combined(directions)
        influence = (hazards * means) @ designs.exposure
        spare = hazards @ designs.exposure
        influence -= np.multiply(spare, z, out=spare)
        risk = designs.combined(coefficients)
        influence *= np.exp(risk, out=risk)
        # Products with the indicators of failure are faster than picking out the rows that failed.
        influence += np.multiply(np.matmul(designs.window, designs.failures, out=spare), z, out=spare)
        influence -= np.matmul(designs.window * means, designs.failures, out=spare)
        influence *= designs.inside
        return influence

    @cached_property
    def _arrays(self) -> list[np.ndarray]:
        return [
            np.array(part, np.float32)
            for part in (self.coefficients, self.directions, self.hazards, self.means)
        ]


def cox_influence(
    outcome: Outcome,
    variables: list[Variable],
    analyses: list[Analysis],
    coefficients: np.ndarray,
    basis: np.ndarray,
) -> tuple[CoxInfluence, np.ndarray]:
    """The influence at these coefficients, with all else from `basis`; and one row's standard errors."""
    follow_up = outcome.follow_up(basis)
    grid = event_grid(follow_up, analyses[0].cause)
    designs = Designs(analyses, coded(variables, basis), spells_of(follow_up, analyses[0].cause, grid), grid)
    hazards, means, _, information = designs.profile(coefficients)
    last = np.linalg.inv(information / len(basis))[:, -1]
    errors = np.sqrt(np.abs(last[:, -1]))
    directions = last / errors[:, None]
    parts = (coefficients, directions, hazards, np.einsum("ak,akb->ab", directions, means))
    return CoxInfluence(
        outcome, variables, analyses, *grid, *(part.astype(float).round(5).tolist() for part in parts)
    ), errors


@dataclass(frozen=True)
class CorrelationInfluence:
    """(u v − r (u² + v²) / 2) / (1 − r²) for standardised u and v: the influence on Fisher's z."""

    variables: list[Variable]
    analyses: list[Analysis]
    summaries: list[list[float]]  # by analysis: two means, two spreads, r, and the share of complete pairs

    @property
    def size(self) -> int:
        return len(self.analyses)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        x, summaries = coded(self.variables, values), np.array(self.summaries, np.float32).T[..., None]
        u, v = _pairs(self.analyses, x)
        for k, part in enumerate((u, v)):
            part -= summaries[k]
            part /= summaries[2 + k]
        r, complete = summaries[4:]
        influence = u * v
        squares = np.add(np.square(u, out=u), np.square(v, out=v), out=u)
        influence -= np.multiply(squares, r / 2, out=squares)
        influence /= (1 - r**2) * np.sqrt(complete)
        influence[np.isnan(influence)] = 0
        return influence


def summarise_pairs(analyses: list[Analysis], x: np.ndarray) -> np.ndarray:
    """The `summaries` of `CorrelationInfluence`."""
    first, second = _pairs(analyses, x)
    complete = ~np.isnan(first + second)
    counts = complete.sum(1).clip(1)
    means = [np.where(complete, part, 0).sum(1) / counts for part in (first, second)]
    u, v = (
        np.where(complete, part - mean[:, None].astype(np.float32), 0)
        for part, mean in zip((first, second), means, strict=True)
    )
    spreads = [np.sqrt(np.einsum("ar,ar->a", part, part) / counts).clip(1e-3) for part in (u, v)]
    r = np.einsum("ar,ar->a", u, v) / counts / spreads[0] / spreads[1]
    return np.column_stack([*means, *spreads, r.clip(-0.99, 0.99), counts / x.shape[1]])


def _pairs(analyses: list[Analysis], x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return x[[analysis.first for analysis in analyses]], x[[analysis.second for analysis in analyses]]
