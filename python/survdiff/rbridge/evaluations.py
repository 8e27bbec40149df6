"""An evaluation for R: its figures, curves and finished page, and none of the rows behind them."""

import json
from typing import Any

from survdiff.cohort.roles import Roles
from survdiff.evaluation.entry import evaluate_roles
from survdiff.rbridge.tables import Table, frame_from_r, frame_to_r


def evaluate(real: Table, synthetic: Table, holdout: Table | None, request_json: str) -> dict[str, Any]:
    request = json.loads(request_json)
    evaluation = evaluate_roles(
        frame_from_r(real),
        frame_from_r(synthetic),
        None if holdout is None else frame_from_r(holdout),
        Roles(**request["roles"]),
        request["terms"],
        request["models"],
        int(request["seed"]),
    )
    # Only now, since `evaluate_roles` says how to install the extra that this import needs.
    from survdiff.evaluation.curves import survival_curves

    tables = {
        "figures": evaluation.figures.reset_index(),
        "hazard_ratios": evaluation.hazard_ratios.reset_index(),
        "prediction": evaluation.prediction.reset_index(),
        "curves": survival_curves(evaluation.comparison),
    }
    return {
        "tables": {name: frame_to_r(table) for name, table in tables.items()},
        "sentences": json.dumps({"warnings": evaluation.warnings, "notes": evaluation.notes}),
        "html": bytearray(evaluation.html().encode()),
    }
