"""A privacy declaration from R, whose bounds and levels each cross as a table of one column."""

import json
from typing import Any

from survdiff.inference.forecast import interval_widths
from survdiff.privacy.declaration import Privacy
from survdiff.rbridge.tables import Table, frame_from_r


def privacy_from_r(declaration: dict[str, Any]) -> Privacy:
    numbers = json.loads(declaration["numbers"])
    return Privacy(
        numbers["epsilon"],
        numbers["delta"],
        n=int(numbers["n"]),
        bounds={name: tuple(ends) for name, ends in _by_name(declaration["bounds"]).items()},
        levels=_by_name(declaration["levels"]),
        digits=dict(numbers["digits"]),
    )


def widths(declaration: dict[str, Any], request_json: str) -> str:
    request = json.loads(request_json)
    privacy, copies = privacy_from_r(declaration), int(request["copies"])
    table = interval_widths(privacy, request["preserve"], request["events"], copies=copies)
    return json.dumps(table.to_dict("list"))


def _by_name(tables: list[Table]) -> dict[Any, list[Any]]:
    return {name: column.tolist() for table in tables for name, column in frame_from_r(table).items()}
