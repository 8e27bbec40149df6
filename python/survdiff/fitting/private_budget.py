"""How much of a privacy budget goes to calibration. Only the declaration and the terms decide."""

import math

import numpy as np

from survdiff.calibration.rounds import ROUNDS
from survdiff.calibration.sample import reference_size
from survdiff.privacy.accounting import gaussian_strength
from survdiff.privacy.declaration import Privacy
from survdiff.privacy.domains import Domain
from survdiff.survival.design import FEWEST_EVENTS, is_strata, level_choices
from survdiff.survival.terms import Model

LEAST_SHARE, MOST_SHARE = 0.25, 0.8  # of what the histograms leave
# A large cohort needs little, and its network has use for the rest. This aims at a few percent of variance.
SHARE_PER_BURDEN = 300
# Beyond either, a default of all main effects would cost the network its budget and get only noise for it.
MOST_BURDEN, MOST_COEFFICIENTS = 2.0, 100
FEWEST_REFERENCE_PATIENTS = 1000  # a smaller cohort's reference is cheap, so it is not halved
MOST_VALUES = 50  # that a bounded column is taken to have, where a term makes it a factor


def coefficient_count(model: Model, domains: list[Domain]) -> int:
    """For one cause, with every declared level present."""
    columns = [
        domain.precision.round(np.linspace(domain.codes[0], domain.codes[1], MOST_VALUES))
        if domain.bounded
        else domain.codes
        for domain in domains
    ]
    values = np.column_stack([np.resize(column, max(map(len, columns))) for column in columns])
    events = np.full(len(values), FEWEST_EVENTS)
    terms = [term for term in model.terms if not is_strata(term)]
    return sum(math.prod(map(len, level_choices(term, model.terms, values, events))) for term in terms)


def burden(privacy: Privacy, coefficients: int) -> float:
    """The variance that noise adds, beside the real one, is some multiple of this."""
    return coefficients / (int(privacy.n) * gaussian_strength(privacy.epsilon, privacy.delta) ** 2)


def is_hopeless(privacy: Privacy, coefficients: int) -> bool:
    return coefficients > MOST_COEFFICIENTS or burden(privacy, coefficients) > MOST_BURDEN


def round_shares(privacy: Privacy, coefficients: int) -> tuple[float, ...]:
    """`coefficients` counts those of every model and cause."""
    share = min(max(SHARE_PER_BURDEN * burden(privacy, coefficients), LEAST_SHARE), MOST_SHARE)
    return tuple(share * each for each in ROUNDS) if coefficients else ()


def reference_rows(patients: int, columns: int) -> int:
    """Beside the privacy noise, half of an ordinary fit's rows are enough. A small cohort's are cheap."""
    return reference_size(max(patients // 2, FEWEST_REFERENCE_PATIENTS), columns)
