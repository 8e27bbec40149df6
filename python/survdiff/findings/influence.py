"""Many small analyses side by side: their estimates, and their influence functions (Hampel 1974).

A row's influence is how far one more such patient would move an estimate. Two tables with the same mean
influence give the same estimate, to first order. Each influence here has a variance of about one, so the gap
between two means, times the root of the patients, is in standard errors.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from survdiff.cohort.cohort import Cohort
from survdiff.cohort.outcome import Outcome
from survdiff.cohort.views import RowFeatures
from survdiff.findings.analyses import WIDTHS, Analysis
from survdiff.findings.variables import Coding, Variable
from survdiff.runtime.tensors import Array, constant, on_host, takes_arrays, tensor
from survdiff.survival.cox import Cox, score_residuals
from survdiff.survival.follow_up import FollowUp
from survdiff.survival.risk_sets import IntervalRisks, interval_risks

INTERVALS = 12  # even, so that the median event time is an edge
MOST_STEPS, LONGEST_STEP = 12, 4.0  # of Newton's method, and in any row's log risk: a long tail overshoots
SETTLED = 0.05  # a step of so many standard errors leaves an error of about its square
RIDGE = 0.02  # keeps a separated fit finite
UNBOUNDED = 1e30  # as near to infinity as the model file and single precision allow
LARGEST_LOG_RISK = 20.0  # keeps sums of risks finite in single precision


class Grid(NamedTuple):
    """Hazards are constant between `edges`. The late period starts at interval `late`."""

    edges: list[float]
    late: int


def event_grid(follow_up: FollowUp, cause: int) -> Grid:
    times = on_host(follow_up.time[follow_up.cause == cause])
    shares = np.linspace(0, 1, INTERVALS + 1)[1:]
    quantiles = np.quantile(times if len(times) else on_host(follow_up.time), shares, method="lower")
    start = 0.0 if follow_up.entry is None else float(follow_up.entry.min())
    # Just before the start, so that an event at time zero has some time at risk.
    edges = np.unique(np.r_[start - 1e-6 * (abs(quantiles[-1]) or 1), quantiles])
    return Grid(edges.tolist(), int(np.searchsorted(edges, quantiles[INTERVALS // 2 - 1])))


class Designs:
    """Cox analyses of one cause and width. Tensors are by analysis, by column, and by row or interval."""

    def __init__(self, variables: list[Variable], analyses: list[Analysis], grid: Grid) -> None:
        self.coding, self.family, self.width = (
            Coding(variables),
            analyses[0].family,
            WIDTHS[analyses[0].family],
        )
        families, sides = (
            np.array([getattr(each, name) for each in analyses]) for name in ("family", "side")
        )
        self.pairs = tensor(np.array([[each.first, each.second] for each in analyses]).T)
        self.subgroups, self.sides = tensor(np.flatnonzero(families == "subgroup")), tensor(sides).float()
        # Each interval has an equal share of the events, unless ties have merged some.
        intervals, quarters = len(grid.edges) - 1, np.array([each.quarter for each in analyses])
        late = np.arange(intervals) >= np.interp(quarters, [0, 2, 4], [0, grid.late, intervals])[:, None]
        self.has_periods = "period" in families
        self.window = tensor((families != "period")[:, None] | (late == sides[:, None])).float()[:, None]

    def columns(self, cohort: Cohort) -> tuple[list[Tensor], Tensor]:
        """The covariates, and the weight 1 for each row that an analysis includes."""
        x = self.coding(cohort)[:, None]
        first, second = self.pairs.to(x.device)
        filled, known = x.nan_to_num(), x.clone().eq_(x)
        columns, inside = [filled.index_select(0, first)], known.index_select(0, first)
        if self.family == "curve":
            columns.append(columns[0].square())
        elif self.width > 1:
            other = filled.index_select(0, second)
            columns = (
                [other, *columns] if self.family == "adjusted" else [*columns, other, columns[0] * other]
            )
            inside *= known.index_select(0, second)
        if len(within := self.subgroups.to(x.device)):
            sides = x.index_select(0, second[within]).eq_(self.sides.to(x.device)[within, None, None])
            inside.index_copy_(0, within, sides.mul_(inside.index_select(0, within)))
        return columns, inside

    def within_periods(self, risks: IntervalRisks) -> IntervalRisks:
        return replace(risks, window=self.window.to(risks.failures.device)) if self.has_periods else risks

    def fit(self, values: Tensor, risks: IntervalRisks) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients, and the standard error of the last."""
        columns, inside = self.columns(Cohort.flat(values))
        x, window = torch.cat(columns, 1), self.window.to(values.device)
        coefficients, errors, reach = (
            np.zeros((len(x), self.width)),
            np.zeros(len(x)),
            on_host(x.abs().amax(2)),
        )
        moving = np.arange(len(x))
        for _ in range(MOST_STEPS):
            risk = _risk(x.split(1, 1), constant(coefficients[moving], x, x.dtype))
            model = Cox(x, replace(risks, window=window), risk, inside)
            covariance = np.linalg.inv(on_host(model.information()) + RIDGE * np.eye(self.width))
            score = on_host(model.score()) - RIDGE * coefficients[moving]
            step, errors[moving] = (
                (covariance @ score[..., None])[..., 0],
                np.abs(covariance[:, -1, -1]) ** 0.5,
            )
            coefficients[moving] += step / (
                np.abs(step * reach[moving]).sum(1, keepdims=True) / LONGEST_STEP
            ).clip(1)
            unsettled = np.abs(step * score).sum(1) > SETTLED**2
            if not unsettled.any():
                break
            if not unsettled.all():
                own, moving = tensor(np.flatnonzero(unsettled), x.device), moving[unsettled]
                x, window, inside = (part.index_select(0, own) for part in (x, window, inside))
        return coefficients, errors


