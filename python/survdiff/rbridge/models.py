"""Fitting, sampling and files for R, which holds a model as the bytes of its file."""

import json
from typing import Any

import numpy as np
import pandas as pd
import torch

from survdiff.cohort.roles import Declared, Roles
from survdiff.evaluation.linked.studies import fitted_layout, patients_facts, patients_of
from survdiff.model import SurvDiff, from_bytes, load
from survdiff.rbridge.declarations import privacy_from_r
from survdiff.rbridge.studies import study_to_r, tables_from_r
from survdiff.rbridge.tables import Table, frame_from_r, frame_to_r, r_type
from survdiff.runtime.progress import Progress


def fit(
    table: Table, request_json: str, declaration: dict[str, Any] | None, progress: Progress
) -> dict[str, Any]:
    request = json.loads(request_json)
    privacy = None if declaration is None else privacy_from_r(declaration)
    model = SurvDiff(**request["options"], seed=int(request["seed"]), privacy=privacy, progress=progress)
    require = [Declared(**rule) for rule in request["roles"].pop("require", [])]
    model._fit(
        frame_from_r(table),
        Roles(**request["roles"], require=require),
        request["preserve"],
        tables_from_r(table.get("linked")),
    )
    model.annotations_ = {"r": request["annotations"]}
    return _model_for_r(model)


def sample(payload: bytes, request_json: str, given: Table | None, progress: Progress) -> Table:
    request = json.loads(request_json)
    # An RDS file may have come from a machine with a GPU.
    model = from_bytes(payload, request["device"] if torch.cuda.is_available() else "cpu")
    model.progress = progress
    template = patients_of(model.sample(0))
    censor_at = request["censor_at"]
    if censor_at is not None and r_type(template[model.describe()["time"]]) == "duration":
        censor_at = pd.to_timedelta(censor_at, "s")
    rows = model._sample(
        int(request["n"]),
        seed=int(request["seed"]),
        given=None if given is None else _with_fitted_labels(frame_from_r(given), template),
        censor_at=censor_at,
        copies=request["copies"],
    )
    layout = fitted_layout(model.describe())
    return frame_to_r(rows) if layout is None else study_to_r(rows, layout.key)


def save(payload: bytes, path: str) -> None:
    from_bytes(payload, "cpu").save(path)


def open_file(path: str, device: str) -> dict[str, Any]:
    return _model_for_r(load(path, device))


def _model_for_r(model: SurvDiff) -> dict[str, Any]:
    history = model.history_
    about = {
        "description": patients_facts(model.describe()),
        "history": None if history is None else history.replace({np.nan: None}).to_dict("list"),
        "types": {str(name): r_type(column) for name, column in patients_of(model.sample(0)).items()},
        "annotations": model.annotations_.get("r"),
    }
    return {"payload": bytearray(model.to_bytes()), "about": json.dumps(about, default=str)}


def _with_fitted_labels(given: pd.DataFrame, template: pd.DataFrame) -> pd.DataFrame:
    """Undo what R did to a model from Python, whose names and categories it can hold only as text."""
    given = given.rename(columns={str(name): name for name in template.columns})
    for name in given.columns:
        if isinstance(template[name].dtype, pd.CategoricalDtype):
            levels = {str(level): level for level in template[name].cat.categories}
            given[name] = pd.Series([levels.get(label, label) for label in given[name]], dtype=object)
    return given
