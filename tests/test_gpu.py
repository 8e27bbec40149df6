import pytest
import torch

import survdiff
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
