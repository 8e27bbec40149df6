"""Starts R inside this process. ``./run.sh test`` installs the R package and runs these tests alone."""

import atexit
import os
import sys

import pytest


def _obstacle() -> str | None:
    if "R_HOME" not in os.environ:
        return "R_HOME is not set"
    if "numpy" in sys.modules:
        # The system's libstdc++ is then loaded already, and may be older than R's packages need.
        return "numpy was imported before R started"
    return None


OBSTACLE = _obstacle()
if OBSTACLE is None:
    os.environ["RPY2_CFFI_MODE"] = "ABI"
    from rpy2 import robjects
    from rpy2.rinterface_lib import embedded

    # Shutting R down while reticulate holds Python objects hangs the interpreter's exit.
    atexit.unregister(embedded.endr)
    robjects.r("library(survival); library(survdiff)")


@pytest.fixture(scope="session")
def r():
    """Evaluates R code, and holds R's functions by name."""
    if OBSTACLE is not None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{OBSTACLE}; run: ./run.sh exec pytest --confcutdir tests/r tests/r")
    return robjects.r
