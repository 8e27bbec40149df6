"""The R package's way into the core. Not a public interface: the two ship together."""

import os
import warnings
from collections.abc import Callable
from typing import Any

import torch

from survdiff.cohort.checks import check_size
from survdiff.errors import DataWarning
from survdiff.rbridge import blas, declarations, evaluations, faults, models, releases, statuses, trials
from survdiff.rbridge.notices import notice
from survdiff.runtime.devices import choose_device
from survdiff.wording import speaking_r

__all__ = ["blas", "call"]

_IMPORTING_PROCESS = os.getpid()

_ACTIONS: dict[str, Callable[..., Any]] = {
    "check_size": lambda rows, columns: check_size(int(rows), int(columns)),
    "suggest_status": statuses.suggest,
    "check_labels": statuses.check_labels,
    "find_faults": faults.find,
    "list_faults": faults.listed,
    "fit": models.fit,
    "sample": models.sample,
    "trial": trials.trial,
    "power": trials.power,
    "sample_size": trials.sample_size,
    "interval_widths": declarations.widths,
    "save": models.save,
    "load": models.open_file,
    "evaluate": evaluations.evaluate,
    "release": releases.release,
    "device": lambda: str(choose_device("auto")),
}


def call(name: str, *arguments: Any) -> dict[str, Any]:
    """Run one action, and return its value, warnings and error as data for R to signal as its own."""
    if os.getpid() != _IMPORTING_PROCESS:
        # A forked R worker inherits torch's thread pool without its threads, and would wait for ever.
        torch.set_num_threads(1)
    reply: dict[str, Any] = {"value": None, "error": None}
    with warnings.catch_warnings(record=True) as caught, speaking_r():
        warnings.simplefilter("always", DataWarning)
        try:
            reply["value"] = _ACTIONS[name](*arguments)
        except Exception as error:
            reply["error"] = notice(error)
    reply["warnings"] = [notice(warning.message) for warning in caught]
    return reply
