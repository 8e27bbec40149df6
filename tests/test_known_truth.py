"""Structure that margins and main effects cannot show."""

import numpy as np
import pytest

from survdiff import SurvDiff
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
