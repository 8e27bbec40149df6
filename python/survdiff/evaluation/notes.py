"""What could not be measured, and what to bear in mind."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from survdiff.evaluation.comparison import Comparison
from survdiff.wording import listing

# It names keys of `metrics`, so the report leaves it out, and says the same in its first answer.
NO_HOLDOUT = (
    "Not measured, since no holdout was given: prediction (c_index, c_index_uno, brier) and much of "
    "disclosure (member_auc, density_auc, outlier_auc, found_share, exposed_share, dcr_share, "
    "nn_distance_ratio, attribute_inference, linkability)."
)
BY_PATIENT = (
    "Patients have several rows, and every figure counts patients. In the figures of exposure, a row stands "
    "for a patient's history. Survival curves, prediction and the likeness of columns take each patient's "
    "first row and first event. The Cox model takes all rows, with robust standard errors by patient."
)


def notes(
    comparison: Comparison,
    unfitted: dict[str, str],
    ratios: pd.DataFrame,
    no_scores: bool,
    facts: dict[str, Any] | None,
    cluster: Hashable | None = None,
) -> list[str]:
    said = [
        "A calibrated generator agrees by construction with its Cox models, with means and shares, and with "
        "many findings of one or two columns. That agreement is no evidence about other analyses.",
        "These figures test a few kinds of disclosure. The absence of a warning does not rule out others.",
    ]
    if comparison.copies > 1:
        said.append(
            f"The {comparison.copies} copies are judged as one table of {len(comparison.synthetic):,} "
            "patients. An analysis of a single copy is noisier."
        )
    if comparison.from_histories:
        said.append(BY_PATIENT)
    if cluster is not None:
        said.append(
            f"The Cox model has robust standard errors, by {cluster!r}. The other analyses take patients as "
            "independent, and the figures of disclosure concern patients, not whole clusters."
        )
    if comparison.holdout is None:
        said.append(NO_HOLDOUT)
    elif no_scores:
        said.append("Prediction was not measured: it needs covariates, and early events in the holdout.")
    if ratios.empty:
        said.append("Hazard ratios were not compared: the real rows support no Cox coefficient.")
    elif comparison.from_histories:
        if (complete := ratios.patients.max()) < len(comparison.real):
            said.append(
                f"The Cox model uses the {complete} of {len(comparison.real)} real patients who are at risk "
                "in a complete row."
            )
    elif (complete := ratios.patients.min()) < len(comparison.real):
        said.append(
            f"The Cox model uses the {complete} of {len(comparison.real)} real rows that are complete."
        )
    if comparison.extra_columns:
        said.append(
            f"Not examined, since the real table lacks it: column {listing(comparison.extra_columns)}."
        )
    if unfitted:
        listed = ", ".join(f"{label!r} ({reason})" for label, reason in list(unfitted.items())[:12])
        said.append(f"Left out of the Cox model, wholly or in part: {listed}.")
    if facts and facts["epsilon"] is None and facts["patients"] != len(comparison.real):
        said.append(
            f"The model learnt from {facts['patients']} patients, and the real table has "
            f"{len(comparison.real)}. The tests of disclosure hold only if it learnt from all of the real "
            "table and none of the holdout."
        )
    return said
