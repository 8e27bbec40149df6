"""Structure that margins and main effects cannot show."""

import numpy as np
import pytest

from survdiff import SurvDiff, datasets
from trials import STRUCTURES


@pytest.mark.parametrize("name", STRUCTURES)
def test_synthetic_rows_keep_the_structure(name):
    simulate, estimate = STRUCTURES[name]
    real, synthetic = [], []
    for seed in range(3):
        trial = simulate(seed, 1500)
        real.append(estimate(trial))
        synthetic.append(estimate(SurvDiff(seed=seed).fit(trial, "time", "status").sample(20_000, seed=seed)))
    assert 0.75 <= np.mean(synthetic) / np.mean(real) <= 1.25


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_level_keeps_its_share_of_events(seed):
    real = datasets.load("aids")
    synthetic = SurvDiff(seed=seed, calibrate=False).fit(real, "time", "status").sample(20_000, seed=seed)
    for column in real.select_dtypes("category"):
        events, drawn = (table.groupby(column, observed=False).status for table in (real, synthetic))
        # Two more events and non-events give a level of few patients a usable standard error.
        share = (events.sum() + 2) / (events.size() + 4)
        error = np.sqrt(share * (1 - share) * (1 / events.size() + 1 / drawn.size()))
        assert ((drawn.mean() - events.mean()).abs() / error).max() < 2, column
