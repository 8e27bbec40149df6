"""What calibration kept and what it could not, as the model tells it."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ModelDiagnostics:
    name: str
    patients: int | None  # the model's complete cases; a file has them only if they are all the patients
    preserved: list[str]
    not_preserved: list[str]
    # Under differential privacy, by term: the variance that calibration adds, as a share of the real one.
    added_variance: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Diagnostics:
    models: list[ModelDiagnostics] = field(default_factory=list)
    findings_kept: list[str] = field(default_factory=list)
    findings_not_kept: list[str] = field(default_factory=list)
    findings_unexamined: int = 0

    def describe(self) -> dict[str, Any]:
        """A term of several models is preserved if it is in each of them."""
        failed = dict.fromkeys(label for model in self.models for label in model.not_preserved)
        held = dict.fromkeys(label for model in self.models for label in model.preserved)
        return {
            "preserved": [label for label in held if label not in failed],
            "not_preserved": list(failed),
            "models": [
                {
                    "name": model.name,
                    "terms": [*model.preserved, *model.not_preserved],
                    "patients": model.patients,
                    "preserved": list(model.preserved),
                    "not_preserved": list(model.not_preserved),
                }
                | ({"added_variance": dict(model.added_variance)} if model.added_variance else {})
                for model in self.models
            ],
            "findings": {
                "kept": list(self.findings_kept),
                "not_kept": list(self.findings_not_kept),
                "unexamined": self.findings_unexamined,
            },
        }
