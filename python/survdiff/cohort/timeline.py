"""How to read several rows a patient as intervals at risk."""

from dataclasses import dataclass, replace

import torch

from survdiff.cohort.cohort import Cohort
from survdiff.cohort.outcome import Outcome
from survdiff.runtime.tensors import Array, takes_arrays


@dataclass(frozen=True)
class Timeline:
    """With `visit`, each row is a visit and repeats the final outcome. Otherwise each is an interval."""

    outcome: Outcome
    visit: int | None

    @property
    def start(self) -> int:
        start = self.outcome.entry if self.visit is None else self.visit
        assert start is not None
        return start

    @property
    def counting_outcome(self) -> Outcome:
        """The outcome of the rows that `counting_process` gives."""
        outcome = self.outcome
        return Outcome(outcome.time, outcome.event, self.start, outcome.censored, outcome.causes)

    @takes_arrays
    def stops(self, cohort: Cohort) -> Array:
        """A visit's values hold until the next."""
        time = cohort.rows[:, self.outcome.time]
        return time if self.visit is None else time.where(cohort.is_last, cohort.rows[:, self.visit].roll(-1))

    def causes(self, cohort: Cohort) -> Array:
        """The event at each row's end, or 0."""
        cause = self.outcome.cause_of(cohort.rows)
        return cause if self.visit is None else cause * cohort.is_last

    @takes_arrays
    def states(self, cohort: Cohort) -> Array:
        """The patient's latest event before each row, or 0."""
        cause = self.causes(cohort).double()
        return cohort.last_known(cause.where(cause > 0, torch.nan)).nan_to_num().long()

    @takes_arrays
    def counting_process(self, cohort: Cohort) -> Cohort:
        """One row an interval at risk, as `tmerge` would write the visits. A patient may have none."""
        if self.visit is None:
            return cohort
        outcome, rows, stop = self.outcome, cohort.rows.clone(), self.stops(cohort)
        # A visit at the very end holds for no time, so the event belongs to the visit before it.
        rows[:, outcome.event].masked_fill_(stop < rows[:, outcome.time], outcome.censored[0])
        rows[:, outcome.time] = stop
        if outcome.entry is not None:
            rows[:, self.visit] = rows[:, self.visit].maximum(rows[:, outcome.entry])
        return replace(cohort, rows=rows).where(rows[:, self.visit] < stop)
