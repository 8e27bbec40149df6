"""CPU time beside version 0.1.0, CART and ARF, in one run. It needs Git, and keeps no result."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks import cells, schedule
from benchmarks.cohorts import COHORTS
from benchmarks.cores import with_gaps
from benchmarks.peers.rows import peer_rows
from benchmarks.runner import markdown
from benchmarks.versions import ROOT
from survdiff import datasets

RELEASED = "810f21d"
ROWS = 1_000_000


def timed(source: Path, cohort: pd.DataFrame, rows: int, folder: Path) -> dict[str, float]:
    cohort.to_pickle(folder / "cohort.pickle")
    command = [sys.executable, "-P", ROOT / "benchmarks/timed.py", folder / "cohort.pickle", str(rows)]
    environment = os.environ | {"PYTHONPATH": str(source / "python"), "OMP_NUM_THREADS": "1"}
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def row_for(cohort: pd.DataFrame, folder: Path, *, is_public: bool) -> dict[str, str]:
    ours, released = (timed(source, cohort, ROWS * is_public, folder) for source in (ROOT, folder))
    parts = {"fit": "fit and n rows"} | ({"draw": "a million rows"} if is_public else {})
    row = {
        label: f"{ours[part]:.1f} ({released[part]:.1f}; {ours[part] / released[part]:.2f}×)"
        for part, label in parts.items()
    }
    for peer in filter(schedule.is_run, ["cart", "arf"] * is_public):
        run = peer_rows(peer, cohort, 0)
        row[cells.NAMES[peer]] = f"{run['fit_seconds'] + run['sample_seconds']:.1f}"
    return row


def study(seeds: int | None) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.run(
            ["git", "archive", RELEASED, "python"], cwd=ROOT, stdout=subprocess.PIPE, check=True
        )
        subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
        rows = {cohort.upper(): row_for(datasets.load(cohort), folder, is_public=True) for cohort in COHORTS}
        rows["9,000 × 48, with gaps"] = row_for(with_gaps(9000, 48), folder, is_public=False)
    return markdown(cells.table(rows, "CPU s (version 0.1.0; ratio)"))
