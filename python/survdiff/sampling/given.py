"""The values that `sample(given=...)` fixes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survdiff.cohort.cohort import Cohort
from survdiff.cohort.roles import require_column
from survdiff.columns.codecs import Codec
from survdiff.columns.scalars import to_json
from survdiff.encoding.column import MISSING, ORDINARY, Column
from survdiff.encoding.schema import Schema
from survdiff.errors import DataError, warn
from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.exclusions import Exclusion
from survdiff.rules.requirements import breaches
from survdiff.rules.rule import MOST_VIOLATIONS
from survdiff.wording import given_argument, listing, literal


@dataclass(frozen=True)
class Given:
    """Fixed values by column, for every output row.

    The time is learnt relative to the status, and an ordered column relative to those that bound it. Given
    without them, a column has no channel to fix. It is `matched`: rows are redrawn until one comes close.
    """

    schema: Schema
    rows: int
    exact: dict[int, np.ndarray]
    matched: dict[int, np.ndarray]
    rare_labels: dict[int, np.ndarray] = field(default_factory=dict)  # as given, where their group is drawn

    @cached_property
    def columns(self) -> frozenset[int]:
        return frozenset(self.exact | self.matched)

    def of(self, rows: np.ndarray) -> "Given":
        exact, matched = (
            {j: column[rows] for j, column in part.items()} for part in (self.exact, self.matched)
        )
        return Given(self.schema, len(rows), exact, matched)

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        values = np.full((len(rows), len(self.schema.columns)), np.nan, order="F")
        for j, column in (self.exact | self.matched).items():
            values[:, j] = column[rows]
        return values

    def labelled(self, cohort: Cohort) -> Cohort:
        """With the given rare labels in place of their group."""
        rows = cohort.rows.copy("F") if self.rare_labels else cohort.rows
        for j, labels in self.rare_labels.items():
            grouped = rows[:, j] == self.exact[j][cohort.owner]
            rows[grouped, j] = labels[cohort.owner[grouped]]
        return replace(cohort, rows=rows)

    def exclusions(self) -> list[Exclusion]:
        """The user may ask for a combination that the cohort lacks."""
        fixed = {self.schema.state_channel[j] for j in self.exact | self.matched}
        return [pair for pair in self.schema.exclusions if not {pair[0].channel, pair[1].channel} <= fixed]

    def is_kept(self, values: np.ndarray) -> np.ndarray:
        fixed, wanted = sorted(self.columns), self.matrix(np.arange(self.rows))
        return np.isclose(values[:, fixed], wanted[:, fixed], 0, 0, equal_nan=True).all(axis=1)

    def match(
        self, values: np.ndarray, rows: np.ndarray, tolerance: np.ndarray, far: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values with the matched columns set, and whether each row had come close enough in rank."""
        values = values.copy("F")
        close = np.ones(len(rows), bool)
        for j, column in self.matched.items():
            scale, drawn, wanted = self.schema.columns[j].scale, values[:, j].copy(), column[rows]
            assert scale is not None
            distance = np.abs(
                np.mean(scale.rank_interval(drawn), 0) - np.mean(scale.rank_interval(wanted), 0)
            )
            special = [np.isnan(x) | np.isin(x, self.schema.columns[j].levels) for x in (drawn, wanted)]
            same = (drawn == wanted) | (np.isnan(drawn) & np.isnan(wanted))
            close &= np.where(np.any(special, 0), same, distance <= tolerance) | (tolerance > 1)
            linked = {k for pair in self.schema.ordering.pairs if j in pair for k in pair}
            for k in linked - self.exact.keys() - self.matched.keys():
                tied = (values[:, k] == drawn) & close
                values[tied, k] = self.schema.columns[k].precision.round(wanted[tied])
                if [k, j] in self.schema.ordering.pairs and k not in self.schema.outcome.columns:
                    # A real patient can lie beyond a scale's end, where nothing is drawn below.
                    stuck = close & (tolerance > far) & (values[:, k] > wanted)
                    moved = (values[:, k] + wanted - drawn).clip(self.schema.columns[k].allowed[0])
                    close &= self.schema.overwrite(values, k, moved, stuck)
            values[:, j] = wanted
        return values, close


def fixing(schema: Schema, rows: int, fixed: dict[int, np.ndarray]) -> Given:
    exact: dict[int, np.ndarray] = {}
    for j in schema.ordering.sequence:
        if j in fixed and schema.needs(j) <= exact.keys():
            exact[j] = fixed[j]
    return Given(schema, rows, exact, {j: values for j, values in fixed.items() if j not in exact})


