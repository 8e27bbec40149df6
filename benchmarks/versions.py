"""Which code a saved result came from, so that a change to it is never answered from an old run."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import survdiff

ROOT = Path(__file__).parents[1]
PACKAGE = Path(survdiff.__file__).parent

Sources = tuple[Path, ...]
JobT = TypeVar("JobT", bound=Callable[..., Any])

COHORT_SOURCES = (ROOT / "benchmarks/cohorts.py", PACKAGE / "datasets.py", PACKAGE / "data")
PEER_SOURCES = (*COHORT_SOURCES, ROOT / "benchmarks/peers")
GENERATOR_SOURCES = (
    *COHORT_SOURCES,
    ROOT / "benchmarks/generators.py",
    ROOT / "benchmarks/declarations.py",
    *(path for path in sorted(PACKAGE.iterdir()) if path.name not in ("evaluation", "rbridge")),
)
ESTIMATORS = ROOT / "benchmarks/estimators.py"
ALL_SOURCES = (*GENERATOR_SOURCES, *PEER_SOURCES, ESTIMATORS, PACKAGE, ROOT / "tests/trials.py")

_NARROWED: dict[Callable[..., Any], Callable[..., Sources]] = {}


def depends_on(sources: Callable[..., Sources]) -> Callable[[JobT], JobT]:
    """Name a job's files and folders, given its arguments, in place of `ALL_SOURCES` and its own module."""

    def register(job: JobT) -> JobT:
        _NARROWED[job] = sources
        return job

    return register


def version_of(job: Callable[..., Any], arguments: tuple[Any, ...]) -> str:
    if job in _NARROWED:
        return digest(_NARROWED[job](*arguments))
    return digest((*ALL_SOURCES, ROOT / f"{job.__module__.replace('.', '/')}.py"))


@functools.cache
def digest(sources: Sources) -> str:
    """Read once in a process, as the code itself is."""
    total = hashlib.sha256()
    for source in sources:
        for path in [source, *sorted(source.rglob("*"))]:
            if path.is_file() and "__pycache__" not in path.parts:
                total.update(path.name.encode() + path.read_bytes())
    return total.hexdigest()[:12]
