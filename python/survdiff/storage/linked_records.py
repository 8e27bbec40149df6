"""The records of a study's linked tables."""

from survdiff.limits import MOST_ROWS
from survdiff.linked.baselines import Repeat
from survdiff.linked.clock import TableClock
from survdiff.linked.conditions import Condition, Expression
from survdiff.linked.counts import Counts
from survdiff.linked.linked_table import LinkedTable
from survdiff.linked.margins import Margin
from survdiff.linked.measurements import STAGES, Measurements, Series, Stage
from survdiff.linked.occasions import Occasions
from survdiff.linked.presence import Presence
from survdiff.linked.prognosis import Hazard, Predictor, Prognosis
from survdiff.linked.rarity import Rare
from survdiff.linked.rates import Rates
from survdiff.linked.regression import Regression
from survdiff.linked.rows import BASELINES, OPERANDS, Operand
from survdiff.linked.schedule import Schedule
from survdiff.linked.steps import (
    FORMS,
    SHARED_BY,
    Apart,
    Choice,
    Duration,
    Equated,
    Formula,
    Lookup,
    Shared,
    Stop,
)
from survdiff.linked.study import Association, Study
from survdiff.linked.trees import MOST_NODES, Node
from survdiff.storage.fields import (
    FLAG,
    NUMBER,
    SHARE,
    TEXT,
    Either,
    Many,
    Maybe,
    Record,
    choice,
    number,
    whole,
)
from survdiff.storage.outcome_records import NUMBERS
from survdiff.storage.rule_records import NODES
from survdiff.storage.table_records import FRAME, LABEL, PRECISION, SCALE

MOST_ROWS_EACH = 100_000  # of one patient; a file could otherwise ask for any amount of memory
MOST_COURSES = 100  # for the same reason

PLACE = whole(0, MOST_ROWS)
PLACES, MATRIX, VALUES = Many(PLACE), Many(NUMBERS), Many(Maybe(NUMBER))
POSITIVE, ROWS = number(1e-12), whole(1, MOST_ROWS_EACH)

MARGIN = Record("linked margin", Margin, scale=SCALE, precision=PRECISION)
REGRESSION = Record("linked regression", Regression, intercept=NUMBER, terms=PLACES, slopes=NUMBERS)
OCCASIONS = Record(
    "occasions",
    Occasions,
    column=Maybe(PLACE),
    kinds=VALUES,
    span=POSITIVE,
    earliest=Maybe(NUMBER),
    distinct=FLAG,
    schedule=Maybe(
        Record(
            "planned visits",
            Schedule,
            windows=Many(MARGIN),
            levels=NUMBERS,
            attendance=REGRESSION,
            closing=REGRESSION,
            last_days=number(0),
        )
    ),
    rates=Maybe(
        Record(
            "rates",
            Rates,
            edges=NUMBERS,
            cumulative=NUMBERS,
            precision=PRECISION,
            shared=REGRESSION,
            terms=Many(REGRESSION),
            frailty_of=PLACES,
            frailties=MATRIX,
            nearness=NUMBERS,
            recurrence=number(0),
            most_rows=number(1, MOST_ROWS_EACH),
        )
    ),
    counts=Maybe(Record("row counts", Counts, first=REGRESSION, further=REGRESSION, fewest=ROWS, most=ROWS)),
    presence=Maybe(Record("presence", Presence, chances=Many(REGRESSION))),
    before_entry=FLAG,
)
SERIES = Record(
    "series",
    Series,
    column=PLACE,
    kind=PLACE,
    margin=MARGIN,
    mean=REGRESSION,
    centre=NUMBER,
    spread=POSITIVE,
    variance=REGRESSION,
)
STAGE = Record("series stage", Stage, pasts=Many(REGRESSION), innovations=MATRIX)
MEASUREMENTS = Record("measurements", Measurements, series=Many(SERIES), stages=Many(STAGE, len(STAGES) + 1))
PROGNOSIS = Record(
    "prognosis",
    Prognosis,
    predictors=Many(
        Record(
            "predictor", Predictor, series=PLACE, of_patient=FLAG, logged=FLAG, centre=NUMBER, spread=POSITIVE
        )
    ),
    hazards=Many(
        Record(
            "course hazard",
            Hazard,
            cause=PLACE,
            terms=PLACES,
            coefficients=NUMBERS,
            means=NUMBERS,
            rate=number(0),
        )
    ),
    slopes=NUMBERS,
    courses=whole(1, MOST_COURSES),
    most_expected=number(0),
)