def read_given(schema: Schema, given: Any, n: int | None, default_rows: int, cluster: Any = None) -> Given:
    """`cluster` names the one identifier whose given values are used, to group the rows."""
    if given is None:
        return Given(schema, default_rows if n is None else n, {}, {})
    columns, rows = _as_columns(given, n, default_rows)
    position = {codec.name: j for j, codec in enumerate(schema.frame.codecs)}
    fixed, rare_labels, codecs = {}, {}, list(schema.frame.codecs)
    for name, series in columns:
        require_column(name, schema.frame.names, given_argument())
        if name not in position:
            if name != cluster:
                warn(f"Column {name!r} is an identifier, so it gets fresh values and not the given ones.")
            continue
        j = position[name]
        if schema.columns[j].withholds or codecs[j].grouped:
            codecs[j] = _with_labels_of(series, codecs[j])
        values = codecs[j].encode(series)
        if codecs[j].grouped:
            rare_labels[j] = np.broadcast_to(values, rows)
            values = _in_their_group(codecs[j], schema.columns[j], values)
        _check_values(codecs[j], schema.columns[j], values)
        fixed[j] = np.broadcast_to(values, rows)
    schema = replace(schema, frame=replace(schema.frame, codecs=codecs))

    result = replace(fixing(schema, rows, fixed), rare_labels=rare_labels)
    if schema.ordering.pairs or schema.rules.all:
        values = result.matrix(np.arange(rows))
        schema.ordering.check(values, schema.frame.codecs)
        if broken := breaches(schema.rules.required, values, result.columns):
            raise DataError(
                f"{given_argument()} breaks a declared rule: {broken}. Change those values, or leave one of "
                "the columns out to have it drawn."
            )
        _warn_of_broken_rules(schema, values, result.columns)
    return result


def _warn_of_broken_rules(schema: Schema, values: np.ndarray, fixed: frozenset[int]) -> None:
    for rule in schema.rules.all:
        count = int(rule.broken(values).sum()) if set(rule.columns) <= fixed else 0
        if count > (2 * MOST_VIOLATIONS * len(values) if rule.violation_rate else 0):
            warn(
                f"{given_argument()} breaks a rule of the cohort in {count} rows, which are kept as given: "
                f"{rule.sentence(schema.frame.codecs)}. Leave one of those columns out to have it drawn."
            )


def _as_columns(given: Any, n: int | None, default_rows: int) -> tuple[list[tuple[Any, pd.Series]], int]:
    if isinstance(given, pd.DataFrame):
        if given.columns.has_duplicates:
            raise DataError(
                f"{given_argument()} repeats a column among {listing(given.columns)}. Keep one of each."
            )
        columns, lengths = list(given.items()), {len(given)}
    elif isinstance(given, Mapping):
        if unordered := [name for name, value in given.items() if isinstance(value, set | frozenset)]:
            raise DataError(
                f"Column {unordered[0]!r} is given as a set. Give one value, or one for each row."
            )
        many = {name: pd.api.types.is_list_like(value) for name, value in given.items()}
        columns = [(name, pd.Series(value if many[name] else [value])) for name, value in given.items()]
        lengths = {len(series) for name, series in columns if many[name]}
    else:
        raise DataError(f"given must be a dict of values or a data frame, not a {type(given).__name__}.")
    lengths |= set() if n is None else {n}
    if len(lengths) > 1:
        raise DataError(
            f"given and n ask for different numbers of rows ({listing(sorted(lengths))}). "
            "One row comes out for each row of given, so leave n out."
        )
    return columns, lengths.pop() if lengths else default_rows


def _with_labels_of(series: pd.Series, codec: Codec) -> Codec:
    """The model has forgotten the cohort's rare text, which a real patient may still bring."""
    if codec.kind != "label" or codec.categorical:
        return codec
    new = [to_json(label) for label in series.dropna().unique().tolist() if label not in codec.labels]
    return replace(codec, json_labels=[*codec.json_labels, *new])


def _in_their_group(codec: Codec, column: Column, values: np.ndarray) -> np.ndarray:
    rare, group = ~np.isnan(values) & ~np.isin(values, column.levels), column.levels[-1]
    if rare.any():
        warn(
            f"Column {codec.name!r} is given as {listing(map(codec.show, np.unique(values[rare])), 3)}, "
            f"which fewer than {SMALLEST_GROUP} of the cohort's patients had. Those rows are drawn as if it "
            f"were {codec.show(group)!r}, the group of all rare labels."
        )
    return np.where(rare, group, values)


def _check_values(codec: Codec, column: Column, values: np.ndarray) -> None:
    present = values[~np.isnan(values)]
    if len(present) < len(values) and MISSING not in column.other_states:
        raise DataError(
            f"Column {codec.name!r} is missing in {given_argument()}, but never was in the cohort. "
            "Fill it in, or leave the column out to have it drawn."
        )
    if column.scale is None and ORDINARY not in column.other_states:
        unknown = np.setdiff1d(present, column.levels)
        if len(unknown) and column.withholds:
            warn(
                f"Column {codec.name!r} is given as {listing(map(codec.show, unknown), 3)}, which fewer than "
                f"{SMALLEST_GROUP} of the cohort's patients had. Those rows are drawn as if it were unknown."
            )
        elif len(unknown):
            raise DataError(
                f"Column {codec.name!r} never had the value {literal(codec.show(unknown[0]))} in the cohort. "
                f"Use one of: {listing(map(codec.show, column.levels))}."
            )
        return
    low, high = column.allowed
    if len(outside := present[(present < low) | (present > high)]):
        raise DataError(
            f"Column {codec.name!r} is given as {literal(codec.show(outside[0]))}, outside the fitted range "
            f"{codec.show(low)} to {codec.show(high)}. The model cannot extrapolate: stay within that range."
        )
    if codec.whole and len(broken := present[present % 1 != 0]):
        raise DataError(
            f"Column {codec.name!r} holds integers, but is given as {float(broken[0])}. Round it."
        )
