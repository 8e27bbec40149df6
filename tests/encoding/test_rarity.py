"""Labels and codes of fewer than five patients."""

import numpy as np
import pandas as pd
import pytest

from helpers import quick_fit
from survdiff import DataWarning, SurvDiff

OWNERS = 60
RARE = [f"rare job {number}" for number in range(OWNERS)]


@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_label_of_one_patient_does_not_bring_their_profile(trial, dtype):
    jobs = pd.Series(RARE + ["clerk", "nurse"] * 45, dtype=dtype)
    table = trial.head(len(jobs)).assign(job=jobs)
    with pytest.warns(DataWarning, match=r"'job' has labels that fewer than 5 .*in 60 rows"):
        model = SurvDiff(seed=1, calibrate=False, weight_decay=0, steps=150).fit(table, "time", "status")
    assert set(model.sample(2000, seed=1).job) == {"clerk", "nurse", "(other)"}

    with pytest.warns(DataWarning, match="the group of all rare labels"):
        asked = model.sample(given={"job": np.repeat(RARE, 30)}, seed=1)
    profile = ["arm", "subgroup", "age", "marker", "weight", "status"]
    guessed = asked.groupby(asked.index // 30)[profile].mean()
    assert guessed.corrwith(table[profile].head(OWNERS)).mean() < 3 / np.sqrt(OWNERS * len(profile))


@pytest.mark.parametrize(("patients", "kept"), [(4, False), (5, True)])
@pytest.mark.parametrize(("common", "rare"), [("clerk", "astronaut"), (1, 7654321)])
@pytest.mark.filterwarnings("ignore:Column 'job' has labels")
@pytest.mark.quick
def test_five_patients_are_enough_to_be_stored(trial, common, rare, patients, kept):
    model = quick_fit(trial.assign(job=[rare] * patients + [common] * (len(trial) - patients)))
    assert (str(rare).encode() in model.to_bytes()) == kept
    assert (rare in set(model.sample(3000, seed=1).job)) == kept
