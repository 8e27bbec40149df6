"""What a status's words suggest, for R, which alone knows a column's value labels and the call to Surv()."""

import json

from survdiff.cohort.reversal import Status, warn_if_reversed


def suggest(request_json: str) -> str:
    """Positions count from 1."""
    status = Status(**json.loads(request_json))
    censored = [k + 1 for k in status.likely_censored()]
    return json.dumps({"censored": censored, "event": status.likely_event() + 1})


def check_labels(request_json: str, is_censored_json: str) -> None:
    censored = [k for k, flag in enumerate(json.loads(is_censored_json)) if flag]
    status = Status(**json.loads(request_json))
    # What the bare codes show is said when the cohort is read.
    if not Status(status.name, status.values, status.values).looks_reversed(censored):
        warn_if_reversed(status, censored)
