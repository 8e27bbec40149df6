"""The user's Cox models as targets, and what may then be claimed for each term."""

from dataclasses import dataclass, field, replace

import numpy as np

from survdiff.calibration.cox_target import CoxTarget
from survdiff.calibration.diagnostics import ModelDiagnostics
from survdiff.calibration.sample import Sample
from survdiff.cohort.views import View
from survdiff.columns.codecs import Codec
from survdiff.errors import warn
from survdiff.survival.design import columns_of, complete_cases, with_knots
from survdiff.survival.estimates import HARMLESS, estimate
from survdiff.survival.terms import Factor, Model, Term
from survdiff.wording import listing

MOST_INCOMPLETE = 0.15  # of patients, beyond which the model is also matched on all of them
UNNAMED_RIDGE = 0.01  # above that of the models that were asked for, which so come first


@dataclass
class ModelTargets:
    """One model, with a target for each cause, and the reason for each term that is not matched in full."""

    model: Model
    patients: int | None  # its complete cases, where rows are patients
    targets: list[CoxTarget] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)
    altered_by: list[str] = field(default_factory=list)  # terms without which it is another model

    def unpreserved(self, missed: dict[str, str]) -> dict[str, str]:
        """A term is preserved only in the model that was asked for."""
        reasons = (
            dict.fromkeys(self.model.replaced, "it is outside the list of terms") | missed | self.reasons
        )
        altered_by = self.model.replaced + ([] if self.model.implied else self.altered_by)
        if not altered_by:
            return reasons
        reason = f"it is matched only in a model without {altered_by[0]!r}"
        return reasons | {term.label: reason for term in self.model.terms if term.label not in reasons}


def model_diagnostics(
    asked: ModelTargets, several: bool, gaps: dict[str, float], warned_from: float = 0.0
) -> ModelDiagnostics:
    """`gaps` are those of the terms that fresh rows missed, in real standard errors."""
    model = asked.model
    reasons = asked.unpreserved({label: f"{gap:g} standard errors off" for label, gap in gaps.items()})
    by_reason: dict[str, list[str]] = {}
    for label, reason in reasons.items():
        if label not in model.replaced and (label in asked.reasons or gaps.get(label, np.inf) > warned_from):
            by_reason.setdefault(reason, []).append(label)
    if by_reason:
        described = ", ".join(
            f"{listing(labels, 6)} ({reason})" for reason, labels in list(by_reason.items())[:8]
        )
        warn(
            f"Calibration does not fully preserve {described}{f' in the model {model.name!r}' * several}. "
            "These columns are still learnt and generated. Group rare levels, or name a smaller model in "
            "preserve."
        )
    preserved = [term.label for term in model.terms if term.label not in reasons]
    return ModelDiagnostics(model.name, asked.patients, preserved, list(reasons), gaps=gaps)


def model_targets(
    model: Model,
    view: View,
    sample: Sample,
    codecs: list[Codec],
    rng: np.random.Generator,
    dropped: dict[str, str] | None = None,
) -> ModelTargets:
    """`dropped` holds the reasons for terms given up already."""
    outcome, dropped, seen = view.outcome, dropped or {}, view.of(sample.real_arrays)
    real, reference = seen.rows, view.of(sample.reference_arrays).rows
    if view.state is not None:
        # A column that shows the state, such as an earlier relapse, has no place in that state's own model.
        model = model.without({j for j, column in enumerate(real.T) if (column == column[0]).all()})
    # Knots at the real quantiles would be single patients' values.
    terms = with_knots([term for term in model.terms if term.label not in dropped], reference)
    found = ModelTargets(
        model, len(real) if view.timeline is None else None, [], dict(dropped), list(dropped)
    )
    follow_up, drawn_cause = outcome.follow_up(real), outcome.cause_of(reference)
    weights = None if seen.weight is None else seen.weight[seen.owner]
    for cause in range(1, len(outcome.causes) + 1):
        fitted, fallen = estimate(terms, real, follow_up, cause, weights)
        serious = [reason for reason in fallen.values() if reason not in HARMLESS]
        if len(serious) > max(len(terms) / 2, 2):
            # What is left of the model would be an arbitrary choice of its terms.
            fitted, fallen = None, dict.fromkeys((term.label for term in terms), serious[0]) | fallen
        if fitted is not None:
            complete = complete_cases(reference, fitted.design.required)
            if (drawn_cause[complete] == cause).any():
                found.targets.append(CoxTarget(fitted, len(sample.real), sample.reference, view, rng))
                found.patients = found.patients and int(complete_cases(real, fitted.design.required).sum())
            else:
                fallen |= dict.fromkeys(fitted.labels, "the generator draws no complete case with an event")
        status = codecs[outcome.event]
        codes = listing(map(status.show, outcome.causes[cause - 1]))
        suffix = f", where {status.name!r} is {codes}" if len(outcome.causes) > 1 else ""
        found.reasons = {label: reason + suffix for label, reason in fallen.items()} | found.reasons
        found.altered_by += [label for label, reason in fallen.items() if reason not in HARMLESS]
    return found


def unnamed_targets(
    analyses: list[tuple[Model, View]],
    sample: Sample,
    codecs: list[Codec],
    rng: np.random.Generator,
    ridge: float = UNNAMED_RIDGE,
) -> list[CoxTarget]:
    """Models that analysts also fit, of which nothing is claimed."""
    targets = [target for each in analyses for target in model_targets(*each, sample, codecs, rng).targets]
    for target in targets:
        target.ridge = ridge
    return targets


def on_all_patients(model: Model, view: View, sample: Sample) -> Model | None:
    """The model with an indicator for each gap, where its complete cases leave many patients out."""
    real, reference = (view.of(each).rows for each in (sample.real_arrays, sample.reference_arrays))
    required = columns_of(model.terms)
    if complete_cases(real, required).mean() >= 1 - MOST_INCOMPLETE:
        return None
    present = {j: reference[~np.isnan(reference[:, j]), j] for j in required if np.isnan(real[:, j]).any()}
    fills = {j: float(np.quantile(drawn, 0.5, method="lower")) for j, drawn in present.items() if len(drawn)}
    terms = [
        Term(term.label, tuple(replace(f, fill=fills.get(f.column)) for f in term.factors))
        for term in model.terms
        if all(f.column not in present or (f.column in fills and f.kind != "strata") for f in term.factors)
    ]
    return Model(model.name, terms + [Term(f"missing {j}", (Factor("missing", j),)) for j in fills], [])