ROW_OPERANDS = Many(Record("row operand", Operand, kind=choice(*OPERANDS), first=PLACE, second=PLACE))
NODE = Record(
    "node",
    Node,
    feature=PLACE,
    value=Maybe(NUMBER),
    equal=FLAG,
    yes=whole(0, MOST_NODES),
    classes=Many(PLACE, container=tuple),
    shares=Many(number(1e-12, 1), container=tuple),
)
CHOICE = Record(
    "row choice",
    Choice,
    target=PLACE,
    values=VALUES,
    operands=ROW_OPERANDS,
    nodes=Many(NODE, may_be_empty=False),
)
EXPRESSION = Record("row expression", Expression, nodes=NODES, operands=ROW_OPERANDS)
DURATION = Record("duration", Duration, term=Maybe(NUMBER), margin=MARGIN, endless=SHARE)
STEP = Either(
    CHOICE,
    Record(
        "row formula",
        Formula,
        target=PLACE,
        form=choice(*FORMS),
        operands=ROW_OPERANDS,
        constant=NUMBER,
        precision=PRECISION,
        recorded=Maybe(CHOICE),
    ),
    Record(
        "row lookup",
        Lookup,
        target=PLACE,
        operands=ROW_OPERANDS,
        keys=Many(VALUES),
        values=VALUES,
        otherwise=CHOICE,
    ),
    Record(
        "stop",
        Stop,
        target=PLACE,
        start=PLACE,
        term=Maybe(PLACE),
        durations=Many(DURATION),
        open_ended=FLAG,
        apart=Maybe(Record("rows apart", Apart, by_term=FLAG, gap=number(0), abutting=SHARE)),
    ),
    Record("shared value", Shared, target=PLACE, by=choice(*SHARED_BY)),
    Record("row equation", Equated, target=PLACE, value=EXPRESSION),
)
TABLE = Record(
    "linked table",
    LinkedTable,
    name=TEXT,
    frame=FRAME,
    clock=Maybe(Record("table clock", TableClock, column=PLACE, origin=Maybe(PLACE), first_day=choice(0, 1))),
    by=Maybe(PLACE),
    study_days=PLACES,
    complete=PLACES,
    rare=Many(Record("rare labels", Rare, column=PLACE, labels=Maybe(PLACE), share=Maybe(SHARE))),
    occasions=OCCASIONS,
    measurements=Maybe(MEASUREMENTS),
    steps=Many(STEP),
    counted=PLACES,
    conditions=Many(Record("row rule", Condition, text=TEXT, truth=EXPRESSION, declared=FLAG)),
    repeats=Many(
        Record(
            "repeated baseline", Repeat, series=PLACE, column=PLACE, definition=whole(0, len(BASELINES) - 1)
        )
    ),
    prognosis=Maybe(PROGNOSIS),
)
ASSOCIATION = Record(
    "association",
    Association,
    table=TEXT,
    first=TEXT,
    second=TEXT,
    real=NUMBER,
    synthetic=NUMBER,
    kept=FLAG,
)
STUDY = Record(
    "study",
    Study,
    {"key": "json_key"},
    key=LABEL,
    columns=PLACES,
    tables=Many(TABLE, may_be_empty=False),
    names=Many(TEXT),
    rows_a_patient=Many(number(0, MOST_ROWS_EACH)),
    associations=Many(ASSOCIATION),
)
