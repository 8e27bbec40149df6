"""Run every part of an evaluation, and share out the chance of a false warning among them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survdiff.cohort.formulas import read_terms
from survdiff.cohort.roles import Roles
from survdiff.evaluation import hazard_ratios, prediction
from survdiff.evaluation.comparison import Comparison, compare
from survdiff.evaluation.disclosure import disclosure
from survdiff.evaluation.distributions import judge_distributions
from survdiff.evaluation.measures import Concern
from survdiff.evaluation.result import Evaluation
from survdiff.runtime.streams import random_stream
from survdiff.wording import listing

# These add up to 5%.
DISTRIBUTIONS_LEVEL, HAZARD_RATIOS_LEVEL, PREDICTION_LEVEL, DISCLOSURE_LEVEL = 0.015, 0.015, 0.005, 0.015


def assess(
    real: pd.DataFrame,
    synthetic: pd.DataFrame,
    holdout: pd.DataFrame | None,
    roles: Roles,
    terms: str | Sequence[str] | None,
    models: list[str],
    seed: int,
) -> Evaluation:
    if unknown := [name for name in models if name not in prediction.LEARNERS]:
        raise ValueError(
            f"There is no model {listing(unknown)}. Choose among {listing(prediction.LEARNERS)}."
        )
    comparison = compare(real, synthetic, holdout, roles)
    model_terms, _ = read_terms(terms, comparison.codecs, comparison.outcome.columns, "terms")
    ratios, unfitted = hazard_ratios.compare_ratios(comparison, model_terms)
    learners = {name: prediction.LEARNERS[name] for name in models}
    scores = prediction.held_out_scores(comparison, learners, random_stream(seed, "prediction"))

    parts = [
        disclosure(comparison, DISCLOSURE_LEVEL, random_stream(seed, "disclosure")),
        hazard_ratios.judge(comparison, ratios, HAZARD_RATIOS_LEVEL),
        prediction.judge(comparison, scores, PREDICTION_LEVEL),
        judge_distributions(comparison, DISTRIBUTIONS_LEVEL, random_stream(seed, "likeness")),
    ]
    measures = {name: m for found, _ in parts[::-1] for name, m in found.items() if not np.isnan(m.value)}
    concerns = _outright_faults(comparison) + [finding for _, found in parts for finding in found]
    notes = _notes(comparison, unfitted, ratios, scores.empty and bool(models))
    return Evaluation(measures, concerns, notes, ratios, scores, comparison, seed)


def _outright_faults(comparison: Comparison) -> list[Concern]:
    """What no sample of real patients would show."""
    concerns = [
        Concern("disclosure", f"column {name!r} holds real identifiers.")
        for name in comparison.real_identifiers
    ]
    if comparison.impossible:
        sentence = (
            f"{comparison.impossible} synthetic rows were left out for a missing or impossible outcome."
        )
        concerns.append(Concern("fidelity", sentence))
    return concerns


def _notes(
    comparison: Comparison, unfitted: dict[str, str], ratios: pd.DataFrame, no_scores: bool
) -> list[str]:
    notes = [
        "A calibrated generator agrees with the real hazard ratios of its preserved terms by construction. "
        "That agreement is no evidence about other terms.",
        "These figures test a few kinds of disclosure. The absence of a warning does not rule out others.",
    ]
    if comparison.holdout is None:
        notes.append(
            "Not measured, since no holdout was given: prediction (c_index, c_index_uno, brier) and most of "
            "disclosure (member_auc, exposed_share, dcr_share, nn_distance_ratio, attribute_inference)."
        )
    elif no_scores:
        notes.append("Prediction was not measured: it needs covariates, and early events in the holdout.")
    if ratios.empty:
        notes.append("Hazard ratios were not compared: the real rows support no Cox coefficient.")
    elif (complete := ratios.patients.min()) < len(comparison.real):
        notes.append(
            f"The Cox model uses the {complete} of {len(comparison.real)} real rows that are complete."
        )
    if comparison.extra_columns:
        notes.append(
            f"Not examined, since the real table lacks it: column {listing(comparison.extra_columns)}."
        )
    if unfitted:
        listed = ", ".join(f"{label!r} ({reason})" for label, reason in list(unfitted.items())[:12])
        notes.append(f"Left out of the Cox model, wholly or in part: {listed}.")
    return notes
