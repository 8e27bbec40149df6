"""What calibration kept and what it could not, as the model tells it."""

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class ModelDiagnostics:
    name: str
    patients: int | None  # the model's complete cases; a file has them only if they are all the patients
    preserved: list[str]
    not_preserved: list[str]
    # Under differential privacy, by term: the variance that calibration adds, as a share of the real one.
    added_variance: dict[str, float] = field(default_factory=dict)
    gaps: dict[str, float] = field(default_factory=dict)  # of the terms that fresh rows missed


@dataclass(frozen=True)
class Check:
    """How the claims were measured. All gaps are in the real cohort's standard errors."""

    rows: int  # fresh patients
    within: float  # the largest gap that counts as kept


@dataclass(frozen=True)
class Diagnostics:
    models: list[ModelDiagnostics] = field(default_factory=list)
    findings_kept: list[str] = field(default_factory=list)
    findings_not_kept: list[str] = field(default_factory=list)
    findings_unexamined: int = 0
    finding_gaps: dict[str, float] = field(default_factory=dict)
    check: Check | None = None  # a private model has none, and nor has one of an earlier format

    def describe(self) -> dict[str, Any]:
        """A term of several models is preserved if it is in each of them."""
        failed = dict.fromkeys(label for model in self.models for label in model.not_preserved)
        held = dict.fromkeys(label for model in self.models for label in model.preserved)
        gaps = sorted(
            (pair for model in self.models for pair in model.gaps.items()), key=lambda pair: pair[1]
        )
        return {
            "gaps": dict(gaps) | self.finding_gaps,
            "checked": None if self.check is None else asdict(self.check),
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
                | ({"gaps": dict(model.gaps)} if model.gaps else {})
                for model in self.models
            ],
            "findings": {
                "kept": list(self.findings_kept),
                "not_kept": list(self.findings_not_kept),
                "unexamined": self.findings_unexamined,
            },
        }
