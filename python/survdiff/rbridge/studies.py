"""Studies as they cross between R and Python: the first table, with the others under `linked`."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

import survdiff
from survdiff.linked.table import PATIENTS
from survdiff.rbridge.tables import Table, frame_from_r, frame_to_r


def tables_from_r(linked: dict[str, Table] | None) -> dict[str, survdiff.Table]:
    return {
        name: survdiff.Table(frame_from_r(table), time=table["time"], by=table["by"])
        for name, table in (linked or {}).items()
    }


def study_from_r(table: Table) -> Any:
    """A data frame, unless there are linked tables."""
    patients = frame_from_r(table)
    linked = table.get("linked")
    return patients if linked is None else {PATIENTS: patients} | tables_from_r(linked)


def study_to_r(study: dict[str, pd.DataFrame], key: Hashable) -> Table:
    patients = pd.Index(study[PATIENTS][key])
    linked = {
        name: frame_to_r(frame) | {"owner": patients.get_indexer(pd.Index(frame[key])).astype(float)}
        for name, frame in study.items()
        if name != PATIENTS
    }
    return frame_to_r(study[PATIENTS]) | {"linked": linked}
