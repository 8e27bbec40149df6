"""The files that a recipient gets. The real rows and their evaluation never reach this module."""

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from survdiff.evaluation.generator import table_claims
from survdiff.inference.reliability.features import BASES, bases_to_bytes, doubts_of
from survdiff.release.cells import describe_column, write_csv
from survdiff.release.codebook import codebook, describe_table, portable_names
from survdiff.release.folder import FIRST_TABLE, FORMAT, MANIFEST
from survdiff.release.page import page
from survdiff.release.sas import sas_program
from survdiff.release.stata import write_stata
from survdiff.version import VERSION

LONGEST_STEM = 24  # of a table's files, which leaves room for the copy's number in a SAS name
# A closed list, so that a new fact about a model reaches recipients only by choice.
RELEASED_FACTS = (
    *("patients", "columns", "time", "event", "entry", "censored", "causes", "endpoints"),
    *("patient", "visit", "rows", "varying", "key", "cluster"),
    *("calibrated", "models", "findings", "gaps", "checked", "rules", "epsilon", "delta"),
)


def release_files(
    tables: dict[str, list[pd.DataFrame]],
    facts: dict[str, Any],
    annotations: dict[str, Any],
    bases: list[np.ndarray],
) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content. `tables` holds each table's copies, and `facts` describe the model.

    `annotations` are those of a fit in R.
    """
    described = {}
    stems = portable_names(name[:LONGEST_STEM] for name in tables)
    for (name, copies), stem in zip(tables.items(), stems, strict=True):
        rows, is_first = pd.concat(copies), name == FIRST_TABLE
        of_r = annotations if is_first else (annotations.get("tables") or {}).get(name, {})
        prototypes, own = (
            of_r.get("prototypes") or {},
            facts if is_first else facts["tables"][name],
        )
        columns = describe_table(rows, own | {"patient": facts.get("key", facts["patient"])}, prototypes)
        for column, (_, values) in zip(columns, rows.items(), strict=True):
            if column["type"] == "character":
                column["bytes"] = max([1, *(len(str(text).encode()) for text in values.dropna().unique())])
        files = [f"{stem}-{number}.csv" for number in range(1, len(copies) + 1)]
        described[name] = {"files": files, "columns": columns, "r": prototypes or None}
        described[name] |= {} if is_first else {"claims": table_claims(own)}
        for file, copy in zip(files, copies, strict=True):
            yield file, write_csv(copy, columns)
            yield file.removesuffix("csv") + "dta", write_stata(copy, columns)
    model = {key: facts[key] for key in RELEASED_FACTS if key in facts}
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "copies": len(files),
        "model": model,
        "tables": described,
        "reliability": doubts_of(facts) | {"shapes": [basis.shape for basis in bases]},
    }
    entries = codebook(described).replace({"": None}).astype("string")
    yield (
        "codebook.csv",
        write_csv(entries, [{"name": name} | describe_column(entries[name]) for name in entries]),
    )
    yield BASES, bases_to_bytes(bases)
    yield "read.sas", sas_program(described).encode()
    yield "README.txt", page(manifest).encode()
    yield MANIFEST, json.dumps(_plain(manifest), indent=1, default=str).encode()


def _plain(value: Any) -> Any:
    """JSON has no infinity, and no numpy numbers."""
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
