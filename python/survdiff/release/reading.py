"""A release as its recipient opens it."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survdiff.errors import DataError
from survdiff.inference.pooling import pool
from survdiff.inference.reliability.features import BASES, bases_from_bytes
from survdiff.inference.reliability.influence import as_poolable
from survdiff.inference.reliability.matching import grade_fits
from survdiff.release.cells import read_csv
from survdiff.release.codebook import codebook
from survdiff.release.folder import FIRST_TABLE, FORMAT, MANIFEST, CheckedFolder


@dataclass(frozen=True)
class _ReleasedModel:
    """What `pool` asks of a model."""

    facts: dict[str, Any]
    privacy: None = None

    def describe(self) -> dict[str, Any]:
        return self.facts


@dataclass(frozen=True, repr=False, eq=False)
class Release:
    """Synthetic copies of a cohort, from `read_release`.

    Attributes
    ----------
    copies : list of pandas.DataFrame
        With linked tables each is a dict of them, with the first under "patients".
    codebook : pandas.DataFrame
        Each column's `name`, `portable_name` (in SAS and Stata), `label`, `role`, `type` and `values`.
    facts : dict
        Part of the model's `describe()`: the cohort's size as `patients`, the outcome, and what is preserved.
    """

    copies: list[Any]
    codebook: pd.DataFrame
    facts: dict[str, Any]
    _bases: list[np.ndarray]
    _doubts: dict[str, Any]

    def pool(self, fits: Iterable[Any], conf_level: float = 0.95, **options: Any) -> pd.DataFrame:
        """As `survdiff.pool`, with the cohort's size and a private model's noise taken from the release.

        It also takes statsmodels' results. Each term gains a `reliability` of "high", "medium", "low" or "not
        graded", and a `reliability_reason`.
        """
        patients, model = self.facts["patients"], _ReleasedModel(self.facts)
        is_one = isinstance(fits, pd.DataFrame | dict) or not isinstance(fits, Iterable)
        fits = [fits] if is_one else list(fits)
        pooled = pool(list(map(as_poolable, fits)), patients, conf_level=conf_level, model=model, **options)
        firsts = [copy[FIRST_TABLE] if isinstance(copy, dict) else copy for copy in self.copies]
        grades = grade_fits(fits, list(pooled.index), firsts, self._bases, self._doubts)
        pooled[list(grades)] = grades.to_numpy()
        return pooled

    def __repr__(self) -> str:
        return f"<Release: {len(self.copies)} synthetic copies of {self.facts['patients']} patients>"


def read_release(path: str | os.PathLike[str]) -> Release:
    """Open the folder that `SurvDiff.release` or R's `survdiff_release` wrote, and verify its checksums.

    No code in the folder is run, and torch is not imported.
    """
    folder = CheckedFolder(Path(path).expanduser())
    manifest = json.loads(folder.read(MANIFEST))
    if manifest["format"] > FORMAT:
        raise DataError(f"{path} was written by a newer SurvDiff, {manifest['version']}. Update to read it.")
    tables = manifest["tables"]
    studies = [
        {name: read_csv(folder.read(table["files"][k]), table["columns"]) for name, table in tables.items()}
        for k in range(manifest["copies"])
    ]
    copies = [study if len(study) > 1 else study[FIRST_TABLE] for study in studies]
    doubts = manifest["reliability"]
    bases = bases_from_bytes(folder.read(BASES), doubts["shapes"])
    return Release(copies, codebook(manifest["tables"]), manifest["model"], bases, doubts)
