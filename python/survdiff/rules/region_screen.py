"""A first look, in bulk, for regions that generated rows fill and real rows leave empty.

If both came from one distribution, the c generated rows of a region would have no real row among them with
chance exp(-c * log(1 + real rows / generated rows)). That exponent is the region's `evidence`: about the
number of real patients that the generator expects there.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.regions import Bound, Clause, columns_in

FALSE_ALARM = 0.03  # at most, for one screen. Its regions overlap, so the true chance is several times less
OVERSTATED = 1.25  # a sound generator still fills some corner this much too full
PROMISING = 0.6  # of the evidence needed: few rows are screened, and a cut may yet be moved
MOST_PROMISING = 400  # from one screen, since each is then examined on all rows
HIGHEST_EVIDENCE = 40  # beyond which chance empties no region, however many are tried
# Bounds on the work, which hold each screen to a few hundredths of a second.
MOST_EDGE_VALUES, MOST_PRODUCTS = 12_000_000, 3_000_000_000
MOST_CONDITIONS_OF_THREE = 150  # the work grows with their cube


class Lead(NamedTuple):
    conditions: tuple[Clause, ...]
    evidence: float
    needed: float  # for so many regions as were tried with it


class Screen:
    def __init__(self, real: np.ndarray, drawn: np.ndarray, conditions: Sequence[Clause]) -> None:
        self.rows, self.real = np.asfortranarray(np.r_[real, drawn]), len(real)
        self.per_row = math.log1p(len(real) / len(drawn))
        self.conditions = conditions[: math.isqrt(2 * MOST_PRODUCTS // len(self.rows))]
        self.truth = np.zeros((len(self.conditions), len(self.rows)), bool)
        for row, condition in zip(self.truth, self.conditions, strict=True):
            row[:] = condition.true_in(self.rows)

    def edges(self, quantities: Sequence[Bound], beside: int) -> list[Lead]:
        """Rows beyond a quantity's real range. The first `beside` are also tried under each condition."""
        values = np.empty((len(quantities), len(self.rows)), np.float32)
        for row, quantity in zip(values, quantities, strict=True):
            own = quantity.value_in(self.rows)
            row[:] = (
                own - np.fmax.reduce(own[: self.real], initial=-np.inf) if len(quantity.columns) > 1 else own
            )
        by_row, counts, spent = np.ascontiguousarray(values[:beside].T), [], 0
        counts.append(self._beyond(values.T, self.real))
        for holds in self.truth:
            if (spent := spent + np.count_nonzero(holds) * by_row.shape[1]) > MOST_EDGE_VALUES:
                break
            counts.append(self._beyond(by_row[holds], int(holds[: self.real].sum())))
        needed = math.log(max(sum(each.size for each in counts), 1) / FALSE_ALARM)
        leads = []
        for given, beyond in zip([(), *zip(self.conditions)], counts, strict=False):
            for side, k in np.argwhere(beyond * self.per_row >= PROMISING * needed).tolist():
                quantity = quantities[k]
                edge = Bound(quantity.columns, quantity.weights, "<>"[side], math.nan, quantity.tolerance)
                if not given or not set(edge.columns) <= set(columns_in(given[0])):
                    leads.append(Lead((*given, edge), beyond[side, k] * self.per_row, needed))
        return _best(leads)

    def pairs(self) -> list[Lead]:
        return self._among(len(self.conditions), [None])

    def threes(self) -> list[Lead]:
        size, spent, anchors = min(len(self.conditions), MOST_CONDITIONS_OF_THREE), 0, []
        for k in range(size):
            # Each set of three is met once, under its first condition.
            if (spent := spent + int(self.truth[k].sum()) * (size - k) ** 2) > MOST_PRODUCTS:
                break
            anchors.append(k)
        return self._among(size, anchors)

    @staticmethod
    def _beyond(values: np.ndarray, real: int) -> np.ndarray:
        low, high = (extreme.reduce(values[:real], initial=np.nan) for extreme in (np.fmin, np.fmax))
        return np.array([(values[real:] < low).sum(0), (values[real:] > high).sum(0)])

    def _among(self, size: int, anchors: Sequence[int | None]) -> list[Lead]:
        """Pairs of the first so many conditions, under each anchor."""
        highest = math.ceil(HIGHEST_EVIDENCE / self.per_row)
        regions, empty = np.zeros(highest + 1), []
        for anchor, first, real, drawn in self._counts(size, anchors):
            regions += np.bincount(drawn.clip(max=highest).astype(np.intp).ravel(), minlength=highest + 1)
            # Two conditions may have a few exceptions, as a slip in data entry leaves to a true rule.
            few = (
                real == 0
                if anchor is not None
                else (real < SMALLEST_GROUP) & (real * 10 <= drawn * self.per_row)
            )
            places = np.argwhere(few & (drawn * self.per_row >= PROMISING * math.log(1 / FALSE_ALARM)))
            empty.append((anchor, places + first, drawn[tuple(places.T)] * self.per_row))
        evidence = np.arange(highest + 1) * self.per_row
        by_chance = np.cumsum((regions * np.exp(-evidence / OVERSTATED))[::-1])[::-1]
        needed = float(evidence[min(int(np.count_nonzero(by_chance > FALSE_ALARM)), highest)])
        needed = max(needed, math.log(1 / FALSE_ALARM))
        return _best(
            [
                Lead(
                    tuple(self.conditions[k] for k in dict.fromkeys([anchor, *places[at]]) if k is not None),
                    found[at],
                    needed,
                )
                for anchor, places, found in empty
                for at in np.argsort(-found, kind="stable")[
                    : min(np.count_nonzero(found >= PROMISING * needed), MOST_PROMISING)
                ]
            ]
        )

    def _counts(
        self, size: int, anchors: Sequence[int | None]
    ) -> Iterator[tuple[int | None, int, np.ndarray, np.ndarray]]:
        by_row = self.truth[:size].T.astype(np.float32, order="C")
        for anchor in anchors:
            first, rows = (0, slice(None)) if anchor is None else (anchor + 1, self.truth[anchor])
            real = self.real if anchor is None else np.count_nonzero(self.truth[anchor, : self.real])
            own = by_row[rows, first:]
            yield anchor, first, own[:real].T @ own[:real], np.triu(own[real:].T @ own[real:])


def _best(leads: list[Lead]) -> list[Lead]:
    return sorted(leads, key=lambda lead: -lead.evidence)[:MOST_PROMISING]
