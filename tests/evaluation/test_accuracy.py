"""The figures of prediction against scikit-survival's, and the report without that package."""

import sys

import numpy as np
import pytest
from sksurv import metrics
from sksurv.util import Surv

import survdiff
from survdiff.evaluation.accuracy import censoring_curve, concordance, integrated_brier


@pytest.mark.quick
def test_figures_are_those_of_scikit_survival_with_tied_times_and_risks():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=900).round(1)
    time = np.ceil(rng.exponential(10 * np.exp(-risk)))
    event, times = (rng.random(900) < 0.7) & (time < 40), np.linspace(1, 30, 20)
    survival = np.exp(-np.outer(np.exp(risk), times) / 12)
    outcome, followed = Surv.from_arrays(event, time), censoring_curve(time, event)
    assert [
        concordance(time, event, risk, np.ones(event.sum())),
        concordance(time, event, risk, followed.at(time[event]) ** -2),
        integrated_brier(time, event, survival, times, followed),
    ] == pytest.approx(
        [
            metrics.concordance_index_censored(event, time, risk)[0],
            metrics.concordance_index_ipcw(outcome, outcome, risk)[0],
            metrics.integrated_brier_score(outcome, outcome, survival, times),
        ]
    )


@pytest.mark.usefixtures("economical")
def test_only_the_forest_and_two_cohorts_need_scikit_survival(law, monkeypatch):
    for name in list(sys.modules):
        if name.startswith("sksurv"):
            monkeypatch.setitem(sys.modules, name, None)
    real, synthetic, holdout = (law(seed, 150) for seed in range(3))
    result = survdiff.evaluate(real, synthetic, "time", "status", holdout=holdout)
    assert result.prediction.notna().sum().sum() == 6
    with pytest.raises(ImportError, match=r"'forest' needs scikit-survival.*pip install"):
        survdiff.evaluate(real, synthetic, "time", "status", holdout=holdout, models=["forest"])
    with pytest.raises(ImportError, match="'gbsg2' needs scikit-survival"):
        survdiff.datasets.load("gbsg2")
