"""Estimates of listed analyses on a table of any size."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from survdiff.cohort.outcome import Outcome
from survdiff.findings.analyses import WIDTHS, Analysis
from survdiff.findings.influence import (
    CorrelationInfluence,
    CoxInfluence,
    Designs,
    cox_influence,
    event_grid,
    spells_of,
    summarise_pairs,
)
from survdiff.findings.variables import Variable, coded
from survdiff.runtime.cores import chunks, in_order

MOST_FITTED_ROWS = 12_000  # a longer table then takes one Newton step on all its rows
CHUNK_ROWS = 2048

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
    groups: dict[tuple[int, int], list[Analysis]] = {}
    for analysis in analyses:
        groups.setdefault((WIDTHS[analysis.family], analysis.cause), []).append(analysis)
    return [_narrowed(variables, groups[key]) for key in sorted(groups)]


def _narrowed(variables: list[Variable], analyses: list[Analysis]) -> Batch:
    used = sorted({position for analysis in analyses for position in (analysis.first, analysis.second)})
    new = {old: position for position, old in enumerate(used)}
    renumbered = [replace(each, first=new[each.first], second=new[each.second]) for each in analyses]
    return Batch([variables[position] for position in used], renumbered, analyses)


def estimate_batch(batch: Batch, outcome: Outcome, values: np.ndarray) -> Estimates:
    some = spaced(values, MOST_FITTED_ROWS)
    x, follow_up = coded(batch.variables, some), outcome.follow_up(some)
    if batch.is_cox:
        grid = event_grid(follow_up, batch.analyses[0].cause)
        spells = spells_of(follow_up, batch.analyses[0].cause, grid)
        coefficients, errors = Designs(batch.analyses, x, spells, grid).fit()
    else:
        *_, r, complete = summarise_pairs(batch.analyses, x).T
        coefficients, errors = np.arctanh(r)[:, None], (complete * len(some)) ** -0.5
    if len(some) < len(values):
        influence, unit = influence_of(batch, outcome, coefficients, some)
        coefficients[:, -1] += unit * mean_over(values, influence)
    return Estimates(coefficients, errors * np.sqrt(len(some) / len(values)))


def influence_of(
    batch: Batch, outcome: Outcome, coefficients: np.ndarray, basis: np.ndarray
) -> tuple[Influence, np.ndarray]:
    """The influence near these estimates, and the change in an estimate for a mean influence of one."""
    basis = spaced(basis, MOST_FITTED_ROWS)
    if batch.is_cox:
        return cox_influence(outcome, batch.variables, batch.analyses, coefficients, basis)
    summaries = summarise_pairs(batch.analyses, coded(batch.variables, basis))
    return CorrelationInfluence(batch.variables, batch.analyses, summaries.round(5).tolist()), summaries[
        :, -1
    ] ** -0.5


def mean_over(values: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    sums = in_order(lambda rows: function(values[rows]).sum(1), chunks(len(values), CHUNK_ROWS))
    return np.sum(list(sums), 0, float) / len(values)


def spaced(values: np.ndarray, most: int) -> np.ndarray:
    """At most so many rows, from the whole length of a table that may be sorted."""
    if len(values) <= most:
        return values
    return np.asfortranarray(
        values[np.sort(np.random.default_rng(0).choice(len(values), most, replace=False))]
    )
