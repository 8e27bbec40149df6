"""Train on synthetic rows, test on held-out real ones, with the models of the paper's Table 5."""

import contextlib
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter, WeibullAFTFitter
from lifelines.exceptions import ConvergenceError
from scipy.stats import norm

from survdiff.errors import missing_scikit_survival
from survdiff.evaluation.accuracy import censoring_curve, concordance, integrated_brier
from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.fidelity import subsample
from survdiff.evaluation.measures import Concern, Measure
from survdiff.evaluation.neighbours import MOST_COMPARED_LEVELS
from survdiff.survival.design import FEWEST_EVENTS
from survdiff.survival.estimates import aliased

MOST_TRAINING_ROWS = 20_000  # more would hardly change a regression's scores
MOST_FOREST_ROWS = 3000  # a forest's memory grows with the rows times their different times
MOST_TEST_ROWS = 5000  # the concordance's work grows with their square
HORIZON_QUANTILE = 0.9  # of follow-up, beyond which the censoring weights grow large
LOSS_THRESHOLD = 0.05  # in the C-index: less is not worth a warning however certain it is
SCORES = ["c_index", "c_index_uno", "brier"]


class Patients(NamedTuple):
    x: np.ndarray
    time: np.ndarray
    event: np.ndarray


# From training patients, test covariates, times and a seed, to risk scores and survival at those times.
Learner = Callable[[Patients, np.ndarray, np.ndarray, int], tuple[np.ndarray, np.ndarray]]


