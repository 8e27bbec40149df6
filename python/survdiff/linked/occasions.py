"""Which rows a patient has: when, and of what kind.

An occasion is a visit, whose rows fill some of the table's slots, or else an event, which is one row with
one term. A slot is a kind of row, or its second or third reading at one visit.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from survdiff.cohort.cohort import Cohort
from survdiff.encoding.rarity import WITHHELD
from survdiff.errors import DataError
from survdiff.limits import SMALLEST_COHORT, SMALLEST_GROUP
from survdiff.linked.counts import Counts, learn_counts
from survdiff.linked.margins import count_patients, patients_by_value
from survdiff.linked.patients import Patients
from survdiff.linked.presence import Presence, learn_presence
from survdiff.linked.rates import Rates, learn_rates
from survdiff.linked.reading import RealTable
from survdiff.linked.rows import first_of, key_codes, places_in
from survdiff.linked.schedule import UNPLANNED, Schedule, learn_schedule
from survdiff.linked.visit_features import visit_features

MOST_SLOTS = 200  # each is drawn given all the earlier ones
ROWS_A_VISIT = 1.3  # from which rows of several kinds are taken to come together


class Skeleton(NamedTuple):
    visits: Cohort  # the occasions, with their times as the one column
    window: np.ndarray  # by occasion
    visit: np.ndarray  # by row, its occasion
    kind: np.ndarray  # by row, its slot or term

    @property
    def owner(self) -> np.ndarray:
        return self.visits.owner[self.visit]

    @property
    def time(self) -> np.ndarray:
        return self.visits.rows[self.visit, 0]

    def where(self, rows: np.ndarray) -> "Skeleton":
        return self._replace(visit=self.visit[rows], kind=self.kind[rows])

    def of(self, patients: np.ndarray) -> "Skeleton":
        """`patients` has a flag for each."""
        kept, rows = patients[self.visits.owner], patients[self.owner]
        visits = Cohort(self.visits.rows[kept], self.visits.sizes[patients])
        return Skeleton(visits, self.window[kept], (kept.cumsum() - 1)[self.visit[rows]], self.kind[rows])


@dataclass(frozen=True)
class Occasions:
    column: int | None  # that holds the kinds
    kinds: list[float | None]  # its value in each slot or term
    span: float  # the usual length of follow-up
    earliest: float | None = None
    distinct: bool = False  # no patient has two occasions of one term at one time
    schedule: Schedule | None = None
    rates: Rates | None = None
    counts: Counts | None = None
    presence: Presence | None = None
    before_entry: bool = False  # rows may precede a delayed entry

    def at_risk(self, patients: Patients) -> Patients:
        return replace(patients, start=np.full(len(patients), -np.inf)) if self.before_entry else patients

    def draw(self, patients: Patients, rng: np.random.Generator) -> Skeleton:
        patients = self.at_risk(patients)
        parts = [np.zeros((4, 0))]  # each of the patient, the time, the window and the term
        if self.counts is not None:
            owner = np.arange(len(patients)).repeat(self.counts.draw(patients, rng))
            parts.append(np.array([owner, 0 * owner, 0 * owner, 0 * owner]))
        if self.schedule is not None:
            owner, time, window = self.schedule.draw(patients, rng)
            parts.append(np.array([owner, time, window, 0 * owner]))
        if self.rates is not None:
            owner, time, term = self.rates.draw(patients, rng)
            parts.append(np.array([owner, time, np.full(len(owner), UNPLANNED), term]))
        drawn = np.hstack(parts)
        drawn[1] = drawn[1].clip(min=-np.inf if self.earliest is None else self.earliest)
        if self.distinct:
            drawn = drawn[:, np.unique(key_codes(list(drawn[[0, 1, 3]])), return_index=True)[1]]
        if self.counts is None:
            drawn = drawn[:, drawn[1] <= patients.end[drawn[0].astype(int)]]
        drawn = drawn[:, np.lexsort((rng.random(drawn.shape[1]), drawn[1], drawn[0]))]
        owner, window, term = drawn[[0, 2, 3]].astype(int)
        visits = _visits(owner, drawn[1], patients)
        if self.presence is None:
            return Skeleton(visits, window, np.arange(len(owner)), term)
        filled = self.presence.draw(visits, visit_features(visits, patients, self.span), rng)
        return Skeleton(visits, window, *np.nonzero(filled))


def learn_occasions(
    table: RealTable, patients: Patients, named: list[int], rng: np.random.Generator
) -> tuple[Occasions, Skeleton, np.ndarray]:
    """Also gives the real skeleton, and the table's rows that it holds, in its order."""
    term = table.by if table.by is not None else _term_column(table)
    by = term if table.clock is None and _once_each(table, term) else table.by
    rows = np.arange(len(table.owner)) if by is None else np.flatnonzero(table.values[:, by] != WITHHELD)
    if count_patients(table.owner[rows]) < SMALLEST_GROUP:
        raise DataError(f"No kind of row has {SMALLEST_GROUP} patients. Group the kinds, or leave out by.")
    earliest = max((day for day in (0.0, 1.0) if table.times.min() >= day), default=None)
    blank = Occasions(None, [None], max(float(f"{np.quantile(patients.end, 0.9):.2g}"), 1e-9), earliest)
    early = count_patients(table.owner[table.times < patients.start[table.owner]])
    blank = replace(blank, before_entry=early >= SMALLEST_GROUP)
    patients = blank.at_risk(patients)
    if (by is not None or table.clock is not None) and (
        found := _as_visits(table, rows, by, patients, blank, rng)
    ):
        return found
    if table.clock is None:
        if table.by is not None:
            raise DataError(f"A patient has rows of over {MOST_SLOTS} kinds and repeats. Leave out by.")
        visits, rows = _visits(table.owner, table.times, patients), np.arange(len(table.owner))
        counts = learn_counts(visits.sizes, patients, rng)
        return replace(blank, counts=counts), Skeleton(visits, 0 * rows, rows, 0 * rows), rows

    codes = np.zeros(len(table.owner)) if term is None else table.values[:, term]
    rows = np.flatnonzero(codes != WITHHELD)
    kinds, kind = np.unique(codes[rows], return_inverse=True)
    owner, time = table.owner[rows], table.times[rows]
    occasions = replace(
        blank,
        column=term,
        kinds=[None if np.isnan(code) else code for code in kinds.tolist()],
        distinct=not places_in(key_codes([owner, time, kind])).any(),
        rates=learn_rates(owner, time, kind, patients, named, blank.span, rng),
    )
    visits = _visits(owner, time, patients)
    return occasions, Skeleton(visits, np.full(len(rows), UNPLANNED), np.arange(len(rows)), kind), rows


