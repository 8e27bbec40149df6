"""The curves and counts behind the plots of histories. Every point rests on five patients or more."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator
from scipy.stats import norm

from survdiff.cohort.cohort import Cohort
from survdiff.evaluation.comparison import Cohorts
from survdiff.evaluation.histories.figures import MEAN_GAP, MOST_NAMED
from survdiff.evaluation.measures import Concern, Measure
from survdiff.evaluation.verdicts import Z
from survdiff.evaluation.views import common_values, transitions
from survdiff.limits import SMALLEST_GROUP
from survdiff.runtime.tensors import on_host
from survdiff.survival.risk_sets import RiskSets, number_at_risk

MOST_POINTS = 12  # of a curve, or bars of a count, so that each rests on many patients
FOLLOWED = 0.9  # the curves end at this quantile of follow-up, beyond which few patients are left
MOST_LEVELS = 4  # of a column, since each takes a panel of the plot
GAP_THRESHOLD = 0.25  # standard deviations: less is a small effect, however certain it is
FEWEST_TESTED = 30  # patients, by the usual rule for taking a mean to be normal


def trajectories(cohorts: Cohorts) -> pd.DataFrame:
    """The mean of each varying column's latest value, among the patients who are followed at each time."""
    grid, rows = _grid(cohorts), []
    for source, histories in cohorts.tables.items():
        start, stop = histories.rows[:, cohorts.timeline.start], cohorts.timeline.stops(histories)
        in_force = [np.flatnonzero((start <= time) & (time < stop)) for time in grid]
        # Where intervals overlap, a patient still counts once.
        in_force = [each[np.unique(histories.owner[each], return_index=True)[1]] for each in in_force]
        for name, column in _series(cohorts, histories):
            for time, current in zip(grid, in_force, strict=True):
                if len(known := column[current][~np.isnan(column[current])]) >= SMALLEST_GROUP:
                    rows.append((name, source, time, known.mean(), known.std(ddof=1), len(known)))
    types = {"column": str, "source": str, "time": float, "mean": float, "std_dev": float, "patients": int}
    table = pd.DataFrame(rows, columns=list(types)).astype(types)
    reach = Z * table.std_dev / np.sqrt(table.patients)
    return table.assign(conf_low=table["mean"] - reach, conf_high=table["mean"] + reach)


def judge_trajectories(table: pd.DataFrame, level: float) -> tuple[dict[str, Measure], list[Concern]]:
    real, synthetic = (table[table.source == source] for source in ("real", "synthetic"))
    pairs = real.merge(synthetic, on=["column", "time"], suffixes=("", "_synthetic"))
    # The wider spread, since a rare value or a long tail leaves the other far too narrow.
    spread = np.maximum(pairs.std_dev, pairs.std_dev_synthetic)
    pairs["gap"] = (pairs.mean_synthetic - pairs["mean"]).abs() / spread.where(spread > 0)
    pairs["error"] = np.sqrt(1 / pairs.patients + 1 / pairs.patients_synthetic)
    pairs = pairs[pairs.gap.notna()]
    if pairs.empty:
        return {}, []
    tested = pairs[np.minimum(pairs.patients, pairs.patients_synthetic) >= FEWEST_TESTED]
    limit = np.maximum(GAP_THRESHOLD, norm.isf(level / 2 / max(len(tested), 1)) * tested.error)
    worst = tested[tested.gap > limit].sort_values("gap", ascending=False).drop_duplicates("column")
    concerns = [
        Concern(
            "utility",
            f"at time {row.time:.4g}, the mean of {row.column!r} is {row.mean_synthetic:.3g} against a real "
            f"{row.mean:.3g}.",
        )
        for row in worst.head(MOST_NAMED).itertuples()
    ]
    return {"trajectory_gap": Measure(pairs.gap.mean(), MEAN_GAP * pairs.error.mean())}, concerns


