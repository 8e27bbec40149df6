from unittest import mock

import numpy as np
import pandas as pd

from survdiff import SurvDiff

SIZE = 250


def test_a_small_cohorts_correlations_are_not_left_shrunken():
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(SIZE, 1))
    x = pd.DataFrame(shared + rng.normal(size=(SIZE, 6))).add_prefix("x").round(2)
    real = x.assign(**{f"flag{k}": 1 * (shared[:, 0] + rng.normal(size=SIZE) > 0) for k in range(3)})
    covariates, real = (
        list(real),
        real.assign(time=rng.integers(1, 900, SIZE), status=rng.integers(2, size=SIZE)),
    )

    def kept():
        rows = SurvDiff(seed=1, calibrate=False).fit(real, "time", "status", rules=False).sample(8000, seed=1)
        ours, theirs = (np.triu(table[covariates].corr(), 1).sum() for table in (real, rows))
        return theirs / ours

    relaxed = kept()
    with mock.patch("survdiff.diffusion.relaxing.ROUNDS", 0):
        assert kept() < relaxed
    # The mean correlation of about 0.4 has a standard error of 0.01 in the drawn rows.
    assert abs(relaxed - 1) < 3 * 0.01 / 0.4
