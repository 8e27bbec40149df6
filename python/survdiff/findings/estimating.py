"""Estimates of listed analyses on a table of any size."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from survdiff.cohort.outcome import Outcome
from survdiff.findings.analyses import WIDTHS, Analysis
from survdiff.findings.influence import (
    CorrelationInfluence,
    CoxInfluence,
    Designs,
    Grid,
    cox_influence,
    event_grid,
    summarise_pairs,
)
from survdiff.findings.variables import Variable
from survdiff.runtime.cores import in_order
from survdiff.runtime.tensors import Array, on_host, takes_arrays, tensor
from survdiff.survival.risk_sets import interval_risks

MOST_FITTED_ROWS = 12_000  # a longer table then takes one Newton step on all its rows

Influence = CoxInfluence | CorrelationInfluence


class Batch(NamedTuple):
    """Analyses that can be fitted together, with only the variables that they use."""

    variables: list[Variable]
    analyses: list[Analysis]
    originals: list[Analysis]  # with their positions in the full list of variables

    def select(self, chosen: np.ndarray) -> "Batch":
        kept = _narrowed(self.variables, list(compress(self.analyses, chosen)))
        return kept._replace(originals=list(compress(self.originals, chosen)))

    @property
    def is_cox(self) -> bool:
        return WIDTHS[self.analyses[0].family] > 0


class Estimates(NamedTuple):
    coefficients: np.ndarray  # (analyses, columns): log hazard ratios, or Fisher's z
    std_errors: np.ndarray

    @property
    def z(self) -> np.ndarray:
        return self.coefficients[:, -1] / self.std_errors


def batches(variables: list[Variable], analyses: Iterable[Analysis]) -> list[Batch]:
    groups: dict[tuple[str, int], list[Analysis]] = {}
    for analysis in analyses:
        kind = "" if WIDTHS[analysis.family] == 1 else analysis.family
        groups.setdefault((kind, analysis.cause), []).append(analysis)
    return [_narrowed(variables, groups[key]) for key in sorted(groups)]


def _narrowed(variables: list[Variable], analyses: list[Analysis]) -> Batch:
    used = sorted({position for analysis in analyses for position in (analysis.first, analysis.second)})
    new = {old: position for position, old in enumerate(used)}
    renumbered = [replace(each, first=new[each.first], second=new[each.second]) for each in analyses]
    return Batch([variables[position] for position in used], renumbered, analyses)


def estimate_batch(batch: Batch, outcome: Outcome, values: Array, grid: Grid | None = None) -> Estimates:
    values = tensor(values)
    some = spaced(values, MOST_FITTED_ROWS)
    if batch.is_cox:
        follow_up, cause = outcome.follow_up(some), batch.analyses[0].cause
        designs = Designs(batch.variables, batch.analyses, grid := grid or event_grid(follow_up, cause))
        coefficients, errors = designs.fit(some, interval_risks(follow_up, cause, grid.edges))
    else:
        *_, r, complete = summarise_pairs(batch.variables, batch.analyses, some).T
        coefficients, errors = np.arctanh(r)[:, None], (complete * len(some)) ** -0.5
    if len(some) < len(values):
        influence, unit = influence_of(batch, outcome, coefficients, some, grid)
        sums = in_order(lambda rows: on_host(influence(rows).sum(1)), values.split(MOST_FITTED_ROWS // 4))
        coefficients[:, -1] += unit * np.sum(list(sums), 0, float) / len(values)
    return Estimates(coefficients, errors * np.sqrt(len(some) / len(values)))


def influence_of(
    batch: Batch, outcome: Outcome, coefficients: np.ndarray, basis: Tensor, grid: Grid | None
) -> tuple[Influence, np.ndarray]:
    """The influence near these estimates, and the change in an estimate for a mean influence of one."""
    basis = spaced(basis, MOST_FITTED_ROWS // 3)
    if batch.is_cox:
        assert grid is not None
        return cox_influence(outcome, batch.variables, batch.analyses, coefficients, basis, grid)
    summaries = summarise_pairs(batch.variables, batch.analyses, basis)
    influence = CorrelationInfluence(batch.variables, batch.analyses, summaries.round(5).tolist())
    return influence, summaries[:, -1] ** -0.5


def narrowed(influence: Influence, chosen: np.ndarray) -> Influence:
    """That of some of its analyses."""
    variables, analyses, _ = _narrowed(influence.variables, list(compress(influence.analyses, chosen)))
    names = (
        ["coefficients", "directions", "hazards", "means"]
        if isinstance(influence, CoxInfluence)
        else ["summaries"]
    )
    parts: dict[str, Any] = {name: list(compress(getattr(influence, name), chosen)) for name in names}
    return replace(influence, variables=variables, analyses=analyses, **parts)


@takes_arrays
def spaced(values: Tensor, most: int) -> Array:
    """At most so many rows, from the whole length of a table that may be sorted."""
    if len(values) <= most:
        return values
    rows = np.sort(np.random.default_rng(0).choice(len(values), most, replace=False))
    return values.T[:, tensor(rows, values.device)].T
