"""Learn the plan of a cohort's histories."""

from dataclasses import replace
from graphlib import TopologicalSorter

import numpy as np

from survdiff.cohort.cohort import Cohort, differs, varying_columns
from survdiff.cohort.timeline import Timeline
from survdiff.columns.codecs import MOST_CODES, Codec
from survdiff.errors import DataError, warn
from survdiff.histories.added_columns import AddedColumns, Tally
from survdiff.histories.design import Design, find_design
from survdiff.histories.known_counts import find_known_counts, find_milestones, milestone_rules
from survdiff.histories.plan import CoursePlan, Resting
from survdiff.histories.processes import (
    Process,
    find_drift,
    learn_process,
    with_barred_changes,
    with_directions,
)
from survdiff.histories.row_rules import find_row_rules
from survdiff.histories.running import Running
from survdiff.histories.running_search import beside_running, find_running
from survdiff.histories.schedule import learn_schedule
from survdiff.histories.transitions import learn_transitions
from survdiff.limits import MOST_VARYING_COLUMNS, MOST_VARYING_LEVELS, SMALLEST_GROUP
from survdiff.perturbation import PERTURBATION_PATIENTS
from survdiff.rules.orders import Order
from survdiff.rules.rule import MOST_VIOLATIONS
from survdiff.rules.rule_set import Rules
from survdiff.wording import listing

Levels = list[list[float] | None]  # by column; None for a measurement


def settle_varying(histories: Cohort, timeline: Timeline, codecs: list[Codec], levels: Levels) -> list[int]:
    """The covariates that vary. One that does so in very few patients is made constant, in place."""
    values, own = histories.rows, {*timeline.outcome.columns, timeline.start}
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
    histories: Cohort,
    timeline: Timeline,
    codecs: list[Codec],
    levels: Levels,
    varying: list[int],
    declared: list[Order],
    search: bool,
    rng: np.random.Generator,
) -> tuple[CoursePlan, Cohort]:
    """The plan, and the histories with its added columns. `search` says whether rules are looked for."""
    event, intervals = timeline.outcome.event, timeline.visit is None
    flags = [j for j in varying if _tells_the_ending(histories, timeline, j, levels[j])]
    constant = (
        sorted(set(range(len(codecs))) - {*varying, *timeline.outcome.columns, timeline.start}) * search
    )
    added = AddedColumns(timeline, len(codecs), find_milestones(histories, timeline, codecs, constant), [])
    tallies = _tallies(histories, timeline, flags, levels) + [Tally(j, 1.0) for j in added.met]
    added = replace(added, tallies=tallies)
    extended, codecs, levels = (
        added.added_to(histories),
        added.codecs(codecs),
        [*levels, *[None] * added.size],
    )
    pauses = [added.pause] * (extended.patients_with(extended.rows[:, added.pause] > 0) >= SMALLEST_GROUP)
    rules = find_row_rules(extended, added, codecs, varying, pauses, rng) if search else Rules()
    found = [order for order in rules.orders if all(set(order.columns) != set(d.columns) for d in declared)]
    of_milestones = milestone_rules(extended, added, [event] * intervals + flags)
    rules = replace(rules, orders=declared + found, combinations=of_milestones + rules.combinations)

    known_counts = find_known_counts(extended, added, codecs, constant)
    free = [j for j in constant if j not in (*added.milestones, *known_counts.counts)]
    ending = [*added.ending, *flags]
    running = find_running(extended, added, codecs, varying, free, ending) if search else []
    running = [rule for rule in running if not _is_given_by_place(rule, rules, added)]
    rules = replace(rules, derivations=beside_running(rules.derivations, running))
    worked_out, late = _order_of_working(rules, running, ending)
    varying = [j for j in varying if j not in worked_out] + [j for j in worked_out if j in varying]
    opening = [
        with_directions(learn_process(extended, j, extended.number > 0, codecs[j], levels[j], rng), extended)
        for j in varying
        if j not in late
    ]
    running_targets = {rule.target for rule in running}
    opening, rules = _with_drifts(opening, rules, running, extended, added)
    drifting = {process.position for process in opening if process.drift is not None}
    running = [rule for j in worked_out for rule in running if rule.target == j and j not in drifting]
    # A column that is worked out needs no direction of its own.
    opening = [
        replace(each, rises=True, falls=True, reachable=None) if each.position in running_targets else each
        for each in opening
    ]
    closing = [
        learn_process(extended, j, ~extended.is_last, codecs[j], levels[j], rng)
        for j in [*[event] * intervals, *(j for j in varying if j in late), *pauses]
    ]
    if intervals:
        # The transitions decide which statuses may end a row.
        seen = np.isin(closing[0].column.levels, extended.rows[~extended.is_last, event])
        closing[0] = replace(closing[0], drawable=seen.tolist())
    if search:
        opening = [
            each
            if each.position in {*worked_out, *drifting}
            else with_barred_changes(each, extended, len(opening))
            for each in opening
        ]
        # A state at each visit closes its row if death is among its levels. It may still be one-way.
        closing = [
            with_directions(each, extended)
            if not intervals and each.position not in worked_out and len(each.column.levels) > 2
            else each
            for each in closing
        ]

    transitions, dropped = learn_transitions(histories, timeline)
    if dropped:
        warn(
            f"Column {codecs[event].name!r} has {dropped} kinds of transition that fewer than "
            f"{SMALLEST_GROUP} patients make. They could single those patients out, so they are never "
            "generated."
        )
    resting = [Resting(j, _resting_value(extended, timeline, j)) for j in flags if j in late]
    # The exact number of rows, in two files a patient apart, would give that patient's.
    rows = max(
        round(len(extended.rows) + PERTURBATION_PATIENTS * extended.sizes.max() * rng.normal()),
        len(extended.sizes),
    )
    schedule = learn_schedule(histories, timeline, rng)
    design = find_design(histories, timeline, not added.milestones) if search else Design()
    opening = _with_shared_gaps(opening, extended)
    plan = CoursePlan(added, opening, closing, resting, schedule, transitions, known_counts, rules, [], rows)
    return replace(plan, running=running, design=design), extended


