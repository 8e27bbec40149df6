"""The outcome, to which records of tables, rules and calibration all refer."""

from survdiff.cohort.endpoints import WithEndpoints
from survdiff.cohort.outcome import Outcome
from survdiff.cohort.timeline import Timeline
from survdiff.limits import MOST_COLUMNS
from survdiff.storage.fields import NUMBER, Either, Many, Maybe, Record, whole

POSITION = whole(0, MOST_COLUMNS)
NUMBERS = Many(NUMBER)
ONE_OUTCOME = Record(
    "outcome",
    Outcome,
    time=POSITION,
    event=POSITION,
    entry=Maybe(POSITION),
    censored=NUMBERS,
    causes=Many(NUMBERS),
)
OUTCOME = Either(
    ONE_OUTCOME,
    Record("outcome_with_endpoints", WithEndpoints, **ONE_OUTCOME.fields, endpoints=Many(ONE_OUTCOME)),
)
TIMELINE = Record("timeline", Timeline, outcome=ONE_OUTCOME, visit=Maybe(POSITION))
