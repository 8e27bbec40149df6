"""The conditions from which regions are built. Cuts are quantiles of generated rows."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.combinations import Condition
from survdiff.rules.regions import Bound, Clause
from survdiff.rules.rule import SMALLEST_HEAP, unit_of
from survdiff.rules.table import Table

ROWS = 2000  # enough to place a quantile, and to see a heap
MOST_LEVELS = 12  # up to which each value of a number is a condition, as each label is
CUTS = ((0.5,), (0.25, 0.75), (0.05, 0.95), (0.1, 0.9))  # in the order in which a wide table can afford them
MOST_HEAPED_SUMS = 100  # that are looked at for a heap; an exact relation puts a sum among the likeliest
MOST_COMPARED = 40  # columns whose every pair is compared, whether or not they move together
RAREST_ORDER = 0.003  # of rows: a comparison that seldom goes the other way divides nobody


def conditions_by_priority(table: Table, drawn: np.ndarray, sums: list[Bound]) -> list[list[Clause]]:
    """States come first, since most rules are about them."""
    real, drawn = table.some(ROWS), drawn[:ROWS]
    graded = [
        j
        for j in table.varying
        if table.distinct[j] > 2
        and (j in table.numbers or table.codecs[j].ordered)
        and np.isfinite(drawn[:, j]).any()
    ]
    ordered = np.sort(drawn[:, graded], 0)
    filled, cuts, seen = np.isfinite(ordered).sum(0), [], set[tuple[int, float]]()
    for shares in CUTS:
        new = {
            (j, float(ordered[int(share * filled[k]), k])) for share in shares for k, j in enumerate(graded)
        } - seen
        seen |= new
        cuts.append(
            [Bound((j,), (1.0,), relation, cut) for j, cut in sorted(new) for relation in ("<=", ">")]
        )
    tied, untied = _comparisons(table, real, drawn, sums)
    return [[*_states(table, real), *tied], [*cuts[0]], [*cuts[1]], [*cuts[2]], [*untied], [*cuts[3]]]


def _states(table: Table, real: np.ndarray) -> list[Condition]:
    counted, patterns = [], set()
    for j, column in enumerate(real.T):
        missing = np.isnan(column)
        # Columns that are missing together are kept so by the encoding, and one speaks for them all.
        if missing.any() and (pattern := missing.tobytes()) not in patterns:
            patterns.add(pattern)
            counted += [(missing.mean(), Condition(j, kind)) for kind in ("missing", "recorded")]
        levels, counts = np.unique(column[~missing], return_counts=True)
        is_label = table.codecs[j].kind == "label"
        fewest = 0 if is_label or len(levels) <= MOST_LEVELS else SMALLEST_HEAP * counts.sum()
        if j not in table.varying:
            continue
        shown = (counts >= max(fewest, SMALLEST_GROUP)) & ((levels >= 0) | (not is_label)) & (len(levels) > 1)
        kinds = ("among", "other") if len(levels) > 2 else ("among",)
        counted += [
            (count / len(real), Condition(j, kind, (level,)))
            for level, count in zip(levels[shown].tolist(), counts[shown], strict=True)
            for kind in kinds
        ]
    return [each for _, each in sorted(counted, key=lambda pair: -min(pair[0], 1 - pair[0]))]


def _comparisons(
    table: Table, real: np.ndarray, drawn: np.ndarray, sums: list[Bound]
) -> tuple[list[Bound], list[Bound]]:
    """With the value at which a sum is heaped, and of two columns with each other."""
    tied: list[Bound] = []
    for bound in [each for each in sums if each.weights][:MOST_HEAPED_SUMS]:
        values = bound.value_in(real)
        levels, counts = np.unique(values[np.isfinite(values)].round(6), return_counts=True)
        # Small whole numbers often coincide, so a heap must stand out from the other values.
        if len(levels) > 1 and counts.max() >= max(
            SMALLEST_GROUP, SMALLEST_HEAP * counts.sum(), 3 * np.sort(counts)[-2]
        ):
            heap = float(levels[counts.argmax()])
            tied += [replace(bound, relation=relation, cut=heap) for relation in ("==", "!=", "<", ">")]
    numbers, codecs = [j for j in table.numbers if table.distinct[j] > 2], table.codecs
    pairs = [tuple(sorted(each.columns)) for each in sums if each.weights == (1, -1)]
    untied: list[Bound] = []
    for a, b in dict.fromkeys([*pairs, *combinations(numbers[:MOST_COMPARED], 2)]):
        below, above = drawn[:, a] < drawn[:, b], drawn[:, a] > drawn[:, b]
        alike = codecs[a].kind == codecs[b].kind and unit_of(codecs[a]) == unit_of(codecs[b])
        if alike and min(np.count_nonzero(below), np.count_nonzero(above)) > RAREST_ORDER * len(drawn):
            untied += [Bound((a, b), (1.0, -1.0), relation) for relation in ("<", ">")]
    return tied, [each for each in untied if each not in tied]
