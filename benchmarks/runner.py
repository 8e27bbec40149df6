"""Jobs through joblib, each saved as it ends, so that a stopped run resumes where it was.

A result is saved under the version of the code that it came from.
"""

import json
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed, parallel_config

from benchmarks.versions import version_of
from survdiff import DataWarning
from survdiff.runtime.files import write_atomically
from survdiff.runtime.torch_state import own_torch_state

RESULTS = Path(__file__).parent / "results"

Job = Callable[..., Any]


@contextmanager
def workers(count: int = 1, scheduler: str | None = None) -> Iterator[None]:
    """Run jobs in `count` local processes, or on a Dask cluster whose workers have one thread each."""
    if scheduler is None:
        with parallel_config(n_jobs=count):
            yield
        return
    from distributed import Client

    with Client(scheduler) as client:
        # CPU time and torch's thread count belong to a whole process.
        if any(threads > 1 for threads in client.nthreads().values()):
            raise ValueError("Each Dask worker must have one thread. Start them with --nthreads 1.")
        with parallel_config("dask", n_jobs=-1):
            yield


def run_jobs(
    job: Job, cases: Iterable[tuple[Any, ...]], folder: Path = RESULTS, after: Job | None = None
) -> list[Any]:
    """`job(*arguments)` for each case, or with `after`, `job(after(*arguments), *arguments)`."""
    cases = list(cases)
    _run_missing(job, cases, folder, after)
    return [_read(job, arguments, folder) for arguments in cases]


def _run_missing(job: Job, cases: list[tuple[Any, ...]], folder: Path, after: Job | None) -> None:
    waiting = [arguments for arguments in dict.fromkeys(cases) if not _path(job, arguments, folder).exists()]
    if after:
        _run_missing(after, waiting, folder, None)
    # Inputs and results travel with the jobs, so a cluster needs no shared disk.
    inputs = ((_read(after, arguments, folder), *arguments) if after else arguments for arguments in waiting)
    results = Parallel(return_as="generator")(delayed(_on_one_thread)(job, arguments) for arguments in inputs)
    for arguments, result in zip(waiting, results, strict=True):
        path = _path(job, arguments, folder)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, json.dumps(result).encode())


def _path(job: Job, arguments: tuple[Any, ...], folder: Path) -> Path:
    return folder / job.__name__ / version_of(job, arguments) / f"{'_'.join(map(str, arguments))}.json"


def _read(job: Job, arguments: tuple[Any, ...], folder: Path) -> Any:
    return json.loads(_path(job, arguments, folder).read_text())


def _on_one_thread(job: Job, arguments: tuple[Any, ...]) -> Any:
    with own_torch_state(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        return job(*arguments)


@contextmanager
def cpu_seconds(record: dict[str, Any], name: str) -> Iterator[None]:
    start = time.process_time()
    yield
    record[name] = time.process_time() - start


def markdown(table: pd.DataFrame) -> str:
    table = table.reset_index()
    rows = [list(table.columns), ["---"] * table.shape[1], *table.to_numpy().tolist()]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)
