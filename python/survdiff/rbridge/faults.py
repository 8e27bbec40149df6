"""The core's share of the one error in which R lists a table's faults."""

import json

from survdiff.cohort.faults import Faults, in_one_message
from survdiff.cohort.reading import sound_columns
from survdiff.cohort.roles import Roles
from survdiff.rbridge.tables import Table, frame_from_r


def find(table: Table, roles_json: str) -> list[str]:
    """The table lacks the status, and the columns that R has refused."""
    data, roles, faults = frame_from_r(table), Roles(**json.loads(roles_json)), Faults()
    sound_columns(data.dropna(subset=[name for name in roles.outcome if name in data]), roles, faults)
    return faults.messages


def listed(faults_json: str) -> str:
    return in_one_message(json.loads(faults_json))
