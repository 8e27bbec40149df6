"""The real cohort's Cox estimates, falling back term by term where the data cannot support the model."""

from dataclasses import dataclass

import numpy as np

from survdiff.runtime.tensors import Array
from survdiff.survival import design as designs
from survdiff.survival.cox import fit_cox
from survdiff.survival.design import FEWEST_EVENTS, Design, Product
from survdiff.survival.follow_up import FollowUp
from survdiff.survival.risk_sets import RiskSets
from survdiff.survival.terms import Term

EVENTS_PER_COEFFICIENT = 2  # with fewer, most fits separate
MOST_COEFFICIENTS = 300  # the cost of a fit grows with their square
MOST_STRATA = 200  # each has a baseline hazard in the saved model
ALIASED = 1e-7  # of a column's variance, left by the others: the tolerance of R's `lm`
RUNAWAY_STEP = 1e-3  # a finite estimate's last Newton step is far smaller
RUNAWAY_COEFFICIENT = 15.0  # per standard deviation: a hazard ratio of millions

COLLINEAR, CONSTANT, RARE_VALUE = (
    "collinear with other terms",
    "it does not vary",
    "too few events at one of its values",
)
# Without such a column, `coxph` gives the other terms the same estimates, or nearly.
HARMLESS = (COLLINEAR, CONSTANT, RARE_VALUE)


@dataclass(frozen=True)
class Estimate:
    """One cause's model. `labels` names the term of each column."""

    cause: int
    design: Design
    coefficients: np.ndarray
    information: np.ndarray
    labels: list[str]


def risk_sets(design: Design, values: Array, follow_up: FollowUp, cause: int) -> RiskSets:
    return RiskSets(follow_up.time, follow_up.cause == cause, follow_up.entry, design.stratum_keys(values)[1])


def estimate(
    terms: list[Term], values: np.ndarray, follow_up: FollowUp, cause: int, weights: np.ndarray | None = None
) -> tuple[Estimate | None, dict[str, str]]:
    """The fit of as much of the model as can be fitted, and why each other term fell back."""
    terms = designs.with_knots(terms, values)
    reasons = _recorded_at_events(terms, values, follow_up.cause == 0)
    terms = [term for term in terms if term.label not in reasons]
    terms, columns = _feasible(terms, values, follow_up.cause == cause, reasons)
    strata, required = designs.strata_of(terms), designs.columns_of(terms)
    complete = designs.complete_cases(values, required)
    values, follow_up = values if complete.all() else values[complete], follow_up.select(complete)

    while columns:
        moments = [(x.mean(), x.std()) for x in (designs.evaluate(product, values) for _, product in columns)]
        centres, spreads = np.array(moments).T.tolist()
        design = Design([product for _, product in columns], centres, spreads, strata, required)
        x, _ = design.matrix(values)
        faulty, reason = aliased(x.T, design.stratum_keys(values)[1]), COLLINEAR
        if not faulty:
            fit = fit_cox(
                x, risk_sets(design, values, follow_up, cause), None if weights is None else weights[complete]
            )
            size = np.abs(fit.coefficients)
            runaway = (np.abs(fit.last_step) > RUNAWAY_STEP) | (size > RUNAWAY_COEFFICIENT)
            if not runaway.any():
                labels = [label for label, _ in columns]
                return Estimate(cause, design, fit.coefficients, fit.information, labels), reasons
            # Of several that run away together, the last term gives way, as it does when aliased.
            suspects = np.flatnonzero(runaway & (size >= size[runaway].max() / 2))
            faulty, reason = [int(suspects[-1])], "separation: its estimate is infinite"
        for j in reversed(faulty):
            reasons.setdefault(columns.pop(j)[0], reason)
    return None, reasons


def _recorded_at_events(terms: list[Term], values: np.ndarray, censored: np.ndarray) -> dict[str, str]:
    """Terms such as a cause of death, with which the complete cases would be the patients with events."""
    reasons = {}
    for term in terms if 2 * FEWEST_EVENTS <= censored.sum() < len(values) else ():
        known = designs.complete_cases(values, designs.columns_of([term]))
        if known[censored].mean() < known[~censored].mean() / 10:
            reasons[term.label] = "it is missing for censored patients"
    return reasons


def _feasible(
    terms: list[Term], values: np.ndarray, event: np.ndarray, reasons: dict[str, str]
) -> tuple[list[Term], list[tuple[str, Product]]]:
    """Drop terms until the complete cases have enough events for the columns that are left."""
    gaps = {
        term: np.count_nonzero(~designs.complete_cases(values, designs.columns_of([term])) & event)
        for term in terms
    }
    while terms:
        complete = designs.complete_cases(values, designs.columns_of(terms))
        cases, events = (values, event) if complete.all() else (values[complete], event[complete])
        found = {term: _estimable(term, terms, cases, events) for term in terms}
        room = min(events.sum() // EVENTS_PER_COEFFICIENT, MOST_COEFFICIENTS)
        excess = sum(len(products) for products, _ in found.values()) - room
        # A term with no column left would only cost complete cases.
        dropped = {term: reason for term, (products, reason) in found.items() if reason and not products}
        if max(gaps[term] for term in terms) > 0 and (excess > 0 or events.sum() < 2 * FEWEST_EVENTS):
            dropped = {max(terms, key=gaps.__getitem__): "too few events among the complete cases"}
        elif excess > 0 and not dropped:
            for term in sorted(terms, key=lambda term: len(found[term][0]))[::-1]:
                if excess > 0:
                    dropped[term] = (
                        "too many coefficients for the events"
                        if room < MOST_COEFFICIENTS
                        else "too many coefficients"
                    )
                    excess -= len(found[term][0])
        if not dropped:
            reasons |= {term.label: reason for term, (_, reason) in found.items() if reason}
            return terms, [(term.label, product) for term in terms for product in found[term][0]]
        reasons |= {term.label: reason for term, reason in dropped.items()}
        terms = [term for term in terms if term not in dropped]
    return [], []


def _estimable(
    term: Term, terms: list[Term], values: np.ndarray, event: np.ndarray
) -> tuple[list[Product], str | None]:
    """The term's columns that have enough events, and the reason if that is not all of them."""
    if designs.is_strata(term):
        strata = len(np.unique(values[:, designs.columns_of([term])], axis=0))
        return [], "too many strata" if strata > MOST_STRATA else None
    products = designs.expand(designs.level_choices(term, terms, values, event), MOST_COEFFICIENTS)
    if products is None:
        return [], "too many levels"
    kept, reason = [], None if products else CONSTANT
    for product in products:
        column = designs.evaluate(product, values)
        if not np.isfinite(column).all():
            return [], "it is infinite or undefined for some patients"
        _, counts = np.unique(column[event], return_counts=True)
        if counts.sum() - counts.max(initial=0) >= FEWEST_EVENTS:
            kept.append(product)
        else:
            reason = RARE_VALUE if len(np.unique(column)) > 1 else CONSTANT
    return kept, reason


def aliased(x: np.ndarray, stratum: np.ndarray) -> list[int]:
    """Columns that the strata and earlier columns determine. `coxph` gives these NA."""
    totals = np.column_stack([np.bincount(stratum, column) for column in x.T])
    remainder = (x.T @ x - (totals.T / np.bincount(stratum)) @ totals) / len(x)
    found = []
    for j in range(len(remainder)):
        if remainder[j, j] < ALIASED:
            found.append(j)
        else:
            remainder -= np.outer(remainder[j], remainder[j] / remainder[j, j])
    return found
