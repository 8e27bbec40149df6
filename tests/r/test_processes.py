"""In one process the two languages share their libraries, which would hide a difference between them."""

import ctypes.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

IN_R = """
    files <- commandArgs(TRUE)
    set.seed(1)
    cohort <- data.frame(time = rexp(200), status = rbinom(200, 1, 0.7), marker = rnorm(200))
    control <- survdiff::survdiff_control(steps = 20, calibrate = FALSE)
    fit <- survdiff::survdiff_fit(Surv(time, status) ~ ., cohort, seed = 1, control = control)
    survdiff::survdiff_save(fit, files[1])
    writeBin(simulate(fit, seed = 2)$marker, files[2])
"""
IN_PYTHON = (
    "import sys, survdiff; survdiff.load(sys.argv[1]).sample(seed=2).marker.values.tofile(sys.argv[2])"
)


def test_unrounded_values_are_identical_from_separate_processes(r, tmp_path):
    model, from_r, from_python = (tmp_path / name for name in ("model", "r", "python"))
    subprocess.run(["Rscript", "-e", IN_R, model, from_r], check=True)
    subprocess.run([sys.executable, "-c", IN_PYTHON, model, from_python], check=True)
    assert len(np.unique(np.fromfile(from_r))) > 100
    np.testing.assert_array_equal(np.fromfile(from_r), np.fromfile(from_python))


# The paper's network makes batched products, in which R's own BLAS may crash.
WITH_BATCHED_PRODUCTS = """
    control <- survdiff::survdiff_control(preset = "paper", steps = 2, width = 16, sampling_steps = 2)
    fit <- survdiff::survdiff_fit(Surv(time, status) ~ ., survival::veteran, seed = 1, control = control)
    stopifnot(nrow(simulate(fit)) == 137)
    torch <- reticulate::import("torch")
    left <- torch$arange(600)$reshape(3L, 10L, 20L)$double()
    stopifnot(torch$equal(torch$bmm(left, left$mT)[1], torch$mm(left[1], left[1]$T)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux preloads an allocator in this way")
def test_r_fits_under_a_preloaded_allocator(r):
    beside_r = Path(os.environ["R_HOME"]).with_name("libjemalloc.so.2")
    allocator = str(beside_r) if beside_r.exists() else ctypes.util.find_library("jemalloc")
    if allocator is None:
        pytest.skip("jemalloc is not installed")
    subprocess.run(
        ["Rscript", "-e", WITH_BATCHED_PRODUCTS], check=True, env=os.environ | {"LD_PRELOAD": allocator}
    )
