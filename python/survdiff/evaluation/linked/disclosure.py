"""Whole patients: are their rows copied, and does nearness tell who was in the study?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from survdiff.cohort.disclosure_risk import row_hashes
from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.disclosure import copies, near_copies
from survdiff.evaluation.disclosure.evidence import Evidence, scores_higher
from survdiff.evaluation.disclosure.judgement import THRESHOLDS, surely_exceeds
from survdiff.evaluation.fidelity import subsample
from survdiff.evaluation.linked.figures import parts_of, summaries
from survdiff.evaluation.linked.reading import Linked, Rows
from survdiff.evaluation.measures import Concern, Measure
from survdiff.evaluation.neighbours import MOST_QUERIES, Coordinates, nearest
from survdiff.limits import SMALLEST_GROUP

LENGTHS = (3, 8)  # in rows: a short run shows a copy with another ending, and a long one is no chance match
TESTS = 3  # copies, twins and membership share the level


def judge_disclosure(
    tables: list[Linked], comparison: Comparison, level: float, rng: np.random.Generator
) -> tuple[dict[str, Measure], list[Concern]]:
    level, measures, concerns = level / TESTS, {}, []
    if found := dict(_copies(tables, rng)):
        what = min(found, key=lambda what: found[what].p_value)
        measure, p_value = found[what]
        measures["copied_in_study"] = measure
        if p_value < level / len(found):
            sentence = (
                f"the synthetic study holds an exact copy of {what}, for {measure.value:,.0f} of the real "
                f"patients. Chance would give {measure.fresh_sample:,.0f}."
            )
            concerns.append(Concern("disclosure", sentence, is_copy=True))

    real, synthetic, *holdout = _places(tables, comparison)
    tests = {"twin_share": near_copies.twins([(real, synthetic)], rng)}
    if holdout:
        members, others = (
            -nearest(subsample(each, MOST_QUERIES, rng), synthetic)[0][:, 0] for each in (real, *holdout)
        )
        tests["member_auc"] = scores_higher(members, others)
    for name, (measure, p_value) in tests.items():
        threshold, sentence = THRESHOLDS[name]
        measures[f"study_{name}"] = measure
        is_sure = name == "twin_share" or surely_exceeds(measure, p_value) >= threshold / 2
        if p_value < level and measure.value - measure.fresh_sample > threshold and is_sure:
            sentence = f"over all tables, {sentence.format(*measure)}"
            concerns.append(Concern("disclosure", sentence, is_copy=name == "twin_share"))
    return measures, concerns


def remarks_on_labels(tables: list[Linked]) -> list[str]:
    return [
        f"In table {table.name!r}, {codec.name!r} shows {count:,} of the labels that fewer than "
        f"{SMALLEST_GROUP} real patients have. Each tells that such a patient was in the study, so consider "
        "merging them."
        for table in tables
        for j, codec in enumerate(table.codecs)
        if codec.kind == "label" and (count := table.reappearing_labels(j))
    ]


def _copies(tables: list[Linked], rng: np.random.Generator) -> Iterator[tuple[str, Evidence]]:
    views = {"all rows of every table": _whole_patients(tables)} | {
        f"the first {length} rows in table {table.name!r}": [
            _beginnings(rows, length) for rows in (table.real, table.synthetic)
        ]
        for table in tables
        for length in LENGTHS
    }
    for what, (real, synthetic) in views.items():
        if len(real) >= SMALLEST_GROUP and len(synthetic):
            chance = copies.chance_of_equality(real, rng)
            real = copies.distinct(real) if copies.repeats_are_errors(real, chance) else real
            yield what, copies.copied_patients(real, synthetic, chance)


def _whole_patients(tables: list[Linked]) -> list[np.ndarray]:
    """Of each patient who has linked rows: their own row, and a code for their rows in each table."""
    first = tables[0]
    columns, sizes = [np.vstack([first.real.patients, first.synthetic.patients])], np.zeros(1)
    for table in tables:
        hashes = []
        for rows in (table.real, table.synthetic):
            hashes.append(np.zeros(len(rows.patients), np.uint64))
            np.add.at(hashes[-1], rows.owner, row_hashes(rows.values).to_numpy())
        columns.append(pd.factorize(np.concatenate(hashes))[0][:, None])
        sizes = sizes + np.concatenate([table.real.totals(), table.synthetic.totals()])
    values, is_real = np.hstack(columns), np.arange(len(sizes)) < len(first.real.patients)
    return [values[(sizes > 0) & part] for part in (is_real, ~is_real)]


def _beginnings(rows: Rows, length: int) -> np.ndarray:
    sizes = rows.totals().astype(int)
    first = (sizes.cumsum() - sizes)[sizes >= length]
    return np.hstack([rows.values[first + k] for k in range(length)])


def _places(tables: list[Linked], comparison: Comparison) -> list[np.ndarray]:
    """The real, synthetic and held-out patients, by their own columns and the ranks of their summaries."""
    studies = ["real", "synthetic"] + ["holdout"] * (tables[0].holdout is not None)
    patients = [getattr(tables[0], which).patients for which in studies]
    blocks = [Coordinates(comparison).place(np.vstack(patients))]
    for table in tables:
        parts = parts_of(table)
        values = pd.concat(
            [summaries(parts, getattr(table, which), comparison.outcome.time) for which in studies]
        )
        blocks.append(values.rank(pct=True).fillna(0.5).to_numpy())
    return np.split(np.hstack(blocks), np.cumsum([len(each) for each in patients])[:-1])
