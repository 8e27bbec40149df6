"""Trials as tables, and the power of a test over many trials."""

from collections.abc import Callable, Iterator
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from survdiff.cohort.checks import check_size
from survdiff.errors import DataError, warn
from survdiff.fitting.fitted import Fitted
from survdiff.runtime.progress import Report
from survdiff.trials.analyses import Test, adjusted_cox, log_rank, restricted_means
from survdiff.trials.conduct import Trial, check_events, conduct, warn_of_ends
from survdiff.trials.patients import SCREENED_ROWS, Recruiter
from survdiff.trials.population import Population, draw_population
from survdiff.trials.protocol import Clock, Protocol, read_count, read_number
from survdiff.trials.tables import tables_of, warn_of_columns
from survdiff.wording import argument, listing, literal

TESTS = ("logrank", "cox", "rmst")
# Trials for power enrol from one population. A stated ratio holds in it exactly, and its size sets only how
# well the event rate is known. The cohort's own effect is as noisy as in one trial of that size.
POPULATION_FOR_A_STATED_RATIO = 50_000
POPULATION_FOR_THE_COHORTS_EFFECT = 300_000  # larger, so that this noise is small beside any trial's
MOST_POPULATION_CELLS = 20_000_000  # bounds the memory of a wide table's population
TRIALS_IN_A_POPULATION = 10  # at least, so that few patients enrol twice in one trial
BATCH_ROWS = 20_000  # small trials are run together, since each call has a fixed cost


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
    trials = [conduct(population, protocol, rows, rng) for rows in np.arange(n * count).reshape(count, n)]
    outlasting, short = np.mean([(trial.outlasting / n, trial.short) for trial in trials], axis=0)
    warn_of_ends(population, protocol, outlasting, short)
    warn_of_columns(population)
    return tables_of(population, protocol, trials)


def estimate_power(
    fitted: Fitted,
    protocol: Protocol,
    n: Any,
    stream: np.random.Generator,
    report: Report,
    trials: Any,
    alpha: Any,
    test: Any,
    adjust: Any,
    tau: Any,
) -> pd.DataFrame:
    schema, trials = fitted.source.schema, read_count(trials, "trials")
    sizes = [read_count(size, "n") for size in (n if pd.api.types.is_list_like(n) and len(n) else [n])]
    _check_test(test, alpha, adjust, tau)
    if tau is not None:
        tau = Clock(schema.frame.codecs[schema.outcome.time], protocol.unit).length(tau, "tau")
    for size in sizes:
        check_size(size * TRIALS_IN_A_POPULATION, len(schema.columns))
        protocol.check_size(size)

    most = POPULATION_FOR_THE_COHORTS_EFFECT if protocol.ratios is None else POPULATION_FOR_A_STATED_RATIO
    wanted = min(max(sizes) * trials, most, MOST_POPULATION_CELLS // len(schema.columns))
    wanted = max(wanted, SCREENED_ROWS, TRIALS_IN_A_POPULATION * max(sizes))
    report(0, trials * len(sizes))
    rng = np.random.default_rng(stream.integers(2**63))
    population = draw_population(Recruiter(fitted, stream), protocol, max(sizes), wanted)
    check_events(population, protocol, min(sizes))
    if tau is not None and not 0 < tau <= population.end:
        raise DataError(
            f"tau must be above 0 and within the cohort's follow-up, which ends at about "
            f"{population.end / protocol.unit:.4g}."
        )
    analysis: Test = partial(restricted_means, tau=tau) if test == "rmst" else log_rank
    if test == "cox":
        analysis = adjusted_cox(population, protocol, adjust, min(sizes))
    if callable(test):
        warn_of_columns(population)

    results: list[tuple[float, ...]] = []
    for size in sizes:
        for batch in _batches(population, protocol, size, trials, rng):
            tables = tables_of(population, protocol, batch, checked=not results) if callable(test) else []
            for position, trial in enumerate(map(Trial.at_cut_off, batch)):
                p = _own_p_value(test, tables[position]) if tables else analysis(trial)
                results.append((p, trial.event.sum(), trial.duration, trial.outlasting / size, trial.short))
                report(len(results), trials * len(sizes))
    p_values, events, duration, outlasting, short = np.array(results).T.reshape(5, len(sizes), trials)
    warn_of_ends(population, protocol, outlasting.mean(1).max(), short.mean(1).max())
    if undecided := np.isnan(p_values).sum():
        warn(
            f"The test gave no p-value in {undecided} of {p_values.size} trials, which count as not "
            "significant. Such a trial may have too few events, or end before tau."
        )
    power = (p_values < alpha).mean(1)
    return pd.DataFrame(
        {
            "n": sizes,
            "power": power,
            "std_error": np.sqrt(power * (1 - power) / trials),
            "events": events.mean(1),
            "duration": duration.mean(1) / protocol.unit,
        }
    )


def _check_test(test: Any, alpha: Any, adjust: Any, tau: Any) -> None:
    if not (callable(test) or (isinstance(test, str) and test in TESTS)):
        raise DataError(f"test must be one of {listing(TESTS)}, or a function, not {literal(test)}.")
    if read_number(alpha, "alpha") >= 1:
        raise DataError(f"alpha must be between 0 and 1, such as 0.05, not {literal(alpha)}.")
    for name, value, owner in (("adjust", adjust, "cox"), ("tau", tau, "rmst")):
        if value is not None and test != owner:
            raise DataError(f"{name} serves only {argument('test', owner)}. Set that, or leave {name} out.")


def _batches(
    population: Population, protocol: Protocol, n: int, trials: int, rng: np.random.Generator
) -> Iterator[list[Trial]]:
    size = max(BATCH_ROWS // n, 1)
    for start in range(0, trials, size):
        enrolments = rng.integers(population.size, size=(min(size, trials - start), n))
        yield [conduct(population, protocol, patients, rng) for patients in enrolments]


def _own_p_value(test: Callable[[pd.DataFrame], Any], table: pd.DataFrame) -> float:
    """A verdict of significant counts as a p-value of 0."""
    answer = test(table)
    if isinstance(answer, bool | np.bool_):
        return float(not answer)
    if not isinstance(answer, Real) or answer < 0 or float(answer) > 1:
        raise DataError(
            f"test must give one p-value, or whether the trial is significant, not {literal(answer):.60}."
        )
    return float(answer)
