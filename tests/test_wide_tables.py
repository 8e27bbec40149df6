"""Covariates in groups of five that share a factor, so that every true correlation is known."""

import numpy as np
import pandas as pd
import pytest

from survdiff import DataWarning, SurvDiff, load

GROUP = 5


def grouped_table(patients, groups, recode=lambda values: values):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(patients, groups)).repeat(GROUP, 1)
    table = pd.DataFrame(recode(factors + rng.normal(size=factors.shape))).add_prefix("x")
    return table.assign(time=rng.exponential(size=patients), status=rng.integers(2, size=patients))


def within_groups(table):
    correlations = table.filter(like="x").corr().to_numpy()
    group = np.arange(len(correlations)) // GROUP
    return correlations[np.triu(group[:, None] == group, 1)].mean()


def test_a_wide_table_keeps_its_correlations_through_saving(tmp_path):
    SurvDiff(seed=1, calibrate=False).fit(grouped_table(600, 12), "time", "status").save(tmp_path / "model")
    assert 0.75 <= within_groups(load(tmp_path / "model").sample(3000, seed=1)) / 0.5 <= 1.25


def test_many_flags_do_not_make_training_diverge():
    flags = grouped_table(1000, 30, lambda values: (values > 0.85).astype(int))
    history = SurvDiff(seed=1, calibrate=False, steps=160).fit(flags, "time", "status").history_
    assert history.discrete.tail(20).mean() < history.discrete.head(20).mean()


def test_more_columns_than_patients_keep_a_modules_correlation():
    rng = np.random.default_rng(0)
    genes = pd.DataFrame(rng.normal(size=(150, 200))).add_prefix("x")
    genes.iloc[:, :30] += rng.normal(size=(150, 1))
    real = genes.assign(time=rng.exponential(size=150), status=rng.integers(2, size=150))
    with pytest.warns(DataWarning, match="its own averages expose it"):
        synthetic = (
            SurvDiff(seed=1, calibrate=False, steps=100).fit(real, "time", "status").sample(1000, seed=1)
        )
    expected, found = (table[genes.columns].corr().to_numpy() for table in (real, synthetic))
    module = np.triu_indices(30, 1)
    assert 0.85 <= found[module].mean() / expected[module].mean() <= 1.15
    assert found[30:, :30].std() < expected[30:, :30].std()
