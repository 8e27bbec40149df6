"""Learn the plan of a cohort's histories."""

from dataclasses import replace

import numpy as np

from survdiff.blur import BLUR_PATIENTS
from survdiff.cohort.histories import Histories, Timeline, differs, varying_columns
from survdiff.columns.codecs import Codec
from survdiff.errors import DataError, warn
from survdiff.histories.marks import Marks, Tally
from survdiff.histories.moves import learn_moves
from survdiff.histories.plan import CoursePlan, Resting
from survdiff.histories.promises import find_milestones, find_promises, milestone_rules
from survdiff.histories.rhythm import learn_rhythm
from survdiff.histories.row_rules import find_row_rules
from survdiff.histories.tracks import Track, find_drift, learn_track, with_directions
from survdiff.limits import MOST_VARYING_COLUMNS, MOST_VARYING_LEVELS, SMALLEST_GROUP
from survdiff.rules.book import Rules
from survdiff.rules.orders import Order
from survdiff.rules.rule import MOST_LAPSES
from survdiff.wording import listing

Levels = list[list[float] | None]  # by column; None for a measurement
MOST_FLAG_LEVELS = 10


def settle_varying(
    histories: Histories, timeline: Timeline, codecs: list[Codec], levels: Levels
) -> list[int]:
    """The covariates that vary. One that does so in very few patients is made constant, in place."""
    values, own = histories.values, {*timeline.outcome.columns, timeline.start}
    if (repeated := np.count_nonzero(histories.sizes > 1)) < SMALLEST_GROUP:
        raise DataError(
            f"Only {repeated} patients have more than one row, which is too few to learn from. Keep one row "
            "for each, and name the identifier in ids."
        )
    varying, steadied = [], []
    for j in sorted(set(varying_columns(histories)) - own):
        first = values[histories.first, j][histories.owner]
        if histories.patients_with(differs(values[:, j], first)) >= SMALLEST_GROUP:
            varying.append(j)
        else:
            values[:, j] = first
            steadied.append(codecs[j].name)
    if steadied:
        warn(
            f"Column {listing(steadied)} changes within fewer than {SMALLEST_GROUP} patients. That could "
            "single them out, so each patient keeps the first value. If the changes are slips, correct them."
        )
    if len(varying) > MOST_VARYING_COLUMNS:
        raise DataError(
            f"{len(varying)} columns vary within patients, such as "
            f"{listing((codecs[j].name for j in varying), 3)}, which is beyond the limit of "
            f"{MOST_VARYING_COLUMNS}. Use fewer columns."
        )
    for j in varying:
        if (count := len(levels[j] or ())) > MOST_VARYING_LEVELS:
            raise DataError(
                f"Column {codecs[j].name!r} varies within patients and has {count} levels, beyond the limit "
                f"of {MOST_VARYING_LEVELS}. Group them, or name the column in ids if it identifies rows."
            )
    return varying


def learn_plan(
    histories: Histories,
    timeline: Timeline,
    codecs: list[Codec],
    levels: Levels,
    varying: list[int],
    declared: list[Order],
    search: bool,
    rng: np.random.Generator,
) -> tuple[CoursePlan, Histories]:
    """The plan, and the histories with its marks. `search` says whether rules are looked for."""
    event, intervals = timeline.outcome.event, timeline.visit is None
    flags = [j for j in varying if _tells_the_ending(histories, timeline, j, levels[j])]
    constant = (
        sorted(set(range(len(codecs))) - {*varying, *timeline.outcome.columns, timeline.start}) * search
    )
    marks = Marks(timeline, len(codecs), find_milestones(histories, timeline, codecs, constant), [])
    tallies = _tallies(histories, timeline, flags, levels) + [Tally(j, 1.0) for j in marks.met]
    marks = replace(marks, tallies=tallies)
    marked, codecs, levels = marks.added_to(histories), marks.codecs(codecs), [*levels, *[None] * marks.size]
    pauses = [marks.pause] * (marked.patients_with(marked.values[:, marks.pause] > 0) >= SMALLEST_GROUP)
    rules = find_row_rules(marked, marks, codecs, varying, pauses, rng) if search else Rules()
    found = [order for order in rules.orders if all(set(order.columns) != set(d.columns) for d in declared)]
    of_milestones = milestone_rules(marked, marks, [event] * intervals + flags)
    rules = replace(rules, orders=declared + found, combinations=of_milestones + rules.combinations)

    derived = [rule.target for rule in rules.derivations]
    varying = [j for j in varying if j not in derived] + [j for j in derived if j in varying]
    late = {*flags, *rules.following_from([*marks.ending, *flags])}
    opening = [
        with_directions(learn_track(marked, j, marked.number > 0, codecs[j], levels[j], rng), marked)
        for j in varying
        if j not in late
    ]
    opening, rules = _with_drifts(opening, rules, marked, marks)
    closing = [
        learn_track(marked, j, ~marked.is_last, codecs[j], levels[j], rng)
        for j in [*[event] * intervals, *(j for j in varying if j in late), *pauses]
    ]
    if intervals:
        # The transitions decide which statuses may end a row.
        seen = np.isin(closing[0].column.levels, marked.values[~marked.is_last, event])
        closing[0] = replace(closing[0], drawable=seen.tolist())

    moves, dropped = learn_moves(histories, timeline)
    if dropped:
        warn(
            f"Column {codecs[event].name!r} has {dropped} kinds of transition that fewer than "
            f"{SMALLEST_GROUP} patients make. They could single those patients out, so they are never "
            "generated."
        )
    resting = [Resting(j, _resting_value(marked, timeline, j)) for j in flags]
    # The exact number of rows, in two files a patient apart, would give that patient's.
    rows = max(
        round(len(marked.values) + BLUR_PATIENTS * marked.sizes.max() * rng.normal()), len(marked.sizes)
    )
    rhythm, promises = learn_rhythm(histories, timeline, rng), find_promises(marked, marks, codecs, constant)
    opening = _with_shared_gaps(opening, marked)
    return CoursePlan(marks, opening, closing, resting, rhythm, moves, promises, rules, [], rows), marked