def transition_curves(cohorts: Cohorts) -> pd.DataFrame:
    """Nelson and Aalen's cumulative hazard. Between two points, five patients make the transition."""
    grid, rows = _grid(cohorts), []
    for name, cause, outcome, tables, *_ in transitions(cohorts):
        for source, spent in tables.items():
            stop, ending, start = outcome.follow_up(spent.rows)
            event = ending == cause
            if not event.any():
                continue
            sets, at_risk = RiskSets(stop, event, start), number_at_risk(stop, start, grid)
            # A state that few have reached yet would begin with the huge steps of single patients.
            steps = on_host(sets.tied / sets.sizes * (sets.sizes >= SMALLEST_GROUP))
            since = -np.inf
            for time, patients in zip(grid, at_risk, strict=True):
                making_it = spent.patients_with(event & (since < stop) & (stop <= time))
                if min(patients, making_it) >= SMALLEST_GROUP:
                    since = time
                    rows.append((name, source, time, steps[on_host(sets.times) <= time].sum(), patients))
    types = {"transition": str, "source": str, "time": float, "cumulative_hazard": float, "patients": int}
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def counts_a_patient(cohorts: Cohorts) -> pd.DataFrame:
    """The share of patients with each number of events and of rows. Rare numbers join their neighbours."""
    tables, rows = cohorts.tables, []
    events = {source: each.totals(cohorts.timeline.causes(each) > 0) for source, each in tables.items()}
    for counted, counts in (("events", events), ("rows", {s: each.sizes for s, each in tables.items()})):
        lows = _lower_limits(np.sort(counts["real"]).astype(int))
        labels = [*(str(a) if b == a + 1 else f"{a} to {b - 1}" for a, b in pairwise(lows)), f"{lows[-1]}+"]
        if len(lows) > 1:
            fewest = int(counted == "rows")
            labels[0] = str(fewest) if lows[1] == fewest + 1 else f"up to {lows[1] - 1}"
        for source, each in counts.items():
            patients = np.bincount(np.searchsorted(lows[1:], each, "right"), minlength=len(lows))
            rows += [(counted, source, *pair) for pair in zip(labels, patients / len(each), strict=True)]
    return pd.DataFrame(rows, columns=["counted", "source", "number", "share"])


def _lower_limits(ordered: np.ndarray) -> list[int]:
    width = max(-(-int(ordered[-SMALLEST_GROUP] - ordered[0]) // MOST_POINTS), 1)
    lows, below = [int(ordered[0] // width * width)], 0
    for low in range(lows[0] + width, ordered[-SMALLEST_GROUP] + 1, width):
        if (reached := int(np.searchsorted(ordered, low))) - below >= SMALLEST_GROUP:
            lows, below = [*lows, low], reached
    return lows


def _grid(cohorts: Cohorts) -> np.ndarray:
    """From where five patients have begun to where five are left, in round numbers."""
    real, timeline = cohorts.real, cohorts.timeline
    first = np.sort(real.rows[real.first, timeline.start])[SMALLEST_GROUP - 1]
    ends = np.sort(real.rows[real.last, timeline.outcome.time])
    last = min(np.quantile(ends, FOLLOWED), ends[-SMALLEST_GROUP])
    ticks = np.array(MaxNLocator(MOST_POINTS, steps=[1, 2, 2.5, 3, 4, 5, 10]).tick_values(first, last))
    return ticks[(first <= ticks) & (ticks <= last)]


def _series(cohorts: Cohorts, histories: Cohort) -> Iterator[tuple[str, np.ndarray]]:
    """A number's latest value in each row, or whether it is one of the commoner labels."""
    rows = cohorts.rows
    for j in cohorts.varying:
        column = histories.rows[:, j]
        latest = np.where(np.isnan(column), histories.last_known(column), column)
        if rows.codecs[j].kind != "label":
            yield rows.names[j], latest
            continue
        levels = np.sort(common_values(cohorts.real, j)[:MOST_LEVELS])
        for level in levels[1:] if len(levels) == 2 else levels:
            yield (
                f"{rows.names[j]} = {rows.label(j, level)}",
                np.where(np.isnan(latest), np.nan, latest == level),
            )