def _risk(columns: Sequence[Tensor], coefficients: Tensor) -> Tensor:
    """In base two, whose powers torch takes several times faster."""
    largest = LARGEST_LOG_RISK / math.log(2)
    return combined(columns, coefficients / math.log(2)).clamp_(-largest, largest).exp2_()


def combined(columns: Sequence[Tensor], weights: Tensor) -> Tensor:
    total = columns[0] * weights[:, 0, None, None]
    for k, column in enumerate(columns[1:], 1):
        total.addcmul_(column, weights[:, k, None, None])
    return total


@dataclass(frozen=True)
class CoxInfluence(RowFeatures):
    """The score residual of z, which combines an analysis's columns into the last one's direction."""

    outcome: Outcome
    variables: list[Variable]
    analyses: list[Analysis]
    edges: list[float]
    late: int
    coefficients: list[list[float]]
    directions: list[list[float]]
    hazards: list[list[float]]
    means: list[list[float]]
    largest: float = UNBOUNDED  # no row's influence counts for more

    @property
    def size(self) -> int:
        return len(self.analyses)

    @takes_arrays
    def __call__(self, values: Tensor) -> Array:
        return self.by_row(Cohort.flat(values))

    def by_row(self, cohort: Cohort) -> Tensor:
        return self.given(cohort, self.risks(cohort.rows)).clamp_(-self.largest, self.largest)

    def risks(self, values: Tensor) -> IntervalRisks:
        return interval_risks(self.outcome.follow_up(values), self.analyses[0].cause, self.edges)

    def given(self, cohort: Cohort, risks: IntervalRisks) -> Tensor:
        """The influence of these covariates with that follow-up, in which it is linear."""
        (columns, inside), sets = self._designs.columns(cohort), self._designs.within_periods(risks)
        coefficients, directions, hazards, means = (part.to(inside.device) for part in self._tensors)
        z, risk = combined(columns, directions), _risk(columns, coefficients)
        return score_residuals(z, sets, risk, hazards[:, None], means[:, None]).mul_(inside)[:, 0]

    @cached_property
    def _designs(self) -> Designs:
        return Designs(self.variables, self.analyses, Grid(self.edges, self.late))

    @cached_property
    def _tensors(self) -> list[Tensor]:
        parts = (self.coefficients, self.directions, self.hazards, self.means)
        return [tensor(np.array(part, np.float32)) for part in parts]