def _is_given_by_place(rule: Running, rules: Rules, added: AddedColumns) -> bool:
    """A column that only names the patient's state stays an ordinary covariate."""
    return any(
        each.target == rule.target and added.says_only_when(each.columns[:-1]) and not each.violation_rate
        for each in rules.derivations
        if set(added.ending).isdisjoint(each.columns)
    )


def _order_of_working(rules: Rules, running: list[Running], ending: list[int]) -> tuple[list[int], set[int]]:
    """The columns that are worked out, each after its sources, and all that are known only at a row's end."""
    sources = {rule.target: rule.columns[:-1] for rule in rules.derivations}
    sources |= {rule.target: [rule.quantity.column] for rule in running}
    order = [j for j in TopologicalSorter(sources).static_order() if j in sources] if running else [*sources]
    late, of_other_rows = (
        set(ending),
        {
            rule.target
            for rule in running
            if rule.window != "so_far" and not rule.as_change and not rule.shares_gaps
        },
    )
    for j in order:
        if j in of_other_rows:
            late.discard(j)
        elif late.intersection(sources[j]):
            late.add(j)
    return order, late


def _with_drifts(
    processes: list[Process], rules: Rules, running: list[Running], extended: Cohort, added: AddedColumns
) -> tuple[list[Process], Rules]:
    """A column that only counts rows or events needs no other rule. One that others give needs no drift."""
    given = {rule.target for rule in rules.derivations if not added.says_only_when(rule.columns[:-1])}
    given |= {rule.target for rule in running if rule.operator != "sum" or rule.window != "earlier"}
    counts = [added.events, *added.tallied, added.number]
    processes = [
        process
        if process.position in given
        else replace(process, drift=find_drift(process, extended, counts, added.elapsed))
        for process in processes
    ]
    drifting = {process.position for process in processes if process.drift is not None}
    implied = {frozenset([j, k]) for j in drifting for k in (added.state, *counts)}
    # A rule about what such a column counts would say the same again.
    echoed = {process.drift.column for process in processes if process.drift is not None} & set(added.tallied)
    return processes, replace(
        rules,
        derivations=[rule for rule in rules.derivations if rule.target not in drifting],
        combinations=[
            rule
            for rule in rules.combinations
            if frozenset(rule.columns) not in implied and echoed.isdisjoint(rule.columns)
        ],
    )


def _tells_the_ending(histories: Cohort, timeline: Timeline, j: int, levels: list[float] | None) -> bool:
    """Whether a column is another event's flag, which says why its row ends and is no covariate of it."""
    last, first = histories.is_last, histories.number == 0
    if levels is None or len(levels) > MOST_CODES:
        return False
    values, later = histories.rows[:, j], histories.number > 1
    for level in levels:
        rows = values == level
        if histories.patients_with(rows) < SMALLEST_GROUP:
            continue
        # A covariate that changes once, such as a transplant, is last only in the second of two rows.
        if last[rows].all() and np.count_nonzero(rows & (first | later)) >= SMALLEST_GROUP:
            return True
        # An event that splits follow-up hardly ever ends it, and is no state that all begin in.
        splits = last[rows].mean() <= MOST_VIOLATIONS and rows.sum() * last.mean() >= 2 * SMALLEST_GROUP
        if timeline.visit is None and splits and not rows[first].all():
            return True
    return False


def _tallies(histories: Cohort, timeline: Timeline, flags: list[int], levels: Levels) -> list[Tally]:
    inner, outcome = histories.rows[~histories.is_last], timeline.outcome
    events = [code for codes in outcome.causes for code in codes if code in inner[:, outcome.event]]
    tallies = [Tally(outcome.event, code) for code in events if len(events) > 1 and timeline.visit is None]
    for j in flags:
        resting = _resting_value(histories, timeline, j)
        tallies += [Tally(j, level) for level in levels[j] or () if level != resting and level in inner[:, j]]
    return tallies


def _resting_value(histories: Cohort, timeline: Timeline, j: int) -> float | None:
    """The commonest among rows that end with no event."""
    quiet = timeline.causes(histories) == 0
    values, counts = np.unique(histories.rows[quiet if quiet.any() else ~quiet, j], return_counts=True)
    return None if np.isnan(commonest := values[counts.argmax()]) else float(commonest)


def _with_shared_gaps(processes: list[Process], histories: Cohort) -> list[Process]:
    """Measurements that are always missed together stay so."""
    leaders: dict[bytes, int] = {}
    shared = []
    for process in processes:
        gaps = np.isnan(histories.rows[histories.number > 0, process.position])
        leader = leaders.setdefault(gaps.tobytes(), process.position) if gaps.any() else process.position
        shared.append(process if leader == process.position else replace(process, missing_with=leader))
    return shared
