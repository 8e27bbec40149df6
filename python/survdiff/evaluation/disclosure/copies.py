"""Exact copies of real patients, set against how often two patients are equal by chance."""

import numpy as np
import pandas as pd
from scipy.stats import poisson

from survdiff.cohort.disclosure_risk import row_hashes
from survdiff.evaluation.disclosure.evidence import Evidence, more_often
from survdiff.evaluation.fidelity import subsample
from survdiff.evaluation.measures import Measure

MOST_PAIRED_ROWS = 1000  # the work grows with their square
MOST_PAIRED_COLUMNS = 40  # leaving columns out can only overstate the chance
ALIKE_PAIRS = 100  # the fewest that give a usable rate of agreement
MARGIN = 3  # on the estimated chance, for dependence that the most alike pairs do not show
UNLIKELY = 0.05  # equal pairs expected in the whole table: the usual level for calling one no coincidence


def chance_of_equality(real: np.ndarray, rng: np.random.Generator) -> float:
    """The chance that two patients are equal in every column, which is mostly too small to count.

    By the chain rule it is the product over columns of P(equal here | equal in all earlier columns). Too few
    pairs are equal in all earlier columns, so those that come closest stand in, as do those equal in any one,
    and the highest rate counts. A column that follows from others then adds little or nothing. Wholly equal
    pairs are left out, since they may be one patient entered twice.
    """
    rows = subsample(real, MOST_PAIRED_ROWS, rng)
    codes = [pd.factorize(column, use_na_sentinel=False)[0].astype(np.int16) for column in rows.T]
    codes = sorted(codes, key=lambda column: -np.square(np.bincount(column)).sum())[-MOST_PAIRED_COLUMNS:]
    whole = row_hashes(rows).to_numpy()
    first, second = np.nonzero(np.triu(whole[:, None] != whole))
    chance, likeness = 1.0, np.zeros(len(first), np.float32)
    totals: list[int] = []
    for column in codes if len(first) > ALIKE_PAIRS else ():
        equal = np.flatnonzero(column[first] == column[second])
        overall = (len(equal) + 1) / (len(first) + 1)
        alike = likeness >= np.partition(likeness, -ALIKE_PAIRS)[-ALIKE_PAIRS]
        ours, theirs = first[equal], second[equal]
        rates = [
            _rate(np.count_nonzero(c[ours] == c[theirs]), total)
            for c, total in zip(codes, totals, strict=False)
        ]
        chance *= max(overall, _rate(alike[equal].sum(), alike.sum()), *rates)
        likeness[equal] -= np.log(overall)
        totals.append(len(equal))
    return chance


def _rate(equal: int | np.integer, pairs: int) -> float:
    """One equal pair among few says little, and would swamp the rate of a fine column."""
    return float(equal - 1) / max(pairs - 1, 1)


def repeats_are_errors(real: np.ndarray, chance: float) -> bool:
    """Whether rows are so detailed that two equal ones are the same patient."""
    return MARGIN * chance * len(real) ** 2 / 2 < UNLIKELY


def distinct(values: np.ndarray) -> np.ndarray:
    return values[~row_hashes(values).duplicated().to_numpy()]


def copied_patients(real: np.ndarray, synthetic: np.ndarray, chance: float) -> Evidence:
    """How many different real rows are in the synthetic table. One is enough, if chance would give none."""
    known = row_hashes(real)
    counts = known.value_counts().to_numpy()
    chance = max(chance, (counts * (counts - 1)).sum() / max(len(real) * (len(real) - 1), 1))
    copied = known[known.isin(row_hashes(synthetic))].nunique()
    pairs = chance * len(real) * len(synthetic)
    expected = -len(counts) * np.expm1(-pairs / len(counts))
    return Evidence(Measure(float(copied), float(expected)), float(poisson.sf(copied - 1, MARGIN * pairs)))


def found_among(rows: np.ndarray, among: np.ndarray) -> Evidence:
    """By chance, a row is found in a table as often as that table's own rows repeat."""
    known = row_hashes(among)
    return more_often(row_hashes(rows).isin(known).to_numpy(), known.duplicated(keep=False).to_numpy(), 2)
