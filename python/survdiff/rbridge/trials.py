"""Trials and power for R, whose own functions may judge eligibility and test each trial."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from survdiff.errors import warn
from survdiff.fitting.fitted import Fitted
from survdiff.model import from_bytes
from survdiff.rbridge.tables import Table, frame_to_r
from survdiff.runtime.progress import Progress, reporting
from survdiff.runtime.streams import random_stream
from survdiff.runtime.torch_state import own_torch_state
from survdiff.trials.plan import read_plan
from survdiff.trials.protocol import Protocol, read_protocol
from survdiff.trials.quantities import as_list
from survdiff.trials.sizing import find_sample_size
from survdiff.trials.studies import estimate_power, run_trials

Callback = Callable[[Table], Any] | None  # gives None after an error, which R keeps to signal itself


def trial(payload: bytes, request_json: str, eligible: Callback) -> list[Table]:
    request = json.loads(request_json)
    fitted, protocol = _read(payload, request, eligible)
    stream = random_stream(int(request["seed"]), "trial")
    with own_torch_state(fitted.source.settings.threads):
        tables = run_trials(fitted, protocol, request["n"], request["nsim"], stream)
    return [frame_to_r(each) | {"control": protocol.arms.control} for each in tables]


def power(payload: bytes, request_json: str, eligible: Callback, test: Callback, progress: Progress) -> Table:
    return _study(estimate_power, "power", payload, json.loads(request_json), eligible, test, progress)


def sample_size(
    payload: bytes, request_json: str, eligible: Callback, test: Callback, progress: Progress
) -> Table:
    request = json.loads(request_json)
    search = partial(find_sample_size, power=request["power"])
    return _study(search, "sample size", payload, request, eligible, test, progress)


def _study(
    study: Callable[..., pd.DataFrame],
    purpose: str,
    payload: bytes,
    request: dict[str, Any],
    eligible: Callback,
    test: Callback,
    progress: Progress,
) -> Table:
    fitted, protocol = _read(payload, request, eligible)
    stream, options = random_stream(int(request["seed"]), purpose), request["analysis"]
    if test is not None:
        options["test"] = lambda table: _ask(test, table)
    for name in filter(options.get, ("boundaries", "futility")):
        options[name] = [float(text) for text in as_list(options[name])]  # JSON has no infinity
    plan, n, trials = read_plan(protocol, **options), request["n"], request["trials"]
    with own_torch_state(fitted.source.settings.threads), reporting(progress, "Trials", "trial") as report:
        table = study(fitted, protocol, plan, n=n, trials=trials, stream=stream, report=report)
    return frame_to_r(table) | {"control": protocol.arms.control}


def _read(payload: bytes, request: dict[str, Any], eligible: Callback) -> tuple[Fitted, Protocol]:
    fitted = from_bytes(payload, request["device"] if torch.cuda.is_available() else "cpu")._fitted
    schema, design = fitted.trial_schema, request["design"]
    names = {str(name): name for name in schema.frame.names}
    design |= {name: names.get(design[name], design[name]) for name in ("arm", "endpoint")}
    design["strata"] = [names.get(name, name) for name in design["strata"]]
    design |= {name: _with_times(design[name]) for name in ("hazard_ratio", "accrual")}
    if eligible is not None:
        design["eligible"] = lambda table: np.atleast_1d(_ask(eligible, table))
    name = None
    if isinstance(design["dropout"], dict) and len(design["dropout"]) == 1:
        name, design["dropout"] = design["dropout"].popitem()  # R leaves names on numbers that it works out
    protocol = read_protocol(schema, **design)
    if name in [str(label) for label in protocol.arms.labels]:
        warn(f"dropout names only {name!r}, and is used for every arm. To let them differ, name each arm.")
    return fitted, protocol


def _ask(callback: Callable[[Table], Any], table: pd.DataFrame) -> Any:
    answer = callback(frame_to_r(table))
    if answer is None:
        raise RuntimeError("The R function failed.")
    return answer


def _with_times(value: Any) -> Any:
    """R's names are text, also where they are times."""
    if isinstance(value, list):
        return [_with_times(each) for each in value]
    if not isinstance(value, dict):
        return value
    times = pd.to_numeric(list(value), errors="coerce")
    return dict(zip(value if np.isnan(times).any() else times, map(_with_times, value.values()), strict=True))
