"""The part of a fit that declared rules have."""

from dataclasses import replace

import numpy as np

from survdiff.cohort.endpoints import endpoint_columns
from survdiff.cohort.frame import Frame
from survdiff.cohort.outcome import Outcome
from survdiff.cohort.roles import Roles
from survdiff.columns.codecs import Codec
from survdiff.errors import DataError
from survdiff.histories.plan import CoursePlan
from survdiff.rules.equalities import with_equalities
from survdiff.rules.parsing import read_requirements
from survdiff.rules.requirements import Requirement, breaches
from survdiff.rules.rule_set import Rules
from survdiff.runtime.tensors import on_host
from survdiff.sampling.candidates import Source
from survdiff.sampling.given import Given

TRIED_PATIENTS = 1000  # 20 are expected at the smallest share, which tells it from none
SMALLEST_SHARE = 0.02  # of draws; with fewer, a long sample would run out of attempts for some row


def check_real_rows(roles: Roles, frame: Frame, rows: np.ndarray) -> None:
    if broken := breaches(read_requirements(roles.require, frame), rows):
        raise DataError(
            f"The table breaks a rule in require: {broken}. Correct those rows, or change the rule."
        )


def with_required(
    rules: Rules, required: list[Requirement], codecs: list[Codec], outcome: Outcome, plan: CoursePlan | None
) -> tuple[Rules, CoursePlan | None]:
    """The rules of the patients' own rows, and the plan of their histories."""
    varying = set(plan.varying if plan else [])
    constant = [rule for rule in required if varying.isdisjoint(rule.columns)]
    rules = with_equalities(rules, constant, codecs, {*outcome.columns, *endpoint_columns(outcome)})
    if plan is not None:
        of_rows = [rule for rule in required if rule not in constant]
        plan = replace(plan, rules=replace(plan.rules, required=of_rows))
        required = [rule for rule in required if rule not in plan.across_rows]
    return replace(rules, required=required), plan


def check_attainable(source: Source, stream: np.random.Generator) -> None:
    """Only generated rows are looked at, so a private fit spends nothing here."""
    if not source.required:
        return
    propose = source.proposal(Given(source.schema, TRIED_PATIENTS, {}, {}), stream)
    cohort = propose(np.arange(TRIED_PATIENTS), np.zeros(TRIED_PATIENTS, np.int32)).cohort.converted(on_host)
    failing = np.zeros(TRIED_PATIENTS, bool)
    for rule in source.required:
        # Patients whom a missing value excuses do not count, or they alone would fill the output.
        truth = rule.truth(cohort.rows)
        broken, judged = cohort.totals(truth == 0) > 0, cohort.patients_with(~np.isnan(truth))
        if judged * SMALLEST_SHARE >= 1 and (met := judged - broken.sum()) < SMALLEST_SHARE * judged:
            raise DataError(
                f"Only {met} of {judged:,} generated patients meet the rule `{rule.text}` in require, which "
                "is too few to sample from. Widen it, or write it as `column == expression`, or leave that "
                "column out and work it out afterwards."
            )
        failing |= broken
    if (met := (~failing).sum()) < SMALLEST_SHARE * TRIED_PATIENTS:
        texts = ", ".join(f"`{rule.text}`" for rule in source.required)
        raise DataError(
            f"Only {met} of {TRIED_PATIENTS:,} generated patients meet all the rules in require together, "
            f"which is too few to sample from. Widen or drop some of {texts}."
        )