def cox_influence(
    outcome: Outcome,
    variables: list[Variable],
    analyses: list[Analysis],
    coefficients: np.ndarray,
    basis: Tensor,
    grid: Grid,
) -> tuple[CoxInfluence, np.ndarray]:
    """The influence at these coefficients, with all else from `basis`; and one row's standard errors."""
    follow_up, cause = outcome.follow_up(basis), analyses[0].cause
    designs = Designs(variables, analyses, grid)
    (columns, inside), sets = (
        designs.columns(Cohort.flat(basis)),
        designs.within_periods(interval_risks(follow_up, cause, grid.edges)),
    )
    risk = _risk(columns, constant(coefficients, inside, inside.dtype))
    model = Cox(torch.cat(columns, 1), sets, risk, inside)
    last = np.linalg.inv((on_host(model.information()) + RIDGE * np.eye(designs.width)) / len(basis))[:, -1]
    errors = np.sqrt(np.abs(last[:, -1]))
    directions = last / errors[:, None]
    means = np.einsum("ak,akb->ab", directions, on_host(model.means))
    parts = (
        part.astype(float).round(5).tolist()
        for part in (coefficients, directions, on_host(model.hazard[:, 0]), means)
    )
    return CoxInfluence(outcome, variables, analyses, *grid, *parts), errors


@dataclass(frozen=True)
class CorrelationInfluence(RowFeatures):
    """(u v − r (u² + v²) / 2) / (1 − r²) for standardised u and v: the influence on Fisher's z."""

    variables: list[Variable]
    analyses: list[Analysis]
    summaries: list[list[float]]  # by analysis: two means, two spreads, r, and the share of complete pairs
    largest: float = UNBOUNDED

    @property
    def size(self) -> int:
        return len(self.analyses)

    @takes_arrays
    def __call__(self, values: Tensor) -> Array:
        return self.by_row(Cohort.flat(values))

    def by_row(self, cohort: Cohort) -> Tensor:
        summaries = constant(self._summaries, cohort.rows, torch.float32).T[..., None]
        (u, v), (r, complete) = (
            _pairs(self._coding, self.analyses, cohort).sub_(summaries[:2]).div_(summaries[2:4]),
            summaries[4:],
        )
        influence = (u * v).addcmul_(u.square_().addcmul_(v, v), r, value=-0.5)
        return influence.div_((1 - r**2) * complete.sqrt()).nan_to_num_().clamp_(-self.largest, self.largest)

    @cached_property
    def _summaries(self) -> np.ndarray:
        return np.array(self.summaries)

    @cached_property
    def _coding(self) -> Coding:
        return Coding(self.variables)


def summarise_pairs(variables: list[Variable], analyses: list[Analysis], values: Tensor) -> np.ndarray:
    """The `summaries` of `CorrelationInfluence`."""
    pairs = _pairs(Coding(variables), analyses, Cohort.flat(values))
    complete = ~pairs.sum(0).isnan()
    counts = complete.sum(1).clamp(min=1)
    means = pairs.nan_to_num_().mul_(complete).sum(2) / counts
    u, v = pairs.sub_(means[..., None]).mul_(complete)
    spreads = (pairs.square().sum(2) / counts).sqrt().clamp(min=1e-3)
    r = ((u * v).sum(1) / counts / spreads.prod(0)).clamp(-0.99, 0.99)
    return on_host(torch.stack([*means, *spreads, r, counts / len(values)], 1)).astype(float)


def _pairs(coding: Coding, analyses: list[Analysis], cohort: Cohort) -> Tensor:
    """(2, analyses, rows)"""
    index = constant(
        [each.first for each in analyses] + [each.second for each in analyses], cohort.rows, torch.long
    )
    return coding(cohort).index_select(0, index).unflatten(0, (2, len(analyses)))
