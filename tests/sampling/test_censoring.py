"""After `censor_at`, no column may silently tell of what happened later."""

import numpy as np
import pytest

from helpers import quick_fit
from survdiff import DataError, DataWarning

pytestmark = [pytest.mark.filterwarnings("error::survdiff.DataWarning"), pytest.mark.quick]
HORIZON = 3.005


def test_labels_that_follow_the_status_are_reset(trial):
    cause = np.where(trial.status, np.resize(["cancer", "heart"], len(trial)), "none")
    table = trial.assign(cause=cause, vital=np.where(trial.status, "deceased", "living"), died=trial.status)
    censored = quick_fit(table).sample(1000, seed=1, censor_at=HORIZON).query("status == 0")
    assert set(zip(censored.cause, censored.vital, censored.died, strict=True)) == {("none", "living", 0)}


def test_a_label_with_no_single_reset_is_named(trial):
    model = quick_fit(
        trial.assign(end=np.where(trial.status, "died", np.resize(["lost", "moved"], 600))), rules=False
    )
    with pytest.warns(DataWarning, match="'end' has a value that no censored patient had"):
        model.sample(seed=1, censor_at=HORIZON)


def test_no_relapse_is_invented_at_the_horizon(trial):
    rng = np.random.default_rng(0)
    table = trial[trial.time > 1].assign(recur=lambda t: rng.integers(2, size=len(t)))
    relapse = (table.time * rng.uniform(0.1, 0.9, len(table))).round(2)
    table["relapse"] = relapse.where(
        table.recur == 1,
    )
    model = quick_fit(table, order=[("relapse", "time")])
    free, cut = (model.sample(1000, seed=1, censor_at=horizon) for horizon in (None, HORIZON))
    assert cut.recur.equals(free.recur * (free.relapse <= HORIZON))
    assert cut.relapse.notna().equals(cut.recur == 1)


def test_given_values_are_not_overwritten(model):
    events = model.sample(200, seed=1, given={"status": 1}, censor_at=HORIZON)
    assert (events.status == 1).all()
    assert events.time.max() < HORIZON
    with pytest.raises(DataError, match="'time' is given as later than censor_at"):
        model.sample(given={"time": 9}, censor_at=HORIZON)
