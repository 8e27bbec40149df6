"""The last check of every route: the listed rules, counted in the finished rows."""

from collections.abc import Set

import numpy as np
from scipy.stats import binom

from survdiff.encoding.schema import Schema
from survdiff.errors import warn
from survdiff.rules.rule import Rule

RATE_ROUNDING = 1.5  # a rate of exceptions is stored to one digit, and listed as "about"
FALSE_WARNING = 1e-5  # that a rule's own exceptions draw a warning; small, since rules and draws are many
MOST_NAMED = 5  # rules in one warning, which must stay readable

AFTER_GIVEN = "The given values leave no room for it. Leave one of those columns out to have it drawn."
AFTER_CUT = (
    "It describes the cohort's own study, and redrawing those patients would bend the survival curve. "
    "Recode or drop its other columns if your analysis uses them."
)


def unkept(schema: Schema, values: np.ndarray, fixed: Set[int] = frozenset()) -> list[tuple[Rule, int]]:
    """The rules that more rows break than their sentence admits, the worst first, with those rows' number."""
    found = []
    for rule in schema.listed_rules:
        count = 0 if set(rule.columns) <= fixed else int(rule.broken(values).sum())
        rate = min(RATE_ROUNDING * rule.violation_rate, 1)
        if count and count > (binom.isf(FALSE_WARNING, len(values), rate) if rate else 0):
            found.append((rule, count))
    return sorted(found, key=lambda pair: -pair[1])


def warn_of_unkept(schema: Schema, values: np.ndarray, reason: str, fixed: Set[int] = frozenset()) -> None:
    """A rule among `fixed` columns alone was reported when they were read."""
    found = unkept(schema, values, fixed)
    for rule, count in found[:MOST_NAMED]:
        warn(
            f"A listed rule is broken in {share(count, len(values))} of the rows ({count} of {len(values)}): "
            f"{rule.sentence(schema.frame.codecs)}. {reason}".strip()
        )
    if rest := found[MOST_NAMED:]:
        count = int(np.any([rule.broken(values) for rule, _ in rest], axis=0).sum())
        warn(f"{len(rest)} more of the listed rules are broken, in {share(count, len(values))} of the rows.")


def share(count: int, rows: int) -> str:
    return f"{100 * count / rows:.3g}%"
