"""Trials as tables, and the power of a test over many trials."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survdiff.cohort.checks import check_size
from survdiff.errors import DataError, warn
from survdiff.fitting.fitted import Fitted
from survdiff.runtime.progress import Report
from survdiff.trials.conduct import check_events, check_strata, enrol, look, warn_of_ends
from survdiff.trials.patients import SCREENED_ROWS, Recruiter
from survdiff.trials.plan import Plan
from survdiff.trials.population import draw_population
from survdiff.trials.protocol import Protocol
from survdiff.trials.quantities import as_list, read_count
from survdiff.trials.simulation import TRIALS_IN_A_POPULATION, Runs, Simulation
from survdiff.trials.tables import tables_of, warn_of_columns


def run_trials(
    fitted: Fitted, protocol: Protocol, n: Any, count: int, stream: np.random.Generator
) -> list[pd.DataFrame]:
    """No patient is in two of the trials."""
    n = read_count(n, "n")
    check_size(n * count, len(fitted.source.schema.columns))
    protocol.check_size(n)
    rng = np.random.default_rng(stream.integers(2**63))
    population = draw_population(
        Recruiter(fitted, stream), protocol, n * count, max(n * count, SCREENED_ROWS)
    )
    check_events(population, protocol, n)
    check_strata(population, n)
    enrolment = enrol(population, protocol, np.arange(n * count).reshape(count, n), rng)
    trials = look(population, protocol, enrolment, protocol.events)
    warn_of_ends(population, protocol, trials.outlasting.mean(), trials.short.mean())
    warn_of_columns(population)
    return tables_of(population, protocol, trials)


def estimate_power(
    fitted: Fitted,
    protocol: Protocol,
    plan: Plan,
    n: Any,
    trials: Any,
    stream: np.random.Generator,
    report: Report,
) -> pd.DataFrame:
    trials, sizes = read_count(trials, "trials"), [read_count(size, "n") for size in as_list(n) or [n]]
    check_looks(protocol, plan)
    for size in sizes:
        check_size(size * TRIALS_IN_A_POPULATION, len(fitted.source.schema.columns))
        protocol.check_size(size)

    advance, is_plain = (
        counting(report, trials * len(sizes)),
        not plan.is_sequential and plan.stated_boundaries is None,
    )
    simulation = Simulation(
        fitted, protocol, plan, stream, max(sizes), max(sizes) * trials, takes_verdicts=is_plain
    )
    check_events(simulation.population, protocol, min(sizes))
    check_strata(simulation.population, min(sizes))
    return power_table(simulation, [simulation.run(size, protocol.events, trials, advance) for size in sizes])


def check_looks(protocol: Protocol, plan: Plan) -> None:
    if plan.is_sequential and protocol.events is None:
        raise DataError("looks are shares of the events at the final analysis. State those in events.")
    plan.events_at(protocol.events)


def counting(report: Report, total: int) -> Callable[[int], None]:
    done = 0

    def advance(trials: int) -> None:
        nonlocal done
        done += trials
        report(done, total)

    advance(0)
    return advance


def stops(runs: Runs, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """The look at which each trial ends, and whether it is then significant."""
    significant = plan.significant(runs.z, runs.boundaries[:, None])
    ends = significant | (runs.z < plan.futility[:, None])
    ends[-1] = True
    last = ends.argmax(0)
    return last, significant[last, np.arange(len(last))]


def power_table(simulation: Simulation, results: list[Runs]) -> pd.DataFrame:
    """The control stands in the header, so that it is always printed and every column stays a number."""
    protocol, plan = replace(simulation.protocol, events=results[0].planned_events), simulation.plan
    rows, faults = [], []
    for runs in results:
        last, significant = stops(runs, plan)
        ended, power = (last, np.arange(len(last))), significant.mean()
        row = {
            "n": runs.n,
            "power": power,
            "std_error": np.sqrt(power * (1 - power) / len(last)),
            "events": runs.events[ended].mean(),
            "duration": runs.duration[ended].mean() / protocol.unit,
        }
        if plan.is_sequential:
            row |= {"patients": runs.patients[ended].mean(), "max_events": runs.planned_events}
            for k, count in enumerate(plan.events_at(runs.planned_events)):
                row |= {
                    f"events_{k + 1}": count,
                    f"duration_{k + 1}": runs.duration[k].mean() / protocol.unit,
                    f"patients_{k + 1}": runs.patients[k].mean(),
                    f"boundary_{k + 1}": runs.boundaries[k],
                    f"efficacy_{k + 1}": np.mean((last == k) & significant),
                    f"futility_{k + 1}": np.mean((last == k) & ~significant),
                }
            del row[f"futility_{len(plan.looks)}"]
        rows.append(row)
        faults.append(
            (runs.outlasting[ended].mean(), runs.short[ended].mean(), np.isnan(runs.z[ended]).sum())
        )
    outlasting, short, undecided = np.array(faults).T
    warn_of_ends(simulation.population, protocol, outlasting.max(), short.max())
    if undecided.any():
        warn(
            f"The test gave no p-value in {undecided.sum():.0f} of {len(last) * len(rows)} trials, which "
            "count as not significant. Such a trial may have too few events, or end before tau."
        )
    return pd.DataFrame(rows).rename_axis(columns=f"control: {protocol.arms.control}")
