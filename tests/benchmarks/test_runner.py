import os
from pathlib import Path

import pytest
from benchmarks.coverage import coverage_trial
from benchmarks.generators import generate
from benchmarks.runner import run_jobs, workers
from distributed import LocalCluster

from benchmarks import versions


def test_a_dask_cluster_gives_the_serial_results(tmp_path):
    cases = [("unpreserved", 1)]
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        workers(scheduler=cluster.scheduler_address),
    ):
        spread = run_jobs(coverage_trial, cases, tmp_path / "cluster")
        assert run_jobs(abs, [(-3,), (1,), (-2,)], tmp_path / "cluster") == [3, 1, 2]
        (process,) = run_jobs(os.getpid, [()], tmp_path / "cluster")
    assert process != os.getpid()
    assert spread == run_jobs(coverage_trial, cases, tmp_path / "serial")


def test_workers_with_several_threads_are_refused():
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, processes=False, dashboard_address=None) as cluster,
        pytest.raises(ValueError, match="one thread"),
        workers(scheduler=cluster.scheduler_address),
    ):
        pass


def test_a_stopped_run_resumes_where_it_was(tmp_path):
    started = []

    def square(number):
        started.append(number)
        if len(started) == 3:
            raise KeyboardInterrupt
        return number**2

    cases = [(1,), (2,), (3,)]
    with pytest.raises(KeyboardInterrupt):
        run_jobs(square, cases, tmp_path)
    assert run_jobs(square, cases, tmp_path) == [1, 4, 9]
    assert started == [1, 2, 3, 3]


def test_a_job_receives_the_result_of_the_one_before(tmp_path):
    def describe(size, number):
        return f"{number} has size {size}"

    assert run_jobs(describe, [(-2,), (3,)], tmp_path, after=abs) == ["-2 has size 2", "3 has size 3"]


def test_a_change_to_the_code_is_not_answered_from_an_old_run(tmp_path):
    source = tmp_path / "code" / "model.py"
    source.parent.mkdir()

    @versions.depends_on(lambda: (source.parent,))
    def read():
        return source.read_text()

    for code in ("before", "after"):
        source.write_text(code)
        versions.digest.cache_clear()
        assert run_jobs(read, [()], tmp_path) == [code]


def test_a_change_to_our_generator_leaves_the_rows_of_the_peers(monkeypatch):
    jobs = [(generate, ("default", "aids", 0)), (generate, ("cart", "aids", 0)), (coverage_trial, ("", 0))]
    before = [versions.version_of(*job) for job in jobs]
    read = Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * (path.name == "config.py"))
    monkeypatch.setattr(versions, "digest", versions.digest.__wrapped__)
    assert [versions.version_of(*job) == old for job, old in zip(jobs, before, strict=True)] == [
        False,
        True,
        False,
    ]
