"""What patients go through, as figures whose standard errors take the patient as the unit."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm, rankdata

from survdiff.cohort.cohort import Cohort
from survdiff.columns.codecs import MOST_CODES
from survdiff.evaluation.comparison import Cohorts
from survdiff.evaluation.measures import Concern, Measure
from survdiff.evaluation.verdicts import ESTIMATES
from survdiff.evaluation.views import transitions
from survdiff.limits import SMALLEST_GROUP

# Below these, a gap is not worth a warning however certain it is.
RELATIVE_THRESHOLD = 0.15
THRESHOLDS = {"share": 0.05, "correlation": 0.1}
MOST_NAMED = 4  # one fault shows in many figures, which would bury the other warnings
MEAN_GAP = np.sqrt(2 / np.pi)  # of a standard normal from zero


class Mean(NamedTuple):
    value: float = np.nan
    std_error: float = np.nan
    patients: int = 0


def ratio(totals: np.ndarray, sizes: np.ndarray) -> Mean:
    """Σ totals / Σ sizes over patients, with the delta method's error. It needs five patients."""
    patients = int(np.count_nonzero(sizes))
    if patients < SMALLEST_GROUP:
        return Mean()
    value = totals.sum() / sizes.sum()
    return Mean(value, float(np.linalg.norm(totals - value * sizes)) / sizes.sum(), patients)


def history_figures(cohorts: Cohorts) -> pd.DataFrame:
    real, synthetic = (
        {(name, kind): mean for name, kind, mean in _figures(cohorts, source)} for source in cohorts.tables
    )
    rows = [
        (*key, *ours[:2], *synthetic[key][:2], ours.patients) for key, ours in real.items() if ours.patients
    ]
    table = pd.DataFrame(rows, columns=["figure", "kind", *ESTIMATES, "patients"]).set_index("figure")
    error = (table.synthetic - table.real).abs() / table.real_std_error.where(table.real_std_error > 1e-12)
    return table.assign(error=error)


def judge_figures(table: pd.DataFrame, level: float) -> tuple[dict[str, Measure], list[Concern]]:
    gap, spread = (
        (table.synthetic - table.real).abs(),
        np.hypot(table.real_std_error, table.synthetic_std_error),
    )
    threshold = table.kind.map(THRESHOLDS).fillna(RELATIVE_THRESHOLD * table.real.abs())
    apart = table[(gap > threshold) & (gap > norm.isf(level / 2 / len(table)) * spread)]
    sentences = [
        f"the {name} is {row.synthetic:.3g} against a real {row.real:.3g}."
        for name, row in apart.sort_values("error", ascending=False).head(MOST_NAMED).iterrows()
    ]
    if len(apart) > MOST_NAMED:
        sentences.append(f"{len(apart) - MOST_NAMED} more figures of the histories differ beyond chance.")
    measures = {}
    for name, rows in (("history_error", table.kind != "rate"), ("transition_error", table.kind == "rate")):
        rows &= table.error.notna()
        by_chance = MEAN_GAP * (spread / table.real_std_error)[rows].mean()
        measures[name] = Measure(table.error[rows].mean(), by_chance)
    return measures, [Concern("utility", sentence) for sentence in sentences]


def _figures(cohorts: Cohorts, source: str) -> Iterator[tuple[str, str, Mean]]:
    histories = cohorts.tables[source]
    timeline, each = cohorts.timeline, np.ones(len(histories))
    start, stop = histories.rows[:, timeline.start], histories.rows[:, timeline.outcome.time]
    yield "mean number of rows a patient", "mean", ratio(histories.sizes, each)
    yield "mean end of follow-up", "mean", ratio(stop[histories.last], each)
    if timeline.visit is not None:
        yield "mean time between visits", "mean", _row_mean(histories, start - histories.last_known(start))
    yield from _of_events(cohorts, histories)
    for name, cause, outcome, tables, *_ in transitions(cohorts):
        spent = tables[source]
        stop, ending, start = outcome.follow_up(spent.rows)
        rate = ratio(spent.totals(ending == cause), spent.totals(stop - start))
        yield f"rate of {name!r} in a unit of time at risk", "rate", rate
    for j in cohorts.varying:
        yield from _of_column(cohorts, histories, j)


def _of_events(cohorts: Cohorts, histories: Cohort) -> Iterator[tuple[str, str, Mean]]:
    timeline, each = cohorts.timeline, np.ones(len(histories))
    for cause in range(1, len(timeline.outcome.causes) + 1):
        real, counts = (table.totals(timeline.causes(table) == cause) for table in (cohorts.real, histories))
        event = f"event {cohorts.rows.cause_name(cause)!r}"
        if np.count_nonzero(real) >= SMALLEST_GROUP:
            yield f"share of patients with {event}", "share", ratio(counts > 0, each)
        if np.count_nonzero(real > 1) >= SMALLEST_GROUP:
            yield f"share of patients with a repeat of {event}", "share", ratio(counts > 1, each)
            yield f"mean count of {event} a patient", "mean", ratio(counts, each)


def _of_column(cohorts: Cohorts, histories: Cohort, j: int) -> Iterator[tuple[str, str, Mean]]:
    name, column, real = repr(cohorts.rows.names[j]), histories.rows[:, j], cohorts.real.rows[:, j]
    before = histories.last_known(column)
    if cohorts.real.patients_with(np.isnan(real)) >= SMALLEST_GROUP:
        yield f"share of rows that lack {name}", "share", _row_mean(histories, np.isnan(column) + 0.0)
    if cohorts.real.patients_with(np.abs(real - cohorts.real.last_known(real)) > 0) < SMALLEST_GROUP:
        return
    if cohorts.rows.codecs[j].kind == "label" or len(np.unique(real)) <= MOST_CODES:
        changes = np.abs(np.sign(column - before))
        yield f"share of rows in which {name} changes", "share", _row_mean(histories, changes)
        return
    first = np.where(histories.number > 0, column[histories.first[histories.owner]], np.nan)
    for which, earlier in (("previous", before), ("first", first)):
        mean = _correlation(histories, column, earlier)
        yield f"rank correlation of {name} with its {which} value", "correlation", mean


def _row_mean(histories: Cohort, column: np.ndarray) -> Mean:
    return ratio(histories.totals(np.nan_to_num(column)), histories.totals(~np.isnan(column)))


def _correlation(histories: Cohort, first: np.ndarray, second: np.ndarray) -> Mean:
    """As the mean of its influence function plus itself, which gives it an error by patient."""
    paired, terms = ~np.isnan(first + second), np.full(len(first), np.nan)
    ranks = np.array([rankdata(first[paired]), rankdata(second[paired])])
    if paired.any() and np.ptp(ranks, axis=1).all():
        a, b = (ranks - ranks.mean(1, keepdims=True)) / ranks.std(1, keepdims=True)
        terms[paired] = a * b - np.mean(a * b) * ((a**2 + b**2) / 2 - 1)
    return _row_mean(histories, terms)
