"""Every path that touches a device, on the pretend GPU; and the faults that the pretence must catch."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from tests.histories.studies import VISIT_ROLES, visit_study

import survdiff
from pretend_gpu import GpuError, pretend_gpu
from survdiff import SurvDiff
from trials import ruled_cohort

pytestmark = [
    pytest.mark.skipif(torch.cuda.is_available(), reason="a real GPU runs test_gpu.py instead"),
    pytest.mark.usefixtures("economical"),
]

QUICK = {"seed": 1, "steps": 12, "batch_size": 32, "sampling_steps": 2, "calibrate": False}
TINY_PAPER = {"preset": "paper", "width": 16, "depth": 1, "transformer_layers": 1, "head_width": 8}
PATHS = {
    "calibrated": (lambda table: table, {"calibrate": True}, {}),
    "paper": (lambda table: table, TINY_PAPER, {}),
    "wide": (lambda table: table.assign(**{f"x{j}": np.roll(table.marker, j) for j in range(20)}), {}, {}),
    "many levels": (lambda table: table.assign(site=[f"site {row % 40}x" for row in table.index]), {}, {}),
    "delayed entry": (lambda table: table.assign(entry=table.time / 3), {}, {"entry": "entry"}),
    "competing risks": (
        lambda table: table.assign(status=table.status * (1 + table.arm)),
        {},
        {"censored": 0},
    ),
    "missing values": (lambda table: table.assign(weight=table.weight.mask(table.index % 5 == 0)), {}, {}),
    "outcome alone": (lambda table: table[["time", "status"]], {}, {}),
}


@pytest.fixture
def gpu():
    with pretend_gpu() as kernels:
        yield kernels


def fit(trial, path="missing values", **settings):
    reshape, own_settings, roles = PATHS[path]
    return SurvDiff(**QUICK | own_settings | settings).fit(reshape(trial), "time", "status", **roles)


def device_of(model):
    return torch.device(model.describe()["device"]).type


@pytest.mark.parametrize("path", PATHS)
def test_each_kind_of_fit_trains_as_on_the_cpu_and_samples(trial, path):
    on_cpu = fit(trial, path)
    with pretend_gpu() as gpu:
        model = fit(trial, path)
        trained = gpu.launched
        rows = model.sample(50, seed=1)
        assert (device_of(model), model.describe()["calibrated"]) == ("cuda", path == "calibrated")
    assert 0 < trained < gpu.launched
    source = model._fitted.source
    assert source.settings.shortcut == (path == "wide")
    assert (max(source.denoiser.layout.levels) > source.settings.one_hot_levels) == (path == "many levels")
    pd.testing.assert_frame_equal(model.history_, on_cpu.history_, rtol=1e-4)
    assert rows.dtypes.equals(on_cpu.sample(50, seed=1).dtypes)


@pytest.mark.parametrize("path", [path for path in PATHS if path != "calibrated"])
def test_replays_of_the_captured_step_train_as_the_eager_step_does(trial, gpu, path):
    eager, graphed = (fit(trial, path, dropout=0.1, cuda_graph=graph) for graph in (False, True))
    assert [graph.replays for graph in gpu.graphs] == [9]
    pd.testing.assert_frame_equal(graphed.history_, eager.history_, rtol=1e-3)


@pytest.mark.parametrize("settings", [{}, TINY_PAPER], ids=["default", "paper"])
def test_a_private_fit(trial, gpu, settings):
    bounds = {"age": (18, 110), "time": (0, 150), "entry": (0, 50)}
    privacy = survdiff.Privacy(8, 1e-5, n=600, bounds=bounds, levels={"status": [0, 1], "arm": [0, 1]})
    table = trial[["arm", "age", "time", "status"]].assign(entry=trial.time / 3)
    model = SurvDiff(privacy=privacy, **QUICK | settings | {"steps": 2})
    model.fit(table, "time", "status", entry="entry")
    assert (device_of(model), len(model.sample(20))) == ("cuda", 20)


def test_histories_are_calibrated_and_kept_on_the_gpu(gpu, monkeypatch):
    monkeypatch.setattr("survdiff.histories.training.MOST_STEPS", 3)
    monkeypatch.setattr("survdiff.fitting.calibrating.reference_size", lambda *_: 600)
    model = SurvDiff(**QUICK | {"calibrate": True}).fit(visit_study(0, 120), **VISIT_ROLES)
    assert device_of(model) == "cuda"
    assert model.sample(30, seed=1, censor_at=400).id.nunique() == 30


def test_rules_are_kept_on_the_gpu(gpu):
    model = SurvDiff(**QUICK).fit(ruled_cohort(0, 400), "time", "status")
    assert len(model.describe()["rules"]) > 5
    assert len(model.sample(30, seed=1)) == 30


@pytest.mark.parametrize("censor_at", [None, 5])
def test_only_accepted_rows_cross_to_the_host(trial, gpu, censor_at):
    model = fit(trial, "calibrated")
    gpu.numbers_to_host = 0
    rows = model.sample(4000, seed=1, censor_at=censor_at)
    # The last few patients have several candidates each, and all that pass are censored on the host.
    spare = 2 * model._fitted.source.plan.fewest_chunk_rows if censor_at else 0
    assert rows.size <= gpu.numbers_to_host <= rows.size + spare * rows.shape[1]


@pytest.mark.quick
def test_given_and_censor_at(trial, gpu):
    rows = fit(trial).sample(50, seed=1, given={"age": 61, "stage": "II"}, censor_at=5)
    assert (set(rows.age), set(rows.stage), rows.time.max()) == ({61}, {"II"}, 5)


@pytest.mark.parametrize("fitted_on", ["cpu", "cuda"])
@pytest.mark.parametrize("opened_on", ["cpu", "cuda"])
def test_a_saved_model_opens_on_either_device(trial, gpu, tmp_path, fitted_on, opened_on):
    model = fit(trial, device=fitted_on)
    model.save(tmp_path / "model")
    opened = survdiff.load(tmp_path / "model", device=opened_on)
    assert (device_of(model), device_of(opened)) == (fitted_on, opened_on)
    assert opened.to_bytes() == model.to_bytes()
    assert opened.history_.equals(model.history_)
    assert len(opened.sample(20)) == 20


def test_a_pickle_from_a_gpu_opens_without_one(trial):
    with pretend_gpu():
        pickled = pickle.dumps(fit(trial))
        assert device_of(pickle.loads(pickled)) == "cuda"
    assert device_of(pickle.loads(pickled)) == "cpu"


@pytest.mark.parametrize("device", ["cpu", torch.device("cpu"), torch.device("cpu", 0)], ids=repr)
def test_a_cpu_model_stays_there_after_pickling(trial, gpu, device):
    model = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(fit(trial, device=device)))))
    model.sample(20)
    assert (device_of(model), gpu.launched) == ("cpu", 0)


def test_a_gpu_without_kernels_is_passed_over_by_auto_and_refused_by_name(trial, gpu, monkeypatch):
    def refuse(*_):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore.")

    monkeypatch.setattr(gpu, "_check", refuse)
    with pytest.warns(UserWarning, match="so the CPU is used: CUDA error: no kernel image") as caught:
        model = fit(trial)
    assert (device_of(model), len(model.sample(5)), len(caught)) == ("cpu", 5, 1)
    with pytest.raises(ValueError, match=r"cannot use the GPU.*no kernel image.*Choose device 'cpu'"):
        fit(trial, device="cuda")


FAULTS = {
    "sum": (lambda x: x + torch.ones(3), "mixes devices"),
    "from numpy": (lambda x: x * torch.from_numpy(np.ones(3)), "mixes devices"),
    "after a view": (lambda x: torch.cat([x[1:].exp(), torch.tensor([1.0])]), "mixes devices"),
    "layer left behind": (lambda x: torch.nn.Linear(3, 1)(x), "mixes devices"),
    "index of a host tensor": (lambda x: torch.ones(3)[x.long()], "mixes devices"),
    "host total": (lambda x: torch.zeros(()).add_(x.sum()), "mixes devices"),
    "under vmap": (lambda x: torch.vmap(lambda row: row * torch.ones(3))(x), "mixes devices"),
    "solve": (lambda x: torch.linalg.solve(torch.eye(3), x), "mixes devices"),
    "host generator": (lambda x: torch.rand(3, device=x.device, generator=torch.Generator()), "generator on"),
    "gpu generator": (lambda x: torch.rand(3, generator=torch.Generator(x.device)), "generator on"),
    "in place": (lambda x: x.normal_(generator=torch.Generator()), "generator on"),
    "numpy": (lambda x: x.double().numpy(), "on the CPU"),
    "asarray": (np.asarray, "on the CPU"),
}
HOST_READS = {
    "item": lambda x: x.sum().item(),
    "float": lambda x: float(x[0]),
    "if": lambda x: bool(x.any()),
    "tolist": lambda x: x.tolist(),
    "cpu": lambda x: x.cpu(),
    "nonzero": lambda x: x.nonzero(),
    "mask": lambda x: x[x > 0],
    "unique": lambda x: x.unique(),
    "upload": lambda x: torch.tensor([1.0], device=x.device),
    "checked factorisation": lambda x: torch.linalg.cholesky(x.diag()),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_pretence_refuses_what_a_gpu_would(gpu, fault):
    action, message = FAULTS[fault]
    action(torch.ones(3))
    with pytest.raises(GpuError, match=message):
        action(torch.ones(3, device="cuda"))


@pytest.mark.parametrize("read", HOST_READS)
def test_the_host_may_be_involved_except_during_a_capture(gpu, read):
    x = torch.ones(3, device="cuda")
    HOST_READS[read](x)
    with pytest.raises(GpuError, match="during a capture"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        HOST_READS[read](x)


def test_a_capture_needs_its_generator_registered(gpu):
    with pytest.raises(GpuError, match="not registered"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        torch.rand(3, device="cuda", generator=torch.Generator("cuda"))


def test_a_replay_sees_new_tensor_values_and_old_python_numbers(gpu):
    total, x = torch.zeros(2, device="cuda"), torch.ones(2, device="cuda")
    graph, factor = torch.cuda.CUDAGraph(), 2
    with torch.cuda.graph(graph):
        total += factor * x
    assert total.tolist() == [0, 0]
    factor = 100
    x.fill_(3)
    graph.replay()
    assert total.tolist() == [6, 6]


def test_batched_linear_algebra_and_its_gradients_stay_on_the_gpu(gpu):
    x = torch.randn(4, 9, 3, device="cuda", generator=torch.Generator("cuda"), requires_grad=True)
    gram = torch.einsum("bni,bnj->bij", x, x) + torch.eye(3, device=x.device)
    results = [
        torch.linalg.solve(gram, x.mT),
        torch.cholesky_solve(x.mT, torch.linalg.cholesky_ex(gram).L),
        torch.linalg.eigh(gram).eigenvalues,
        torch.linalg.pinv(gram, hermitian=True),
        torch.linalg.slogdet(gram).logabsdet,
        torch.nn.functional.softplus(x).logcumsumexp(1).gather(1, x.argsort(1))[:, [0, 2]],
        torch.nn.functional.cross_entropy(x[0], torch.zeros(9, dtype=torch.long, device=x.device)),
    ]
    for result in results:
        (gradient,) = torch.autograd.grad(result.sum(), x, retain_graph=True)
        assert result.is_cuda
        assert gradient.is_cuda
        assert np.isfinite(gradient.cpu().numpy()).all()
