"""Many trials of one design, analysed at every look."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from survdiff.errors import DataError
from survdiff.fitting.fitted import Fitted
from survdiff.trials.analyses import adjusted_cox, restricted_means
from survdiff.trials.conduct import Trials, enrol, look
from survdiff.trials.log_rank import event_times, log_rank, max_combo
from survdiff.trials.patients import SCREENED_ROWS, Recruiter
from survdiff.trials.plan import Plan
from survdiff.trials.population import draw_population
from survdiff.trials.protocol import Protocol
from survdiff.trials.scores import z_of_p
from survdiff.trials.tables import tables_of, warn_of_columns
from survdiff.wording import literal

# Trials for power enrol from one population. A stated ratio holds in it exactly, and its size sets only how
# well the event rate is known. The cohort's own effect is as noisy as in one trial of that size.
POPULATION_FOR_A_STATED_RATIO = 50_000
POPULATION_FOR_THE_COHORTS_EFFECT = 300_000  # larger, so that this noise is small beside any trial's
MOST_POPULATION_CELLS = 20_000_000  # bounds the memory of a wide table's population
TRIALS_IN_A_POPULATION = 10  # at least, so that few patients enrol twice in one trial
BATCH_ROWS = 20_000  # small trials are run together, since each call has a fixed cost

# Each trial's z and its information. A slow test looks only at the trials that are marked as wanted.
Analysis = Callable[[Trials, np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Runs:
    """Arrays of (looks, trials), as if no trial stopped early."""

    n: int
    planned_events: int | None
    boundaries: np.ndarray  # for each look
    z: np.ndarray  # NaN where the test gives none, or was not asked
    events: np.ndarray
    patients: np.ndarray
    duration: np.ndarray
    outlasting: np.ndarray
    short: np.ndarray


class Simulation:
    """One population, from which trials of any size enrol."""

    def __init__(
        self,
        fitted: Fitted,
        protocol: Protocol,
        plan: Plan,
        stream: np.random.Generator,
        largest: int,
        enrolments: float,
        *,
        takes_verdicts: bool = False,
    ) -> None:
        most = POPULATION_FOR_THE_COHORTS_EFFECT if protocol.ratios is None else POPULATION_FOR_A_STATED_RATIO
        wanted = min(enrolments, most, MOST_POPULATION_CELLS // len(fitted.source.schema.columns))
        wanted = max(int(wanted), SCREENED_ROWS, TRIALS_IN_A_POPULATION * largest)
        self.protocol, self.plan, self._rng = protocol, plan, np.random.default_rng(stream.integers(2**63))
        # A margin and the stated ratio must mean the same, and a stratified test sees that within strata.
        self.population = draw_population(
            Recruiter(fitted, stream), protocol, largest, wanted, within_strata=plan.margin != 1
        )
        self._takes_verdicts, self._is_checked = takes_verdicts, False
        if plan.tau is not None and not 0 < plan.tau <= self.population.end:
            raise DataError(
                f"tau must be above 0 and within the cohort's follow-up, which ends at about "
                f"{self.population.end / protocol.unit:.4g}."
            )
        if callable(plan.test):
            warn_of_columns(self.population)

    def run(
        self,
        n: int,
        events: int | None,
        trials: int,
        advance: Callable[[int], None],
        *,
        every_look: bool = False,
    ) -> Runs:
        """With `every_look`, a trial is analysed even after it has stopped."""
        plan, boundaries = self.plan, self.plan.boundaries()
        population, protocol, counts = self.population, self.protocol, plan.events_at(events)
        analysis, size, batches = self._analysis(n), max(BATCH_ROWS // n, 1), []
        for start in range(0, trials, size):
            patients = self._rng.integers(population.size, size=(min(size, trials - start), n))
            enrolment, results = enrol(population, protocol, patients, self._rng), []
            going = np.ones(len(patients), bool)
            for count, boundary, futility in zip(counts, boundaries, plan.futility, strict=True):
                seen = look(population, protocol, enrolment, count)
                comes = seen.reached | (count == events)
                z, information = analysis(seen, comes & (going | every_look))
                z = np.where(comes, z, np.nan)
                going &= ~plan.significant(z, boundary) & ~(z < futility)
                facts = seen.event.sum(1), seen.sizes, seen.duration, seen.outlasting, seen.short
                results.append((information, z, *facts))
            batches.append(np.array(results))
            advance(len(patients))
        by_fact = np.concatenate(batches, axis=2).swapaxes(0, 1)
        return Runs(n, events, plan.boundaries(by_fact[0].mean(1)), *by_fact[1:])

    def events_by_the_end(self, n: int, trials: int) -> float:
        """The mean events of a trial that waits for no number of them."""
        population, protocol = self.population, self.protocol
        patients = self._rng.integers(population.size, size=(min(trials, 1 + population.size // n), n))
        enrolment = enrol(population, protocol, patients, self._rng)
        return float(look(population, protocol, enrolment, None).event.sum(1).mean())

    def _analysis(self, n: int) -> Analysis:
        population, plan = self.population, self.plan
        if callable(plan.test):
            return partial(self._own_test, plan.test)
        if plan.test == "cox":
            test = adjusted_cox(population, self.protocol, plan.adjust, n, plan.margin)
        elif plan.test == "rmst":
            test = partial(restricted_means, tau=plan.tau, stratum=population.stratum)
        else:
            return self._log_rank
        return lambda trials, wanted: (_each(test, trials, wanted), trials.event.sum(1))

    def _log_rank(self, trials: Trials, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        plan, strata, enrolment = self.plan, self.population.stratum, trials.enrolment
        arms, stratum = (
            np.flatnonzero(self.protocol.allocation),
            None if strata is None else strata[enrolment.patients],
        )
        times = event_times(trials.time, trials.event, enrolment.arm, arms, stratum)
        return (
            max_combo(times, plan.sides)
            if plan.test == "maxcombo"
            else log_rank(times, plan.exponents, plan.margin)
        )

    def _own_test(
        self, test: Callable[[pd.DataFrame], Any], trials: Trials, wanted: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        tables = tables_of(self.population, self.protocol, trials, checked=not self._is_checked)
        self._is_checked = True
        p_values = _each(lambda table: self._p_value(test(table)), tables, wanted)
        return z_of_p(p_values, self.plan.sides), trials.event.sum(1)

    def _p_value(self, answer: Any) -> float:
        """A verdict of significant counts as a p-value of 0."""
        if isinstance(answer, bool | np.bool_):
            if not self._takes_verdicts:
                raise DataError(
                    "With looks or boundaries, and to find a sample size, test must give a p-value, and not "
                    "only whether the trial is significant."
                )
            return float(not answer)
        if not isinstance(answer, Real) or answer < 0 or float(answer) > 1:
            raise DataError(
                f"test must give one p-value, or whether the trial is significant, not {literal(answer):.60}."
            )
        return float(answer)


def _each(test: Callable[[Any], float], trials: Iterable[Any], wanted: np.ndarray) -> np.ndarray:
    return np.array([test(trial) if asked else np.nan for trial, asked in zip(trials, wanted, strict=True)])
