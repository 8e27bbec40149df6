"""All the linked tables of a study."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survdiff.columns.scalars import from_json
from survdiff.encoding.schema import Schema
from survdiff.linked.linked_table import Drawn, LinkedTable
from survdiff.linked.patients import Patients, bare_patients, patients_of
from survdiff.linked.table import PATIENTS


@dataclass(frozen=True)
class Association:
    """A rank correlation between patients, or a log hazard ratio, in the study and in fresh draws."""

    table: str
    first: str
    second: str
    real: float
    synthetic: float
    kept: bool


@dataclass(frozen=True)
class Study:
    json_key: Any
    columns: list[int]  # of the patients, on which the tables depend
    tables: list[LinkedTable]  # each is drawn given those before it
    names: list[str]  # in the user's order
    rows_a_patient: list[float]  # by table, in fresh draws
    associations: list[Association]

    def draw(
        self, schema: Schema, drawn: np.ndarray, shown: np.ndarray, rng: np.random.Generator
    ) -> tuple[list[Drawn], Patients]:
        """`shown` are the `drawn` patients after administrative censoring. Also gives all their summaries."""
        patients, parts = patients_of(schema, drawn, self.columns), []
        cut = bare_patients(schema.frame.codecs, schema.outcome, shown)
        for table in self.tables:
            parts.append(table.draw(patients, cut, rng))
            patients = patients.with_summaries(parts[-1].summaries)
        return parts, patients

    def frames(self, patients: pd.DataFrame, parts: list[Drawn]) -> dict[str, pd.DataFrame]:
        frames = {}
        for table, part in zip(self.tables, parts, strict=True):
            cohort = table.as_recorded(part.rows)
            frame = frames[table.name] = table.frame.restore(cohort.rows)
            for name in (from_json(each.json_name) for each in table.frame.identifiers):
                if name in patients:
                    keys, dtype = patients[name].take(cohort.owner).reset_index(drop=True), frame[name].dtype
                    frame[name] = _like(keys, dtype)
        return {PATIENTS: patients} | {name: frames[name] for name in self.names}


def _like(keys: pd.Series, dtype: Any) -> pd.Series:
    """In the linked table's own type, where that can hold them."""
    if isinstance(dtype, pd.CategoricalDtype):
        return keys.astype("category")
    numbers = [pd.api.types.is_numeric_dtype(each) for each in (keys.dtype, dtype)]
    if numbers[0] != numbers[1]:
        return keys
    converted = keys.astype(dtype)
    return converted if not numbers[0] or (converted == keys).all() else keys
