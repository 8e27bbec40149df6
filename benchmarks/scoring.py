"""The figures of `survdiff.evaluate`, from its own parts but without the resampling behind its warnings."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory

from benchmarks.cohorts import split
from benchmarks.generators import generate
from benchmarks.peers import client
from benchmarks.runner import RESULTS, Job, run_jobs
from benchmarks.versions import ALL_SOURCES, digest
from survdiff.cohort.formulas import read_terms
from survdiff.cohort.roles import Roles
from survdiff.evaluation import hazard_ratios, prediction
from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.curve_gaps import curve_gaps, event_time_divergence
from survdiff.evaluation.fidelity import ColumnMetrics
from survdiff.evaluation.neighbours import Coordinates, nearest
from survdiff.evaluation.reading import compare

MEMBERSHIP_COPIES = 5
MODELS = ("cox", "weibull", "forest", "xgboost", "deephit")


def figures(real: pd.DataFrame, holdout: pd.DataFrame, rows: pd.DataFrame) -> dict[str, float]:
    """Hazard ratios, curves and correlations take all rows, membership 5n, and the rest the first n."""
    one, several, many = (
        _compare(real, holdout, rows, copies) for copies in (1, MEMBERSHIP_COPIES, len(rows))
    )
    return _same_size_figures(one) | {"member_auc": _member_auc(several)} | _large_sample_figures(many)


def _compare(real: pd.DataFrame, holdout: pd.DataFrame, rows: pd.DataFrame, copies: int) -> Comparison:
    return compare(real, rows.head(copies * len(real)), holdout, Roles("time", "status"))


def _same_size_figures(comparison: Comparison) -> dict[str, float]:
    metrics, tables = ColumnMetrics(comparison), (comparison.real, comparison.synthetic)
    curves = curve_gaps(comparison, *tables)
    cox = prediction.held_out_scores(
        comparison, {"cox": prediction.LEARNERS["cox"]}, np.random.default_rng(0)
    )
    synthetic, real = cox.loc["cox", "synthetic"], cox.loc["cox", "real"]
    return {
        "js_paper": metrics.js_paper(*tables, list(range(comparison.real.shape[1]))),
        "shape": float(metrics.shape_by_column(*tables).mean()),
        "wasserstein": metrics.wasserstein(*tables),
        "event_time_divergence": event_time_divergence(comparison, metrics, *tables),
        "km_mse": curves["km_mse"],
        "rmst_gap": curves["rmst_gap"],
        "c_index": synthetic.c_index,
        "brier": synthetic.brier,
        "c_gap": real.c_index - synthetic.c_index,
    }


def _member_auc(comparison: Comparison) -> float:
    coordinates = Coordinates(comparison)
    members, others = (
        nearest(coordinates.place(table), coordinates.place(comparison.synthetic))[0][:, 0]
        for table in (comparison.real, comparison.holdout)
    )
    return float((np.sign(others[:, None] - members).mean() + 1) / 2)


def _large_sample_figures(comparison: Comparison) -> dict[str, float]:
    metrics, tables = ColumnMetrics(comparison), (comparison.real, comparison.synthetic)
    terms, _ = read_terms(None, comparison.codecs, comparison.outcome.columns)
    real, synthetic = map(metrics.correlations, tables)
    return {
        "km_gap": curve_gaps(comparison, *tables)["km_gap"],
        "hr_error": float(hazard_ratios.compare_ratios(comparison, terms)[0].error.mean()),
        "corr_error": float(np.nanmean(np.abs(real - synthetic))),
    }


def score(generated: dict[str, Any], generator: str, cohort: str, seed: int) -> dict[str, float]:
    seconds = {name: value for name, value in generated.items() if name != "rows"}
    return seconds | figures(*split(cohort, seed), pd.DataFrame(generated["rows"]))


def downstream(generated: dict[str, Any], generator: str, cohort: str, seed: int) -> dict[str, float]:
    """Each of the paper's five models, trained on n synthetic rows and on the real ones."""
    comparison = _compare(*split(cohort, seed), pd.DataFrame(generated["rows"]), 1)
    # Every generator is set against the same fits to the real rows.
    predict = Memory(RESULTS / "predictions" / digest(ALL_SOURCES), verbose=0).cache(_predict)
    learners = {name: lambda *arguments, name=name: predict(name, *arguments) for name in MODELS}
    table = prediction.held_out_scores(comparison, learners, np.random.default_rng(seed))
    return {" ".join(key): value for key, value in table.stack().items()}


def _predict(
    name: str, train: prediction.Patients, x: np.ndarray, times: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    if name in prediction.LEARNERS:
        return prediction.LEARNERS[name](train, x, times, seed)
    arrays = train._asdict() | {"test": x, "times": times}
    curves = np.array(client.call(name, seed=seed, **{key: array.tolist() for key, array in arrays.items()}))
    return -curves.mean(1), curves


def measured(job: Job, cases: Iterable[tuple[Any, ...]]) -> pd.DataFrame:
    """A job that scores generated rows, with a row for each generator, cohort and seed."""
    cases = list(cases)
    index = pd.MultiIndex.from_tuples(cases, names=["generator", "cohort", "seed"])
    return pd.DataFrame(run_jobs(job, cases, after=generate), index)
