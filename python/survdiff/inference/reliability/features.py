"""What a release holds for grading. All of it follows from the saved model and the copies."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from survdiff.inference.reliability.grades import columns_in

BASES = "reliability.bin"
# Of a standardised feature's variance. Calibration's ridge leaves a direction with less partly unmatched.
LEAST_VARIANCE = 0.1
LARGEST_BYTE = 127  # rounding then adds well under 1% to a component's variance
# A share of variance is known well enough from this many patients, or from four for each feature.
ENOUGH_PATIENTS, PATIENTS_A_FEATURE = 5000, 4


def patients_needed(features: int) -> int:
    return max(ENOUGH_PATIENTS, PATIENTS_A_FEATURE * features)


def basis_of(features: np.ndarray) -> np.ndarray:
    """The principal components of (patients, features), each rounded to signed bytes."""
    varied = features[:, np.ptp(features, axis=0) > 0].astype(float)
    standard = (varied - varied.mean(0)) / varied.std(0)
    variances, directions = np.linalg.eigh(standard.T @ standard / len(standard))
    components = standard @ directions[:, variances > LEAST_VARIANCE]
    return np.rint(components / np.abs(components).max(0) * LARGEST_BYTE).astype(np.int8)


def doubts_of(facts: Mapping[str, Any]) -> dict[str, Any]:
    """What the model's description says against its own terms, as JSON."""
    all_low = ""
    if facts["epsilon"] is not None:
        all_low = "the model is private, so its noise may move any estimate by over a standard error"
    elif not facts["calibrated"]:
        all_low = "the model is not calibrated, so no estimate is held to the real one"
    columns = [
        {"name": str(column["name"]), "has_levels": column["kind"] == "label"}
        for column in sorted(facts["columns"], key=lambda column: -len(str(column["name"])))
        if column["role"] == "covariate"
    ]
    # A finding about censoring names the same column as that column's effect, and says nothing against it.
    findings = [name for name in facts["findings"]["not_kept"] if not name.startswith("censoring by ")]
    not_kept = [
        {"name": name, "columns": named, "is_association": name.startswith("association of ")}
        for name in (*facts["not_preserved"], *findings)
        if (named := columns_in(name, columns))
    ]
    return {"all_low": all_low, "patient": facts["patient"], "columns": columns, "not_kept": not_kept}


def bases_to_bytes(bases: Sequence[np.ndarray]) -> bytes:
    return b"".join(basis.tobytes("F") for basis in bases)


def bases_from_bytes(content: bytes, shapes: Sequence[Sequence[int]]) -> list[np.ndarray]:
    parts = (
        np.split(np.frombuffer(content, np.int8), np.cumsum([a * b for a, b in shapes])[:-1])
        if shapes
        else []
    )
    return [part.reshape(tuple(shape), order="F") for part, shape in zip(parts, shapes, strict=True)]
