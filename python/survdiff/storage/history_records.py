"""Format 2: the records of a model with several rows a patient."""

from survdiff.cohort.histories import Timeline
from survdiff.histories.marks import Marks, Tally
from survdiff.histories.moves import Moves
from survdiff.histories.plan import CoursePlan, Resting
from survdiff.histories.promises import Promises
from survdiff.histories.rhythm import Rhythm
from survdiff.histories.summaries import COUNTS, OF_TRACKS, Covariate, Digest, Summary, Transition
from survdiff.histories.tracks import Drift, Track
from survdiff.limits import MOST_ROWS, MOST_ROWS_A_PATIENT
from survdiff.storage.fields import FLAG, NUMBER, Many, Maybe, Record, choice, number, whole
from survdiff.storage.outcome_records import NUMBERS, ONE_OUTCOME, POSITION
from survdiff.storage.rule_records import RULES
from survdiff.storage.table_records import COLUMN, PRECISION, SCALE
from survdiff.storage.tilt_records import CAUSE, SCORE_RESIDUALS

FLAGS = Many(FLAG)
ROWS_A_PATIENT = whole(1, MOST_ROWS_A_PATIENT)

MARKS = Record(
    "marks",
    Marks,
    timeline=Record("timeline", Timeline, outcome=ONE_OUTCOME, visit=Maybe(POSITION)),
    width=POSITION,
    milestones=Many(POSITION),
    tallies=Many(Record("tally", Tally, column=POSITION, value=NUMBER)),
)
TRACK = Record(
    "track",
    Track,
    position=POSITION,
    column=COLUMN,
    drawable=FLAGS,
    rises=FLAG,
    falls=FLAG,
    reachable=Maybe(Many(FLAGS)),
    missing_with=Maybe(POSITION),
    drift=Maybe(Record("drift", Drift, mark=POSITION, rate=NUMBER)),
)
RHYTHM = Record(
    "rhythm",
    Rhythm,
    schedule=SCALE,
    precision=PRECISION,
    gaps=NUMBERS,
    remaining=NUMBERS,
    ends_with_visit=FLAG,
    span=number(0),
)
MOVES = Record(
    "moves",
    Moves,
    inner=Many(FLAGS),
    final=Many(FLAGS),
    fewest_rows=Many(ROWS_A_PATIENT),
    most_rows=ROWS_A_PATIENT,
)
COURSE = Record(
    "course",
    CoursePlan,
    marks=MARKS,
    opening=Many(TRACK),
    closing=Many(TRACK),
    resting=Many(Record("resting", Resting, column=POSITION, value=Maybe(NUMBER))),
    rhythm=RHYTHM,
    moves=MOVES,
    promises=Record(
        "promises", Promises, other_stops=FLAG, event_count=Maybe(POSITION), row_count=Maybe(POSITION)
    ),
    rules=RULES,
    row_identifiers=Many(POSITION),
    rows=whole(1, 2 * MOST_ROWS),
)
SUMMARY = Record(
    "summary",
    Summary,
    kind=choice(*COUNTS, *OF_TRACKS),
    first=POSITION,
    second=POSITION,
    until=Maybe(NUMBER),
    among=Maybe(Record("covariate", Covariate, column=POSITION, cut=NUMBER)),
)
DIGEST = Record(
    "digest",
    Digest,
    summaries=Many(SUMMARY),
    transitions=Many(Record("transition", Transition, state=Maybe(CAUSE), residuals=SCORE_RESIDUALS)),
)
