"""Real, synthetic and held-out histories in one coding. Only the real ones have to be sound."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from survdiff.cohort import checks
from survdiff.cohort.cohort import Cohort, differs, varying_columns
from survdiff.cohort.endpoints import endpoint_columns, read_endpoints
from survdiff.cohort.history_reading import is_blank, read_histories
from survdiff.cohort.roles import Roles
from survdiff.cohort.timeline import Timeline
from survdiff.columns.codecs import Codec
from survdiff.columns.labels import group_alike, spelling
from survdiff.errors import DataError
from survdiff.evaluation.comparison import (
    MOST_SHARED,
    Comparison,
    are_copied,
    in_days,
    is_possible,
    read_table,
)
from survdiff.limits import SMALLEST_COHORT
from survdiff.survival.follow_up import ROUNDING_ERROR
from survdiff.wording import listing


class Written(NamedTuple):
    """A table as its generator wrote it, but in the order of time and without the rows that have no place."""

    histories: Cohort
    identifiers: pd.Index
    unplaced: np.ndarray  # by patient: a row lacked its outcome, or ended before it began
    unordered: np.ndarray  # by patient: a row stood above an earlier one
    lost: int  # patients with no row left, and rows with no patient


@dataclass(frozen=True)
class Cohorts:
    """Dates and durations are in days here."""

    rows: Comparison  # of the real and the synthetic table, as written
    timeline: Timeline
    real: Cohort
    synthetic: Cohort  # mended, so that analyses run
    holdout: Cohort | None
    written: Written
    real_is_ordered: bool
    varying: list[int]  # covariates that differ within some real patient

    @property
    def tables(self) -> dict[str, Cohort]:
        return {"real": self.real, "synthetic": self.synthetic}

    @property
    def clock(self) -> list[int]:
        """The columns that are no covariates."""
        return sorted({*self.timeline.outcome.columns, self.timeline.start})


def compare_histories(
    real: pd.DataFrame, synthetic: pd.DataFrame, holdout: pd.DataFrame | None, roles: Roles
) -> Cohorts:
    frame, timeline, checked, _ = read_histories(real, roles)
    codecs = list(frame.codecs)
    outcome = read_endpoints(codecs, timeline.outcome, checked.rows[checked.last], roles)
    timeline = replace(timeline, outcome=outcome)
    ours, theirs = (
        _read(table, which, codecs, timeline, roles)
        for which, table in (("real", real), ("synthetic", synthetic))
    )
    varying = varying_columns(ours.histories)
    if changing := [codecs[j].name for j in endpoint_columns(outcome) if j in varying]:
        raise DataError(
            f"Column {listing(changing)}, named in endpoints, varies within patients. Repeat each patient's "
            "endpoint in every row, or make it a level of the status in a table of intervals."
        )
    others = None if holdout is None else _read(holdout, "holdout", codecs, timeline, roles)
    if others is not None:
        _check_holdout(ours, others, timeline, varying, roles)
    for j, codec in enumerate(codecs):
        tables = (each.histories.rows[:, j] for each in (theirs, ours, others) if each is not None)
        group_alike(codec.labels, *tables, owner=ours.histories.owner)
    rows = Comparison(
        codecs,
        timeline.outcome,
        ours.histories.rows,
        theirs.histories.rows,
        None,
        theirs.lost,
        [
            str(name)
            for name in roles.identifiers
            if name in synthetic and are_copied(synthetic[name], real[name])
        ],
        [str(name) for name in synthetic.columns if name not in real],
        from_histories=True,
    )
    return Cohorts(
        rows,
        timeline,
        ours.histories,
        _mended(theirs.histories, timeline),
        None if others is None else others.histories,
        theirs,
        not ours.unordered.any(),
        [j for j in varying if j not in (*timeline.outcome.columns, timeline.start)],
    )


def with_other_histories(cohorts: Cohorts, synthetic: pd.DataFrame, roles: Roles) -> Cohorts:
    codecs = list(cohorts.rows.codecs)
    written = _read(synthetic, "model's", codecs, cohorts.timeline, roles)
    rows = replace(cohorts.rows, codecs=codecs, synthetic=written.histories.rows)
    return replace(
        cohorts, rows=rows, synthetic=_mended(written.histories, cohorts.timeline), written=written
    )


def _read(table: pd.DataFrame, which: str, codecs: list[Codec], timeline: Timeline, roles: Roles) -> Written:
    try:
        checks.check_table(table, replace(roles, ids=()))
    except DataError as error:
        raise DataError(f"In the {which} table: {error}") from None
    nameless = is_blank(table[roles.patient])
    strays = int(table[nameless].notna().any(axis=1).sum())
    table = table[~nameless]
    owner, identifiers = pd.factorize(table[roles.patient])
    needed = [*roles.outcome, codecs[timeline.start].name]
    placed = ~np.any([is_blank(table[name]) for name in needed], axis=0)
    values = in_days(read_table(table[placed], which, codecs, timeline.outcome, roles), codecs)
    possible = is_possible(values, timeline.outcome)
    placed[placed], values = possible, values[possible]

    sizes = np.bincount(owner[placed], minlength=len(identifiers))
    if (patients := np.count_nonzero(sizes)) < SMALLEST_COHORT:
        raise DataError(
            f"The {which} table has {patients} patients with a valid time and status, and a comparison needs "
            f"at least {SMALLEST_COHORT}. Use a larger one."
        )
    order = np.lexsort((values[:, timeline.start], owner[placed]))
    histories = Cohort(np.asfortranarray(values[order]), sizes[sizes > 0])
    _forgive_rounding(histories, timeline)
    return Written(
        histories,
        pd.Index(identifiers)[sizes > 0],
        (np.bincount(owner) > sizes)[sizes > 0],
        histories.totals((np.diff(order, prepend=-1) < 0) & (histories.number > 0)) > 0,
        int(len(sizes) - patients + strays),
    )


def _forgive_rounding(histories: Cohort, timeline: Timeline) -> None:
    """As a fit does, in place."""
    start, time = histories.rows[:, timeline.start], histories.rows[:, timeline.outcome.time]
    if timeline.visit is None:
        time = histories.last_known(time)
    close = np.isclose(start, time, ROUNDING_ERROR, 0)
    start[close] = time[close]


def _mended(histories: Cohort, timeline: Timeline) -> Cohort:
    """The last visit gives the outcome, and visits after it go. A patient keeps the first in any case."""
    if timeline.visit is None:
        return histories
    values, columns = histories.rows.copy("F"), timeline.outcome.columns
    values[:, columns] = values[:, columns][histories.last[histories.owner]]
    day, time = values[:, timeline.visit], values[:, timeline.outcome.time]
    kept = (histories.number == 0) | (day <= time)
    np.minimum(day, time, out=day)
    return Cohort(values[kept], histories.totals(kept).astype(np.intp))


def _check_holdout(
    real: Written, holdout: Written, timeline: Timeline, varying: list[int], roles: Roles
) -> None:
    histories = holdout.histories
    start, time = histories.rows[:, timeline.start], histories.rows[:, timeline.outcome.time]
    late = start < histories.last_known(time) if timeline.visit is None else start > time
    if unsound := np.count_nonzero(holdout.unplaced | (histories.totals(late) > 0)):
        raise DataError(
            f"Column {roles.time!r} of the holdout table is missing, negative or out of step with the rows' "
            f"starts in {unsound} patients. Correct their rows as for a fit, or leave those patients out."
        )

    # Two tables may each number their own patients, so an identifier counts only with the same baseline.
    known = pd.Series(np.arange(len(real.identifiers)), real.identifiers.map(spelling))
    match = holdout.identifiers.map(spelling).map(known[~known.index.duplicated()]).to_numpy(float)
    theirs = np.flatnonzero(~np.isnan(match))
    if len(theirs) < SMALLEST_COHORT:
        return
    ours = np.delete(real.histories.rows[real.histories.first[match[theirs].astype(int)]], varying, 1)
    held = np.delete(histories.rows[histories.first[theirs]], varying, 1)
    same, by_chance = (1 - differs(ours, np.roll(held, shift, 0)).any(axis=1).mean() for shift in (0, 1))
    if same > by_chance + MOST_SHARED:
        raise DataError(
            f"Column {roles.patient!r} puts {len(theirs)} patients in both the holdout and the real table, "
            "which would hide any disclosure. Hold whole patients out before fitting, with all their rows."
        )
