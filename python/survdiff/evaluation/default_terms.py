"""The columns that a Cox model of "all the others" leaves out, as no analyst would adjust for them."""

import numpy as np

from survdiff.cohort.endpoints import apparent_endpoints, endpoint_columns
from survdiff.evaluation.comparison import Comparison
from survdiff.survival.terms import Term


def without_followers(terms: list[Term], comparison: Comparison) -> tuple[list[Term], dict[str, str]]:
    """The terms that stay, and the reason for each of the others."""
    reasons = followers(comparison)
    left_out = {term.label: reasons[f.column] for term in terms for f in term.factors if f.column in reasons}
    return [term for term in terms if term.label not in left_out], left_out


def followers(comparison: Comparison) -> dict[int, str]:
    """By column, why it is no covariate."""
    # A transplant follows from its interval's start, and is a covariate all the same.
    clock = {comparison.outcome.entry} if comparison.from_histories else set()
    derived = [rule.target for rule in comparison.rules.derivations if not set(rule.columns[:-1]) <= clock]
    reasons = dict.fromkeys(derived, "it follows from other columns")
    return reasons | dict.fromkeys(_telling_of_outcome(comparison), "it tells of the outcome")


def _telling_of_outcome(comparison: Comparison) -> set[int]:
    outcome, rules = comparison.outcome, comparison.rules
    later = {outcome.time, outcome.event, *endpoint_columns(outcome)}
    later |= {j for pair in apparent_endpoints(comparison.codecs, outcome, comparison.real) for j in pair}
    later |= {j for order in rules.orders if outcome.time in order.columns for j in order.columns}
    later |= {rule.date for rule in rules.deadlines if rule.time is not None}
    is_event = outcome.cause_of(comparison.real) > 0
    beside_status = {j for rule in rules.combinations if outcome.event in rule.columns for j in rule.columns}
    later |= {j for j in beside_status if _tells_the_status(comparison.real[:, j], is_event)}
    later -= {outcome.entry}
    return later | rules.following_from(sorted(later))


def _tells_the_status(column: np.ndarray, is_event: np.ndarray) -> bool:
    """All the censored have one value, or none has a value that a patient with an event has."""
    filled = np.nan_to_num(column, nan=np.inf)
    return len(np.unique(filled[~is_event])) == 1 or not np.isin(filled[~is_event], filled[is_event]).any()
