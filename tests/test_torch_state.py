"""What a caller has set in torch neither changes a result nor is changed by one."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import survdiff
from economies import coarse_accountant, small_reference
from pretend_gpu import pretend_gpu
from survdiff.privacy import secret
from survdiff.runtime.torch_state import matmul_precision, own_torch_state

QUICK = {"seed": 1, "steps": 6, "batch_size": 32, "sampling_steps": 2}
BACKENDS = {
    "all": torch.backends,
    "cuda": torch.backends.cuda.matmul,
    "cpu": getattr(torch.backends.mkldnn, "matmul", None),
}


@contextmanager
def changed(read, write, value):
    before = read()
    write(value)
    try:
        yield
    finally:
        write(before)


def fp32_precision(name, value):
    if not hasattr(BACKENDS[name], "fp32_precision"):
        pytest.skip("this torch has no fp32_precision")
    return changed(
        *(partial(access, BACKENDS[name], "fp32_precision") for access in (getattr, setattr)), value
    )


STATES = {
    "no_grad": torch.no_grad,
    "inference_mode": torch.inference_mode,
    "float64": lambda: changed(torch.get_default_dtype, torch.set_default_dtype, torch.float64),
    "autocast": lambda: torch.autocast("cpu"),
    "autocast on a GPU": lambda: changed(
        partial(torch.is_autocast_enabled, "cuda"), partial(torch.set_autocast_enabled, "cuda"), True
    ),
    "default device": lambda: torch.device("meta"),
    "threads": lambda: changed(torch.get_num_threads, torch.set_num_threads, 3),
    "ieee everywhere": lambda: fp32_precision("all", "ieee"),
    "tf32 on a GPU": lambda: fp32_precision("cuda", "tf32"),
}


def precisions():
    return {name: getattr(backend, "fp32_precision", None) for name, backend in BACKENDS.items()}


def torch_state():
    return precisions() | {
        "gradients": torch.is_grad_enabled(),
        "inference": torch.is_inference_mode_enabled(),
        "autocast": [torch.is_autocast_enabled(kind) for kind in ("cpu", "cuda")],
        "dtype": torch.get_default_dtype(),
        "device": torch.get_default_device(),
        "threads": torch.get_num_threads(),
        "random": torch.get_rng_state().tolist(),
    }


@pytest.fixture(scope="module", params=["ordinary", "private"])
def work(request, trial, tmp_path_factory):
    """Fits, samples, saves and loads; gives the file and the rows of both models."""
    path, privacy = tmp_path_factory.mktemp("models") / "model", None
    if request.param == "private":
        bounds = {"age": (18, 110), "time": (0, 150)}
        privacy = survdiff.Privacy(8, 1e-5, n=600, bounds=bounds, levels={"status": [0, 1]})

    def work():
        with pytest.MonkeyPatch.context() as patch, small_reference(), coarse_accountant():
            patch.setattr(secret, "os", SimpleNamespace(urandom=np.random.default_rng(0).bytes))
            model = survdiff.SurvDiff(privacy=privacy, device="cpu", **QUICK)
            model.fit(trial[["age", "time", "status"]], "time", "status")
        model.save(path)
        opened = survdiff.load(path, device="cpu")
        return [model.to_bytes(), *(each.sample(50, seed=1).to_csv() for each in (model, opened))]

    return work


@pytest.fixture(scope="module")
def usual(work):
    return work()


@pytest.mark.parametrize("state", STATES)
def test_results_and_the_callers_state_are_unchanged(work, usual, state):
    with STATES[state]():
        before = torch_state()
        results = work()
        assert torch_state() == before
    assert results == usual


@pytest.mark.skipif(torch.cuda.is_available(), reason="a real GPU needs no pretence")
@pytest.mark.parametrize(
    "state", ["no_grad", "inference_mode", "float64", "ieee everywhere", "tf32 on a GPU"]
)
def test_a_graphed_fit_leaves_the_callers_state(trial, state):
    with STATES[state]():
        before = torch_state()
        with pretend_gpu() as gpu:
            survdiff.SurvDiff(cuda_graph=True, calibrate=False, **QUICK).fit(trial, "time", "status")
        assert torch_state() == before
    assert gpu.graphs


def test_a_backend_that_followed_the_general_precision_still_follows_it():
    with fp32_precision("all", "ieee"), matmul_precision("high"):
        assert precisions()["cuda"] == "tf32"
    assert set(precisions().values()) == {"none"}


def test_mixed_precision_is_off_on_a_gpu_too():
    with STATES["autocast on a GPU"](), own_torch_state(1):
        assert not torch.is_autocast_enabled("cuda")


def test_jobs_that_overlap_in_two_threads_leave_the_callers_state():
    def state_of_a_new_thread():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(torch_state).result()

    with STATES["float64"](), STATES["threads"](), ThreadPoolExecutor(1) as other:
        before, first, second = state_of_a_new_thread(), own_torch_state(1), own_torch_state(1)
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        assert torch.get_default_dtype() == torch.float32
        other.submit(second.__exit__, None, None, None).result()
        assert state_of_a_new_thread() == before


def test_the_privacy_accountant_leaves_logging_alone():
    code = (
        "import logging; from survdiff.privacy.accounting import _epsilon; "
        "_epsilon([(2.0, 0.1, 1)], 1e-5, 0.5); assert not logging.root.handlers"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_an_error_leaves_the_callers_state(trial):
    def interrupt(done, total):
        raise KeyboardInterrupt

    with STATES["float64"](), STATES["threads"](), torch.no_grad():
        before = torch_state()
        with pytest.raises(KeyboardInterrupt):
            survdiff.SurvDiff(progress=interrupt, **QUICK).fit(trial, "time", "status")
        assert torch_state() == before
