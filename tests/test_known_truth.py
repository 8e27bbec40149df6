"""Structure that margins and main effects cannot show."""

import numpy as np
import pandas as pd
import pytest

from efron import cox
from survdiff import SurvDiff, datasets
from trials import CROSSING_TIME, covariates, observe


def structured_trial(seed, size):
    """All four structures in one cohort, so that one fit must keep them together."""
    rng = np.random.default_rng(seed)
    x = covariates(rng, size).assign(surgery=rng.integers(2, size=size))
    risk = np.exp(0.03 * (x.age - 60) + 0.3 * x.subgroup - 0.8 * x.arm * x.subgroup + 0.3 * x.marker**2) / 15
    early, late = (risk * np.exp(sign * 0.7 * x.surgery) for sign in (1, -1))
    hazard = rng.exponential(size=size)
    later = CROSSING_TIME + (hazard - early * CROSSING_TIME) / late
    event = np.where(hazard < early * CROSSING_TIME, hazard / early, later)
    return observe(x, event, rng.exponential(30 / np.exp(0.7 * x.marker)))


def structures(table):
    formula, is_late = "arm * subgroup + marker + I(marker**2) + age + surgery", table.time > CROSSING_TIME
    whole, early, late = (
        cox(rows, formula).params_
        for rows in (table, table.assign(status=table.status * ~is_late), table[is_late])
    )
    return {
        "interaction": whole["arm:subgroup"],
        "u_shape": whole["I(marker ** 2)"],
        "crossing_hazards": early["surgery"] - late["surgery"],
        "dependent_censoring": cox(table.assign(status=1 - table.status), "marker + age").params_["marker"],
    }


def test_synthetic_rows_keep_the_structures():
    real = [structured_trial(seed, 1500) for seed in range(3)]
    synthetic = [
        SurvDiff(seed=seed).fit(trial, "time", "status").sample(20_000, seed=seed)
        for seed, trial in enumerate(real)
    ]
    expected, found = (pd.DataFrame(map(structures, tables)).mean() for tables in (real, synthetic))
    assert (found / expected).between(0.75, 1.25).all(), found / expected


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
