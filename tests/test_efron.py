import numpy as np
import pandas as pd
import pytest

import efron
import trials


@pytest.mark.parametrize("options", [{}, {"strata": "subgroup"}, {"entry_col": "entry"}], ids=str)
def test_the_tests_own_cox_model_is_that_of_lifelines(trial, options):
    tied = trial.assign(time=np.ceil(trial.time / 2), entry=trial.time // 6)
    ours, theirs = (
        each.cox(tied, "arm * age + stage + np.log(weight)", **options) for each in (efron, trials)
    )
    for name in ("params_", "standard_errors_"):
        pd.testing.assert_series_equal(
            getattr(ours, name), getattr(theirs, name), check_names=False, rtol=1e-3
        )
