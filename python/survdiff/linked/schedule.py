"""Planned visits: windows of time in each of which a patient comes once or not at all."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from survdiff.cohort.cohort import Cohort
from survdiff.limits import MOST_ROWS_A_PATIENT, SMALLEST_GROUP
from survdiff.linked.margins import Margin, learn_margin
from survdiff.linked.patients import Patients
from survdiff.linked.rates import NEARNESS
from survdiff.linked.regression import CERTAIN, Regression, regress
from survdiff.perturbation import perturbed_counts

UNPLANNED, CLOSING = -1, -2  # in place of a window's number
CLEAR = 4.0  # z by which single visits exceed a Poisson process's; the window's end was chosen to raise it
GATHERED = 3.0  # z by which the visits just before an event exceed those a little earlier
MOST_IRREGULAR = 3  # windows in a row, after which the plan is taken to have ended
FEWEST_PLANNED = 0.1  # of all visits; fewer are chance
FEWEST_CLOSING = 0.2  # of patients; fewer visits at the very end of follow-up are chance
REMEMBERED = 3  # missed visits in a row, which tell a patient who has left from one who skipped a visit
FITTING_ROUNDS = 3  # between the windows' own levels and the effects that they share


@dataclass(frozen=True)
class Schedule:
    windows: list[Margin]
    levels: list[float]  # of attendance in each, as logits
    attendance: Regression
    closing: Regression  # a visit at the end of follow-up
    last_days: float = 0.0  # before an event, in which visits follow no plan

    def draw(self, patients: Patients, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each visit's patient, time and window."""
        count, missed = len(patients), np.zeros(len(patients))
        closes = np.flatnonzero(rng.random(count) < expit(self.closing(patients.features)))
        parts = [(closes, patients.end[closes], np.full(len(closes), CLOSING))]
        patients = _on_plan(patients, self.last_days)
        for number, (window, level) in enumerate(zip(self.windows, self.levels, strict=True)):
            time = window.quantile(rng.random(count))
            due = (time <= patients.end) & (time >= patients.start)
            chance = expit(level + self.attendance(_features(patients, missed, time)))
            came = due & ((rng.random(count) < chance) | (level >= CERTAIN))
            missed = np.where(came, 0, missed + due)
            parts.append((np.flatnonzero(came), time[came], np.full(came.sum(), number)))
        owner, time, window_numbers = (np.concatenate(part) for part in zip(*parts, strict=True))
        return owner, time, window_numbers


def learn_schedule(
    visits: Cohort, patients: Patients, span: float, rng: np.random.Generator
) -> tuple[Schedule, np.ndarray]:
    """`visits` has the times as its one column. Also gives each visit's window."""
    time, owner, count = visits.rows[:, 0], visits.owner, len(patients)
    closes = visits.is_last & (time == patients.end[owner]) & (visits.number > 0)
    closes &= closes.sum() >= max(FEWEST_CLOSING * count, SMALLEST_GROUP)
    closing = regress(patients.features, visits.totals(closes) > 0, np.arange(count), rng, family="binary")
    window = np.where(closes, CLOSING, UNPLANNED)
    last_days = _last_days(visits, ~closes & (visits.number > 0), patients, span)
    patients = _on_plan(patients, last_days)
    found = _windows(time, owner, np.flatnonzero(~closes & (time <= patients.end[owner])), patients)
    if sum(map(len, found)) < FEWEST_PLANNED * len(time) or not found:
        return Schedule([], [], Regression(0.0, [], []), closing), window

    margins, parts, missed = [], [], np.zeros(count)
    for number, rows in enumerate(found):
        window[rows] = number
        followed = count - np.searchsorted(np.sort(patients.end), time[rows])
        margins.append(learn_margin(time[rows], owner[rows], rng, 1 / followed))
        planned, came = margins[-1].quantile(rng.random(count)), np.zeros(count, bool)
        planned[owner[rows]], came[owner[rows]] = time[rows], True
        due = came | ((planned <= patients.end) & (planned >= patients.start))
        features = _features(patients, missed, planned)[due]
        parts.append((features, came[due], np.flatnonzero(due), np.full(due.sum(), number)))
        missed = np.where(came, 0, missed + due)
    features, came, who, which = (np.concatenate(part) for part in zip(*parts, strict=True))
    attended, absent = (perturbed_counts(np.bincount(which, flag), rng) for flag in (came, ~came))
    share, open_rows = attended / (attended + absent), absent[which] > 0
    levels = logit(share).clip(-CERTAIN, CERTAIN)
    features, came, who, which = (part[open_rows] for part in (features, came, who, which))
    for _ in range(FITTING_ROUNDS):
        attendance = regress(
            features, came, who, rng, family="binary", first=range(REMEMBERED), offset=levels[which]
        )
        effects = attendance(features)
        for _ in range(FITTING_ROUNDS):
            chance = expit(levels[which] + effects)
            gap, slope = (
                np.bincount(which, x, len(levels)) for x in (share[which] - chance, chance - chance**2)
            )
            levels = levels + (gap / (slope + 1e-9)).clip(-1, 1)
    attendance = attendance if len(came) else replace(attendance, intercept=0.0)
    return Schedule(margins, levels.tolist(), attendance, closing, last_days), window


