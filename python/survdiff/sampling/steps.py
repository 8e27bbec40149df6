"""What happens to a patient's own row, in order. Each step leaves its input alone."""

from dataclasses import replace

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.rules.exclusions import excluded
from survdiff.runtime.tensors import on_host, tensor
from survdiff.sampling.candidates import Candidates, Step
from survdiff.sampling.given import Given
from survdiff.sampling.keeping import (
    after_entry,
    binding,
    breaks_any,
    carry_changes,
    leaves_its_range,
    mend,
    with_violations,
    work_backwards,
)
from survdiff.sampling.plan import SamplingPlan


def steps_for(given: Given, plan: SamplingPlan, stream: np.random.Generator) -> list[Step]:
    return [match_given(given, plan), obey_rules(given, plan), add_violations(given, stream)]


def match_given(given: Given, plan: SamplingPlan) -> Step:
    def step(candidates: Candidates) -> Candidates:
        values = drawn = candidates.cohort.patients
        if given.matched:
            tolerance = plan.rank_tolerance * 2.0 ** (candidates.attempts // plan.attempts_per_widening)
            values, close = (
                tensor(part, drawn.device)
                for part in given.match(on_host(drawn), candidates.slots, tolerance, plan.far_tolerance)
            )
            candidates = candidates.keeping(close)
        if given.schema.rules.all or given.schema.outcome.entry is not None:
            values = values.clone()
            candidates = candidates.keeping(after_entry(given.schema, values, given.columns))
            candidates = candidates.keeping(work_backwards(given.schema, values, given.columns))
            candidates = candidates.keeping(carry_changes(given.schema, drawn, values, given.columns))
            candidates = candidates.keeping(
                mend(given.schema, given.schema.rules.regions, values, given.columns)
            )
        return replace(candidates, cohort=Cohort.flat(values))

    return step


def obey_rules(given: Given, plan: SamplingPlan) -> Step:
    schema, exclusions, rules = given.schema, given.exclusions(), binding(given.schema, given.columns)
    # What is given may break a rule through a third column, and is then reported and not refused.
    forced = [
        rule for rule in rules if given.columns & set(rule.columns) and rule not in schema.rules.required
    ]
    rules = [rule for rule in rules if rule not in forced]

    def step(candidates: Candidates) -> Candidates:
        values, attempts = candidates.cohort.patients, tensor(candidates.attempts, candidates.passed.device)
        unseen = excluded(candidates.states, exclusions) | leaves_its_range(schema, values, given.columns)
        allowed = ~unseen | (attempts >= plan.exclusion_attempts)
        allowed &= ~breaks_any(forced, values) | (attempts >= plan.most_attempts // 2)
        return candidates.keeping(
            allowed & ~breaks_any(rules, values) & schema.ordering.holds(values, given.columns)
        )

    return step


def add_violations(given: Given, stream: np.random.Generator) -> Step:
    def step(candidates: Candidates) -> Candidates:
        values = with_violations(given.schema, candidates.cohort.patients, given.columns, stream)
        return replace(candidates, cohort=Cohort.flat(values))

    return step
