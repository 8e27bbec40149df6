"""Sampling weights: a survey that takes the old more often, and in which age modifies the arm's effect."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter

from economies import blind_hazards
from helpers import quick_fit
from survdiff import DataError, SurvDiff, evaluate, read_release
from survdiff.model import from_bytes

SIZE, COPIES = 400, 20
NOISE = np.sqrt(1 / COPIES + 1 / 48 + 4 / SIZE)  # from the sample, the reference and the perturbation


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    arm, old = rng.integers(2, size=(2, SIZE))
    event, end = rng.exponential(500 * np.exp(arm * (1 - 1.5 * old))), rng.uniform(300, 1500, SIZE)
    table = pd.DataFrame({"arm": arm, "old": old, "w": np.where(old, 2.0, 11.0)})
    return table.assign(time=np.ceil(np.minimum(event, end)), status=1 * (event < end))


@blind_hazards()
def test_the_weighted_and_the_unweighted_model_both_agree(survey):
    model = SurvDiff(seed=1, steps=20, sampling_steps=2, findings=False).fit(
        survey, "time", "status", weights="w"
    )
    assert [sorted(each["terms"]) for each in model.describe()["models"]] == [["arm", "old"]] * 2
    rows = from_bytes(model.to_bytes()).sample(COPIES * SIZE, seed=1)
    assert (rows.w == np.where(rows.old, 2, 11)).all()
    arms = []
    for weights in ("w", None):
        real, drawn = (
            CoxPHFitter().fit(
                table, "time", "status", weights_col=weights, formula="arm + old", robust=table is survey
            )
            for table in (survey, rows)
        )
        assert ((drawn.params_ - real.params_).abs() / real.standard_errors_).max() < 3 * NOISE
        arms.append(real.params_.arm / real.standard_errors_.arm)
    assert abs(arms[0] - arms[1]) > 6 * NOISE


def test_a_cut_follow_up_leaves_the_weight_as_sampled(survey):
    model = quick_fit(survey.assign(w=np.where(survey.status, 1.0, 6.0)), weights="w")
    with pytest.warns(match="w"):
        cut = model.sample(2000, seed=1, censor_at=50)
    assert (cut.w == 1).mean() == pytest.approx(
        model.sample(2000, seed=2).status.mean(), abs=3 * (0.5 / 2000) ** 0.5
    )
    with pytest.raises(DataError, match="sampling weights"):
        model.trial(100, arm="arm")


@pytest.mark.quick
@pytest.mark.parametrize(("value", "said"), [(0, "zero"), (np.nan, "missing"), (-1, "negative")])
def test_an_impossible_weight_is_refused(survey, value, said):
    with pytest.raises(DataError, match=f"'w'.*{said}.* 1 rows"):
        quick_fit(survey.assign(w=survey.w.mask(survey.index == 3, value)), weights="w")


@pytest.mark.filterwarnings("ignore::survdiff.DataWarning")
def test_a_weighted_model_is_evaluated_and_released(survey, economical, tmp_path, monkeypatch):
    monkeypatch.setattr("survdiff.evaluation.generator.COHORTS_TO_TELL", 2)
    model = SurvDiff(seed=1, steps=20, sampling_steps=2, findings=False)
    model.fit(survey, "time", "status", weights="w")
    evaluation = evaluate(survey, model.sample(seed=1), "time", "status", model=model)
    assert list(evaluation.hazard_ratios.index) == ["arm", "old"]
    model.release(tmp_path / "out", survey, copies=2, seed=1)
    for copy in read_release(tmp_path / "out").copies:
        assert (copy.w == np.where(copy.old, 2, 11)).all()
    assert "Weight it by 'w'" in (tmp_path / "out" / "README.txt").read_text("utf-8")