def _regression(
    fitter: type, train: Patients, x: np.ndarray, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    names = [f"x{j}" for j in range(x.shape[1])]
    # The Weibull model needs positive times.
    table = pd.DataFrame(train.x, columns=names).assign(
        time=np.maximum(train.time, times[-1] / 1e4), event=train.event
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            model = fitter().fit(table, "time", "event")
        except ConvergenceError:
            model = fitter(penalizer=0.01).fit(table, "time", "event")
        survival = model.predict_survival_function(pd.DataFrame(x, columns=names), times=times).to_numpy().T
    return -survival.mean(1), survival


def _forest(train: Patients, x: np.ndarray, times: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    try:
        from sksurv.ensemble import RandomSurvivalForest
        from sksurv.util import Surv
    except ImportError as error:
        raise missing_scikit_survival("The model 'forest'") from error

    rows = subsample(np.arange(len(train.x)), MOST_FOREST_ROWS, np.random.default_rng(seed))
    forest = RandomSurvivalForest(n_estimators=100, max_depth=3, random_state=seed)
    forest.fit(train.x[rows], Surv.from_arrays(train.event[rows], train.time[rows]))
    survival = np.c_[np.ones(len(x)), forest.predict_survival_function(x, return_array=True)]
    return forest.predict(x), survival[:, np.searchsorted(forest.unique_times_, times, "right")]


LEARNERS: dict[str, Learner] = {
    "cox": lambda train, x, times, seed: _regression(CoxPHFitter, train, x, times),
    "weibull": lambda train, x, times, seed: _regression(WeibullAFTFitter, train, x, times),
    "forest": _forest,
}


def held_out_scores(
    comparison: Comparison, learners: dict[str, Learner], rng: np.random.Generator
) -> pd.DataFrame:
    """By model and training table. It is empty where the holdout or the covariates allow no comparison."""
    rows = {}
    if comparison.holdout is not None:
        test = _patients(comparison, subsample(comparison.holdout, MOST_TEST_ROWS, rng))
        times = _times(test, _patients(comparison, comparison.real).time.max())
        tables = {"synthetic": comparison.synthetic, "real": comparison.real}
        for source, values in tables.items() if len(times) > 1 and test.x.shape[1] else ():
            train = _patients(comparison, subsample(values, MOST_TRAINING_ROWS, rng))
            for name, learner in learners.items():
                rows[name, source] = _scores(learner, train, test, times, int(rng.integers(2**31)))
    index = pd.MultiIndex.from_tuples(list(rows), names=["model", "trained_on"])
    return pd.DataFrame(list(rows.values()), index, SCORES, float)


def judge(
    comparison: Comparison, table: pd.DataFrame, level: float
) -> tuple[dict[str, Measure], list[Concern]]:
    if table.empty or comparison.holdout is None:
        return {}, []
    means = table.groupby("trained_on").mean()
    measures = {name: Measure(means[name]["synthetic"], means[name]["real"]) for name in SCORES}
    # A bound on the error of C that ignores the pairing, and so also covers the noise of training.
    events = min(
        np.count_nonzero(comparison.outcome.cause_of(t)) for t in (comparison.holdout, comparison.real)
    )
    synthetic, real = measures["c_index"]
    if real - synthetic <= max(LOSS_THRESHOLD, norm.isf(level) * np.sqrt(real * (1 - real) / events)):
        return measures, []
    sentence = (
        f"models trained on synthetic rows rank held-out patients with a C-index of {synthetic:.2f}, against "
        f"{real:.2f} when trained on real rows: a loss above {LOSS_THRESHOLD}."
    )
    return measures, [Concern("utility", sentence)]


def _patients(comparison: Comparison, values: np.ndarray) -> Patients:
    """Any cause is the event. With delayed entry the clock starts at entry, which becomes a covariate."""
    outcome, columns = comparison.outcome, []
    baseline = comparison.covariates
    for j in baseline + outcome.columns[2:]:
        real, column = comparison.real[:, j], values[:, j]
        present = real[~np.isnan(real)]
        if comparison.codecs[j].kind == "label":
            levels, counts = np.unique(present, return_counts=True)
            columns += [
                column == level
                for level in levels[np.argsort(-counts, kind="stable")[1:MOST_COMPARED_LEVELS]]
            ]
        elif len(present):
            columns.append(
                (np.where(np.isnan(column), np.median(present), column) - present.mean())
                / (present.std() or 1)
            )
        if len(present) < len(real):
            columns.append(np.isnan(column))
    entry = outcome.entry_of(values)
    x = np.array(columns, float).reshape(len(columns), len(values)).T
    return Patients(
        x, values[:, outcome.time] - (0 if entry is None else entry), outcome.cause_of(values) > 0
    )


def _times(test: Patients, longest_training: float) -> np.ndarray:
    """Times within both follow-ups, at which the holdout's censoring weights are defined."""
    inside = test.time[(test.time < test.time.max()) & (test.time <= longest_training)]
    horizon = min(np.quantile(test.time, HORIZON_QUANTILE), inside.max(initial=0))
    early = test.time[test.event & (test.time < horizon)]
    return np.linspace(test.time.min(), horizon, 50) if len(early) else np.empty(0)


def _scores(learner: Learner, train: Patients, test: Patients, times: np.ndarray, seed: int) -> list[float]:
    kept = _estimable(train)
    risk, survival = np.zeros(len(test.x)), np.tile(_crude_survival(train, times), (len(test.x), 1))
    if kept:
        with contextlib.suppress(ConvergenceError):
            risk, survival = learner(train._replace(x=train.x[:, kept]), test.x[:, kept], times, seed)
    # The weights come from the holdout itself, followed just past the horizon, so none is ever zero.
    within = test.event & (test.time <= times[-1])
    followed = censoring_curve(test.time, within)
    return [
        concordance(test.time, test.event, risk, np.ones(test.event.sum())),
        concordance(test.time, within, risk, followed.at(test.time[within]) ** -2),
        integrated_brier(test.time, within, survival, times, followed),
    ]


def _estimable(train: Patients) -> list[int]:
    def events_off_the_mode(column: np.ndarray) -> int:
        counts = np.unique(column[train.event], return_counts=True)[1]
        return counts.sum() - counts.max(initial=0)

    kept = [j for j, column in enumerate(train.x.T) if events_off_the_mode(column) >= FEWEST_EVENTS]
    if not kept:
        return []
    x = train.x[:, kept]
    return np.delete(kept, aliased((x - x.mean(0)) / x.std(0), np.zeros(len(x), int))).tolist()


def _crude_survival(train: Patients, times: np.ndarray) -> np.ndarray:
    """A constant hazard, for training rows on which no model with covariates can be fitted."""
    return np.exp(-times * train.event.sum() / (train.time.sum() or 1))
