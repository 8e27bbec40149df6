"""The measured values of a linked table.

A series is one numeric column for one kind of row. Its normal score is a mean, given the patient, the time
and the nearness of the outcome, plus a residual that follows the patient's earlier ones. The series of one
visit have correlated innovations.
"""

from dataclasses import dataclass

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.linked.margins import Margin, count_patients
from survdiff.linked.regression import Regression, perturbed_root, regress
from survdiff.linked.rows import turns
from survdiff.linked.visit_features import OF_TIME

STAGES = (1, 2, 4)  # earlier visits from which the past is weighed anew
FADING = 0.1  # of the span: the time scale on which the last value may lose its weight
# Of residuals, in scores; smaller ones would be blown up, and larger ones are extrapolated.
SIZES = (0.3, 2.0)
OWN_PAST = 4  # features of a series' own past


@dataclass(frozen=True)
class Series:
    column: int
    kind: int
    margin: Margin
    mean: Regression
    centre: float  # of the scores, which ties move from 0 and 1
    spread: float
    variance: Regression  # the log of that of the residuals


@dataclass(frozen=True)
class Stage:
    pasts: list[Regression]  # by series
    innovations: list[list[float]]  # a factor of their covariance


@dataclass(frozen=True)
class Measurements:
    series: list[Series]
    stages: list[Stage]

    def means(self, features: np.ndarray) -> np.ndarray:
        """By series: the mean at each visit, and the size of the residuals."""
        return np.array(
            [(mean := each.mean(features), _size(each.variance, features, mean)) for each in self.series]
        )

    def draw(
        self, visits: Cohort, means: np.ndarray, present: np.ndarray, span: float, rng: np.random.Generator
    ) -> np.ndarray:
        """By visit and series, with NaN where it is absent."""
        past, scores = _Past(len(visits), len(self.series), span), np.zeros(present.shape)
        for number, rows in enumerate(turns(visits.number)):
            stage, who = self.stages[np.searchsorted(STAGES, number, "right")], visits.owner[rows]
            drawn = rng.normal(size=(len(rows), len(self.series))) @ np.array(stage.innovations).T
            own, shared = past.features(who, visits.rows[rows, 0])
            for k, model in enumerate(stage.pasts):
                drawn[:, k] += model(np.c_[own[:, k], shared])
            scores[rows] = np.where(present[rows], drawn, np.nan)
            past.add(who, visits.rows[rows, 0], scores[rows])
        values = np.full(present.shape, np.nan)
        for k, each in enumerate(self.series):
            total = (means[k, 0] + means[k, 1] * scores[:, k])[present[:, k]]
            values[present[:, k], k] = each.margin.at_scores((total - each.centre) / each.spread)
        return values

    def summaries(self, visits: Cohort, values: np.ndarray) -> np.ndarray:
        """Each patient's mean score in each series, or 0."""
        scores = _scores([each.margin for each in self.series], values)
        return (visits.totals(np.nan_to_num(scores.T)) / visits.totals(~np.isnan(scores.T)).clip(1)).T


def learn_measurements(
    visits: Cohort,
    features: np.ndarray,
    values: np.ndarray,
    named: list[tuple[int, int, Margin]],
    first: list[int],
    span: float,
    rng: np.random.Generator,
) -> Measurements:
    """`named` holds each series' column, kind and margin, and `first` the features that every mean has."""
    residuals, owner, series = _scores([margin for *_, margin in named], values), visits.owner, []
    for k, name in enumerate(named):
        rows = ~np.isnan(values[:, k])
        scores = residuals[rows, k]
        mean = regress(features[rows], scores, owner[rows], rng, first=first)
        fitted = mean(features)
        residuals[:, k] -= fitted
        squares = residuals[rows, k] ** 2
        variance = regress(_of_variance(features, fitted)[rows], squares, owner[rows], rng, family="count")
        residuals[:, k] /= _size(variance, features, fitted)
        centre, spread = round(float(scores.mean()), 2), max(round(float(scores.std()), 2), 0.01)
        series.append(Series(*name, mean, centre, spread, variance))

    past = _Past(len(visits), len(series), span)
    own, shared = np.zeros((*values.shape, OWN_PAST), np.float32), np.zeros(values.shape, np.float32)
    for rows in turns(visits.number):
        own[rows], shared[rows] = past.features(owner[rows], visits.rows[rows, 0])
        past.add(owner[rows], visits.rows[rows, 0], residuals[rows])
    stages: list[Stage] = []
    stage_of = np.searchsorted(STAGES, visits.number, "right")
    for stage in range(len(STAGES) + 1):
        pasts, innovations = [], residuals[stage_of == stage]
        for k in range(len(series)):
            rows = (stage_of == stage) & ~np.isnan(values[:, k])
            inputs = np.c_[own[rows, k], shared[rows]].astype(float)
            pasts.append(regress(inputs, residuals[rows, k], owner[rows], rng, first=range(OWN_PAST)))
            innovations[rows[stage_of == stage], k] -= pasts[-1](inputs)
        known, filled = 1.0 - np.isnan(innovations), np.nan_to_num(innovations)
        # One visit's worth of independent noise stands in where a stage has hardly any.
        covariance = (filled.T @ filled + np.diag(np.nanvar(residuals, axis=0))) / (known.T @ known + 1)
        root = perturbed_root(covariance, max(count_patients(owner[stage_of == stage]), 1), rng)
        stages.append(Stage(pasts, root.tolist()))
    return Measurements(series, stages)


def _size(variance: Regression, features: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return np.exp(variance(_of_variance(features, mean)) / 2).clip(*SIZES)


def _of_variance(features: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return np.c_[mean, features[:, :OF_TIME]]


def _scores(margins: list[Margin], values: np.ndarray) -> np.ndarray:
    scores = np.full(values.shape, np.nan)
    for k, margin in enumerate(margins):
        rows = ~np.isnan(values[:, k])
        scores[rows, k] = margin.scores(values[rows, k])
    return scores


class _Past:
    """Each patient's residuals so far, by series."""

    def __init__(self, patients: int, series: int, span: float) -> None:
        self.last, self.when, self.total, self.count, self.recent = np.zeros((5, patients, series))
        self.span = span

    def features(self, who: np.ndarray, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of each series' own past, and the one that it shows to the others."""
        last, recent = self.last[who], self.recent[who]
        fading = np.exp(-np.abs(time[:, None] - self.when[who]) / (FADING * self.span))
        mean = self.total[who] / (self.count[who] + 0.5)
        return np.stack([recent, last, mean, last * fading], axis=-1), recent

    def add(self, who: np.ndarray, time: np.ndarray, residuals: np.ndarray) -> None:
        rows, series = np.nonzero(~np.isnan(residuals))
        cells, new = (who[rows], series), residuals[rows, series]
        self.recent[cells] = np.where(self.count[cells] > 0, (self.recent[cells] + new) / 2, new)
        self.last[cells], self.when[cells] = new, time[rows]
        self.total[cells] += new
        self.count[cells] += 1
