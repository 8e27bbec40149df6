"""A release for R's custodian. Its recipient needs no Python."""

import json
from typing import Any

import torch

from survdiff.model import from_bytes
from survdiff.rbridge.evaluations import evaluation_for_r
from survdiff.rbridge.studies import study_from_r
from survdiff.rbridge.tables import Table
from survdiff.runtime.progress import Progress


def release(payload: bytes, real: Table, request_json: str, progress: Progress) -> dict[str, Any]:
    request = json.loads(request_json)
    # An RDS file may have come from a machine with a GPU.
    model = from_bytes(payload, request["device"] if torch.cuda.is_available() else "cpu")
    model.progress = progress
    # R holds the names of a model from Python as text.
    names = {str(column["name"]): column["name"] for column in model.describe()["columns"]}
    study = study_from_r(real)
    evaluation = model.release(
        request["path"],
        study if isinstance(study, dict) else study.rename(columns=names),
        copies=int(request["copies"]),
        keys=[names[key] for key in request["keys"]],
        seed=int(request["seed"]),
    )
    return evaluation_for_r(evaluation)
