"""Analyses drawn at random. The real cohort fixes their levels, cuts and times, for every table alike."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import estimators
from benchmarks.estimators import Estimate
from benchmarks.public.columns import Columns, Term, as_columns, positive, random_split, random_term

# By family: the fewest and most terms, beside the indicator that those in `WITH_SPLIT` also have.
FAMILIES = {
    "crude": (1, 1),
    "adjusted": (2, 6),
    "interaction": (2, 2),
    "subgroup": (1, 2),
    "landmark": (1, 3),
    "stratified": (1, 3),
    "weibull": (1, 4),
    "logistic": (1, 4),
    "propensity": (1, 3),
    "survival": (0, 0),
}
WITH_SPLIT = ("subgroup", "stratified", "propensity", "survival")
PER_FAMILY = 10  # a hundred analyses keep a cohort's scoring to about two seconds
ATTEMPTS = 100  # for each family; a narrow table has fewer than `PER_FAMILY` distinct analyses of some
FEWEST_EACH_SIDE = 5  # cases, and others, off a term's commonest value; with fewer, one patient decides


class Analysis(NamedTuple):
    family: str
    terms: list[Term]  # the estimate is of the last
    split: Term | None  # the subgroup, the strata, or what a propensity model explains
    moment: float  # the landmark or horizon
    real_times: pd.Series

    @property
    def name(self) -> str:
        parts = [term.name for term in self.terms] + ([f"by {self.split.name}"] if self.split else [])
        timed = self.family in ("landmark", "logistic", "survival")
        return f"{self.family}: {', '.join(parts)}" + f", at {self.moment:g}" * timed

    def design(self, table: Columns) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The terms, times, outcomes and split of the complete cases that the analysis takes."""
        time, outcome = table["time"], table["status"] > 0
        split = self.split.of(table) if self.split else np.zeros(len(time))
        x = [term.of(table) for term in self.terms]
        rows = ~np.isnan(sum(x, split))
        match self.family:
            case "interaction":
                x.append(x[0] * x[1])
            case "subgroup":
                rows &= split > 0
            case "landmark":
                rows &= time > self.moment
            case "logistic":
                rows &= outcome | (time > self.moment)
                outcome = outcome & (time <= self.moment)
            case "propensity":
                outcome = split > 0
            case "survival":
                rows &= split > 0
                outcome = outcome & (time <= self.moment)
        terms = np.array([values[rows] for values in x]).reshape(len(x), rows.sum()).T
        return terms, time[rows], outcome[rows], split[rows]

    def estimate(self, table: Columns) -> Estimate:
        x, time, outcome, split = self.design(table)
        match self.family:
            case "survival":
                return estimators.survival_at(self.moment, time, outcome)
            case "weibull":
                return estimators.weibull(x, positive(time, self.real_times), outcome)
            case "logistic" | "propensity":
                return estimators.logistic(x, outcome)
        return estimators.cox(x, time, outcome, split if self.family == "stratified" else None)

    def is_supported(self, table: Columns) -> bool:
        """Whether a careful analyst would run it on this table."""
        x, time, outcome, _ = self.design(table)
        sides = [outcome, ~outcome] if self.family in ("logistic", "propensity") else [outcome]
        if self.family == "survival":
            sides.append(time > self.moment)
        if min(side.sum() for side in sides) < estimators.FEWEST_EVENTS * max(x.shape[1], 1):
            return False
        ties = (np.unique(values[side], return_counts=True)[1] for side in sides for values in x.T)
        varied = all(counts.sum() - counts.max() >= FEWEST_EACH_SIDE for counts in ties)
        return varied and self.estimate(table)[1] > 0


def random_analyses(real: pd.DataFrame, seed: int) -> Iterator[Analysis]:
    table = as_columns(real, real)
    for index, family in enumerate(FAMILIES):
        drawn = _distinct(family, real, np.random.default_rng([seed, index]))
        yield from islice((each for each in drawn if each.is_supported(table)), PER_FAMILY)


def _distinct(family: str, real: pd.DataFrame, rng: np.random.Generator) -> Iterator[Analysis]:
    covariates, seen = real.columns.drop(["time", "status"]), set()
    for _ in range(ATTEMPTS):
        columns = (real[name] for name in rng.permutation(covariates))
        split = random_split(next(columns), rng) if family in WITH_SPLIT else None
        count = rng.integers(*FAMILIES[family], endpoint=True)
        terms = [random_term(values, rng) for values in islice(columns, count)]
        moment = np.quantile(real.time[real.status > 0], rng.uniform(0.1, 0.9))
        analysis = Analysis(family, terms, split, moment, real.time)
        if analysis.name not in seen:
            seen.add(analysis.name)
            yield analysis


def model_gaps(real: pd.DataFrame, rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each analysis's family and gap. One that fails on the synthetic rows is taken to show no effect."""
    ours, theirs = as_columns(real, real), as_columns(rows, real)
    gaps = {}
    for analysis in random_analyses(real, seed):
        (truth, error), (found, _) = analysis.estimate(ours), analysis.estimate(theirs)
        if np.isnan(found):
            overall = estimators.survival_at(analysis.moment, ours["time"], ours["status"] > 0)[0]
            found = overall if analysis.family == "survival" else 0
        gaps[analysis.name] = analysis.family, abs(found - truth) / error
    return pd.DataFrame.from_dict(gaps, "index", columns=["family", "gap"])
