"""Find labels that follow from another label or from a number."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from survdiff.columns.codecs import MOST_CODES, Codec
from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.derivations import Bands, Lookup
from survdiff.rules.rule import is_clear, roundest, unit_of, violation_rate_of
from survdiff.rules.table import Table

FEW_CHANGES = 0.4  # of those that chance gives between neighbouring rows; lenient, since it only screens
MOST_SOURCES_EACH = 5  # each is checked on all rows, and a true source ranks near the top
MOST_BANDS = 100  # room for single years of age


def find_labels(table: Table) -> list[Lookup | Bands]:
    """The most exact first, and of two that follow from each other, the later column."""
    found = []
    for source, target in _candidates(table):
        x, y = table.pair(source, target)
        codec = table.codecs[source]
        if codec.kind == "label" or table.distinct[source] <= MOST_CODES:
            rule: Lookup | Bands | None = _lookup(target, source, x, y)
        else:
            rule = _bands(target, source, x, y, codec)
        if rule is None:
            continue
        judged = ~np.isnan(rule.derive(table.values) + table.values[:, target])
        broken = int(rule.broken(table.values).sum())
        # Without the source, the best guess is the commonest value. Each step of the rule was fitted.
        counts = np.unique(table.values[judged, target], return_counts=True)[1]
        wrong = counts.sum() - counts.max(initial=0) - len(rule.results) / SMALLEST_GROUP
        if is_clear(broken, int(judged.sum()), wrong, len(table.varying) ** 2):
            found.append(replace(rule, violation_rate=violation_rate_of(broken, table.patients)))
    return sorted(found, key=lambda rule: (rule.violation_rate, -table.distinct[rule.source], -rule.target))


def _candidates(table: Table) -> Iterator[tuple[int, int]]:
    """Pairs in which rows that are neighbours by the source seldom differ in the target."""
    targets = [
        j
        for j in table.varying
        if j not in table.outcome.columns
        and table.distinct[j] * SMALLEST_GROUP <= table.patients
        and (table.codecs[j].kind == "label" or table.distinct[j] <= MOST_BANDS)
    ]
    if not targets:
        return
    some = table.screened(len(targets) * len(table.varying))
    y = np.ascontiguousarray(some[:, targets], np.float32)
    chance, changes = _changing(y[:-1], y[1:]), np.ones((len(table.varying), len(targets)))
    for k, source in enumerate(table.varying):
        x = some[:, source]
        order = np.argsort(x)[: np.count_nonzero(~np.isnan(x))]
        near = np.diff(x[order]) <= (0 if table.codecs[source].kind == "label" else np.inf)
        changes[k] = _changing(y[order[:-1][near]], y[order[1:][near]]) / chance
    for k, target in enumerate(targets):
        for position in np.argsort(changes[:, k])[: MOST_SOURCES_EACH + 1]:
            if changes[position, k] < FEW_CHANGES and table.varying[position] != target:
                yield table.varying[position], target


def _changing(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """By column, the share of known pairs that differ."""
    gaps = np.abs(first - second)
    return ((gaps > 0).sum(0) + 0.1) / ((gaps >= 0).sum(0) + 0.1)


def _commonest(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each value of x, the commonest y beside it, and the patients who have both."""
    (keys, key), (results, result) = (np.unique(each, return_inverse=True) for each in (x, y))
    cells, counts = np.unique(key * len(results) + result, return_counts=True)
    order = np.lexsort((counts, cells // len(results)))
    last = order[np.r_[np.diff(cells[order] // len(results)) > 0, True]]
    return keys, results[cells[last] % len(results)], counts[last]


def _lookup(target: int, source: int, x: np.ndarray, y: np.ndarray) -> Lookup | None:
    keys, results, counts = _commonest(x, y)
    common = counts >= SMALLEST_GROUP
    # A key that is left out for disagreeing would hide its exceptions.
    if np.isin(x, keys[common]).mean() < 0.8 or (np.unique(x, return_counts=True)[1][~common] >= 8).any():
        return None
    return Lookup(target, source, keys[common].tolist(), results[common].tolist())


def _bands(target: int, source: int, x: np.ndarray, y: np.ndarray, codec: Codec) -> Bands | None:
    keys, results, counts = _commonest(x, y)
    starts = np.flatnonzero(np.r_[True, np.diff(results) != 0])
    long = np.add.reduceat(counts, starts) >= SMALLEST_GROUP
    starts, stops = starts[long], np.r_[starts[1:], len(keys)][long]
    steps = np.flatnonzero(np.diff(results[starts]))
    if not 0 < len(steps) < min(MOST_BANDS, 2 * len(np.unique(y))):
        return None
    cuts = []
    for first, last in zip(stops[steps] - 1, starts[steps + 1], strict=True):
        # Between two runs lie a few mixed values, and the cut goes where it is right most often.
        between = results[first:last]
        right = np.cumsum(counts[first:last] * ((between == results[first]) * 1 - (between == results[last])))
        below = first + int(right.argmax())
        cuts.append(_round_cut(keys[below], keys[below + 1], codec))
    return Bands(target, source, cuts, results[starts[np.r_[0, steps + 1]]].tolist())


def _round_cut(below: float, above: float, codec: Codec) -> float:
    """A value after `below` and up to `above`, such as people choose."""
    for period in ("Y", "M") if codec.kind == "date" else ():
        start = np.datetime64(int(above), "s").astype(f"datetime64[{period}]").astype("datetime64[s]")
        if start.astype(float) > below:
            return float(start.astype(float))
    unit = unit_of(codec)
    return min(roundest((below + (above - below) / 100) / unit, above / unit) * unit, float(above))
