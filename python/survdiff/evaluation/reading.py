"""Real, synthetic and held-out tables of any shape as cohorts. Only the real ones have to be sound."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survdiff.cohort import checks
from survdiff.cohort.clusters import cluster_numbers
from survdiff.cohort.cohort import Cohort
from survdiff.cohort.endpoints import endpoints_of, with_endpoints
from survdiff.cohort.history_reading import is_blank
from survdiff.cohort.loading import load_cohort
from survdiff.cohort.outcome import Outcome
from survdiff.cohort.roles import Roles
from survdiff.cohort.timeline import Timeline
from survdiff.columns.codecs import Codec
from survdiff.columns.labels import group_alike, spelling
from survdiff.errors import DataError
from survdiff.evaluation.coding import encode
from survdiff.evaluation.comparison import Cohorts, Comparison, Written
from survdiff.evaluation.holdout import check_holdout
from survdiff.evaluation.views import baselines
from survdiff.limits import SMALLEST_COHORT, SMALLEST_GROUP
from survdiff.survival.follow_up import ROUNDING_ERROR
from survdiff.wording import listing


def read_cohorts(
    real: pd.DataFrame,
    synthetic: pd.DataFrame | list[pd.DataFrame],
    holdout: pd.DataFrame | None,
    roles: Roles,
) -> Cohorts:
    copies = synthetic if isinstance(synthetic, list) else [synthetic]
    loaded = load_cohort(real, roles)
    timeline = loaded.timeline or Timeline(loaded.outcome, None)
    outcome = loaded.outcome
    if loaded.timeline is not None:
        outcome = with_endpoints(timeline.outcome, endpoints_of(outcome))
    reader = _Reader(list(loaded.frame.codecs), outcome, timeline, roles)
    # Loading has warned of the real rows without an outcome. Reading them again keeps the patients' order.
    ours = reader.read(real[~reader.lacks_outcome(real)], "real")
    synthetic = _stacked(copies, roles)
    theirs = reader.read(synthetic, "synthetic")
    others = None if holdout is None else reader.read(holdout, "holdout")
    for j, codec in enumerate(reader.codecs):
        columns = (each.cohort.rows[:, j] for each in (theirs, ours, others) if each is not None)
        group_alike(codec.labels, *columns, owner=ours.cohort.owner)
    rows = Comparison(
        reader.codecs,
        outcome,
        ours.cohort.rows,
        theirs.cohort.rows,
        None,
        theirs.lost,
        [
            str(name)
            for name in roles.identifiers
            if any(_are_copied(c.get(name), real[name]) for c in copies)
        ],
        [str(name) for name in synthetic.columns if name not in real],
        from_histories=not ours.cohort.is_flat,
        copies=len(copies),
        weights=loaded.weights,
    )
    cohorts = Cohorts(
        rows,
        timeline,
        loaded.timing,
        ours.cohort,
        _mended(theirs.cohort, timeline),
        None if others is None else others.cohort,
        theirs,
        not ours.unordered.any(),
        ours.cluster,
    )
    if others is not None:
        check_holdout(cohorts, ours.identifiers, others, roles)
    return cohorts


def compare(
    real: pd.DataFrame, synthetic: pd.DataFrame, holdout: pd.DataFrame | None, roles: Roles
) -> Comparison:
    """One row a patient, for whoever wants a single part of an evaluation."""
    return baselines(read_cohorts(real, synthetic, holdout, roles))


def with_synthetic(cohorts: Cohorts, synthetic: pd.DataFrame, roles: Roles) -> Cohorts:
    reader = _Reader(list(cohorts.rows.codecs), cohorts.rows.outcome, cohorts.timeline, roles)
    written = reader.read(synthetic, "model's")
    rows = replace(cohorts.rows, codecs=reader.codecs, synthetic=written.cohort.rows)
    return replace(cohorts, rows=rows, synthetic=_mended(written.cohort, cohorts.timeline), written=written)


@dataclass(frozen=True)
class _Reader:
    codecs: list[Codec]  # they gain the levels that only another table has
    outcome: Outcome
    timeline: Timeline
    roles: Roles

    def lacks_outcome(self, table: pd.DataFrame) -> np.ndarray:
        needed = [*self.roles.outcome, *([] if self.roles.visit is None else [self.roles.visit])]
        return np.any([is_blank(table[name]) for name in needed], axis=0)

    def read(self, table: pd.DataFrame, which: str) -> Written:
        roles = self.roles
        try:
            checks.check_table(table, replace(roles, ids=()))
            patient = pd.Series(range(len(table))) if roles.patient is None else table[roles.patient]
            nameless = is_blank(patient)
            placed = ~nameless & ~self.lacks_outcome(table)
            if roles.patient is None:
                checks.with_outcome(table, roles)  # for its warning
            values = encode(table[placed], self.codecs, self.outcome)
        except DataError as error:
            raise DataError(f"In the {which} table: {error}") from None
        time, entry = values[:, self.outcome.time], self.outcome.entry_of(values)
        possible = (time >= 0) if entry is None else (entry >= 0) & (entry < time)
        if which == "holdout" and roles.patient is None and not possible.all():
            raise DataError(
                f"Column {roles.time!r} of the holdout table is negative, or not after entry, in "
                f"{np.count_nonzero(~possible)} rows. Correct those rows, or leave them out."
            )
        placed[placed] = possible

        owner, identifiers = pd.factorize(patient.mask(nameless))
        sizes = np.bincount(owner[placed], minlength=len(identifiers))
        if (patients := np.count_nonzero(sizes)) < SMALLEST_COHORT:
            unit = "rows" if roles.patient is None else "patients"
            raise DataError(
                f"The {which} table has {patients} {unit} with a valid time and status, and a comparison "
                f"needs at least {SMALLEST_COHORT}. Use a larger one."
            )
        cohort, unordered = self._in_order(values[possible], owner[placed], sizes[sizes > 0])
        unplaced = np.bincount(owner[~nameless]) > sizes
        strays = table[nameless].notna().any(axis=1).sum()
        lost = int(len(sizes) - patients + strays)
        cluster = None if roles.cluster is None else cluster_numbers(table[roles.cluster][placed])
        if cluster is not None and which != "holdout" and cluster.max() + 1 < SMALLEST_GROUP:
            raise DataError(
                f"Column {roles.cluster!r} of the {which} table has {cluster.max() + 1} clusters, and robust "
                f"errors need at least {SMALLEST_GROUP}. Use a larger table, or name no cluster."
            )
        return Written(
            cohort, pd.Index(identifiers)[sizes > 0], unplaced[sizes > 0], unordered, lost, cluster
        )

    def _in_order(
        self, values: np.ndarray, owner: np.ndarray, sizes: np.ndarray
    ) -> tuple[Cohort, np.ndarray]:
        """The cohort, and whose rows had to be sorted. Rounding error is forgiven, as a fit forgives it."""
        if self.roles.patient is None:
            return Cohort.flat(values), np.zeros(len(values), bool)
        order = np.lexsort((values[:, self.timeline.start], owner))
        cohort = Cohort(np.asfortranarray(values[order]), sizes)
        start, time = cohort.rows[:, self.timeline.start], cohort.rows[:, self.outcome.time]
        if self.timeline.visit is None:
            time = cohort.last_known(time)
        close = np.isclose(start, time, ROUNDING_ERROR, 0)
        start[close] = time[close]
        return cohort, cohort.totals((np.diff(order, prepend=-1) < 0) & (cohort.number > 0)) > 0


def _stacked(copies: list[pd.DataFrame], roles: Roles) -> pd.DataFrame:
    """One table, in which patients of different copies stay apart even if they share an identifier."""
    if not copies:
        raise DataError("synthetic holds no table. Pass a data frame, or a list of them.")
    if len(copies) == 1:
        return copies[0]
    parts, patients = [], 0
    for number, copy in enumerate(copies, start=1):
        if not isinstance(copy, pd.DataFrame):
            raise TypeError(f"Copy {number} of synthetic must be a data frame, not a {type(copy).__name__}.")
        try:
            checks.check_table(copy, replace(roles, ids=()))
        except DataError as error:
            raise DataError(f"In copy {number} of the synthetic table: {error}") from None
        if len(odd := copy.columns.symmetric_difference(copies[0].columns, sort=False)):
            raise DataError(
                f"Copies 1 and {number} of the synthetic table differ in column {listing(odd)}. "
                "Pass copies from one generator."
            )
        if roles.patient is not None:
            codes, known = pd.factorize(copy[roles.patient].mask(is_blank(copy[roles.patient])))
            copy = copy.copy()
            copy[roles.patient] = np.where(codes < 0, np.nan, patients + codes)
            patients += len(known)
        if roles.cluster is not None:
            copy = copy.copy()
            copy[roles.cluster] = cluster_numbers(copy[roles.cluster]) * len(copies) + number
        parts.append(copy)
    return pd.concat(parts, ignore_index=True)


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


def _are_copied(synthetic: pd.Series | None, real: pd.Series) -> bool:
    """Row numbers are not compared: they would match real numbers by chance."""
    if synthetic is None:
        return False
    drawn = set(map(spelling, synthetic.dropna()))
    row_numbers = drawn <= set(map(str, range(len(synthetic) + 1)))
    return not row_numbers and not drawn.isdisjoint(map(spelling, real.dropna()))
