"""Draw histories for given patients, one row of each at a time."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.special import logit, ndtr

from survdiff.cohort.cohort import Cohort
from survdiff.encoding.column import MISSING
from survdiff.histories.course import Course, stop_options
from survdiff.histories.inputs import Past
from survdiff.histories.networks import NEVER
from survdiff.histories.processes import Process
from survdiff.histories.running import Accumulator
from survdiff.rules.rule import Rule
from survdiff.sampling.keeping import breaks_any
from survdiff.survival.follow_up import ROUNDING_ERROR

STOP = -1  # stands among the columns in the order of drawing, none of which is negative


def draw_courses(course: Course, patients: np.ndarray, rng: np.random.Generator) -> tuple[Cohort, np.ndarray]:
    """The histories with their added columns, and whether each is possible."""
    with torch.inference_mode():
        return _Drawing(course, patients, rng).run()


class _Drawing:
    """`who` are the patients still followed. `rows`, `features` and `stop` describe their current rows."""

    def __init__(self, course: Course, patients: np.ndarray, rng: np.random.Generator) -> None:
        self.course, self.plan, self.patients, self.rng = course, course.plan, patients, rng
        self.added, self.timeline = course.plan.added, course.plan.timeline
        self.end, self.final, _ = self.timeline.outcome.follow_up(patients)
        self.past, self.possible = Past(self.plan, len(patients)), np.ones(len(patients), bool)
        self.who, self.rows = np.arange(len(patients)), self.added.first_rows(patients)
        self.features, self.stop = np.empty((0, 0), np.float32), np.empty(0)
        self.derivations = {rule.target: rule for rule in self.plan.rules.derivations}
        self.running = {rule.target: rule for rule in self.plan.running if rule.window != "all"}
        self.so_far = {j: Accumulator(rule.operator, len(patients)) for j, rule in self.running.items()}
        order = [*(t.position for t in self.plan.opening), STOP, *(t.position for t in self.plan.closing)]
        turn = dict.fromkeys(self.added.ending, order.index(STOP)) | {j: k for k, j in enumerate(order)}
        self.rules: dict[int, list[Rule]] = {j: [] for j in order}
        for rule in self.plan.rules.all:
            # A total is not known yet, so its rules wait until the history is whole.
            if any(each.window == "all" and each.target in rule.columns for each in self.plan.running):
                continue
            self.rules[order[max(turn.get(j, 0) for j in rule.columns)]].append(rule)

    def run(self) -> tuple[Cohort, np.ndarray]:
        plan, inputs, start = self.plan, self.course.inputs, self.timeline.start
        baseline, owners = inputs.baseline(self.patients), []
        drawn: list[np.ndarray] = []
        while len(who := self.who):
            rows, everyone = self.rows, np.arange(len(who))
            self.features = inputs.start(self.patients[who], baseline[who], rows, self.past, who)
            self.stop = np.full(len(who), np.nan)
            for k in range(len(plan.opening)):
                self._settle_process(k, everyone if drawn else everyone[:0])
            self._settle(STOP, self._draw_stops, everyone)
            self.features[:, inputs.stop_part] = inputs.of_stop(rows, self.stop, self.end[who])
            inner = np.flatnonzero(rows[:, self.added.last] == 0)
            rows[:, self.added.pause] = np.where(rows[:, self.added.last] == 0, 0, np.nan)
            for k in range(len(plan.opening), len(plan.processes)):
                self._settle_process(k, inner)
            owners.append(who)
            drawn.append(rows)

            self.past.remember(who, rows, self.features[:, inputs.own_part], self.stop - rows[:, start])
            for j, rule in self.running.items():
                own = rule.quantity.of(rows, self.stop, self.added)
                self.so_far[j].add(who, own, rule.restart(rows, self.added))
            inner = inner[self.possible[who[inner]]]
            self.who, self.rows = who[inner], self.added.first_rows(self.patients[who[inner]])
            self.rows[:, start] = self._next_start(rows, inner)
            self.added.carry(rows[inner], self.rows)
        owner = np.concatenate([np.empty(0, np.intp), *owners])
        values = np.concatenate([np.empty((0, self.added.size)), *drawn])[np.argsort(owner, kind="stable")]
        return Cohort(values, np.bincount(owner, minlength=len(self.patients)), self.patients), self.possible

    def _next_start(self, rows: np.ndarray, index: np.ndarray) -> np.ndarray:
        pause, stop = rows[index, self.added.pause], self.stop[index]
        return np.where(pause > 0, self.plan.schedule.precision.round(stop + pause), stop)

    def _settle(self, j: int, draw: Callable[[np.ndarray], np.ndarray], index: np.ndarray) -> None:
        """Draw again in the rows that break a rule."""
        for _ in range(self.plan.settings.redraws):
            if len(index):
                index = index[~draw(index) | breaks_any(self.rules[j], self.rows[index])]
        self.possible[self.who[index]] = False

    def _settle_process(self, k: int, index: np.ndarray) -> None:
        """The rows outside `index` take the value from the patient's own row."""
        process, rows = self.plan.processes[k], self.rows
        kept = np.setdiff1d(np.arange(len(rows)), index, assume_unique=True)
        self.possible[self.who[kept]] &= self._derive(process, kept) & ~breaks_any(
            self.rules[process.position], rows[kept]
        )
        if process.position in self.running:
            self._settle(process.position, lambda some: self._derive(process, some), index)
        else:
            latest = self.past.latest[self.who[kept], k]
            self.possible[self.who[kept]] &= process.may_follow(latest, rows[kept, process.position])
            allowed = self._allowed_states(k)
            self._settle(process.position, lambda some: self._draw_values(k, some, allowed), index)
        self.features[:, self.course.inputs.own_parts[k]] = process.features(rows[:, process.position])

    def _allowed_states(self, k: int) -> np.ndarray:
        process = self.plan.processes[k]
        latest, column = self.past.latest[self.who, k], process.column
        allowed = np.zeros((len(latest), self.course.states + 1), bool)
        allowed[:, : column.states] = process.allowed_states(latest)
        allowed[:, -1] = ~np.isnan(latest) & (column.scale is not None)
        if k >= len(self.plan.opening) and process.reachable is not None:
            # The last row's level is already drawn, and must stay within reach.
            last = self.patients[self.who, process.position]
            for state, level in enumerate(column.levels):
                allowed[:, state] &= process.may_follow(np.full(len(last), level), last)
        if process.missing_with is not None:
            is_gap = np.arange(allowed.shape[1]) == column.state(MISSING)
            allowed &= is_gap == np.isnan(self.rows[:, [process.missing_with]])
        if process.position == self.timeline.outcome.event:
            as_rows = np.tile(np.array(column.levels)[:, None], self.added.width)
            allowed[:, : column.states] &= self._ways_on(slice(None))[1][
                :, self.timeline.outcome.cause_of(as_rows)
            ]
        return allowed

    def _draw_values(self, k: int, index: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        process, rows, count = self.plan.processes[k], self.rows, len(index)
        law = self.course.values(torch.from_numpy(self.features[index]), slice(k, k + 1))
        states, weights, centres, widths = (part[:, 0].numpy() for part in law)
        state, latest = (
            self._choose(np.where(allowed[index], states, -np.inf)),
            self.past.latest[self.who[index], k],
        )
        component, tail = (np.arange(count), self._choose(weights)), self.plan.settings.logistic_tail
        scores = centres[component] + widths[component] * logit(self.rng.uniform(tail, 1 - tail, count))
        repeats = state >= process.column.states
        values, _ = process.column.decode(np.where(repeats, 0, state), ndtr(scores.astype(float)))
        rows[index, process.position] = process.without_going_back(np.where(repeats, latest, values), latest)
        possible = self._derive(process, index) & (allowed[index].any(1) | (process.drift is not None))
        if process.position == self.added.pause:
            possible &= self._next_start(rows, index) < self.end[self.who[index]]
        # A level that is refused is not tried again.
        allowed[index, state] &= state >= len(process.column.levels)
        return possible

    def _derive(self, process: Process, index: np.ndarray) -> np.ndarray:
        """Work the value out, where a rule says how. Returns whether it is one that the column can have."""
        j, column, rows = process.position, process.column, self.rows
        if rule := self.running.get(j):
            own = rule.quantity.of(rows[index], self.stop[index], self.added)
            result = self.so_far[j].result(self.who[index], own if rule.window == "so_far" else None)
            values = rule.finish(result, own, rows[index], self.added)
            rows[index, j] = self.plan.rounded(rule, values, self.course.inputs.schema)
            return np.ones(len(index), bool)
        if process.drift is not None:
            wanted = (
                self.patients[self.who[index], j] + process.drift.rate * rows[index, process.drift.column]
            )
        elif j in self.derivations:
            wanted = self.derivations[j].derive(rows[index])
        else:
            return np.ones(len(index), bool)
        known = np.isfinite(wanted + rows[index, j])
        rows[index[known], j] = wanted = column.precision.round(wanted[known])
        possible = np.ones(len(index), bool)
        if column.scale is not None and process.drift is None:
            possible[known] = (wanted >= column.allowed[0]) & (wanted <= column.allowed[1])
        elif column.scale is None:
            possible[known] = np.isin(wanted, column.levels)
        return possible

    def _ways_on(self, index: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """Whether each row may be the last, and by cause, how it may end if it is not."""
        rows, final, transitions = self.rows[index], self.final[self.who[index]], self.plan.transitions
        state, number = rows[:, [self.added.state, self.added.number]].astype(int).T
        events, more = self.plan.known_counts.outstanding(rows, self.added, final)
        causes = transitions.next_causes(state, number, final) & ~(more <= 0)[:, None]
        causes[events <= 0, 1:] = False
        return transitions.may_end(state, number, final) & ~(events > 0) & ~(more > 0), causes

    def _draw_stops(self, index: np.ndarray) -> np.ndarray:
        schedule, rows, end = self.plan.schedule, self.rows[index], self.end[self.who[index]]
        start, limit = rows[:, self.timeline.start], self.added.next_milestone(rows, end)
        cells = schedule.cells(start, limit)
        inputs = (
            torch.from_numpy(part)
            for part in (self.features[index], *stop_options(cells, self.plan.settings.smallest_mass))
        )
        logits, (may_end, causes) = self.course.stops(*inputs).numpy(), self._ways_on(index)
        may_go_on = causes.any(1) & (start < end)
        reaches = np.c_[cells.remaining_band == 0, np.ones(len(index), bool), np.zeros(len(index), bool)]
        may_reach, may_stop = (
            np.where(limit < end, may_go_on, may_end),
            may_go_on & self.plan.known_counts.other_stops,
        )
        allowed = np.where(reaches, may_reach[:, None], may_stop[:, None]) & (logits > NEVER / 2)
        allowed[:, -1] &= schedule.ends_with_visit & (limit == end)
        logits, planned = np.where(allowed, logits, -np.inf), None
        if self.plan.design.closed or self.plan.design.lengths:
            logits, planned = self._by_design(index, logits, reaches, may_stop)
            allowed = logits > -np.inf

        option = self._choose(logits)
        reached = reaches[np.arange(len(index)), option]
        sooner, last = ~reached & (option < cells.gap_band.shape[1]), reached & (limit == end)
        drawn = schedule.time_in(cells, np.where(sooner, option, 0), self.rng.random(len(index)))
        self.stop[index] = stop = np.where(sooner, drawn if planned is None else planned, limit)
        self.rows[index[:, None], [self.added.last, *self.added.met]] = self.added.end(rows, stop, last)
        if self.timeline.visit is None:
            self.rows[index, self.timeline.outcome.time] = stop
        in_order = (start < stop) & ((stop < limit) | ~sooner)
        return allowed.any(1) & (in_order | (last & (start == end) & (self.timeline.visit is not None)))

    def _by_design(
        self, index: np.ndarray, logits: np.ndarray, reaches: np.ndarray, may_stop: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The logits of the options that the design leaves, and each row's planned stop, if it has one."""
        design, rows, end = self.plan.design, self.rows[index], self.end[self.who[index]]
        start, number = rows[:, self.timeline.start], rows[:, self.added.number]
        closes = np.isin(self.final[self.who[index]], design.closed) & (start < end)
        sooner, planned = ~reaches, None
        sooner[:, -1] = False
        logits[reaches & (closes & (self.added.next_milestone(rows, end) == end))[:, None]] = -np.inf
        logits[sooner & (closes & (number + 2 >= self.plan.transitions.most_rows))[:, None]] = -np.inf
        if design.lengths:
            planned = self.plan.schedule.precision.round(start + design.length_of(number))
            at_end = np.isclose(planned, end, ROUNDING_ERROR, 0)
            due = (planned < end) & ~at_end
            logits[sooner & ~due[:, None]] = -np.inf
            logits[~closes & ~at_end, -1] = -np.inf
            if design.to_the_end:
                # Any option but the last two stands for the planned stop.
                logits[due], reaches[due, 0] = -np.inf, False
                logits[due & may_stop, 0] = 0
        return logits, planned

    def _choose(self, logits: np.ndarray) -> np.ndarray:
        """Gumbel's way to draw from a softmax."""
        return (logits - np.log(self.rng.standard_exponential(logits.shape, np.float32) + 1e-30)).argmax(1)
