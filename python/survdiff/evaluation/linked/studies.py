"""Studies as they are passed in: a frame of patients, and frames that a key links to it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from survdiff.cohort.roles import Roles
from survdiff.errors import DataError
from survdiff.linked.table import PATIENTS, Table
from survdiff.wording import either, listing

Study = Mapping[str, Any]


class Link(NamedTuple):
    time: Hashable | None = None
    by: Hashable | None = None


class Layout(NamedTuple):
    key: Hashable
    links: dict[str, Link]
    ids: Sequence[Hashable] = ()  # other identifiers, which are not compared in any table


class Studies(NamedTuple):
    layout: Layout
    real: Study
    copies: list[Study]
    holdout: Study | None


@dataclass(frozen=True)
class PatientsOf:
    """A study's model, as the model of its first table."""

    model: Any

    def sample(self, n: int | None = None, *, seed: int | None = None) -> pd.DataFrame:
        return self.model._sample_patients(n, seed)

    def describe(self) -> dict[str, Any]:
        return patients_facts(self.model.describe())


def fitted_layout(facts: dict[str, Any]) -> Layout | None:
    """`facts` is a model's description."""
    if not facts.get("tables"):
        return None
    links = {name: Link(table["time"], table["by"]) for name, table in facts["tables"].items()}
    columns = [column for table in facts["tables"].values() for column in table["columns"]]
    return Layout(facts["patient"], links, [each["name"] for each in columns if each["kind"] == "identifier"])


def patients_of(data: Any) -> pd.DataFrame:
    return data[PATIENTS] if isinstance(data, Mapping) else data


def patients_facts(facts: dict[str, Any]) -> dict[str, Any]:
    """In the first table of a study, the `key` is an identifier like any other. Linked columns gain roles."""
    if not facts.get("tables"):
        return facts
    tables = {name: _with_roles(table) for name, table in facts["tables"].items()}
    return facts | {"patient": None, "key": facts["patient"], "tables": tables}


def _with_roles(table: dict[str, Any]) -> dict[str, Any]:
    roles = {table[role]: role for role in ("time", "stop", "by")}
    columns = [
        each | {"role": roles.get(each["name"], "id" if each["kind"] == "identifier" else "value")}
        for each in table["columns"]
    ]
    return table | {"columns": columns}


def read_studies(
    real: Study, copies: list[Any], holdout: Any, roles: Roles, fitted: Layout | None
) -> Studies:
    """A table's roles are the model's, or else those of the `Table` that stands for it in `real`."""
    key = fitted.key if roles.patient is None and fitted else roles.patient
    if key is None:
        raise DataError(
            "The real data are several tables. Pass their model as model, or name the column that links them "
            "in patient."
        )
    if fitted and key != fitted.key:
        raise DataError(
            f"Column {key!r} is given as the patient, but the model was fitted with {fitted.key!r}."
        )
    stated = {
        name: Link(table.time, table.by) if isinstance(table, Table) else Link()
        for name, table in real.items()
        if name != PATIENTS
    }
    layout = fitted or Layout(key, stated)
    layout = layout._replace(ids=[*layout.ids, *roles.identifiers])
    if unknown := [name for name in stated if name not in layout.links]:
        raise DataError(f"The model has no table {listing(unknown)}. Leave it out of the real study.")
    return Studies(
        layout,
        frames_of(real, layout, "real"),
        [frames_of(copy, layout, "synthetic") for copy in copies],
        None if holdout is None else frames_of(holdout, layout, "holdout"),
    )


def frames_of(study: Any, layout: Layout, which: str) -> dict[str, pd.DataFrame]:
    names = [PATIENTS, *layout.links]
    if not isinstance(study, Mapping) or any(name not in study for name in names):
        raise DataError(
            f"The {which} study must be {either(python='a dict', r='a named list')} of the data frames "
            f"{listing(names)}, so that whole patients are compared."
        )
    frames = {}
    for name in names:
        frame = study[name].frame if isinstance(study[name], Table) else study[name]
        if not isinstance(frame, pd.DataFrame):
            raise TypeError(f"Table {name!r} of the {which} study must be a data frame.")
        for column in (layout.key, *layout.links.get(name, ())):
            if column is not None and column not in frame:
                raise DataError(f"Table {name!r} of the {which} study has no column {column!r}. Add it.")
        # A spreadsheet's empty rows are no rows without a patient.
        frames[name] = frame if name == PATIENTS else frame.dropna(how="all")
    if frames[PATIENTS][layout.key].dropna().duplicated().any():
        raise DataError(
            f"Column {layout.key!r} repeats in table {PATIENTS!r} of the {which} study. "
            "Keep one row a patient."
        )
    return frames
