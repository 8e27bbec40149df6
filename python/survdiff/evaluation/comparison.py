"""Real, synthetic and held-out rows as matrices in one coding, whatever types a generator wrote."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from survdiff.cohort import checks
from survdiff.cohort.disclosure_risk import row_hashes
from survdiff.cohort.endpoints import endpoints_of, read_endpoints
from survdiff.cohort.outcome import Outcome
from survdiff.cohort.reading import read_cohort
from survdiff.cohort.roles import Roles, require_column
from survdiff.columns.codecs import SECONDS_A_DAY, Codec
from survdiff.columns.labels import find_labels, group_alike, spelling
from survdiff.columns.scalars import to_json
from survdiff.errors import DataError
from survdiff.limits import SMALLEST_COHORT
from survdiff.rules.rule_set import Rules, find_rules
from survdiff.wording import listing

MOST_SHARED = 0.4  # of a holdout's rows, beyond what chance puts in the real table too


@dataclass(frozen=True)
class Comparison:
    """Dates and durations are in days here."""

    codecs: list[Codec]
    outcome: Outcome
    real: np.ndarray
    synthetic: np.ndarray
    holdout: np.ndarray | None
    impossible: int  # synthetic rows left out: no outcome, a negative time, or entry not before exit
    real_identifiers: list[str]  # id columns whose real values appear in the synthetic table
    extra_columns: list[str]  # that only the synthetic table has
    from_histories: bool = False  # each row stands for a patient's several
    common_labels: frozenset[tuple[int, float]] = frozenset()  # by column and code; in a history's other rows

    @property
    def names(self) -> list[str]:
        return [str(codec.name) for codec in self.codecs]

    @property
    def covariates(self) -> list[int]:
        return [j for j in range(len(self.codecs)) if j not in self.outcome.columns]

    @cached_property
    def rules(self) -> Rules:
        """Those of the real rows. They judge values that are `in_seconds`."""
        return find_rules(self.codecs, self.outcome, self.in_seconds(self.real), [])

    def in_seconds(self, values: np.ndarray) -> np.ndarray:
        """As the codecs hold dates and durations."""
        timed = [codec.kind in ("date", "duration") for codec in self.codecs]
        if any(timed):
            values = values.copy()
            values[:, timed] = (values[:, timed] * SECONDS_A_DAY).round(5)  # undoes the error of dividing
        return values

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
    outcome = read_endpoints(codecs, outcome, real_values, roles)
    matrices = {"real": real_values, "synthetic": read_table(synthetic, "synthetic", codecs, outcome, roles)}
    if holdout is not None:
        matrices["holdout"] = read_table(holdout, "holdout", codecs, outcome, roles)

    impossible = {}
    for name, values in matrices.items():
        matrices[name] = _possible_in_days(values, codecs, outcome)
        impossible[name] = len(values) - len(matrices[name])
        if len(matrices[name]) < SMALLEST_COHORT:
            raise DataError(
                f"The {name} table has {len(matrices[name])} rows with a valid time and status, and a "
                f"comparison needs at least {SMALLEST_COHORT}. Use a larger one."
            )
    if impossible.get("holdout"):
        raise DataError(
            f"Column {roles.time!r} of the holdout table is negative, or not after entry, in "
            f"{impossible['holdout']} rows. Correct those rows, or leave them out."
        )
    if holdout is not None:
        check_held_out(matrices["real"], matrices["holdout"])
    for j, codec in enumerate(codecs):
        reals = (values[:, j] for name, values in matrices.items() if name != "synthetic")
        group_alike(codec.labels, matrices["synthetic"][:, j], *reals)
    return Comparison(
        codecs,
        outcome,
        matrices["real"],
        matrices["synthetic"],
        matrices.get("holdout"),
        len(synthetic) - len(matrices["synthetic"]),
        [str(name) for name in roles.ids if name in synthetic and are_copied(synthetic[name], real[name])],
        [str(name) for name in synthetic.columns if name not in real],
    )


def with_other_rows(comparison: Comparison, synthetic: pd.DataFrame, roles: Roles) -> Comparison:
    codecs = list(comparison.codecs)
    values = read_table(synthetic, "model's", codecs, comparison.outcome, roles)
    return replace(comparison, codecs=codecs, synthetic=_possible_in_days(values, codecs, comparison.outcome))


def _possible_in_days(values: np.ndarray, codecs: list[Codec], outcome: Outcome) -> np.ndarray:
    values = in_days(values, codecs)
    return values[is_possible(values, outcome)]


def in_days(values: np.ndarray, codecs: list[Codec]) -> np.ndarray:
    """In place."""
    values[:, [codec.kind in ("date", "duration") for codec in codecs]] /= SECONDS_A_DAY
    return values


def is_possible(values: np.ndarray, outcome: Outcome) -> np.ndarray:
    time, entry = values[:, outcome.time], outcome.entry_of(values)
    return (time >= 0) if entry is None else (entry >= 0) & (entry < time)


def check_held_out(real: np.ndarray, holdout: np.ndarray) -> None:
    known = row_hashes(real)
    shared, by_chance = row_hashes(holdout).isin(known).mean(), known.duplicated(keep=False).mean()
    if shared > by_chance + MOST_SHARED:
        raise DataError(
            f"{shared:.0%} of the holdout's rows are in the real table too, which would hide any disclosure. "
            "Hold patients out before fitting, and pass only the others as real."
        )


def are_copied(synthetic: pd.Series, real: pd.Series) -> bool:
    """Row numbers are not compared: they would match real numbers by chance."""
    drawn = set(map(spelling, synthetic.dropna()))
    row_numbers = drawn <= set(map(str, range(len(synthetic) + 1)))
    return not row_numbers and not drawn.isdisjoint(map(spelling, real.dropna()))


def read_table(
    table: pd.DataFrame, which: str, codecs: list[Codec], outcome: Outcome, roles: Roles
) -> np.ndarray:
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
        for each in (outcome, *endpoints_of(outcome)):
            _check_statuses(codecs[each.event], each, values[:, each.event])
    except DataError as error:
        raise DataError(f"In the {which} table: {error}") from None
    return values


def _check_statuses(codec: Codec, outcome: Outcome, statuses: np.ndarray) -> None:
    known = [*outcome.censored, *(code for codes in outcome.causes for code in codes)]
    if len(unknown := np.setdiff1d(statuses[~np.isnan(statuses)], known)):
        raise DataError(
            f"Column {codec.name!r} has the status {listing(map(codec.show, unknown), 3)}, which the real "
            "table lacks. Use the real table's coding."
        )


def _match_labels(codec: Codec, series: pd.Series) -> tuple[Codec, np.ndarray]:
    codes, seen = pd.factorize(series)
    found = find_labels(seen, codec.labels)
    new = [label for label, index in zip(seen.tolist(), found, strict=True) if index is None]
    if codec.labels and new and len(new) == len(found) and len(codec.labels) <= len(series) / 10:
        raise DataError(
            f"Column {codec.name!r} holds {listing(new, 3)}, and none of the real levels "
            f"{listing(codec.labels, 3)}. Use the real table's coding."
        )
    fresh = iter(range(len(codec.labels), len(codec.labels) + len(new)))
    lookup = np.array([*(next(fresh) if index is None else index for index in found), np.nan])
    return replace(codec, json_labels=[*codec.json_labels, *map(to_json, new)]), lookup[codes]
