"""Eligible patients from the calibrated generator, and their rows under each arm."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survdiff.cohort.endpoints import endpoints_of
from survdiff.columns.codecs import MOST_CODES
from survdiff.encoding.schema import Schema
from survdiff.errors import DataError, warn
from survdiff.fitting.fitted import Fitted
from survdiff.hazards.inputs import later_columns
from survdiff.limits import MOST_ROWS
from survdiff.rules.exclusions import excluded
from survdiff.runtime.tensors import on_host
from survdiff.sampling.given import Given
from survdiff.sampling.keeping import after_entry, breaks_any, mend
from survdiff.sampling.rejection import draw_cohort
from survdiff.trials.arms import Arms
from survdiff.trials.protocol import Eligible, Protocol
from survdiff.wording import listing

SCREENED_ROWS = 10_000  # the first draw, which shows the columns' roles and the share who are eligible
FEWEST_ELIGIBLE = 10  # among those; with fewer, recruiting would take over a thousand draws a patient
LARGEST_BATCH = 100_000  # bounds the memory where few are eligible
MOST_SPARE_ROWS = 500_000  # bounds the time of screening that only smooths the control curve
CONSTANT_SHARE = 0.99  # of an arm, with one value of a column; not all, since the generator errs a little
MOST_ATTEMPTS = 20  # at an outcome that obeys the rules; the few who still fail are not worth more


@dataclass(frozen=True)
class Timing:
    """Which columns are known at randomisation, which follow from the arm, and which from the outcome."""

    baseline: list[int]
    treatment: list[int]  # the arm too
    later: list[int]


@dataclass(frozen=True)
class Recruiter:
    fitted: Fitted
    stream: np.random.Generator

    @property
    def schema(self) -> Schema:
        return self.fitted.source.schema

    def draw(self, rows: int, exact: dict[int, np.ndarray] | None = None) -> np.ndarray:
        tilt, given = self.fitted.tilt, Given(self.schema, rows, exact or {}, {})
        acceptance = None if tilt is None else tilt.acceptance
        return draw_cohort(self.fitted.source, given, self.stream, acceptance=acceptance).patients

    def recruit(self, protocol: Protocol, needed: int, wanted: int) -> tuple[np.ndarray, Timing, float]:
        """From `needed` to `wanted` rows, the timing of their columns, and the share who are eligible."""
        first = self.draw(SCREENED_ROWS)
        timing, eligible = self._timing(protocol.arms, first), protocol.eligible
        _check_strata(self.schema, protocol.strata, timing, first)
        parts = [self._eligible(first, timing, eligible)]
        found, screened = len(parts[0]), len(first)
        if found < FEWEST_ELIGIBLE or needed * screened / found > MOST_ROWS:
            raise DataError(
                f"Only {found} of {screened:,} generated patients are eligible, which is too few to fill the "
                "trial. Check the criteria's units and levels, or widen them."
            )
        while found < needed or (found < wanted and screened < wanted + MOST_SPARE_ROWS):
            batch = min(int((wanted - found) * screened / found) + 1, LARGEST_BATCH)
            parts.append(self._eligible(self.draw(batch), timing, eligible))
            found, screened = found + len(parts[-1]), screened + batch
        return np.concatenate(parts)[:wanted], timing, found / screened

    def under(self, values: np.ndarray, timing: Timing, arms: Arms, level: float) -> np.ndarray:
        """The same patients, had they all been given one arm. Those who were keep their rows."""
        if arms.column is None:
            return values
        values, others = values.copy("F"), values[:, arms.column] != level
        exact = {j: values[others, j] for j in timing.baseline} | {arms.column: np.full(others.sum(), level)}
        values[others] = self.draw(int(others.sum()), exact)
        return values

    def with_later_redrawn(self, values: np.ndarray, later: list[int]) -> np.ndarray:
        """The columns that tell of the outcome, drawn given the rest.

        A trial outlasts the cohort's calendar, so an end date may leave its range. No row is refused for it.
        """
        schema, values, waiting = self.schema, values.copy("F"), np.arange(len(values))
        exact = {j: values[:, j].copy() for j in range(values.shape[1]) if j not in later}
        given = Given(schema, len(values), exact, {})
        propose, size = self.fitted.source.unchecked(given, self.stream), self.fitted.source.chunk_rows
        rules = [rule for rule in schema.rules.all if set(later) & set(rule.columns)]
        for attempt in range(MOST_ATTEMPTS):
            failed = [waiting[:0]]
            for start in range(0, len(waiting), size):
                rows = waiting[start : start + size]
                drawn = propose(rows, np.full(len(rows), attempt))
                own = drawn.cohort.patients
                good = drawn.passed & after_entry(schema, own, given.columns)
                good &= mend(schema, schema.rules.regions, own, given.columns)
                values[rows] = on_host(own)
                good &= ~breaks_any(rules, own) & ~excluded(drawn.states, given.exclusions())
                failed.append(rows[~on_host(good & schema.ordering.holds(own, given.columns))])
            waiting = np.concatenate(failed)
        values[waiting] = _with_endpoints_in_order(schema, values[waiting])
        return values

    def _timing(self, arms: Arms, values: np.ndarray) -> Timing:
        schema, stage = self.schema, self.fitted.source.hazards
        later = later_columns(schema, values) if stage is None else stage.plan.later
        if arms.column in (*later, *schema.outcome.columns):
            raise DataError(
                f"Column {arms.name!r} tells of the outcome, so it cannot be randomised. Name a treatment "
                "that was given at baseline, or a new column."
            )
        after = {schema.outcome.time, schema.outcome.event, *later}
        earlier = [j for j in range(len(schema.columns)) if j not in after]
        treatment = [] if arms.column is None else _treatment_columns(schema, arms, values, earlier)
        return Timing([j for j in earlier if j not in treatment], treatment, later)

    def _eligible(self, values: np.ndarray, timing: Timing, eligible: Eligible | None) -> np.ndarray:
        if eligible is None:
            return values
        frame = self.schema.frame
        codecs = [frame.codecs[j] for j in timing.baseline]
        known = replace(frame, json_names=[each.json_name for each in codecs], codecs=codecs, identifiers=[])
        try:
            answer = eligible(known.restore(values[:, timing.baseline]))
        except (KeyError, AttributeError, pd.errors.UndefinedVariableError) as error:
            raise DataError(
                f"eligible failed with {error!r}. It sees only what is known before randomisation: "
                f"{listing(known.names)}."
            ) from error
        if np.shape(answer) != (len(values),) or pd.api.types.infer_dtype(answer) != "boolean":
            raise DataError("eligible must give one logical value for each patient.")
        return values[pd.array(answer, "boolean").fillna(False).to_numpy(bool)]


def _check_strata(schema: Schema, strata: list[int], timing: Timing, values: np.ndarray) -> None:
    for j in strata:
        name = schema.frame.codecs[j].name
        if j not in timing.baseline:
            raise DataError(
                f"Column {name!r} is not known before randomisation, so it cannot be in strata. Choose among "
                f"{listing(schema.frame.codecs[k].name for k in timing.baseline)}."
            )
        if schema.columns[j].scale is not None and len(np.unique(values[:, j])) > MOST_CODES:
            raise DataError(
                f"Column {name!r} is a measurement, and strata needs groups. Add a column of its groups to "
                "the cohort before you fit, and name that."
            )


def _with_endpoints_in_order(schema: Schema, values: np.ndarray) -> np.ndarray:
    """A very short follow-up leaves a draw little room, so an endpoint outside it is moved to its bound."""
    times = {each.time for each in endpoints_of(schema.outcome)}
    for j in filter(times.__contains__, schema.ordering.sequence):
        floor, ceiling = schema.ordering.bounds(values, j)
        if floor is not None:
            values[:, j] = np.where(values[:, j] < floor, floor, values[:, j])
        if ceiling is not None:
            values[:, j] = np.where(values[:, j] > ceiling, ceiling, values[:, j])
    after_entry(schema, values, set())
    return values


def _treatment_columns(schema: Schema, arms: Arms, values: np.ndarray, earlier: list[int]) -> list[int]:
    """The arm, what a rule works out from it, and what is constant in one arm alone, such as a dose."""
    assert arms.column is not None
    groups = [values[values[:, arms.column] == level] for level in arms.levels]
    ruled = {arms.column, *schema.rules.following_from([arms.column])}
    told = [j for j in earlier if j not in ruled and _tells_the_arm([group[:, j] for group in groups])]
    if told:
        warn(
            f"Column {listing(schema.frame.codecs[j].name for j in told)} is constant within an arm of "
            f"{arms.name!r}, so it is taken to describe the treatment, and is not balanced between the arms."
        )
    columns = {*ruled, *told, *schema.rules.following_from(told)}
    for j in schema.ordering.sequence:
        if schema.needs(j) & columns:
            columns.add(j)
    return sorted(columns.intersection(earlier))


def _tells_the_arm(groups: list[np.ndarray]) -> bool:
    groups = [np.nan_to_num(group, nan=np.inf) for group in groups if len(group) >= 1 / (1 - CONSTANT_SHARE)]
    for own in groups:
        shares = [np.mean(group == np.quantile(own, 0.5, method="lower")) for group in [own, *groups]]
        if shares[0] >= CONSTANT_SHARE and min(shares) <= 1 - CONSTANT_SHARE:
            return True
    return False
