import pandas as pd
import pytest
import torch

import survdiff
from helpers import assert_same_share
from trials import cox

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_auto_trains_on_the_gpu_and_repeats_itself(trial):
    first, second = (survdiff.SurvDiff(seed=1).fit(trial, "time", "status") for _ in range(2))
    assert first.describe()["device"].startswith("cuda")
    assert first.sample(seed=1).equals(second.sample(seed=1))


@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_a_gpu_model_gives_the_real_answer_on_either_device(trial, model, tmp_path, device):
    model.save(tmp_path / "model")
    synthetic = survdiff.load(tmp_path / "model", device=device).sample(20 * len(trial), seed=1)
    real = cox(trial, "arm + age")
    assert ((cox(synthetic, "arm + age").params_ - real.params_).abs() < real.standard_errors_).all()


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_graphed_step_equals_the_eager_one(trial, preset):
    settings = {"seed": 1, "steps": 12, "dropout": 0, "calibrate": False, "tf32": False}
    eager, graphed = (
        survdiff.SurvDiff(preset, cuda_graph=graph, **settings).fit(trial, "time", "status").history_
        for graph in (False, True)
    )
    # In full precision both run the same kernels, so a gap is a fault of the capture and not rounding.
    pd.testing.assert_frame_equal(graphed, eager, rtol=1e-3)


def test_a_graph_with_dropout_repeats_itself(trial):
    first, second = (
        survdiff.SurvDiff(seed=1, steps=40, dropout=0.1, cuda_graph=True).fit(trial, "time", "status")
        for _ in range(2)
    )
    assert first.history_.equals(second.history_)


def test_a_private_fit_runs_on_the_gpu(trial):
    privacy = survdiff.Privacy(8, 1e-5, n=600, bounds={"time": (0, 150)}, levels={"status": [0, 1]})
    model = survdiff.SurvDiff(privacy=privacy).fit(trial[["time", "status"]], "time", "status")
    assert model.describe()["device"].startswith("cuda")
    assert_same_share(trial.status, model.sample(seed=1).status, errors=4)
