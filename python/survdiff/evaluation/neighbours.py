"""Distances between patients, in memory that grows with the rows and not with their square."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from survdiff.columns.codecs import MOST_CODES
from survdiff.evaluation.comparison import Comparison

MOST_COMPARED_LEVELS = 20  # each takes a column of its own, and rarer ones change few patients
MOST_QUERIES = 3000  # they give a share to within 0.01, and each searches the whole table
FEW_NEIGHBOURS = 5  # steadier than the nearest one alone, and still local
STANDARD_DEVIATIONS = 3.5  # the span of an evenly spread column, so that both scales span about 1


class Coordinates:
    """Each column spans about 1 in city-block distance: a number by its rank, a label by being the same."""

    def __init__(self, comparison: Comparison, by_rank: bool = True) -> None:
        """Ranks magnify noise where values crowd. Without `by_rank`, a number is scaled by its spread."""
        self.by_rank = by_rank
        # The holdout helps to set the scales, which would otherwise favour the training patients.
        everyone = comparison.real_with_holdout
        self.is_label = [codec.kind == "label" for codec in comparison.codecs]
        self.has_gaps = np.isnan(everyone).any(axis=0)
        self.counts = [np.unique(column[~np.isnan(column)], return_counts=True) for column in everyone.T]

    def column(self, column: np.ndarray, j: int) -> np.ndarray:
        """(rows, coordinates) for one column."""
        distinct, counts = self.counts[j]
        parts = [0.5 * np.isnan(column)] if self.has_gaps[j] else []
        if self.is_label[j]:
            common = distinct[np.argsort(-counts, kind="stable")[:MOST_COMPARED_LEVELS]]
            parts += [0.5 * (column == level) for level in common]
        elif len(distinct) > MOST_CODES and not self.by_rank:
            centred = distinct - np.average(distinct, weights=counts)
            spread = STANDARD_DEVIATIONS * np.sqrt(np.average(centred**2, weights=counts))
            parts.append(np.nan_to_num(np.interp(column, distinct, centred / spread)))
        elif len(distinct) > 1:
            ranks = (counts.cumsum() - counts / 2) / counts.sum()
            places = ranks if len(distinct) > MOST_CODES else (distinct - distinct[0]) / np.ptp(distinct)
            parts.append(np.nan_to_num(np.interp(column, distinct, places), nan=0.5))
        return np.array(parts or [np.zeros(len(column))], float).T

    def place(self, values: np.ndarray, without: int | None = None) -> np.ndarray:
        return np.hstack([self.column(values[:, j], j) for j in range(values.shape[1]) if j != without])


def nearest(queries: np.ndarray, references: np.ndarray, count: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Distances and indices, each (queries, count)."""
    return NearestNeighbors(n_neighbors=count, metric="manhattan").fit(references).kneighbors(queries)
