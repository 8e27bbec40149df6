"""A figure, and the chance that a fresh sample of patients would reach it."""

from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom, mannwhitneyu

from survdiff.evaluation.measures import Measure


class Evidence(NamedTuple):
    measure: Measure
    p_value: float


def more_often(hits: np.ndarray, baseline: np.ndarray, pairs: int = 1) -> Evidence:
    """Fisher's exact test. With `pairs` = 2 the baseline counts half, since real neighbours come in pairs."""
    found, missed = -(-baseline.sum() // pairs), (~baseline).sum() // pairs
    p_value = hypergeom.sf(hits.sum() - 1, len(hits) + found + missed, hits.sum() + found, len(hits))
    return Evidence(Measure(float(hits.mean()), float(baseline.mean())), float(p_value))


def scores_higher(members: np.ndarray, others: np.ndarray) -> Evidence:
    """The AUC: how often a member outscores another patient, with ties counting half."""
    ranks = mannwhitneyu(members, others, alternative="greater")
    return Evidence(Measure(float(ranks.statistic) / len(members) / len(others), 0.5), float(ranks.pvalue))
