"""Rates, values and dependence in linked tables. Every standard error counts patients, and not rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm

from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.linked.reading import Linked, Rows
from survdiff.evaluation.measures import Concern, Measure
from survdiff.limits import SMALLEST_COHORT

# Below these, a gap would not change what an analyst concludes.
SMALLEST_RATE_GAP = 0.1  # as a share of the real rate
SMALLEST_VALUE_GAP = 0.1  # in real standard deviations
SMALLEST_CORRELATION_GAP = 0.1  # of a rank correlation
STANDS_OUT = 0.05  # the usual level, for all of a study's correlations together
MOST_CORRELATIONS = 200  # the strongest
MOST_NAMED = 3  # figures in a warning; the table has the rest
FEWEST_WITH_VALUE = 50  # patients, or half of a small study: a skewed value's standard error needs that many
COLUMNS = ["table", "kind", "figure", "real", "synthetic"]
COLUMNS += ["real_std_error", "synthetic_std_error", "smallest_gap"]


class Part(NamedTuple):
    """Some of a table's rows, to be counted or to give the values of one column."""

    name: str
    label: tuple[int, float] | None = None  # a column and its code
    column: int | None = None

    def chosen(self, rows: Rows) -> np.ndarray:
        chosen = (
            np.ones(len(rows.owner), bool)
            if self.label is None
            else rows.values[:, self.label[0]] == self.label[1]
        )
        return chosen if self.column is None else chosen & ~np.isnan(rows.values[:, self.column])

    def totals(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """By patient: the rows, and the sum of their values."""
        chosen = self.chosen(rows)
        values = chosen if self.column is None else np.where(chosen, rows.values[:, self.column], 0)
        return rows.totals(chosen), rows.totals(values)


def parts_of(table: Linked) -> list[Part]:
    def with_label(j: int) -> list[Part]:
        codec = table.codecs[j]
        return [Part(f"{codec.name} is {codec.show(code)!r}", (j, code)) for code in table.common_labels(j)]

    labels = [j for j, codec in enumerate(table.codecs) if codec.kind == "label" or j == table.by]
    counted = [part for j in labels for part in with_label(j) if not part.chosen(table.real).all()]
    kinds = [Part("")] if table.by is None else with_label(table.by)
    valued = [
        Part(f"{codec.name}{f', where {kind.name}' * bool(kind.name)}", kind.label, j)
        for j, codec in enumerate(table.codecs)
        if j not in labels and codec.kind != "date"
        for kind in kinds
    ]
    return [Part("all rows"), *counted, *(part for part in valued if _varies(part, table.real))]


def _varies(part: Part, rows: Rows) -> bool:
    chosen = part.chosen(rows)
    needed = np.clip(len(rows.patients) / 2, SMALLEST_COHORT, FEWEST_WITH_VALUE)
    return len(np.unique(rows.owner[chosen])) >= needed and np.ptp(rows.values[chosen, part.column]) > 0


def summaries(parts: list[Part], rows: Rows, time: int) -> pd.DataFrame:
    """By patient: the rate of each kind of row, and the mean of each value."""
    columns = {}
    for part in parts:
        count, total = part.totals(rows)
        whole = rows.patients[:, time] if part.column is None else count
        name = f"rate of {part.name}" if part.column is None else f"mean {part.name}"
        columns[name] = total / np.where(whole > 0, whole, np.nan)
    return pd.DataFrame(columns)


def study_figures(tables: list[Linked], comparison: Comparison, covariates: list[int]) -> pd.DataFrame:
    parts = [parts_of(table) for table in tables]
    records = [row for each in zip(tables, parts, strict=True) for row in _own_figures(*each, comparison)]
    figures = pd.DataFrame([*records, *_correlations(tables, parts, comparison, covariates)], columns=COLUMNS)
    error = figures.real_std_error
    return figures.assign(gap=(figures.synthetic - figures.real).abs() / error.where(error > 0))


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> tuple[float, float]:
    """A ratio of two totals, and its standard error."""
    if not (whole := denominator.sum()):
        return np.nan, np.nan
    ratio = numerator.sum() / whole
    return ratio, float(np.linalg.norm(numerator - ratio * denominator) / whole)


def _own_figures(table: Linked, parts: list[Part], comparison: Comparison) -> Iterator[tuple]:
    time, both = comparison.outcome.time, (table.real, table.synthetic)

    def record(
        kind: str, name: str, estimates: list[tuple[float, float]], smallest: float | None = None
    ) -> tuple:
        (real, real_error), (synthetic, error) = estimates
        smallest = SMALLEST_RATE_GAP * real if smallest is None else smallest
        return table.name, kind, name, real, synthetic, real_error, error, smallest

    yield record("count", "rows a patient", [_ratio(r.totals(), np.ones(len(r.patients))) for r in both])
    for part in parts:
        if part.column is None:
            rates = [_ratio(1000 * part.totals(r)[0], r.patients[:, time]) for r in both]
            yield record("rate", f"rate of {part.name}", rates)
            continue
        smallest = SMALLEST_VALUE_GAP * table.real.values[part.chosen(table.real), part.column].std()
        means = [_ratio(*part.totals(rows)[::-1]) for rows in both]
        yield record("value", f"mean {part.name}", means, smallest)
        spreads = [_spread(part, rows, mean) for rows, (mean, _) in zip(both, means, strict=True)]
        yield record("value", f"standard deviation of {part.name}", spreads, smallest)


def _spread(part: Part, rows: Rows, mean: float) -> tuple[float, float]:
    chosen = part.chosen(rows)
    squares = np.where(chosen, (rows.values[:, part.column] - mean) ** 2, 0)
    variance, error = _ratio(rows.totals(squares), rows.totals(chosen))
    return np.sqrt(variance), error / 2 / np.sqrt(variance) if variance > 0 else 0.0


def _correlations(
    tables: list[Linked], parts: list[list[Part]], comparison: Comparison, covariates: list[int]
) -> list[tuple]:
    """Between a table's summaries and the covariates, the outcome and later tables, where one stands out."""
    found = []
    for which in ("real", "synthetic"):
        blocks = [
            summaries(each, getattr(table, which), comparison.outcome.time)
            for table, each in zip(tables, parts, strict=True)
        ]
        others = _patients(
            getattr(tables[0], which).patients, tables[0].real.patients, comparison, covariates
        )
        pairs = {}
        for table, block in zip(tables, blocks, strict=True):
            pairs[table.name] = _rank_correlations(block, others)
            others = pd.concat([others, block.add_suffix(f" in {table.name}")], axis=1)
        found.append(pd.concat(pairs))
    real, synthetic = found
    # Judged at the real study's size, so that more synthetic rows do not bring in ever weaker ones.
    strength = np.fmax(real.r.abs(), synthetic.r.abs()) / real.error
    strongest = strength[strength > norm.isf(STANDS_OUT / 2 / len(real))].nlargest(MOST_CORRELATIONS)
    return [
        (
            key[0],
            "dependence",
            f"correlation of {key[1]} with {key[2]}",
            real.r[key],
            synthetic.r[key],
            real.error[key],
            synthetic.error[key],
            SMALLEST_CORRELATION_GAP,
        )
        for key in strongest.index
    ]


def _patients(
    values: np.ndarray, real: np.ndarray, comparison: Comparison, covariates: list[int]
) -> pd.DataFrame:
    """The outcome is the residual of a model without covariates: events, less those expected."""
    time, event = pd.Series(values[:, comparison.outcome.time]), comparison.outcome.cause_of(values) > 0
    hazards = (event / time.rank(method="max", ascending=False)).groupby(time).sum().cumsum()
    columns = {"the risk of the event": event - time.map(hazards).to_numpy()}
    for j in covariates:
        if comparison.codecs[j].kind != "label":
            columns[comparison.names[j]] = values[:, j]
            continue
        counts = pd.Series(real[:, j]).value_counts()
        common = counts.index[counts >= SMALLEST_COHORT]
        for code in common[1:] if len(counts) == 2 else common:
            columns[f"{comparison.names[j]} being {comparison.label(j, code)!r}"] = values[:, j] == code
    return pd.DataFrame(columns, dtype=float)


def _rank_correlations(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Over the patients who have both. The error allows for ties and rare events, which Fisher's does not."""
    ranks = [((r := block.rank()) - r.mean()).to_numpy() for block in (first, second)]
    (x, y), (has_x, has_y) = map(np.nan_to_num, ranks), (1.0 * ~np.isnan(each) for each in ranks)
    scale = np.sqrt(((x**2).T @ has_y) * (has_x.T @ y**2))
    patients = has_x.T @ has_y
    scale[(scale == 0) | (patients < SMALLEST_COHORT)] = np.nan
    r = x.T @ y / scale
    error = np.sqrt(np.maximum((x**2).T @ y**2 / scale**2 - r**2 / patients.clip(1), 1 / patients.clip(1)))
    pairs = pd.MultiIndex.from_product([first.columns, second.columns])
    return pd.DataFrame({"r": r.ravel(), "error": error.ravel()}, pairs)


def judge_figures(
    figures: pd.DataFrame, size_ratio: float, level: float
) -> tuple[dict[str, Measure], list[Concern]]:
    """`size_ratio` is the synthetic patients over the real ones."""
    # The larger spread of the two, since a rare term's own error shrinks with its count.
    error = np.fmax(figures.real_std_error, figures.synthetic_std_error * np.sqrt(size_ratio))
    chance = np.sqrt(1 + 1 / size_ratio)
    gap = (figures.synthetic - figures.real).abs()
    off = figures[(gap > error * chance * norm.isf(level / 2 / len(figures))) & (gap > figures.smallest_gap)]
    concerns = []
    for name, rows in off.groupby("table", sort=False):
        named = "; ".join(
            f"the {row.figure} ({row.real:.3g} became {row.synthetic:.3g})"
            for row in rows.nlargest(MOST_NAMED, "gap").itertuples()
        )
        sentence = f"in table {name!r}, {len(rows)} of the figures differ beyond chance, such as {named}."
        concerns.append(Concern("utility", sentence))
    return {"linked_error": Measure(figures.gap.mean(), np.sqrt(2 / np.pi) * chance)}, concerns
