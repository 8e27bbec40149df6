"""The records of a model with several rows a patient."""

import math

from survdiff.histories.added_columns import AddedColumns, Tally
from survdiff.histories.design import Design
from survdiff.histories.known_counts import KnownCounts
from survdiff.histories.plan import CoursePlan, Resting
from survdiff.histories.processes import Drift, Process
from survdiff.histories.running import OPERATORS, QUANTITIES, WINDOWS, Quantity, Running
from survdiff.histories.schedule import Schedule
from survdiff.histories.settings import CourseSettings
from survdiff.histories.summaries import COUNTS, OF_PROCESSES, Covariate, Summaries, Summary
from survdiff.histories.transitions import Transitions
from survdiff.limits import MOST_ROWS, MOST_ROWS_A_PATIENT
from survdiff.storage.fields import FLAG, NUMBER, Many, Maybe, Record, choice, number, whole
from survdiff.storage.outcome_records import NUMBERS, POSITION, TIMELINE
from survdiff.storage.rule_records import RULES
from survdiff.storage.table_records import COLUMN, PRECISION, SCALE

FLAGS = Many(FLAG)
SPAN = number(math.ulp(0))  # times are divided by it
ROWS_A_PATIENT = whole(1, MOST_ROWS_A_PATIENT)

ADDED_COLUMNS = Record(
    "added_columns",
    AddedColumns,
    timeline=TIMELINE,
    width=POSITION,
    milestones=Many(POSITION),
    tallies=Many(Record("tally", Tally, column=POSITION, value=NUMBER)),
)
PROCESS = Record(
    "process",
    Process,
    position=POSITION,
    column=COLUMN,
    drawable=FLAGS,
    rises=FLAG,
    falls=FLAG,
    reachable=Maybe(Many(FLAGS)),
    missing_with=Maybe(POSITION),
    drift=Maybe(Record("drift", Drift, column=POSITION, rate=NUMBER)),
    extreme_rank=number(1e-9, 0.5),
    stays_recorded=FLAG,
    barred=Many(Many(POSITION, 2, tuple)),
)
RUNNING = Record(
    "running",
    Running,
    target=POSITION,
    operator=choice(*OPERATORS),
    quantity=Record("quantity", Quantity, kind=choice(*QUANTITIES), column=POSITION, level=NUMBER),
    window=choice(*WINDOWS),
    as_change=FLAG,
    restarts=FLAG,
    offset=NUMBER,
    otherwise=Maybe(NUMBER),
    shares_gaps=FLAG,
    from_second_row=FLAG,
)
SCHEDULE = Record(
    "schedule",
    Schedule,
    times=SCALE,
    precision=PRECISION,
    gaps=NUMBERS,
    remaining=NUMBERS,
    ends_with_visit=FLAG,
    span=SPAN,
)
TRANSITIONS = Record(
    "transitions",
    Transitions,
    inner=Many(FLAGS),
    final=Many(FLAGS),
    fewest_rows=Many(ROWS_A_PATIENT),
    most_rows=ROWS_A_PATIENT,
)
COURSE_SETTINGS = Record(
    "course_settings",
    CourseSettings,
    **dict.fromkeys(["hidden", "components", "gap_waves", "remaining_waves", "counted_rows"], whole(1, 64)),
    **dict.fromkeys(["redraws", "courses_a_patient"], whole(1, 100)),
    **dict.fromkeys(["hidden_prior", "intercept_prior"], number(0, 100)),
    **dict.fromkeys(["recent_weight", "smallest_mass", "logistic_tail"], number(1e-12, 0.5)),
    most_attempts=whole(1, 100_000),
    chunk_patients=whole(1, 2**17),
    fewest_chunk_patients=whole(1, 1024),
    most_chunk_values=whole(1, 2**26),
)
COURSE = Record(
    "course",
    CoursePlan,
    added=ADDED_COLUMNS,
    opening=Many(PROCESS),
    closing=Many(PROCESS),
    resting=Many(Record("resting", Resting, column=POSITION, value=Maybe(NUMBER))),
    schedule=SCHEDULE,
    transitions=TRANSITIONS,
    known_counts=Record(
        "known_counts", KnownCounts, other_stops=FLAG, event_count=Maybe(POSITION), row_count=Maybe(POSITION)
    ),
    rules=RULES,
    row_identifiers=Many(POSITION),
    rows=whole(1, 2 * MOST_ROWS),
    settings=COURSE_SETTINGS,
    running=Many(RUNNING),
    design=Record("visit_design", Design, lengths=Many(SPAN), to_the_end=FLAG, closed=Many(POSITION)),
)
SUMMARY = Record(
    "summary",
    Summary,
    kind=choice(*COUNTS, *OF_PROCESSES),
    first=POSITION,
    second=POSITION,
    until=Maybe(NUMBER),
    among=Maybe(Record("covariate", Covariate, column=POSITION, cut=NUMBER)),
)
SUMMARIES = Record(
    "summaries",
    Summaries,
    added=ADDED_COLUMNS,
    span=SPAN,
    processes=Many(PROCESS),
    summaries=Many(SUMMARY),
)
