"""Real, synthetic and held-out rows as matrices in one coding, whatever types a generator wrote."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from survdiff.errors import DataError, listing
from survdiff.tables import checks
from survdiff.tables.codecs import SECONDS_A_DAY, Codec
from survdiff.tables.outcome import Outcome
from survdiff.tables.roles import Roles, require_column
from survdiff.tables.scalars import to_plain
from survdiff.tables.table import read_cohort


@dataclass(frozen=True)
class Comparison:
    """Dates and durations are in days here."""

    codecs: list[Codec]
    outcome: Outcome
    real: np.ndarray
    synthetic: np.ndarray
    holdout: np.ndarray | None
    impossible: int  # synthetic rows left out: a negative time, or entry that is not before exit
    real_identifiers: list[str]  # id columns whose real text appears in the synthetic table

    @property
    def names(self) -> list[str]:
        return [str(codec.name) for codec in self.codecs]

    @property
    def covariates(self) -> list[int]:
        return [j for j in range(len(self.codecs)) if j not in self.outcome.columns]

    def label(self, column: int, value: float) -> str:
        codec = self.codecs[column]
        return str(codec.show(value * SECONDS_A_DAY if codec.kind in ("date", "duration") else value))

    def cause_name(self, cause: int) -> str:
        return ", ".join(self.label(self.outcome.event, code) for code in self.outcome.causes[cause - 1])


def compare(
    real: pd.DataFrame, synthetic: pd.DataFrame, holdout: pd.DataFrame | None, roles: Roles
) -> Comparison:
    frame, outcome, real_values = read_cohort(real, roles)
    codecs = list(frame.codecs)
    matrices = {"real": real_values, "synthetic": _read(synthetic, "synthetic", codecs, outcome, roles)}
    if holdout is not None:
        matrices["holdout"] = _read(holdout, "holdout", codecs, outcome, roles)

    impossible = {}
    for name, values in matrices.items():
        values[:, [codec.kind in ("date", "duration") for codec in codecs]] /= SECONDS_A_DAY
        time, entry = values[:, outcome.time], outcome.entry_of(values)
        possible = (time >= 0) if entry is None else (entry >= 0) & (entry < time)
        matrices[name], impossible[name] = values[possible], int((~possible).sum())
        if possible.sum() < checks.FEWEST_PATIENTS:
            raise DataError(
                f"The {name} table has {possible.sum()} rows with a valid time and status, and a comparison "
                f"needs at least {checks.FEWEST_PATIENTS}. Use a larger one."
            )
    if impossible.get("holdout"):
        raise DataError(
            f"Column {roles.time!r} of the holdout table is negative, or not after entry, in "
            f"{impossible['holdout']} rows. Correct those rows, or leave them out."
        )
    # Numbers are not compared: fresh ones that count from 1 would match real ones by chance.
    copied = [
        str(name)
        for name in roles.ids
        if name in synthetic
        and real[name].dtype.kind in "OU"
        and synthetic[name].dropna().isin(real[name]).any()
    ]
    return Comparison(
        codecs,
        outcome,
        matrices["real"],
        matrices["synthetic"],
        matrices.get("holdout"),
        impossible["synthetic"],
        copied,
    )


def _read(table: pd.DataFrame, which: str, codecs: list[Codec], outcome: Outcome, roles: Roles) -> np.ndarray:
    """Levels that the real table lacks are added to `codecs`."""
    try:
        checks.check_table(table, replace(roles, ids=()))
        for codec in codecs:
            require_column(codec.name, list(table.columns), "the real table")
        table = checks.with_outcome(table, roles)
        values = np.empty((len(table), len(codecs)), order="F")
        for j, codec in enumerate(codecs):
            series = table[codec.name]
            if codec.kind == "label":
                codecs[j], values[:, j] = _match_labels(codec, series)
            else:
                values[:, j] = codec.encode(series)
            checks.check_numbers(codec, values[:, j])
        known = [*outcome.censored, *(code for codes in outcome.causes for code in codes)]
        if len(unknown := np.setdiff1d(values[:, outcome.event], known)):
            shown = listing(map(codecs[outcome.event].show, unknown), 3)
            raise DataError(
                f"Column {roles.event!r} has the status {shown}, which the real table lacks. "
                "Use the real table's coding."
            )
    except DataError as error:
        raise DataError(f"In the {which} table: {error}") from None
    return values


def _match_labels(codec: Codec, series: pd.Series) -> tuple[Codec, np.ndarray]:
    """A label may have passed through a file, where "1" becomes 1 or 1.0."""
    codes, seen = pd.factorize(series)
    position = {_spelling(label): k for k, label in enumerate(codec.labels)}
    position |= {label: k for k, label in enumerate(codec.labels)}
    found = [position.get(label, position.get(_spelling(label))) for label in seen.tolist()]
    new = [label for label, index in zip(seen.tolist(), found, strict=True) if index is None]
    if codec.labels and new and len(new) == len(found) and len(codec.labels) <= len(series) / 10:
        raise DataError(
            f"Column {codec.name!r} holds {listing(new, 3)}, and none of the real levels "
            f"{listing(codec.labels, 3)}. Use the real table's coding."
        )
    fresh = iter(range(len(codec.labels), len(codec.labels) + len(new)))
    lookup = np.array([*(next(fresh) if index is None else index for index in found), np.nan])
    return replace(codec, plain_labels=[*codec.plain_labels, *map(to_plain, new)]), lookup[codes]


def _spelling(label: Any) -> str:
    return str(label).removesuffix(".0")
