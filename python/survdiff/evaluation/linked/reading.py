"""Each linked table of each study in the real one's coding, with every row beside its patient's number."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from survdiff.columns.codecs import Codec, infer_codec
from survdiff.columns.labels import spelling
from survdiff.errors import DataError
from survdiff.evaluation.coding import encode_columns
from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.linked.studies import Studies, Study
from survdiff.limits import SMALLEST_GROUP
from survdiff.linked.table import PATIENTS

MOST_LABELS = 30  # the commonest of a column: enough for a table of adverse events, in a short report


class Rows(NamedTuple):
    """One table of one study, by patient and then by time."""

    values: np.ndarray
    owner: np.ndarray
    patients: np.ndarray  # the study's first table
    orphans: int

    def totals(self, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.owner, weights, len(self.patients)).astype(float)


@dataclass(frozen=True)
class Linked:
    name: str
    codecs: list[Codec]
    time: int | None
    by: int | None
    real: Rows
    synthetic: Rows
    holdout: Rows | None

    def common_labels(self, column: int) -> np.ndarray:
        """Only labels that enough real patients share are compared, since the report names them."""
        patients = self._patients_by_label(column)
        return patients.index[patients >= SMALLEST_GROUP].to_numpy()[:MOST_LABELS]

    def reappearing_labels(self, column: int) -> int:
        """How many labels of too few real patients the synthetic table holds."""
        patients = self._patients_by_label(column)
        return int(patients.index[patients < SMALLEST_GROUP].isin(self.synthetic.values[:, column]).sum())

    def has_rare_labels(self, column: int) -> bool:
        return bool((self._patients_by_label(column) < SMALLEST_GROUP).any())

    def _patients_by_label(self, column: int) -> pd.Series:
        pairs = pd.DataFrame({"code": self.real.values[:, column], "owner": self.real.owner})
        return pairs.drop_duplicates().code.value_counts()


def read_tables(studies: Studies, comparison: Comparison) -> list[Linked]:
    groups = {"real": [studies.real], "synthetic": studies.copies}
    groups |= {} if studies.holdout is None else {"holdout": [studies.holdout]}
    codecs, key = list(comparison.codecs), studies.layout.key
    patients = {
        which: np.vstack([encode_columns(each[PATIENTS], codecs) for each in group])
        for which, group in groups.items()
    }
    tables = []
    for name, link in studies.layout.links.items():
        ids = {key, *studies.layout.ids} - set(link)
        own = [
            infer_codec(column, values) for column, values in studies.real[name].items() if column not in ids
        ]
        names = [codec.name for codec in own]
        time, by = (None if column is None else names.index(column) for column in link)
        rows = {}
        for which, group in groups.items():
            try:
                values = np.vstack([encode_columns(each[name], own) for each in group])
            except DataError as error:
                raise DataError(f"In table {name!r} of the {which} study: {error}") from None
            first = [j for j in (time, by) if j is not None]
            rows[which] = _rows(values, _owners(group, name, key), patients[which], first, comparison)
        tables.append(Linked(name, own, time, by, rows["real"], rows["synthetic"], rows.get("holdout")))
    return tables


def _owners(group: list[Study], name: str, key: Hashable) -> np.ndarray:
    """NaN for a row with no patient. Patients of different copies stay apart, whatever their keys."""
    owners, earlier = [], 0
    for study in group:
        known = enumerate(study[PATIENTS][key], start=earlier)
        numbers = {spelling(each): number for number, each in known if pd.notna(each)}
        codes, seen = pd.factorize(study[name][key])
        owners.append(np.array([*(numbers.get(spelling(each), np.nan) for each in seen), np.nan])[codes])
        earlier += len(study[PATIENTS])
    return np.concatenate(owners)


def _rows(
    values: np.ndarray, owners: np.ndarray, patients: np.ndarray, first: list[int], comparison: Comparison
) -> Rows:
    """A patient without an outcome is left out, as in the first table, and so are that patient's rows."""
    followed = ~np.isnan(patients[:, comparison.outcome.columns]).any(axis=1)
    kept = np.flatnonzero(~np.isnan(owners))
    kept = kept[followed[owners[kept].astype(int)]]
    values, owner = values[kept], (followed.cumsum() - 1)[owners[kept].astype(int)]
    # By every column in the end, so that a copy whose rows were shuffled is still a copy.
    order = np.lexsort((*values.T, *values.T[first[::-1]], owner))
    return Rows(
        np.asfortranarray(values[order]), owner[order], patients[followed], int(np.isnan(owners).sum())
    )
