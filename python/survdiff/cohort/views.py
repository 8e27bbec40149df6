"""The rows and the clock of one survival analysis, in a cohort with several endpoints."""

from dataclasses import dataclass, replace

import numpy as np

from survdiff.cohort.endpoints import successions
from survdiff.cohort.outcome import Outcome
from survdiff.columns.codecs import Codec

FEWEST_LATER_EVENTS = 30  # with fewer, survival after an event says little of the population
MOST_TIES = 0.03  # of the later events; with more, the earlier endpoint includes the later one


@dataclass(frozen=True)
class View:
    """An outcome among those for whom it is known. With `after`, it is timed from that earlier event."""

    outcome: Outcome
    after: Outcome | None = None
    with_ties: bool = False  # whether a patient counts whose follow-up ends at that event

    def rows(self, values: np.ndarray) -> np.ndarray:
        rows = ~np.isnan(values[:, self.outcome.time] + values[:, self.outcome.event])
        if self.after is not None:
            before = np.less_equal if self.with_ties else np.less
            rows &= before(values[:, self.after.time], values[:, self.outcome.time])
            rows &= self.after.cause_of(values) > 0
        return rows

    def of(self, values: np.ndarray) -> np.ndarray:
        rows = self.rows(values)
        if self.after is None:
            return values if rows.all() else values[rows]
        values = values[rows]
        values[:, self.outcome.time] -= values[:, self.after.time]
        return values

    def name(self, codecs: list[Codec]) -> str:
        time = str(codecs[self.outcome.time].name)
        return time if self.after is None else f"{time} after {codecs[self.after.time].name}"


def later_survival(outcome: Outcome, real: np.ndarray) -> list[View]:
    """Each endpoint from the event of an earlier one, such as death after recurrence."""
    views = []
    for first, second in successions(outcome, real):
        view = View(replace(second, entry=None), first, with_ties=True)
        time, cause, _ = view.outcome.follow_up(view.of(real))
        followed = time[cause > 0] > 0
        if followed.sum() >= FEWEST_LATER_EVENTS:
            # A death without progression ends progression-free survival, and starts nothing.
            views.append(replace(view, with_ties=bool(followed.mean() >= 1 - MOST_TIES)))
    return views
