"""Which synthetic rows break the rules that the real rows obey."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from survdiff.evaluation.comparison import Comparison
from survdiff.rules.combinations import Combination
from survdiff.rules.cut_off import CutOff
from survdiff.rules.rule import Rule


class BrokenRule(NamedTuple):
    sentence: str
    real_rows: int
    rows: np.ndarray  # a flag for each synthetic row


def cut_short(comparison: Comparison) -> np.ndarray:
    """The synthetic rows that are censored at their table's last time, if the cohort was followed longer."""
    outcome, time = comparison.outcome, comparison.synthetic[:, comparison.outcome.time]
    early = time.max() < comparison.real[:, outcome.time].max()
    return early & (time == time.max()) & (outcome.cause_of(comparison.synthetic) == 0)


def broken_rules(comparison: Comparison) -> Iterator[BrokenRule]:
    """One for each rule, broken or not. To end follow-up early, as `censor_at` does, breaks none."""
    outcome = comparison.outcome
    real, synthetic = map(comparison.in_seconds, (comparison.real, comparison.synthetic))
    ended_early = cut_short(comparison)
    for found in comparison.rules.all:
        rule: Rule = replace(found, censors_alone=False) if isinstance(found, CutOff) else found
        rows = rule.broken(synthetic)
        if isinstance(rule, Combination) and {outcome.time, outcome.event} & set(rule.columns):
            rows &= ~ended_early
        yield BrokenRule(rule.sentence(comparison.codecs), int(rule.broken(real).sum()), rows)