def _with_drifts(
    tracks: list[Track], rules: Rules, marked: Histories, marks: Marks
) -> tuple[list[Track], Rules]:
    """A column that only counts rows or events needs no other rule. One that others give needs no drift."""
    given = {rule.target for rule in rules.derivations if not marks.says_only_when(rule.columns[:-1])}
    counts = [marks.events, *marks.tallied, marks.number]
    tracks = [
        track
        if track.position in given
        else replace(track, drift=find_drift(track, marked, counts, marks.elapsed))
        for track in tracks
    ]
    drifting = {track.position for track in tracks if track.drift is not None}
    implied = {frozenset([j, mark]) for j in drifting for mark in (marks.state, *counts)}
    # A rule about such a column's mark would say the same again.
    echoed = {track.drift.mark for track in tracks if track.drift is not None} & set(marks.tallied)
    return tracks, replace(
        rules,
        derivations=[rule for rule in rules.derivations if rule.target not in drifting],
        combinations=[
            rule
            for rule in rules.combinations
            if frozenset(rule.columns) not in implied and echoed.isdisjoint(rule.columns)
        ],
    )


def _tells_the_ending(histories: Histories, timeline: Timeline, j: int, levels: list[float] | None) -> bool:
    """Whether a column is another event's flag, which says why its row ends and is no covariate of it."""
    last, first = histories.is_last, histories.number == 0
    if levels is None or len(levels) > MOST_FLAG_LEVELS:
        return False
    values, later = histories.values[:, j], histories.number > 1
    for level in levels:
        rows = values == level
        if histories.patients_with(rows) < SMALLEST_GROUP:
            continue
        # A covariate that changes once, such as a transplant, is last only in the second of two rows.
        if last[rows].all() and np.count_nonzero(rows & (first | later)) >= SMALLEST_GROUP:
            return True
        # An event that splits follow-up hardly ever ends it, and is no state that all begin in.
        splits = last[rows].mean() <= MOST_LAPSES and rows.sum() * last.mean() >= 2 * SMALLEST_GROUP
        if timeline.visit is None and splits and not rows[first].all():
            return True
    return False


def _tallies(histories: Histories, timeline: Timeline, flags: list[int], levels: Levels) -> list[Tally]:
    inner, outcome = histories.values[~histories.is_last], timeline.outcome
    events = [code for codes in outcome.causes for code in codes if code in inner[:, outcome.event]]
    tallies = [Tally(outcome.event, code) for code in events if len(events) > 1 and timeline.visit is None]
    for j in flags:
        resting = _resting_value(histories, timeline, j)
        tallies += [Tally(j, level) for level in levels[j] or () if level != resting and level in inner[:, j]]
    return tallies


def _resting_value(histories: Histories, timeline: Timeline, j: int) -> float | None:
    """The commonest among rows that end with no event."""
    quiet = timeline.causes(histories) == 0
    values, counts = np.unique(histories.values[quiet if quiet.any() else ~quiet, j], return_counts=True)
    return None if np.isnan(commonest := values[counts.argmax()]) else float(commonest)


def _with_shared_gaps(tracks: list[Track], histories: Histories) -> list[Track]:
    """Measurements that are always missed together stay so."""
    leaders: dict[bytes, int] = {}
    shared = []
    for track in tracks:
        gaps = np.isnan(histories.values[histories.number > 0, track.position])
        leader = leaders.setdefault(gaps.tobytes(), track.position) if gaps.any() else track.position
        shared.append(track if leader == track.position else replace(track, missing_with=leader))
    return shared
