"""Draw the copies, compare them with the real cohort, and write the release unless a patient is copied."""

import os
from collections.abc import Callable, Hashable, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survdiff.errors import DataError, warn
from survdiff.evaluation import Evaluation, evaluate
from survdiff.evaluation.generator import Generator
from survdiff.evaluation.linked.studies import Study, fitted_layout, frames_of, patients_facts, patients_of
from survdiff.release.contents import release_files
from survdiff.release.folder import FIRST_TABLE, check_destination, report_beside, write_folder
from survdiff.wording import listing

WHOLE_TABLE = "Give the whole table that the model was fitted to, so that every patient can be looked for."


def write_release(
    model: Generator,
    draw: Callable[[int, int | None], tuple[Any, list[np.ndarray]]],
    annotations: dict[str, Any],
    path: str | os.PathLike[str],
    real: pd.DataFrame | Study,
    copies: int,
    keys: Sequence[Hashable] | str,
    seed: int | None,
) -> Evaluation:
    if isinstance(copies, bool) or not isinstance(copies, Integral) or copies < 1:
        raise ValueError(f"copies must be a whole number, at least 1, not {copies!r}.")
    facts, folder = patients_facts(model.describe()), Path(os.path.abspath(Path(path).expanduser()))
    check_destination(folder)
    layout = fitted_layout(model.describe())
    linked = {} if layout is None else frames_of(real, layout, "real")
    cohort = _fitted_columns(real if layout is None else linked.pop(FIRST_TABLE), facts)
    linked = {name: _linked_columns(name, frame, facts) for name, frame in linked.items()}
    drawn, bases = draw(int(copies), seed)
    rows = patients_of(drawn)
    compared = rows[list(cohort.columns)]
    # As one table, since the recipient holds every copy.
    evaluation = evaluate(
        {FIRST_TABLE: cohort} | linked if linked else cohort,
        drawn | {FIRST_TABLE: compared} if linked else compared,
        facts["time"],
        facts["event"],
        censored=facts["censored"],
        entry=facts["entry"],
        ids=[
            c["name"]
            for c in facts["columns"]
            if c["role"] == "id" and c["name"] in cohort and c["name"] != facts["patient"]
        ],
        endpoints=[(each["time"], each["event"], each["censored"]) for each in facts["endpoints"]],
        model=model,
        keys=keys,
    )
    exposures = [concern for concern in evaluation.findings if concern.topic == "disclosure"]
    if copied := [concern.sentence for concern in exposures if concern.is_copy]:
        raise DataError(
            f"Nothing was released, because real patients are copied: {' Also, '.join(copied)} Fit again "
            "with fewer epochs, with coarser or fewer columns, or with differential privacy."
        )
    tables = {FIRST_TABLE: _split(rows, facts)}
    for name in linked:
        table, key = drawn[name], facts["key"]
        tables[name] = [table[table[key].isin(copy[key])] for copy in tables[FIRST_TABLE]]
    files = release_files(tables, facts, annotations.get("r") or {}, bases)
    write_folder(folder, files, evaluation.html().encode())
    if exposures:
        warn(
            f"Read {report_beside(folder)} before you send the release: "
            f"{' Also, '.join(concern.sentence for concern in exposures)}"
        )
    return evaluation


def _fitted_columns(real: Any, facts: dict[str, Any]) -> pd.DataFrame:
    """A copy of a patient who is not in `real` would go unseen."""
    if not isinstance(real, pd.DataFrame):
        raise TypeError(
            f"real must be the data frame that the model was fitted to, not a {type(real).__name__}."
        )
    needed = [c["name"] for c in facts["columns"] if c["role"] != "id" or c["name"] == facts["patient"]]
    if absent := [name for name in needed if name not in real]:
        raise DataError(f"The real table has no column {listing(absent)}. {WHOLE_TABLE}")
    patients = len(real) if facts["patient"] is None else real[facts["patient"]].nunique()
    # A private model knows only a declared size.
    if facts["epsilon"] is None and patients < facts["patients"]:
        raise DataError(
            f"The real table has {patients:,} patients, and the model learnt from {facts['patients']:,}. "
            f"{WHOLE_TABLE}"
        )
    return real[[column["name"] for column in facts["columns"] if column["name"] in real]]


def _linked_columns(name: str, real: pd.DataFrame, facts: dict[str, Any]) -> pd.DataFrame:
    table, where = facts["tables"][name], f"Table {name!r} of the real study"
    fitted = [each["name"] for each in table["columns"] if each["role"] != "id" or each["name"] in real]
    if absent := [column for column in fitted if column not in real]:
        raise DataError(f"{where} has no column {listing(absent)}. {WHOLE_TABLE}")
    # The model holds no count of the real rows, so only a gross lack shows.
    if len(real) < (expected := table["rows_a_patient"] * facts["patients"]) / 2:
        raise DataError(
            f"{where} has {len(real):,} rows, and the model draws about {expected:,.0f}. {WHOLE_TABLE}"
        )
    return real[fitted]


def _split(rows: pd.DataFrame, facts: dict[str, Any]) -> list[pd.DataFrame]:
    number = pd.RangeIndex(len(rows)) if facts["patient"] is None else pd.factorize(rows[facts["patient"]])[0]
    return [copy for _, copy in rows.groupby(number // facts["patients"])]
