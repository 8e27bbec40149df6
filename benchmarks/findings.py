"""Do analyses that nobody named give the real answer? They are estimated here without SurvDiff's code.

An analysis is a finding when its real |z| is at least 2.5. Everything is in real standard errors.

gap          The mean distance from the real estimate. Chance alone gives about .18 from 20n rows.
finding_gap  The same over the findings.
kept         The findings' synthetic size over their real size.
lost         The share of findings that are reversed or no longer significant.
invented     The share of analyses with a real |z| under 1 that have become significant.
"""

from collections.abc import Iterator
from itertools import combinations, permutations
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import cells, schedule
from benchmarks.cohorts import COHORTS, as_numbers, split
from benchmarks.generators import generate
from benchmarks.runner import markdown, run_jobs

FINDING, SIGNIFICANT, NOTHING = 2.5, 1.96, 1.0
FEWEST_EVENTS = 10
LARGEST_ERROR = 3.0  # of a log hazard ratio per standard deviation; beyond it the estimate is diverging
FIGURES = ("gap", "finding_gap", "kept", "lost", "invented")
# The paper's network draws n rows, whose figures would mostly be sampling noise.
GENERATORS = [name for name in schedule.SEEDS if name not in ("paper", "tabdiff")]

Estimate = tuple[float, float]
ABSENT = (np.nan, np.nan)


def cox(x: np.ndarray, time: np.ndarray, event: np.ndarray) -> Estimate:
    """The last column's coefficient and standard error, with Breslow's ties. Times must be descending."""
    spread = x.std(0) if event.sum() >= FEWEST_EVENTS else np.zeros(1)
    if spread.min() < 1e-9:
        return ABSENT
    x = (x - x.mean(0)) / spread
    last_at_risk = np.searchsorted(-time, -time[event], "right") - 1
    beta, step, best = np.zeros(x.shape[1]), np.zeros(x.shape[1]), -np.inf
    for _ in range(40):
        linear = x @ beta
        risk = np.exp(linear - linear.max()).clip(1e-300)
        totals = risk.cumsum()[last_at_risk]
        likelihood = np.sum(linear[event] - linear.max() - np.log(totals))
        if likelihood < best - 1e-6:
            step = step / 2
            beta = beta - step
            continue
        means = (risk[:, None] * x).cumsum(0)[last_at_risk] / totals[:, None]
        expected = risk * np.bincount(last_at_risk, 1 / totals, len(x))[::-1].cumsum()[::-1]
        information = (x.T * expected) @ x - means.T @ means
        if np.linalg.eigvalsh(information)[0] < LARGEST_ERROR**-2:
            return ABSENT
        step, best = np.linalg.solve(information, x[event].sum(0) - means.sum(0)), likelihood
        beta = beta + step
        if np.abs(step).max() < 1e-4:
            return beta[-1] / spread[-1], np.linalg.inv(information)[-1, -1] ** 0.5 / spread[-1]
    return ABSENT


def _analyses(table: pd.DataFrame, real: pd.DataFrame) -> Iterator[tuple[str, Estimate]]:
    """The real table fixes the cut points, so that both tables answer the same questions."""
    table = table.sort_values("time", ascending=False)
    time, event = table.time.to_numpy(), table.status.to_numpy() > 0
    x = {name: table[name].to_numpy() for name in real.columns.drop(["time", "status"])}
    late = time > real.time[real.status > 0].median()
    for name, values in x.items():
        column = values[:, None]
        yield f"crude: {name}", cox(column, time, event)
        yield f"early: {name}", cox(column, time, event & ~late)
        yield f"late: {name}", cox(column[late], time[late], event[late])
        yield f"censoring: {name}", cox(column, time, ~event)
        if real[name].nunique() > 2:
            yield f"curve: {name}", cox(np.c_[values, (values - real[name].mean()) ** 2], time, event)
    for name, other in permutations(x, 2):
        middle = real[other].median()
        high = x[other] > middle if middle < real[other].max() else x[other] >= middle
        for side, rows in (("high", high), ("low", ~high)):
            yield f"subgroup: {name}, {side} {other}", cox(x[name][rows, None], time[rows], event[rows])
    for name, other in combinations(x, 2):
        a, b = (x[each] - real[each].mean() for each in (name, other))
        yield f"interaction: {name}, {other}", cox(np.c_[a, b, a * b], time, event)
        # The levels of one label exclude each other in any table.
        if name.partition("=")[0] != other.partition("=")[0] and a.std() * b.std() > 1e-12:
            fisher = np.arctanh(np.corrcoef(a, b)[0, 1].clip(-0.999, 0.999))
            yield f"association: {name}, {other}", (fisher, (len(a) - 3) ** -0.5)


def z_scores(real: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """An analysis that fails on the real rows is left out. One that fails on the others shows no effect."""
    numbers = as_numbers(real, real)
    ours, theirs = (
        pd.DataFrame.from_dict(dict(_analyses(table, numbers)), "index", columns=["estimate", "error"])
        for table in (numbers, as_numbers(rows, real))
    )
    ours = ours.dropna()
    estimates = pd.DataFrame({"real": ours.estimate, "synthetic": theirs.estimate.reindex(ours.index)})
    return estimates.fillna(0).div(ours.error, axis="index")


def agreement(z: pd.DataFrame) -> dict[str, float]:
    size, gaps, along = z.real.abs(), (z.synthetic - z.real).abs(), z.synthetic * np.sign(z.real)
    found = size >= FINDING
    figures = {
        "analyses": len(z),
        "findings": found.sum(),
        "gap": gaps.mean(),
        "finding_gap": gaps[found].mean(),
        "kept": along[found].mean() / size[found].mean(),
        "lost": (along[found] < SIGNIFICANT).mean(),
        "invented": (along[size < NOTHING].abs() >= SIGNIFICANT).mean(),
    }
    return {name: float(value) for name, value in figures.items()}


def unnamed_analyses(generated: dict[str, Any], generator: str, cohort: str, seed: int) -> dict[str, float]:
    return agreement(z_scores(split(cohort, seed)[0], pd.DataFrame(generated["rows"])))


def study(seeds: int | None) -> str:
    sections = []
    for cohort in COHORTS:
        runs = {
            cells.NAMES[generator]: pd.DataFrame(run_jobs(unnamed_analyses, cases, after=generate))
            for generator in GENERATORS
            if (cases := schedule.cases(generator, cohort, seeds))
        }
        counts = pd.concat(runs).mean()
        heading = f"{cohort.upper()}: about {counts.analyses:.0f} analyses, {counts.findings:.0f} findings"
        rows = {name: cells.measured_row(each, FIGURES) for name, each in runs.items()}
        sections.append(markdown(cells.table(rows, heading)))
    return "\n\n".join(sections)
