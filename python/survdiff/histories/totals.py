"""Bring finished or shortened histories into line with the columns that are worked out from their rows."""

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.histories.plan import CoursePlan
from survdiff.histories.processes import Process
from survdiff.histories.running import Running
from survdiff.sampling.given import Given
from survdiff.sampling.keeping import breaks_any, carry_changes
from survdiff.survival.follow_up import ROUNDING_ERROR


def worked_out(plan: CoursePlan, given: Given, drawn: Cohort) -> tuple[Cohort, np.ndarray]:
    """The histories, and whether each is then possible. A total that is given must come out as given."""
    if not plan.running or not len(drawn):
        return drawn, np.ones(len(drawn), bool)
    schema, cohort = given.schema, Cohort(drawn.rows.copy(), drawn.sizes, drawn.patients.copy("F"))
    rows, patients = cohort.rows, cohort.patients
    precisions = {process.position: process.column.precision for process in plan.processes}
    wanted = given.exact | given.matched
    constant = np.setdiff1d(np.arange(plan.added.width), plan.varying)

    def work_out_running() -> None:
        for rule in plan.running:
            rows[:, rule.target] = plan.rounded(rule, rule.work_out(cohort, plan.added), schema)
            if rule.target in wanted:
                asked = wanted[rule.target][cohort.owner]
                np.copyto(
                    rows[:, rule.target],
                    asked,
                    where=np.isclose(rows[:, rule.target], asked, ROUNDING_ERROR, 0),
                )
            place = cohort.last if rule.target in plan.from_last_row else cohort.first
            patients[:, rule.target] = rows[place, rule.target]

    steered = np.ones(len(cohort), bool)
    for rule in plan.running:
        if rule.target in wanted and (source := _free_source(plan, rule)):
            steered &= _steer(rule, source, cohort, wanted[rule.target])
    work_out_running()
    targets = {rule.target for rule in plan.running}
    carry_changes(schema, drawn.patients, patients, {*given.columns, *targets, *plan.varying})
    rows[:, constant] = patients[:, constant][cohort.owner]
    for derivation in plan.rules.derivations:
        j, stale = derivation.target, derivation.broken(rows) & ~derivation.broken(drawn.rows)
        rows[stale, j] = precisions[j].round(derivation.derive(rows[stale]))
    if plan.rules.derivations:
        work_out_running()

    possible = steered & given.is_kept(patients) & ~breaks_any(schema.rules.all, patients, drawn.patients)
    for pair in schema.ordering.pairs:
        possible &= ~schema.ordering.broken(patients, pair) | schema.ordering.broken(drawn.patients, pair)
    return cohort, possible & (cohort.totals(breaks_any(plan.rules.all, rows, drawn.rows)) == 0)


def _free_source(plan: CoursePlan, rule: Running) -> Process | None:
    """The measurement behind a total, if nothing else decides its values."""
    taken = {each.target for each in [*plan.running, *plan.rules.derivations]}
    for process in plan.opening:
        if process.position == rule.quantity.column and rule.quantity.kind == "value":
            free = process.rises and process.falls and not (process.drift or process.position in taken)
            return process if free and process.column.scale is not None else None
    return None


def _steer(rule: Running, source: Process, cohort: Cohort, wanted: np.ndarray) -> np.ndarray:
    """Chance seldom gives a measured total exactly, so values give way, in place. Returns who is in range."""
    values, column = cohort.rows[:, source.position], source.column
    before, asked = values.copy(), (wanted - rule.offset)[cohort.owner]
    known = ~np.isnan(values + asked)
    count = cohort.totals(known)[cohort.owner].clip(1)
    if rule.operator in ("sum", "mean"):
        total = asked * (count if rule.operator == "mean" else 1)

        def shortfall() -> np.ndarray:
            return total - cohort.totals(np.nan_to_num(values))[cohort.owner]

        values[known] = column.precision.round(values + shortfall() / count)[known]
        asked, rank = column.precision.round(values + shortfall()), cohort.number
    elif rule.operator in ("greatest", "least"):
        sign = 1 if rule.operator == "greatest" else -1
        rank = sign * before
        np.copyto(values, asked, where=rank > sign * asked)
    else:
        rank = cohort.number * (-1 if rule.operator == "first" else 1)
    chosen = np.lexsort((np.where(known, rank, -np.inf), cohort.owner))[cohort.last]
    values[chosen[known[chosen]]] = asked[chosen[known[chosen]]]
    cohort.patients[:, source.position] = values[cohort.first]
    return (
        cohort.totals((values != before) & ((values < column.allowed[0]) | (values > column.allowed[1]))) == 0
    )
