"""What happens to a candidate, in order. Each step returns new candidates and leaves its input alone."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from survdiff.rules.exclusions import excluded
from survdiff.sampling.candidates import Candidates, Step
from survdiff.sampling.censoring import censored
from survdiff.sampling.given import Given
from survdiff.sampling.plan import SamplingPlan

Acceptance = Callable[[np.ndarray], np.ndarray]  # each row's chance of being kept


def steps_for(
    given: Given,
    plan: SamplingPlan,
    stream: np.random.Generator,
    acceptance: Acceptance | None = None,
    horizon: float | None = None,
) -> list[Step]:
    """Censoring comes last, so that calibration judges the follow-up on which it was solved."""
    steps = [match_given(given, plan), obey_rules(given, plan)]
    if acceptance is not None:
        steps.append(accept_by_chance(acceptance, stream))
    if horizon is not None:
        steps.append(censor_at(given, horizon))
    return steps


def match_given(given: Given, plan: SamplingPlan) -> Step:
    def step(candidates: Candidates) -> Candidates:
        tolerance = plan.rank_tolerance * 2.0 ** (candidates.attempts // plan.attempts_per_widening)
        values, close = given.match(candidates.values, candidates.rows, tolerance)
        return replace(candidates, values=values).keeping(close)

    return step


def obey_rules(given: Given, plan: SamplingPlan) -> Step:
    exclusions = given.exclusions()

    def step(candidates: Candidates) -> Candidates:
        allowed = ~excluded(candidates.states, exclusions) | (candidates.attempts >= plan.exclusion_attempts)
        return candidates.keeping(allowed & given.schema.ordering.holds(candidates.values))

    return step


def accept_by_chance(acceptance: Acceptance, stream: np.random.Generator) -> Step:
    def step(candidates: Candidates) -> Candidates:
        return candidates.keeping(stream.random(len(candidates.rows)) < acceptance(candidates.values))

    return step


def censor_at(given: Given, horizon: float) -> Step:
    def step(candidates: Candidates) -> Candidates:
        values = censored(given.schema, candidates.values, horizon)
        entered = given.schema.ordering.holds(values)
        return replace(candidates, values=values).keeping(entered & given.is_kept(values, candidates.rows))

    return step
