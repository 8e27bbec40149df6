"""Several cores for one job.

Work is cut into parts that do not depend on the number of cores, and each part runs on one thread, so every
number of cores gives one result. No thread outlives its job, which keeps a later fork safe.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import repeat
from typing import Any, NamedTuple, TypeVar

from survdiff.runtime.progress import Report

Part = TypeVar("Part")
Result = TypeVar("Result")

MOST_THREADS = 8  # beyond which they mostly wait for Python's lock
PARTS_AHEAD = 2  # for each thread, which bounds the memory of results that wait their turn


class Cores(NamedTuple):
    threads: int
    start_thread: Callable[[], object] | None = None


_CORES: ContextVar[Cores | None] = ContextVar("cores", default=None)


@contextmanager
def using(cores: Cores | None) -> Iterator[None]:
    """None is the calling thread alone."""
    token = _CORES.set(cores if cores and cores.threads > 1 else None)
    try:
        yield
    finally:
        _CORES.reset(token)


def in_order(function: Callable[[Part], Result], parts: Iterable[Part]) -> Iterator[Result]:
    """`map` on the cores in use. `parts` is read by the calling thread."""
    cores = _CORES.get()
    return map(function, parts) if cores is None else _mapped(function, parts, cores)


def chunks(rows: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, rows, size)]


def ahead(items: Iterator[Result]) -> Iterator[Result]:
    """The same items, each made on another core while the caller uses those before it."""
    cores = _CORES.get()
    if cores is None:
        yield from items
        return
    end: Any = object()
    for item in _mapped(lambda _: next(items, end), repeat(None), cores._replace(threads=1)):
        if item is end:
            return
        yield item


@contextmanager
def beside(job: Callable[[Report], Result]) -> Iterator[Callable[[], Result]]:
    """Yields a way to get the result of `job`, which runs meanwhile on another core, or else when asked for.

    If the caller leaves early, as after an interrupt, the job ends at its next report.
    """
    cores, abandoned = _CORES.get(), threading.Event()

    def report(done: int, total: int) -> None:
        if abandoned.is_set():
            raise CancelledError

    if cores is None:
        yield lambda: job(report)
        return
    with ThreadPoolExecutor(1, initializer=cores.start_thread) as pool:
        try:
            yield _submit(pool, job, report).result
        finally:
            abandoned.set()


def _mapped(function: Callable[[Part], Result], parts: Iterable[Part], cores: Cores) -> Iterator[Result]:
    threads = min(cores.threads, MOST_THREADS)
    pool = ThreadPoolExecutor(threads, initializer=cores.start_thread)
    started: deque[Future[Result]] = deque()
    try:
        for part in parts:
            started.append(_submit(pool, function, part))
            if len(started) > PARTS_AHEAD * threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _submit(pool: ThreadPoolExecutor, function: Callable[[Part], Result], part: Part) -> Future[Result]:
    # The caller's context holds the language of messages. A part starts no threads of its own.
    context = copy_context()
    context.run(_CORES.set, None)
    return pool.submit(context.run, function, part)
