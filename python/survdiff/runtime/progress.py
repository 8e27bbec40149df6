"""Progress bars for terminals and notebooks, or a callback for other front ends."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[int, int], object]  # (done, total)
Progress = bool | Report | None


@contextmanager
def reporting(progress: Progress, label: str, unit: str) -> Iterator[Report]:
    """Yield the function to which a long job reports. `None` shows a bar where a person is watching."""
    if callable(progress):
        yield progress
        return
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if progress is None else progress):
        yield lambda done, total: None
        return

    from tqdm.auto import tqdm

    with tqdm(desc=label, unit=unit, leave=bool(progress), delay=0 if progress else 0.5) as bar:

        def report(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield report
