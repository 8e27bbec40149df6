"""In one process the two languages share their libraries, which would hide a difference between them."""

import subprocess
import sys

import numpy as np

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
