"""Each further endpoint's curve and hazard ratios, and those of survival after an earlier event."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm

from survdiff.cohort.cohort import Cohort
from survdiff.cohort.endpoints import endpoints_of
from survdiff.cohort.views import View, later_survival
from survdiff.evaluation import hazard_ratios
from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.curve_gaps import curve_gaps, time_grid
from survdiff.evaluation.curves import survival_curves
from survdiff.evaluation.distributions import CURVE_THRESHOLD
from survdiff.evaluation.measures import Concern
from survdiff.evaluation.views import causes
from survdiff.limits import SMALLEST_GROUP
from survdiff.survival.curves import greenwood, kaplan_meier
from survdiff.survival.risk_sets import RiskSets
from survdiff.survival.terms import Term

TESTED_TIMES = 10  # they share the level, and neighbouring times tell nearly the same
SUMMARY = ["real_patients", "real_events", "synthetic_patients", "synthetic_events", "km_gap", "hr_error"]


class Endpoints(NamedTuple):
    summary: pd.DataFrame
    ratios: pd.DataFrame
    curves: pd.DataFrame
    concerns: list[Concern]


def judge_endpoints(
    comparison: Comparison, terms: list[Term], level: float, *clusters: np.ndarray
) -> Endpoints:
    outcome = comparison.outcome
    views = [*map(View, endpoints_of(outcome)), *later_survival(outcome, comparison.real)]
    summary, ratios, curves, concerns = {}, [], [], []
    for view in views:
        name, share = view.name(comparison.codecs), level / len(views) / 2
        own, kept = _seen(comparison, view)
        tables = own.real, own.synthetic
        counts = [n for rows in tables for n in (len(rows), np.count_nonzero(own.outcome.cause_of(rows)))]
        if len(own.synthetic) < SMALLEST_GROUP:
            summary[name] = [*counts, np.nan, np.nan]
            found = [Concern("utility", f"only {len(own.synthetic)} synthetic rows are followed.")]
        else:
            theirs = [cluster[rows] for cluster, rows in zip(clusters, kept, strict=False)]
            table, _ = hazard_ratios.compare_ratios(own, terms, causes(own, *theirs))
            summary[name] = [*counts, curve_gaps(own, *tables)["km_gap"], table.error.mean()]
            ratios.append(table.assign(endpoint=name)[["endpoint", *table.columns]])
            curves.append(survival_curves(own).assign(endpoint=name))
            found = hazard_ratios.judge(own, table, share)[1] + _judge_curve(own, share)
        concerns += [each._replace(sentence=f"for {name!r}, {each.sentence}") for each in found]
    figures = pd.DataFrame(list(summary.values()), pd.Index(list(summary), name="endpoint"), SUMMARY)
    return Endpoints(figures, _stacked(ratios), _stacked(curves), concerns)


def _seen(comparison: Comparison, view: View) -> tuple[Comparison, list[np.ndarray]]:
    """The rows that a view reads, and their places in each table."""
    real, synthetic = (
        view.of(Cohort.flat(np.c_[rows, np.arange(len(rows))])).rows for rows in comparison.tables.values()
    )
    time, _, entry = view.outcome.follow_up(synthetic)
    synthetic = synthetic[time >= 0 if entry is None else entry < time]
    own = replace(
        comparison, outcome=view.outcome, real=real[:, :-1], synthetic=synthetic[:, :-1], holdout=None
    )
    return own, [rows[:, -1].astype(np.intp) for rows in (real, synthetic)]


def _judge_curve(comparison: Comparison, level: float) -> list[Concern]:
    grid, curves, variance = np.linspace(0, time_grid(comparison)[-1], TESTED_TIMES + 1)[1:], [], 0.0
    for values in (comparison.real, comparison.synthetic):
        time, cause, entry = comparison.outcome.follow_up(values)
        sets = RiskSets(time, cause > 0, entry)
        curves.append(kaplan_meier(sets).at(grid))
        # Greenwood's formula gives no variance before the first event.
        variance = variance + curves[-1] ** 2 * greenwood(sets).at(grid) + 1 / len(values) ** 2
    gaps = np.abs(curves[0] - curves[1])
    gaps[gaps <= np.maximum(CURVE_THRESHOLD, norm.isf(level / 2 / TESTED_TIMES) * np.sqrt(variance))] = 0
    if not gaps.any():
        return []
    k = gaps.argmax()
    sentence = (
        f"{curves[1][k]:.0%} are free of the event at {grid[k]:.4g}, against a real {curves[0][k]:.0%}."
    )
    return [Concern("utility", sentence)]


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    filled = [table for table in tables if len(table)]
    return pd.concat(filled) if filled else pd.DataFrame()
