"""How alike the columns and their correlations are."""

import math

import numpy as np
import torch
from geomloss import SamplesLoss
from scipy.special import rel_entr
from scipy.stats import rankdata

from survdiff.evaluation.comparison import Comparison

BINS = 10  # as in the paper's appendix B.1
MOST_SINKHORN_ROWS = 3000  # time and memory grow with their square


class ColumnMetrics:
    """Bins, fills and scales, all taken once from the real table and applied to any rows."""

    def __init__(self, comparison: Comparison) -> None:
        real = comparison.real
        self.is_label = [codec.kind == "label" for codec in comparison.codecs]
        everyone = comparison.real_with_holdout
        self.codes = {
            j: _alphabetical(codec.labels, everyone[:, j])
            for j, codec in enumerate(comparison.codecs)
            if self.is_label[j]
        }
        present = [column[~np.isnan(column)] for column in real.T]
        self.fill = np.array([np.median(column) if len(column) else 0 for column in present])
        self.few_valued = [len(np.unique(column)) <= BINS for column in present]
        numbers = self.as_numbers(real)
        self.low, self.span = numbers.min(0), np.where(np.ptp(numbers, 0) > 0, np.ptp(numbers, 0), 1)
        self.cuts = [np.linspace(c.min(), c.max(), min(BINS, len(np.unique(c))) + 1)[1:-1] for c in numbers.T]

    def as_numbers(self, values: np.ndarray) -> np.ndarray:
        """The paper's figures know no categories and no gaps: labels are numbered, gaps get the median."""
        numbers = np.where(np.isnan(values), self.fill, values)
        for j, codes in self.codes.items():
            numbers[:, j] = codes[np.nan_to_num(values[:, j], nan=-1).astype(int)]
        return numbers

    def js_paper(self, real: np.ndarray, synthetic: np.ndarray, columns: list[int]) -> float:
        """Appendix B.1, which adds one to each bin's proportion."""
        tables = [self.as_numbers(table) for table in (real, synthetic)]
        return float(np.mean([_js(*(self._histogram(t[:, j], j) + 1 for t in tables)) for j in columns]))

    def js(self, real: np.ndarray, synthetic: np.ndarray) -> float:
        """Unsmoothed, with a bin for each level and one for missing values."""
        distances = []
        for j, cuts in enumerate(self.cuts):
            pair = [real[:, j], synthetic[:, j]]
            if not (self.is_label[j] or self.few_valued[j]):
                pair = [np.where(np.isnan(x), np.nan, np.searchsorted(cuts, x, "right")) for x in pair]
            distances.append(_js(*shares(*pair)[1:]))
        return float(np.mean(distances))

    def shape_by_column(self, real: np.ndarray, synthetic: np.ndarray) -> np.ndarray:
        """Total variation for categories, and the Kolmogorov-Smirnov distance for numbers."""
        distances = []
        for j, pair in enumerate(zip(real.T, synthetic.T, strict=True)):
            gaps = np.subtract(*shares(*pair)[1:])
            categorical = self.is_label[j] or self.few_valued[j]
            distances.append(np.abs(gaps).sum() / 2 if categorical else np.abs(gaps.cumsum()).max())
        return np.array(distances)

    def correlations(self, values: np.ndarray) -> np.ndarray:
        """Spearman's matrix, with NaN for a column that does not vary."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.corrcoef(rankdata(self.as_numbers(values), axis=0).T)

    def wasserstein(self, real: np.ndarray, synthetic: np.ndarray) -> float:
        """The paper's form: GeomLoss's default Sinkhorn divergence on min-max scaled columns."""
        scaled = [(self.as_numbers(table) - self.low) / self.span for table in (real, synthetic)]
        if not np.ptp(np.vstack(scaled), 0).any():
            return 0.0
        clouds = [torch.from_numpy(np.ascontiguousarray(table, np.float32)) for table in scaled]
        return float(SamplesLoss("sinkhorn", backend="tensorized")(*clouds))

    def _histogram(self, numbers: np.ndarray, j: int) -> np.ndarray:
        return np.bincount(
            np.searchsorted(self.cuts[j], numbers, "right"), minlength=len(self.cuts[j]) + 1
        ) / len(numbers)


def shares(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct values, with NaN last, and each one's share of the two columns."""
    values, index = np.unique(np.r_[first, second], return_inverse=True)
    counts = [np.bincount(part, minlength=len(values)) for part in np.split(index, [len(first)])]
    return values, counts[0] / len(first), counts[1] / len(second)


def subsample(values: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    return values if len(values) <= most else values[rng.choice(len(values), most, replace=False)]


def _js(first: np.ndarray, second: np.ndarray) -> float:
    """SciPy's `jensenshannon` without its checks, which cost more than the sum in thousands of resamples."""
    first, second = first / first.sum(), second / second.sum()
    middle = (first + second) / 2
    # Rounding can put equal histograms a hair below zero, under the square root.
    return math.sqrt(max((rel_entr(first, middle) + rel_entr(second, middle)).sum() / 2, 0))


def _alphabetical(labels: list[object], column: np.ndarray) -> np.ndarray:
    """Each label's rank among the labels in use, and last that of a missing one. Others get -1."""
    spelled = [*map(str, labels), "nan"]
    used = sorted({spelled[code] for code in np.unique(np.nan_to_num(column, nan=-1)).astype(int)})
    rank = {label: position for position, label in enumerate(used)}
    return np.array([rank.get(label, -1) for label in spelled])