def _last_days(visits: Cohort, counted: np.ndarray, patients: Patients, span: float) -> float:
    """The longest stretch before an event in which visits are clearly more frequent than just before it."""
    left = (patients.end[visits.owner] - visits.rows[:, 0])[counted & patients.event[visits.owner]]
    for length in (share * span for share in NEARNESS[1:]):
        within, expected = np.sum(left < length), np.sum((left >= length) & (left < 4 * length)) / 3
        if within >= SMALLEST_GROUP and within - expected > GATHERED * np.sqrt(within + expected / 3):
            return length
    return 0.0


def _on_plan(patients: Patients, last_days: float) -> Patients:
    """Nobody loses the baseline visit."""
    return replace(patients, end=patients.end - np.minimum(last_days * patients.event, patients.end / 2))


def _features(patients: Patients, missed: np.ndarray, time: np.ndarray) -> np.ndarray:
    nearness = (time / patients.end.clip(1e-12)).clip(0, 1) ** 4
    history = missed[:, None] > np.arange(REMEMBERED)
    return np.column_stack([history, nearness, nearness * patients.event, patients.features])


def _windows(time: np.ndarray, owner: np.ndarray, left: np.ndarray, patients: Patients) -> list[np.ndarray]:
    """Each window ends where the most patients have had exactly one visit in it, and holds their first."""
    found: list[np.ndarray] = []
    irregular, ends = 0, np.sort(patients.end)
    while len(left) and irregular < MOST_IRREGULAR and len(found) < MOST_ROWS_A_PATIENT:
        place = np.flatnonzero(np.r_[True, np.diff(owner[left]) != 0])
        firsts, following = left[place], left[(place + 1).clip(max=len(left) - 1)]
        again = (owner[following] == owner[firsts]) & (following != firsts)
        first, leaves = np.sort(time[firsts]), patients.end[owner[firsts]]
        candidates = np.unique(first)
        followed = len(ends) - np.searchsorted(ends, candidates)
        seen = np.searchsorted(first, candidates, "right") - np.searchsorted(np.sort(leaves), candidates)
        twice = np.searchsorted(np.sort(time[following[again]]), candidates, "right")
        twice -= np.searchsorted(np.sort(leaves[again]), candidates)
        early = np.cumsum(twice > seen / 2) == 0
        best = int(np.argmax(np.where(early, (seen - 2 * twice) / (followed + SMALLEST_GROUP), -1)))
        rows, none = firsts[time[firsts] <= candidates[best]], 1 - seen[best] / followed[best]
        by_chance = -none * np.log(max(none, 1e-12))
        excess = (seen[best] - twice[best]) / followed[best] - by_chance
        needed = 0 if found and not irregular else CLEAR * np.sqrt(max(by_chance, 0.1) / 2 / followed[best])
        if regular := excess > needed and len(rows) >= SMALLEST_GROUP:
            found.append(rows)
        irregular, left = 0 if regular else irregular + 1, left[time[left] > candidates[best]]
    return found
