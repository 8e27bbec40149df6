"""What the networks see when they draw a row: the patient, the outcome, earlier rows, and this row so far."""

from itertools import accumulate, pairwise

import numpy as np

from survdiff.config import Settings
from survdiff.encoding.schema import Schema
from survdiff.hazards.inputs import Inputs
from survdiff.histories.plan import CoursePlan

# The prior standard deviation of a weight, by its feature: a column's own past tells most about it.
BASELINE, OTHER_COLUMN, PLACE, OWN_PAST = 0.15, 0.25, 0.5, 1.5
NARROW_FEATURES = 16  # more share one prior variance, so that a wide table's many weights add no more noise


class Past:
    """Summaries of each patient's rows so far, which stand for the patient's own level and slope."""

    def __init__(self, plan: CoursePlan, patients: int) -> None:
        self.plan, widths = plan, [process.width for process in plan.processes]
        self.latest = np.full((patients, len(widths)), np.nan)
        self.last, self.mean, self.recent, self.counts = np.zeros((4, patients, sum(widths)), np.float32)
        self.gap = np.zeros(patients)
        self.process_of = np.repeat(np.arange(len(widths)), widths)
        self.is_gap = np.concatenate(
            [np.empty(0, bool)]
            + [(np.arange(t.width) == t.width - 1) & t.may_be_missing for t in plan.processes]
        )

    def remember(self, patients: np.ndarray, rows: np.ndarray, features: np.ndarray, gap: np.ndarray) -> None:
        """A missed value leaves all as it was, but for the record of gaps."""
        values = rows[:, [process.position for process in self.plan.processes]]
        self.latest[patients] = np.where(np.isnan(values), self.latest[patients], values)
        known = ~np.isnan(values)[:, self.process_of] | self.is_gap
        self.counts[patients] = counts = self.counts[patients] + known
        share = 1 / counts.clip(1)
        for summary, weight in (
            (self.last, 1),
            (self.mean, share),
            (self.recent, share.clip(self.plan.settings.recent_weight)),
        ):
            summary[patients] += known * weight * (features - summary[patients])
        self.gap[patients] = gap


class RowInputs:
    """In this order: the baseline, the place, three summaries of the past, the row's own, and its stop."""

    def __init__(self, schema: Schema, plan: CoursePlan, settings: Settings) -> None:
        self.plan, self.schema, self.outcome = plan, schema, schema.outcome
        hidden = {schema.outcome.time, schema.outcome.event, *plan.totals}
        hidden |= schema.rules.following_from(sorted(plan.totals)) - set(plan.varying)
        self._baseline = Inputs(
            schema,
            [j for j in range(len(schema.columns)) if j not in hidden],
            settings,
        )
        self.ways = len(schema.outcome.causes) + 1
        place = self._place(np.zeros((1, plan.added.size)), np.ones(1), np.zeros(1, int), np.ones(1)).shape[1]
        own = [process.width for process in plan.processes]
        sizes = [self._baseline.features, place, 3 * sum(own), *own, 3 + len(plan.added.milestones)]
        self.baseline_part, self.place_part, self.past_part, *self.own_parts, self.stop_part = (
            slice(*pair) for pair in pairwise(accumulate(sizes, initial=0))
        )
        self.size, self.own_part = sum(sizes), slice(self.past_part.stop, self.stop_part.start)

    def baseline(self, patients: np.ndarray) -> np.ndarray:
        return self._baseline(patients)[0]

    def start(
        self, patients: np.ndarray, baseline: np.ndarray, rows: np.ndarray, past: Past, who: np.ndarray
    ) -> np.ndarray:
        """The features that are known when a row begins, with room for the others. `who` indexes `past`."""
        features = np.zeros((len(rows), self.size), np.float32)
        features[:, self.baseline_part] = baseline
        end, cause, _ = self.outcome.follow_up(patients)
        features[:, self.place_part] = self._place(rows, end, cause, past.gap[who])
        features[:, self.past_part] = np.c_[past.last[who], past.mean[who], past.recent[who]]
        return features

    def of_stop(self, rows: np.ndarray, stop: np.ndarray, end: np.ndarray) -> np.ndarray:
        length, met = stop - rows[:, self.plan.timeline.start], rows[:, self.plan.added.met] == 1
        return np.c_[
            self._log_gap(length), self._log_gap(end - stop), 3 * length / self.plan.schedule.span, 3 * met
        ]

    def _log_gap(self, gap: np.ndarray) -> np.ndarray:
        usual = float(np.median(self.plan.schedule.gaps))
        return np.log(gap.clip(0) / usual + 0.2) / 1.5

    def _place(self, rows: np.ndarray, end: np.ndarray, final: np.ndarray, gap: np.ndarray) -> np.ndarray:
        added, span = self.plan.added, self.plan.schedule.span
        start, elapsed, number = (
            rows[:, self.plan.timeline.start],
            rows[:, added.elapsed] / span,
            rows[:, added.number],
        )
        left = (end - start).clip(0) / span
        nearness = np.c_[np.ones(len(rows)), 3 * left - 1, 2 * np.exp(-left / 0.04), 2 * np.exp(-left / 0.2)]
        # How a patient changes towards the end depends on how follow-up ends.
        by_cause = [nearness * (final == cause)[:, None] for cause in range(1, self.ways)]
        counts = np.log1p(rows[:, [added.number, added.events, *added.tallied]])
        owed = [
            each
            for each in self.plan.known_counts.outstanding(rows, added, final)
            if self.plan.known_counts.counts
        ]
        return np.column_stack([
            *(np.log1p(np.nan_to_num(each).clip(0)) for each in owed),
            nearness[:, 1:], *by_cause, 3 * elapsed - 1, 3 * start / span - 1, self._log_gap(end - start),
            np.where(number > 0, self._log_gap(gap), 0), counts,
            counts[:, :2] - np.log1p(4 * elapsed)[:, None],
            number[:, None] == np.arange(self.plan.settings.counted_rows),
            rows[:, [added.state]] == np.arange(1, self.ways),
        ])  # fmt: skip

    def priors(self) -> tuple[np.ndarray, np.ndarray]:
        """By process and feature, and the same for the stop. Zero hides a feature that is not yet known."""
        common = np.zeros(self.size, np.float32)
        common[self.baseline_part] = BASELINE * min(
            1, np.sqrt(NARROW_FEATURES / max(self.baseline_part.stop, 1))
        )
        common[self.place_part] = PLACE
        past = self.past_part.stop - self.past_part.start
        common[self.past_part] = OTHER_COLUMN / 2 * min(1, np.sqrt(3 * NARROW_FEATURES / max(past, 1)))
        processes, opening = np.tile(common, (len(self.own_parts), 1)), len(self.plan.opening)
        for k, part in enumerate(self.own_parts):
            processes[k + 1 :, part] = OTHER_COLUMN
            if self.plan.processes[k].may_be_missing:
                processes[k + 1 :, part.stop - 1] = OWN_PAST
            for summary in (1, 2, 3):
                processes[k, part.start - summary * past // 3 : part.stop - summary * past // 3] = OWN_PAST
            common[part] = OTHER_COLUMN * (k < opening)
        processes[opening:, self.stop_part] = PLACE
        processes[opening + 1 :, self.own_parts[opening] if opening < len(processes) else slice(0)] = OWN_PAST
        return processes, common[None]
