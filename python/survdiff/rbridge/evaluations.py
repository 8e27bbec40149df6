"""An evaluation for R: its figures, curves and finished page, and none of the rows behind them."""

import json
from dataclasses import dataclass
from typing import Any

import pandas as pd

from survdiff.cohort.roles import Roles
from survdiff.evaluation.entry import evaluate_roles
from survdiff.evaluation.glossary import MEANINGS
from survdiff.evaluation.result import Evaluation
from survdiff.model import SurvDiff, from_bytes
from survdiff.rbridge.studies import study_from_r
from survdiff.rbridge.tables import Table, frame_to_r

# Tables that only some evaluations have.
INDEXED = ("endpoints", "endpoint_ratios", "histories", "impossible_histories")
PLAIN: tuple[str, ...] = ("endpoint_curves", "trajectories", "transition_curves", "counts")
PLAIN += ("unseen", "table_one", "ranges", "model_analyses", "linked", "linked_rules")


@dataclass(frozen=True)
class _ModelForR:
    """R holds the names of a model from Python as text."""

    model: SurvDiff

    def sample(self, n: int | None = None, *, seed: int | None = None) -> pd.DataFrame:
        return self._sample_patients(n, seed)

    def _sample_patients(self, n: int | None, seed: int | None) -> pd.DataFrame:
        return self.model._sample_patients(n, seed).rename(columns=str)

    def describe(self) -> dict[str, Any]:
        facts = self.model.describe()
        lists = {part: [_named_in_text(each) for each in facts[part]] for part in ("columns", "endpoints")}
        return _named_in_text(facts) | lists


def _named_in_text(facts: dict[str, Any]) -> dict[str, Any]:
    parts = ("name", "time", "event", "entry", "patient", "visit", "cluster")
    return facts | {part: str(facts[part]) for part in parts if facts.get(part) is not None}


def evaluate(
    real: Table, copies: list[Table], holdout: Table | None, request_json: str, payload: bytes | None
) -> dict[str, Any]:
    request = json.loads(request_json)
    evaluation = evaluate_roles(
        study_from_r(real),
        [study_from_r(copy) for copy in copies],
        None if holdout is None else study_from_r(holdout),
        Roles(**request["roles"]),
        request["terms"],
        request["models"],
        int(request["seed"]),
        None if payload is None else _ModelForR(from_bytes(payload, "cpu")),
        request["keys"],
    )
    return evaluation_for_r(evaluation)


def evaluation_for_r(evaluation: Evaluation) -> dict[str, Any]:
    # Only now, since `evaluate_roles` says how to install the extra that this import needs.
    from survdiff.evaluation.curves import survival_curves

    tables = {
        "figures": evaluation.figures.reset_index(),
        "hazard_ratios": evaluation.hazard_ratios.reset_index(),
        "prediction": evaluation.prediction.reset_index(),
        "answers": evaluation.answers.reset_index(),
        "analyses": evaluation.analyses,
        "revealed": evaluation.revealed.reset_index(),
        "rules": evaluation.rules,
        "curves": survival_curves(evaluation.comparison),
    }
    further = {name: getattr(evaluation, name).reset_index() for name in INDEXED}
    further |= {name: getattr(evaluation, name).reset_index(drop=True) for name in PLAIN}
    tables |= {name: table for name, table in further.items() if len(table)}
    return {
        "tables": {name: frame_to_r(table) for name, table in tables.items()},
        "sentences": json.dumps(
            {
                "warnings": evaluation.warnings,
                "notes": evaluation.notes,
                "meanings": [MEANINGS[name] for name in evaluation.measures],
            }
        ),
        "reasons": json.dumps([answer.reasons for answer in evaluation.conclusions]),
        "copies_patients": evaluation.copies_patients,
        "html": bytearray(evaluation.html().encode()),
    }