def _as_visits(
    table: RealTable,
    rows: np.ndarray,
    by: int | None,
    patients: Patients,
    blank: Occasions,
    rng: np.random.Generator,
) -> tuple[Occasions, Skeleton, np.ndarray] | None:
    """None where rows neither come together nor follow a plan."""
    codes = np.zeros(len(rows)) if by is None else table.values[rows, by]
    kinds, kind = np.unique(codes, return_inverse=True)
    repeat = places_in(key_codes([table.owner[rows], table.times[rows], kind]))
    slot = kind * (repeat.max() + 1) + repeat
    slots, sizes = patients_by_value(slot, table.owner[rows])
    if not 0 < len(slots := slots[sizes >= SMALLEST_GROUP]) <= MOST_SLOTS:
        return None
    rows, slot = (part[np.isin(slot, slots)] for part in (rows, slot))
    order = np.lexsort((slot, table.times[rows], table.owner[rows]))
    rows, slot = rows[order], np.searchsorted(slots, slot[order])
    owner, time = table.owner[rows], table.times[rows]
    opens = np.r_[True, (np.diff(owner) != 0) | (np.diff(time) != 0)]
    visits, visit = _visits(owner[opens], time[opens], patients), opens.cumsum() - 1
    if table.clock is None:
        occasions, window = replace(blank, counts=learn_counts(visits.sizes, patients, rng)), 0 * visits.owner
    else:
        schedule, window = learn_schedule(visits, patients, blank.span, rng)
        if not schedule.windows and (by is None or len(rows) < ROWS_A_VISIT * opens.sum()):
            return None
        free = window == UNPLANNED
        rates = learn_rates(
            visits.owner[free], visits.rows[free, 0], 0 * window[free], patients, [], blank.span, rng
        )
        occasions = replace(blank, schedule=schedule, rates=rates, distinct=True)
    filled = np.zeros((len(window), len(slots)), bool)
    filled[visit, slot] = True
    presence = learn_presence(visits, visit_features(visits, patients, blank.span), filled, rng)
    values = [None if np.isnan(code) else code for code in kinds[slots // (repeat.max() + 1)].tolist()]
    return (
        replace(occasions, column=by, kinds=values, presence=presence),
        Skeleton(visits, window, visit, slot),
        rows,
    )


def _visits(owner: np.ndarray, time: np.ndarray, patients: Patients) -> Cohort:
    return Cohort(time[:, None].copy(), np.bincount(owner, minlength=len(patients)))


def _term_column(table: RealTable) -> int | None:
    """The labels that say the most of a row, apart from those that are the patient's own."""
    entropies = {}
    for j, codec in enumerate(table.frame.codecs):
        column = np.nan_to_num(table.values[:, j], nan=WITHHELD)
        if codec.kind == "label" and (column != first_of(column, table.owner)).any():
            shares = pd.Series(column).value_counts(normalize=True)
            gaps = count_patients(table.owner[np.isnan(table.values[:, j])])
            if not 0 < gaps < SMALLEST_GROUP:
                entropies[j] = -(shares @ np.log(shares))
    return max(entropies, key=entropies.__getitem__, default=None)


def _once_each(table: RealTable, term: int | None) -> bool:
    """Whether no patient has a term twice, as in a medical history."""
    if term is None or count_patients(table.owner[places_in(table.owner) > 0]) < SMALLEST_COHORT:
        return False
    codec, codes = table.frame.codecs[term], table.values[:, term]
    own = (codes >= 0) & (codes < len(codec.labels) - codec.grouped)
    return bool(own.any()) and not places_in(key_codes([table.owner[own], codes[own]])).any()
