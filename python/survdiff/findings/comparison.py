"""The findings of two tables, side by side."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from survdiff.cohort.endpoints import endpoint_columns
from survdiff.cohort.outcome import Outcome
from survdiff.columns.codecs import Codec
from survdiff.findings.estimating import batches, estimate_batch
from survdiff.findings.influence import Grid
from survdiff.findings.screening import STANDS_OUT, shortlist
from survdiff.findings.variables import Variable, choose_variables

MOST_COMPARED = 1000  # findings: each is refitted on both tables, so this bounds the time
INTERVALS = 36  # of constant hazard; with fewer, a far value that fails early counts less than in a Cox model
COLUMNS = ["family", "name", "measure", "real", "real_std_error", "synthetic", "synthetic_std_error"]


def compare_findings(
    codecs: list[Codec], outcome: Outcome, real: np.ndarray, synthetic: np.ndarray
) -> pd.DataFrame:
    """A row for each analysis that stands out in either table: of too many, those that differ most.

    A hazard ratio is on the log scale, for a level or for half of a number's range of ranks. A correlation is
    Fisher's z. An estimate that the synthetic rows cannot give has a huge standard error.
    """
    timing = {*outcome.columns, *endpoint_columns(outcome)}
    covariates = [j for j in range(len(codecs)) if j not in timing]
    variables = [_as_recorded(each, synthetic) for each in choose_variables(codecs, covariates, real, real)]
    rows = []
    for batch in batches(variables, shortlist(variables, outcome, real, synthetic, MOST_COMPARED)[0]):
        grids = _grids(outcome, batch.analyses[0].cause, real, synthetic)
        ours, theirs = map(partial(estimate_batch, batch, outcome), (real, synthetic), grids)
        figures = np.column_stack(
            [ours.coefficients[:, -1], ours.std_errors, theirs.coefficients[:, -1], theirs.std_errors]
        )
        for analysis, row in zip(batch.analyses, figures.tolist(), strict=True):
            if max(abs(row[0]), abs(row[2])) > STANDS_OUT * row[1]:
                name = analysis.name(batch.variables, codecs, outcome)
                rows.append([analysis.family, name, "hazard ratio" if batch.is_cox else "correlation", *row])
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[3:], float))


def _as_recorded(variable: Variable, synthetic: np.ndarray) -> Variable:
    """The same line, drawn on so far that no synthetic value is clipped to the real range."""
    if variable.kind != "value":
        return variable
    (low, high), (first, last), column = variable.knots, variable.ranks, synthetic[:, variable.column]
    knots = np.array([np.fmin.reduce(column, initial=low), np.fmax.reduce(column, initial=high)])
    ranks = first + (knots - low) * (last - first) / (high - low)
    return replace(variable, knots=knots.tolist(), ranks=ranks.tolist())


def _grids(outcome: Outcome, cause: int, *tables: np.ndarray) -> list[Grid]:
    """Each table has intervals of its own, but the late period starts at the first one's median event."""
    quantiles, grids = [], []
    for table in tables:
        time, own = table[:, outcome.time], outcome.cause_of(table) == cause
        shares = np.linspace(0, 1, INTERVALS + 1)[1:]
        quantiles.append(np.quantile(time[own] if own.any() else time, shares, method="lower"))
    median = quantiles[0][INTERVALS // 2 - 1]
    for table, own in zip(tables, quantiles, strict=True):
        start = 0.0 if outcome.entry is None else table[:, outcome.entry].min()
        # Just before the start, so that an event at time zero has some time at risk.
        edges = np.unique(np.r_[start - 1e-6 * (abs(own[-1]) or 1), own, median])
        grids.append(Grid(edges.tolist(), int(np.searchsorted(edges, median))))
    return grids
