"""Warnings about a cohort that exposes its own patients."""

import numpy as np
import pandas as pd
import pytest

from helpers import quick_fit
from survdiff import DataWarning


def with_genes(table, genes):
    return table.join(pd.DataFrame(np.random.default_rng(0).normal(size=(len(table), genes))).add_prefix("g"))


@pytest.mark.parametrize(("patients", "genes"), [(40, 0), (300, 60)], ids=["small", "wide"])
def test_a_cohort_whose_averages_expose_it(trial, patients, genes):
    with pytest.warns(DataWarning, match=f"columns for only {patients} patients"):
        quick_fit(with_genes(trial.head(patients), genes))


@pytest.mark.parametrize("repeats", [1, 20])
def test_repeated_rows(trial, repeats):
    table = trial.assign(weight=trial.weight.mask(trial.index % 7 == 0))
    with pytest.warns(DataWarning, match=f"^{repeats} rows repeat"):
        quick_fit(pd.concat([table, table.head(repeats)]))


@pytest.mark.filterwarnings("error::survdiff.DataWarning")
def test_rows_that_are_equal_by_chance_give_no_warning(trial):
    coarse = trial[["arm", "stage", "status"]].assign(time=np.ceil(trial.time / 5).clip(upper=5))
    assert coarse.duplicated().sum() > 400
    assert len(quick_fit(coarse).sample()) == len(quick_fit(trial).sample())
