"""What happens to a candidate, in order. Each step returns new candidates and leaves its input alone."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from survdiff.rules.exclusions import excluded
from survdiff.sampling.candidates import Candidates, Step
from survdiff.sampling.censoring import Horizon, censored
from survdiff.sampling.given import Given
from survdiff.sampling.keeping import (
    binding,
    breaks_any,
    carry_changes,
    leaves_its_range,
    with_lapses,
    work_backwards,
)
from survdiff.sampling.plan import SamplingPlan

Acceptance = Callable[[np.ndarray], np.ndarray]  # each row's chance of being kept


def steps_for(
    given: Given,
    plan: SamplingPlan,
    stream: np.random.Generator,
    acceptance: Acceptance | None = None,
    horizon: Horizon | None = None,
) -> list[Step]:
    """Censoring comes last, so that calibration judges the follow-up on which it was solved."""
    steps = [match_given(given, plan), obey_rules(given, plan), let_rules_lapse(given, stream)]
    if acceptance is not None:
        steps.append(accept_by_chance(acceptance, stream))
    if horizon is not None:
        steps.append(censor_at(given, horizon))
    return steps


def match_given(given: Given, plan: SamplingPlan) -> Step:
    def step(candidates: Candidates) -> Candidates:
        tolerance = plan.rank_tolerance * 2.0 ** (candidates.attempts // plan.attempts_per_widening)
        values, close = given.match(candidates.values, candidates.rows, tolerance)
        if given.schema.rules.all:
            values = values.copy("F")
            close &= work_backwards(given.schema, values, given.columns)
            close &= carry_changes(given.schema, candidates.values, values, given.columns)
        return replace(candidates, values=values).keeping(close)

    return step


def obey_rules(given: Given, plan: SamplingPlan) -> Step:
    schema, exclusions, rules = given.schema, given.exclusions(), binding(given.schema, given.columns)
    # What is given may break a rule through a third column, and is then not refused.
    forced = [rule for rule in rules if given.columns & set(rule.columns)]
    rules = [rule for rule in rules if rule not in forced]

    def step(candidates: Candidates) -> Candidates:
        values, attempts = candidates.values, candidates.attempts
        unseen = excluded(candidates.states, exclusions) | leaves_its_range(schema, values, given.columns)
        allowed = ~unseen | (attempts >= plan.exclusion_attempts)
        allowed &= ~breaks_any(forced, values) | (attempts >= plan.most_attempts // 2)
        return candidates.keeping(
            allowed & ~breaks_any(rules, values) & schema.ordering.holds(values, given.columns)
        )

    return step


def let_rules_lapse(given: Given, stream: np.random.Generator) -> Step:
    def step(candidates: Candidates) -> Candidates:
        return replace(candidates, values=with_lapses(given.schema, candidates.values, given.columns, stream))

    return step


def accept_by_chance(acceptance: Acceptance, stream: np.random.Generator) -> Step:
    def step(candidates: Candidates) -> Candidates:
        return candidates.keeping(stream.random(len(candidates.rows)) < acceptance(candidates.values))

    return step


def censor_at(given: Given, horizon: Horizon) -> Step:
    def step(candidates: Candidates) -> Candidates:
        own = np.broadcast_to(horizon, given.rows)[candidates.rows]
        values, possible = censored(given.schema, candidates.values, own, given.columns)
        return replace(candidates, values=values).keeping(possible & given.is_kept(values, candidates.rows))

    return step
