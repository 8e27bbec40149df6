"""Seconds by the clock on one core and on two. Run it on an idle machine: no result is kept."""

import time
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import cells
from benchmarks.runner import markdown
from benchmarks.scaling import in_fresh_process, wide_cohort
from survdiff import SurvDiff
from survdiff.model import from_bytes

MISSING_SHARE = 0.1
FITS = ((9000, 48),)
ROWS = 200_000


class Timed(NamedTuple):
    clock: float
    cpu: float
    result: bytes | int


def with_gaps(rows: int, columns: int) -> pd.DataFrame:
    real, rng = wide_cohort(rows, columns), np.random.default_rng(0)
    for name in real.columns[1:-2:2]:
        real[name] = real[name].mask(rng.random(rows) < MISSING_SHARE)
    return real


def _fit(rows: int, columns: int) -> Timed:
    real = with_gaps(rows, columns)
    clock, cpu = time.perf_counter(), time.process_time()
    with warnings.catch_warnings(action="ignore"):
        model = SurvDiff(seed=0, device="cpu").fit(real, "time", "status")
    return Timed(time.perf_counter() - clock, time.process_time() - cpu, model.to_bytes())


def _draw(payload: bytes) -> Timed:
    model = from_bytes(payload, "cpu")
    clock, cpu = time.perf_counter(), time.process_time()
    rows = model.sample(ROWS, seed=0)
    clock, cpu = time.perf_counter() - clock, time.process_time() - cpu
    return Timed(clock, cpu, int(pd.util.hash_pandas_object(rows).sum()))


def _row(one: Timed, two: Timed) -> dict[str, str]:
    return {
        "one core, s": f"{one.clock:.1f}",
        "two cores, s": f"{two.clock:.1f}",
        "speed-up": f"{one.clock / two.clock:.2f}",
        "CPU s, one and two": f"{one.cpu:.1f}, {two.cpu:.1f}",
        "same result": "yes" if one.result == two.result else "NO",
    }


def study(seeds: int | None) -> str:
    rows = {}
    for size in FITS:
        fits = [in_fresh_process(_fit, *size, cores=cores) for cores in (1, 2)]
        rows["fit of {:,} × {}".format(*size)] = _row(*fits)
    draws = [in_fresh_process(_draw, fits[0].result, cores=cores) for cores in (1, 2)]
    rows[f"draw of {ROWS:,} × {FITS[-1][1]}"] = _row(*draws)
    return markdown(cells.table(rows, "job"))
