"""Analyses drawn at random, of kinds that no calibration matches, and refitted on both tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from survdiff.evaluation import regressions, verdicts
from survdiff.evaluation.analyses import examples
from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.measures import Concern, Measure
from survdiff.evaluation.regressions import Fit
from survdiff.evaluation.verdicts import ESTIMATES
from survdiff.findings.estimating import spaced
from survdiff.limits import SMALLEST_GROUP
from survdiff.survival.follow_up import FollowUp

# By family: what it estimates, and its fewest covariates. Calibration matches Cox models of one or two.
FAMILIES = {
    "Cox": ("hazard ratio", 3),
    "subgroup": ("hazard ratio", 2),
    "landmark": ("hazard ratio", 2),
    "logistic": ("odds ratio", 1),
    "Weibull": ("hazard ratio", 1),
    "restricted mean": ("difference in mean survival", 1),
}
ANALYSES_EACH, TRIES_EACH = 4, 12  # about fifty estimates, in a fraction of the evaluation's time
MOST_COVARIATES = 4  # more would leave few complete cases
EVENTS_A_TERM = 10  # the usual least, and enough for an estimate to be a figure of a group
SMALLEST_SHARE = 0.1  # of patients, in a group that an analyst would compare with the rest
MOST_ROWS = 100_000  # of a table: bounds the time
COLLINEAR = 1e-3  # the least eigenvalue of correlations at which the terms can still be told apart


class Covariate(NamedTuple):
    """A number as recorded, or whether a column lies in (low, high]."""

    name: str
    column: int
    unit: float = 1.0
    within: tuple[float, float] | None = None

    def of(self, rows: np.ndarray) -> np.ndarray:
        column = rows[:, self.column]
        if self.within is None:
            return column / self.unit
        return np.where(np.isnan(column), np.nan, (column > self.within[0]) & (column <= self.within[1]))


@dataclass(frozen=True)
class Plan:
    family: str
    covariates: tuple[Covariate, ...]
    cause: int  # 0 for any
    moment: float = 0.0  # the landmark or the horizon
    subgroup: Covariate | None = None

    def names(self, comparison: Comparison) -> list[str]:
        where = {
            "Cox": "in a Cox model",
            "subgroup": f"where {self.subgroup and self.subgroup.name}, in a Cox model",
            "landmark": f"from time {self.moment:g} on, in a Cox model",
            "logistic": f"on an event by time {self.moment:g}, in a logistic model",
            "Weibull": "in a Weibull model",
            "restricted mean": f"on mean survival up to time {self.moment:g}",
        }[self.family]
        competing = self.cause and len(comparison.outcome.causes) > 1
        cause, names = f", for {comparison.cause_name(self.cause)}" if competing else "", []
        for own in self.covariates:
            others = ", ".join(each.name for each in self.covariates if each != own)
            per = " per standard deviation" * (own.within is None)
            names.append(f"effect of {own.name}{per} {where}{f' with {others}' * bool(others)}{cause}")
        return names

    def cases(self, rows: np.ndarray, follow_up: FollowUp) -> tuple[np.ndarray, FollowUp]:
        x, (time, cause, entry) = np.array([each.of(rows) for each in self.covariates]), follow_up
        event, inside = cause == self.cause if self.cause else cause > 0, ~np.isnan(x).any(0)
        if self.subgroup is not None:
            inside &= self.subgroup.of(rows) == 1
        if self.family in ("landmark", "Weibull"):
            inside &= time > self.moment
        if self.family == "logistic":
            inside &= (cause > 0) | (time >= self.moment)
            event = event & (time <= self.moment)
        return x[:, inside], FollowUp(time, event, entry).select(inside)

    def fit(self, x: np.ndarray, follow_up: FollowUp) -> Fit:
        if not follow_up.cause.any() or not _are_distinct(x):
            return Fit(*np.full((2, len(x)), np.nan))
        if self.family == "restricted mean":
            groups = [regressions.restricted_mean(follow_up.select(x[0] == k), self.moment) for k in (0, 1)]
            means, variances = np.array(groups).T
            return Fit(np.diff(means), np.sqrt(variances.sum(keepdims=True)))
        model = {"logistic": regressions.logistic, "Weibull": regressions.weibull}
        return model.get(self.family, regressions.cox)(x, follow_up)


def plan_analyses(comparison: Comparison, columns: list[int], rng: np.random.Generator) -> dict[Plan, Fit]:
    """Each with its real estimates. Only the real rows and the seed choose them."""
    real = spaced(comparison.real, MOST_ROWS)
    follow_up, plans = comparison.outcome.follow_up(real), dict[Plan, Fit]()
    codings = [found for j in columns if (found := list(_codings(comparison, j)))]
    for family in FAMILIES:
        own: dict[Plan, Fit] = {}
        for _ in range(TRIES_EACH):
            plan = _draw(family, codings, follow_up, rng)
            if plan is None or plan in own or len(own) == ANALYSES_EACH:
                continue
            x, cases = plan.cases(real, follow_up)
            if _has_enough_events(x, cases.cause):
                fit = plan.fit(x, cases)
                if np.isfinite(fit.estimates).all() and (fit.std_errors > 0).all():
                    own[plan] = fit
        plans |= own
    return plans


def compare_unseen(comparison: Comparison, plans: dict[Plan, Fit]) -> pd.DataFrame:
    """A row for each coefficient, the furthest off first."""
    synthetic, rows = spaced(comparison.synthetic, MOST_ROWS), []
    follow_up = comparison.outcome.follow_up(synthetic)
    for plan, real in plans.items():
        measure = FAMILIES[plan.family][0]
        # For a mean, a twentieth of the horizon: five points of survival throughout.
        least = verdicts.SMALLEST_GAP["hazard ratio"]
        least *= plan.moment / 2 if plan.family == "restricted mean" else 1
        figures = zip(
            plan.names(comparison), *real, *plan.fit(*plan.cases(synthetic, follow_up)), strict=True
        )
        rows += [(plan.family, name, measure, *numbers, least) for name, *numbers in figures]
    table = pd.DataFrame(rows, columns=["family", "name", "measure", *ESTIMATES, "smallest_gap"])
    table = table.astype(dict.fromkeys([*ESTIMATES, "smallest_gap"], float))
    table["gap"] = verdicts.gaps(table)
    return table.sort_values("gap", ascending=False, kind="stable", ignore_index=True)


def judge_unseen(table: pd.DataFrame, level: float) -> tuple[dict[str, Measure], list[Concern]]:
    if table.gap.isna().all():
        return {}, []
    matters = (table.synthetic - table.real).abs() > table.smallest_gap
    far = table[
        verdicts.beyond_chance(table, level, len(table)) & matters & (table.gap > verdicts.KEPT_WITHIN)
    ]
    sentence = (
        f"{len(far):,} of {len(table):,} estimates from analyses that calibration never saw "
        f"{'is' if len(far) == 1 else 'are'} further off than chance explains{examples(far)}."
    )
    measure = Measure(table.gap.mean(), verdicts.mean_gap_by_chance(table))
    return {"unseen_error": measure}, [Concern("utility", sentence)] * (len(far) > 0)


def _codings(comparison: Comparison, column: int) -> Iterator[Covariate]:
    """A number as recorded and split at its median, or each common level against the rest."""
    known, name = comparison.real[~np.isnan(comparison.real[:, column]), column], comparison.names[column]
    values, counts = np.unique(known, return_counts=True)
    least = max(SMALLEST_SHARE * len(known), SMALLEST_GROUP)
    if comparison.codecs[column].kind == "label" or len(values) <= 2:
        common = (counts >= least) & (len(known) - counts >= least)
        for value in values[common][int(len(values) == 2) :].tolist():
            within = float(np.nextafter(value, -np.inf)), value
            yield Covariate(f"{name} is {comparison.label(column, value)}", column, within=within)
    else:
        yield Covariate(name, column, float(known.std()))
        if np.count_nonzero(known > (median := float(np.median(known)))) >= least:
            yield Covariate(f"{name} is high", column, within=(median, np.inf))


def _draw(
    family: str, codings: list[list[Covariate]], follow_up: FollowUp, rng: np.random.Generator
) -> Plan | None:
    time, causes, entry = follow_up
    shuffled = [codings[k] for k in rng.permutation(len(codings))]
    groups = [each for own in shuffled for each in own if each.within is not None]
    if not causes.any() or (family in ("subgroup", "restricted mean") and not groups):
        return None
    # Rounded, so that it is no patient's own time.
    moment = float(
        f"{np.quantile(time[causes > 0], rng.uniform(0.2, 0.5) + 0.3 * (family != 'landmark')):.2g}"
    )
    if family == "restricted mean":
        return Plan(family, (groups[0],), 0, moment)
    subgroup = groups[0] if family == "subgroup" else None
    shuffled = [own for own in shuffled if subgroup not in own]
    # The Cox model of all covariates is the one that calibration matches by default.
    fewest, most = FAMILIES[family][1], min(len(shuffled) - (family == "Cox"), MOST_COVARIATES)
    # With delayed entry, those who are seen to have had an event by some time are no sample of anything.
    if most < fewest or (family == "logistic" and entry is not None):
        return None
    chosen = [own[0 if own[0].within is None else rng.integers(len(own))] for own in shuffled[:most]]
    covariates = tuple(sorted(chosen[: rng.integers(fewest, most + 1)], key=lambda each: each.column))
    cause = int(rng.choice(causes[causes > 0]))
    return Plan(family, covariates, cause, moment * (family in ("landmark", "logistic")), subgroup)


def _has_enough_events(x: np.ndarray, event: np.ndarray) -> bool:
    if event.sum() < EVENTS_A_TERM * len(x):
        return False
    commonest = [np.unique(column, return_counts=True)[1].max() for column in x[:, event]]
    return bool(event.sum() - max(commonest) >= EVENTS_A_TERM)


def _are_distinct(x: np.ndarray) -> bool:
    return bool(np.ptp(x, 1).all() and np.linalg.eigvalsh(np.atleast_2d(np.corrcoef(x)))[0] > COLLINEAR)
