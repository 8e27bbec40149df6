"""What R adds to a draw. Needs the R package: run it under `./run.sh exec`."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

import survdiff
from benchmarks import cells
from benchmarks.runner import cpu_seconds, markdown, run_jobs

COPIES = 100
REPEATS = 5


def draw_seconds(repeats: int) -> dict[str, list[float]]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "gbsg.survdiff"
        command = ["Rscript", str(Path(__file__).with_name("simulate.R")), str(path), str(repeats)]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        model = survdiff.load(path, device="cpu")
    rows = COPIES * len(model.sample(seed=0))
    python: dict[str, float] = {}
    for seed in range(1, repeats + 1):
        with cpu_seconds(python, str(seed)):
            model.sample(rows, seed=seed)
    return {"r": [float(line) for line in printed.split()], "python": list(python.values())}


def study(seeds: int | None) -> str:
    (seconds,) = run_jobs(draw_seconds, [(seeds or REPEATS,)])
    r, python = np.median(seconds["r"]), np.median(seconds["python"])
    row = {"R, CPU s": f"{r:.2f}", "Python, CPU s": f"{python:.2f}", "ratio": f"{r / python:.2f}"}
    return markdown(cells.table({"100 copies of GBSG": row}, "draw"))
