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
from benchmarks.estimators import Estimate, cox
from benchmarks.generators import generate
from benchmarks.runner import markdown, run_jobs

FINDING, SIGNIFICANT, NOTHING = 2.5, 1.96, 1.0
FIGURES = ("gap", "finding_gap", "kept", "lost", "invented")
# The paper's network draws n rows, whose figures would mostly be sampling noise.
GENERATORS = [name for name in schedule.SEEDS if name not in ("paper", "tabdiff")]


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
