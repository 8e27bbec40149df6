"""Generators whose faults are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

from survdiff import evaluate


def topics(real, synthetic, holdout):
    warnings = evaluate(real, synthetic, "time", "status", holdout=holdout).warnings
    return {warning.partition(":")[0] for warning in warnings}, " ".join(warnings)


@pytest.mark.parametrize("seed", range(3))
def test_a_fresh_draw_raises_nothing(law, seed):
    found, text = topics(law(10 + seed), law(20 + seed), law(30 + seed, 300))
    assert not found, text


def test_our_own_rows_raise_nothing(trial, model):
    assert evaluate(trial, model.sample(seed=1), "time", "status").warnings == []


@pytest.mark.parametrize("with_holdout", [True, False])
@pytest.mark.usefixtures("economical")
def test_a_copy_is_a_disclosure_and_nothing_else(real, holdout, with_holdout):
    assert topics(real, real.sample(frac=1, random_state=0), holdout if with_holdout else None)[0] == {
        "Disclosure"
    }


@pytest.mark.parametrize("with_holdout", [True, False])
@pytest.mark.usefixtures("economical")
def test_a_noisy_copy_of_a_quarter_is_a_disclosure(law, real, holdout, with_holdout):
    rng, copied = np.random.default_rng(0), real.head(150).copy()
    for name in ("age", "marker", "weight", "time"):
        copied[name] *= 1 + 0.005 * rng.normal(size=len(copied))
    synthetic = pd.concat([copied, law(2, 450)])
    assert "Disclosure" in topics(real, synthetic, holdout if with_holdout else None)[0]


def test_shuffled_columns_lose_utility(law, real, holdout):
    # Of other patients: the cohort's own values would be a disclosure too.
    shuffled = law(2).apply(lambda column, rng: rng.permutation(column), rng=np.random.default_rng(0))
    assert topics(real, shuffled, holdout)[0] == {"Utility"}


def test_one_lost_effect_is_named(law, real, holdout):
    synthetic = law(2)
    synthetic["arm"] = np.random.default_rng(0).permutation(synthetic.arm)
    found, text = topics(real, synthetic, holdout)
    assert found == {"Utility"}
    assert "hazard ratio of 'arm'" in text
    assert "hazard ratio of 'age'" not in text


def test_a_shifted_column_and_a_shifted_curve_are_named(law, real, holdout):
    synthetic = law(2).eval("weight = weight + 10").eval("time = 1.6 * time")
    _, text = topics(real, synthetic, holdout)
    assert "'weight'" in text
    assert "Kaplan-Meier" in text


def test_a_certain_but_small_difference_raises_nothing(law):
    real, synthetic = law(0, 1500), law(2, 10_000).eval("weight = weight + 2.5")
    assert ks_2samp(real.weight, synthetic.weight).pvalue < 1e-4
    found, text = topics(real, synthetic, None)
    assert not found, text


@pytest.mark.usefixtures("economical")
def test_copies_are_found_among_many_fresh_rows(law):
    real = law(0, 100)
    assert "exact copy" in topics(real, pd.concat([law(2, 12_000), real]), None)[1]


def test_row_numbers_are_not_identifiers(law, real):
    tables = real.assign(name=np.arange(600) * 3), law(2).assign(name=np.arange(600) + 1)
    assert evaluate(*tables, "time", "status", ids="name").warnings == []


@pytest.mark.parametrize("names", [[f"patient-{row}" for row in range(600)], np.arange(600) + 85_662_964])
def test_real_identifiers_are_a_disclosure(law, real, names):
    result = evaluate(real.assign(name=names), law(2).assign(name=names), "time", "status", ids="name")
    assert result.warnings == ["Disclosure: column 'name' holds real identifiers."]
