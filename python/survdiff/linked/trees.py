"""A classification tree, for a label or a code given all else that is known of its row."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from survdiff.limits import SMALLEST_GROUP
from survdiff.linked.margins import count_patients
from survdiff.perturbation import perturbed_counts
from survdiff.rules.rule import roundest

BINS = 32  # of a number, between which a split may fall
MOST_NODES = 1000  # room for a leaf for each of some hundred terms
CLEAR = 3.0  # standard deviations by which a split's deviance must exceed chance, beside the search's cost


@dataclass(frozen=True)
class Node:
    """A leaf has `classes`. Otherwise rows go to the node `yes` if they pass, and to the next one if not."""

    feature: int = 0
    value: float | None = None  # None asks whether the feature is missing
    equal: bool = False  # or else at most
    yes: int = 0
    classes: tuple[int, ...] = ()
    shares: tuple[float, ...] = ()

    def passes(self, values: np.ndarray) -> np.ndarray:
        if self.value is None:
            return np.isnan(values)
        return values == self.value if self.equal else ~(values > self.value)


def draw_classes(
    nodes: list[Node], features: list[np.ndarray], count: int, rng: np.random.Generator
) -> np.ndarray:
    drawn, waiting = np.zeros(count, int), {0: np.arange(count)}
    for number, node in enumerate(nodes):
        if (rows := waiting.pop(number, None)) is None or not len(rows):
            continue
        if node.classes:
            drawn[rows] = rng.choice(node.classes, len(rows), p=np.divide(node.shares, sum(node.shares)))
        else:
            passed = node.passes(features[node.feature][rows])
            waiting[node.yes], waiting[node.yes + 1] = rows[passed], rows[~passed]
    return drawn


def grow_tree(
    features: list[np.ndarray],
    unordered: list[bool],
    classes: np.ndarray,
    owner: np.ndarray,
    kind: int | None,
    rng: np.random.Generator,
) -> list[Node]:
    """Every leaf has the rows of at least `SMALLEST_GROUP` patients. Feature `kind` names each row's test."""
    binned = [_binned(*each) for each in zip(features, unordered, strict=True)]
    same = np.flatnonzero(np.diff(owner) == 0)
    of_patient = [bool((bins[same] == bins[same + 1]).all()) for bins, _ in binned]
    numbers = [k for k in range(len(features)) if not (unordered[k] or of_patient[k])]
    graded = [] if kind is None else _graded(features[kind], [features[k] for k in numbers], classes)
    nodes, waiting = list[Node](), [np.arange(len(classes))]
    while len(nodes) < len(waiting):
        rows = waiting[len(nodes)]
        seen, own = np.unique(classes[rows], return_inverse=True)
        splits = []
        if len(seen) > 1 and len(waiting) < MOST_NODES:
            # A patient's rows are alike, so they say less of the patient's own columns than their number.
            repeats = np.sqrt(len(rows) / count_patients(owner[rows]))
            for k, (bins, values) in enumerate(binned):
                gain, place = _best_split(bins[rows], len(values), unordered[k], own, len(seen))
                gain /= repeats if of_patient[k] else 1
                chance = (
                    len(seen) - 1 + CLEAR * np.sqrt(2 * len(seen) - 2) + np.log(len(values) * len(binned))
                )
                value = values[place]
                # A grade or a flag is cut from a value at one exact point, which the bins would miss.
                if k in numbers and (cut := _parting(features[k][rows], own)):
                    gain, value = max(cut, (gain, value), key=lambda each: each[0] + 1e-6 * (each is cut))
                if gain > chance:
                    splits.append((gain - chance, Node(k, value, unordered[k], len(waiting))))
            if kind is not None and np.ptp(kinds := features[kind][rows]):
                splits += [(np.inf, Node(kind, each, True, len(waiting))) for each in graded if each in kinds]
        for _, node in sorted(splits, key=lambda split: -split[0]):
            passed = node.passes(features[node.feature][rows])
            if min(count_patients(owner[rows[side]]) for side in (passed, ~passed)) >= SMALLEST_GROUP:
                nodes.append(node)
                waiting += [rows[passed], rows[~passed]]
                break
        else:
            counts = np.bincount(own)
            # Noise as large as a rare class would inflate it.
            counts = counts + (perturbed_counts(counts, rng) - counts).clip(max=counts / 2)
            nodes.append(Node(classes=tuple(seen.tolist()), shares=tuple((counts / counts.sum()).tolist())))
    return nodes


def _binned(values: np.ndarray, unordered: bool) -> tuple[np.ndarray, list[float | None]]:
    """Each value's bin, and each bin's upper end. Bin 0 holds the missing values."""
    known = ~np.isnan(values)
    ends = np.unique(values[known])
    if not unordered and len(ends) > BINS:
        # Three figures, so that no end is a patient's own value.
        ends = np.quantile(values[known], np.arange(1, BINS) / BINS)
        ends = np.unique([0.0, *(float(f"{end:.3g}") for end in ends)])
    return np.where(known, 1 + np.searchsorted(ends, values), 0), [None, *ends.tolist()]


def _graded(kinds: np.ndarray, numbers: list[np.ndarray], classes: np.ndarray) -> list[float]:
    """The tests in which a number parts the classes. Each has its own cuts, so it is set apart first."""
    found = []
    for kind in np.unique(kinds).tolist():
        seen, own = np.unique(classes[kinds == kind], return_inverse=True)
        if len(seen) > 1 and any(_parting(values[kinds == kind], own) for values in numbers):
            found.append(kind)
    return found


def _parting(values: np.ndarray, classes: np.ndarray) -> tuple[float, float | None] | None:
    """The best cut that leaves every class wholly on one side, with its gain."""
    values, counts = np.nan_to_num(values, nan=-np.inf), np.bincount(classes)
    low, high = np.full(len(counts), np.inf), np.full(len(counts), -np.inf)
    np.minimum.at(low, classes, values)
    np.maximum.at(high, classes, values)
    order = np.argsort(low)
    below, above, sizes = np.maximum.accumulate(high[order])[:-1], low[order][1:], counts[order].cumsum()[:-1]
    sides = np.c_[sizes, len(values) - sizes]
    gains = -2 * _fit(sides) * ((below < above) & np.isfinite(below) & (sides.min(axis=1) >= SMALLEST_GROUP))
    if gains[best := gains.argmax()] <= 0:
        return None
    # Where the round number starts the upper class, the cut lies just under it.
    cut = roundest(below[best], above[best])
    return float(gains[best]), float(cut - 1e-9 * max(abs(cut), 1e-3) * (cut == above[best]))


def _best_split(
    bins: np.ndarray, count: int, unordered: bool, classes: np.ndarray, width: int
) -> tuple[float, int]:
    table = np.bincount(bins * width + classes, minlength=(count + 1) * width).reshape(-1, width)
    total, passed = table.sum(axis=0), (table if unordered else table.cumsum(axis=0))[:count]
    gains = 2 * (_fit(passed) + _fit(total - passed) - _fit(total))
    sizes = passed.sum(axis=1)
    gains[np.minimum(sizes, len(bins) - sizes) < SMALLEST_GROUP] = 0
    return float(gains.max()), int(gains.argmax())


def _fit(counts: np.ndarray) -> np.ndarray:
    total = counts.sum(axis=-1)
    return xlogy(counts, counts).sum(axis=-1) - xlogy(total, total)
