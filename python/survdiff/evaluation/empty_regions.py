"""Kinds of patient that the synthetic table has and the cohort lacks, beyond those that a rule forbids."""

from collections.abc import Iterator

import numpy as np

from survdiff.evaluation.broken_rules import BrokenRule, cut_short
from survdiff.evaluation.comparison import Comparison
from survdiff.limits import SMALLEST_COHORT
from survdiff.rules.derivations import Formula
from survdiff.rules.region_search import RegionSearch
from survdiff.rules.table import Table

MOST_SEARCHED = 20_000  # synthetic rows, as in a fit; what they suggest is counted in all


def filled_regions(comparison: Comparison, known: np.ndarray) -> Iterator[BrokenRule]:
    """The synthetic rows that are `known` to be impossible are not searched, and not counted again."""
    real, synthetic = map(comparison.in_seconds, (comparison.real, comparison.synthetic))
    open_to_search, rules = ~known & ~cut_short(comparison), comparison.rules
    # Shuffled, since the search screens the first rows, and a table may be sorted.
    searched = np.random.default_rng(0).permutation(np.flatnonzero(open_to_search))[:MOST_SEARCHED]
    if len(searched) < SMALLEST_COHORT:
        return
    repeats = [r.target for r in rules.derivations if isinstance(r, Formula) and len(r.sources) == 1]
    table = Table(comparison.codecs, comparison.outcome, real, repeats)
    for found in RegionSearch(table, set(range(real.shape[1])), set()).find(synthetic[searched]):
        region = found.region
        rows = region.broken(synthetic) & open_to_search
        yield BrokenRule(region.sentence(comparison.codecs), int(region.broken(real).sum()), rows)
