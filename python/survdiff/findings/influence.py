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


class Designs:
    """Cox analyses of one cause and width on one table. Arrays are by analysis, then by row or interval."""

    def __init__(self, analyses: list[Analysis], x: np.ndarray, follow_up: FollowUp, grid: Grid) -> None:
        """`x` holds the coded variables."""
        families = np.array([analysis.family for analysis in analyses])
        sides = np.array([analysis.side for analysis in analyses])
        firsts, seconds = ([getattr(each, name) for each in analyses] for name in ("first", "second"))
        known, filled, width = ~np.isnan(x), np.nan_to_num(x), WIDTHS[analyses[0].family]
        self.inside, self.columns = known[firsts], [filled[firsts]]
        if width == 2:
            self.columns.append(self.columns[0] ** 2)
        elif width == 3:
            self.columns += [filled[seconds], self.columns[0] * filled[seconds]]
            self.inside &= known[seconds]
        for row in np.flatnonzero(families == "subgroup"):
            self.inside[row] &= x[seconds[row]] == sides[row]

        edges, intervals = np.array(grid.edges), np.arange(len(grid.edges) - 1)
        reached = ((follow_up.time - edges[:-1, None]) / np.diff(edges)[:, None]).clip(0, 1)
        if follow_up.entry is not None:
            reached -= ((follow_up.entry - edges[:-1, None]) / np.diff(edges)[:, None]).clip(0, 1)
        self.exposure = reached.astype(np.float32)  # (intervals, rows)
        self.failed = np.flatnonzero(follow_up.cause == analyses[0].cause)
        self.failed_in = (np.searchsorted(edges, follow_up.time[self.failed]) - 1).clip(0, intervals[-1])
        window = (families != "period")[:, None] | ((intervals >= grid.late) == sides[:, None])
        self.events = (self.inside[:, self.failed] & window[:, self.failed_in]).astype(np.float32)
        self.counts = self.events @ (self.failed_in[:, None] == intervals).astype(np.float32)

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
        risk = self.risk(coefficients)
        at_risk = (risk @ self.exposure.T).clip(1e-9)
        hazards = self.counts / at_risk
        means = np.stack([(risk * column) @ self.exposure.T / at_risk for column in self.columns], 1)
        expected = risk * (hazards @ self.exposure)
        observed = np.stack([(column[:, self.failed] * self.events).sum(1) for column in self.columns], 1)
        squares = [
            [np.einsum("ar,ar->a", part, column) for column in self.columns]
            for part in (expected * each for each in self.columns)
        ]
        information = np.moveaxis(np.array(squares, float), 2, 0) - (
            means * self.counts[:, None]
        ) @ means.swapaxes(1, 2)
        score = observed - (means * self.counts[:, None]).sum(2)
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
        x, grid = coded(self.variables, values), Grid(self.edges, self.late)
        designs = Designs(self.analyses, x, self.outcome.follow_up(values), grid)
        coefficients, directions, hazards, means = self._arrays
        z = designs.combined(directions)
        influence = (hazards * means) @ designs.exposure
        influence -= z * (hazards @ designs.exposure)
        influence *= designs.risk(coefficients)
        influence[:, designs.failed] += designs.events * (z[:, designs.failed] - means[:, designs.failed_in])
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
    hazards, means, _, information = Designs(analyses, coded(variables, basis), follow_up, grid).profile(
        coefficients
    )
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
        u, v = ((pair - summaries[k]) / summaries[2 + k] for k, pair in enumerate(_pairs(self.analyses, x)))
        r, complete = summaries[4:]
        influence = (u * v - r / 2 * (u * u + v * v)) / ((1 - r**2) * np.sqrt(complete))
        return np.where(np.isnan(influence), 0, influence)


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
