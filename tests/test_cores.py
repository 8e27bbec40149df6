"""Any number of cores gives one model and one table, and leaves the process fit to fork."""

import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import survdiff
from survdiff.calibration.reference_errors import reference_errors
from survdiff.cohort.cohort import Cohort
from survdiff.fitting import run
from survdiff.runtime.cores import Cores, ahead, beside, in_order, using
from survdiff.runtime.torch_state import own_torch_state
from survdiff.sampling import rejection
from survdiff.sampling.given import Given

SHORT = {"most_serial_rows": 1000, "cpu_chunk_rows": 256}


def with_short_chunks(model):
    copy = survdiff.model.from_bytes(model.to_bytes(), "cpu")
    source = copy._fitted.source
    copy._result = replace(copy._fitted, source=replace(source, plan=replace(source.plan, **SHORT)))
    return copy


def on_cores(count, job, monkeypatch):
    """The result, and how many threads were started."""
    started, start = [], threading.Thread.start
    with monkeypatch.context() as patch, own_torch_state(count):
        patch.setattr(threading.Thread, "start", lambda self: (started.append(self), start(self)))
        result = job()
    assert not any(thread.is_alive() for thread in started)
    return result, len(started)


@pytest.mark.filterwarnings("ignore::survdiff.DataWarning")
@pytest.mark.usefixtures("economical")
def test_a_fit_is_the_same_on_one_core_and_on_three(trial, monkeypatch):
    monkeypatch.setattr(run, "LARGE_TABLE", 0)
    model = survdiff.SurvDiff(seed=1, device="cpu", steps=40, sampling_steps=2)
    (one, none), (three, some) = (
        on_cores(count, lambda: model.fit(trial[:200], "time", "status").to_bytes(), monkeypatch)
        for count in (1, 3)
    )
    assert one == three
    assert none == 0 < some


def test_a_long_draw_is_the_same_on_one_core_and_on_three(model, monkeypatch):
    model, reports = with_short_chunks(model), []
    model.progress = lambda done, total: reports.append((threading.current_thread(), done))
    given = pd.DataFrame({"arm": np.arange(2500) % 2})
    (one, none), (three, some) = (
        on_cores(count, lambda: model.sample(seed=1, given=given), monkeypatch) for count in (1, 3)
    )
    pd.testing.assert_frame_equal(one, three)
    assert none == 0 < some
    assert one.arm.equals(given.arm)
    assert not one.duplicated().any()
    # R's progress bar can be reached from R's own thread alone.
    assert {thread for thread, _ in reports} == {threading.main_thread()}
    assert reports[-1][1] == 2500


def test_chunks_of_a_quasi_random_draw_take_consecutive_points(model, monkeypatch):
    source, firsts = with_short_chunks(model)._fitted.source, []
    monkeypatch.setattr(
        torch.quasirandom.SobolEngine, "fast_forward", lambda self, n: firsts.append(n) or self
    )
    rejection.draw_cohort(
        source, Given(source.schema, 1100, {}, {}), np.random.default_rng(0), min, quasi_random=True
    )
    assert firsts[:4] == [0, 256, 512, 768]


@pytest.mark.parametrize("name", ["format-1-tilted", "format-2-registry"])
def test_an_earlier_model_keeps_its_one_stream(name):
    model = survdiff.load(Path(__file__).parent / "models" / f"{name}.survdiff")
    plan = survdiff.model.from_bytes(model.to_bytes())._fitted.source.plan
    assert plan.most_serial_rows > survdiff.limits.MOST_ROWS


@pytest.mark.parametrize("redrawn", [["time", "status"], ["time", "status", "age"]], ids=", ".join)
def test_reference_errors_are_plain_differences_of_means(model, trial, redrawn):
    source, rng = model._fitted.source, np.random.default_rng(0)
    tables = [rejection.draw_cohort(source, Given(source.schema, 2500, {}, {}), rng).patients]
    columns = [codec.name in redrawn for codec in source.schema.frame.codecs]
    tables += [np.where(columns, rng.permutation(tables[0]), tables[0]) for _ in range(2)]
    features, tables = model._fitted.tilt.features, [Cohort.flat(torch.tensor(table)) for table in tables]
    assert "CoxInfluence" in {type(each).__name__ for each in features}
    for each, error in zip(features, reference_errors(features, tables[0], tables[1:]), strict=True):
        means = [each.by_patient(table).numpy().mean(1, dtype=float) for table in tables]
        np.testing.assert_allclose(error, means[0] - np.mean(means, 0), atol=1e-5)


@pytest.mark.quick
def test_a_failure_in_a_part_reaches_the_caller_and_ends_the_rest():
    def endless(report):
        while True:
            report(0, 1)

    def job():
        with using(Cores(2)), beside(endless):
            list(in_order(lambda number: 1 / number, ahead(iter([2, 1, 0, 3]))))

    with pytest.raises(ZeroDivisionError):
        job()


FORKING = """
import os, sys, torch, survdiff
torch.utils.backend_registration._setup_privateuseone_for_python_backend()
cohort = survdiff.datasets.load("metabric").head(100)

def fit(**settings):
    model = survdiff.SurvDiff(seed=1, device="cpu", steps=3, calibrate=False, **settings)
    return model.fit(cohort, "time", "status").to_bytes()

first, _ = fit(), fit(dropout=0.1)
if os.fork() == 0:
    print(fit() == first, flush=True)
    fit(dropout=0.1)
os.wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forking is the default on Linux alone")
@pytest.mark.skipif(torch.__version__ < "2.10", reason="this torch cannot pretend to an accelerator")
def test_beside_an_accelerator_a_forked_default_fit_works_and_another_gives_the_remedy():
    done = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["True"], done.stderr
    assert "'spawn' method" in done.stderr.splitlines()[-1]
