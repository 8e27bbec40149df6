"""The records that describe a table."""

from typing import Any

from survdiff.cohort.frame import Frame
from survdiff.columns.calendars import Monthly, Weekly
from survdiff.columns.codecs import Codec
from survdiff.columns.dtypes import build_dtype
from survdiff.columns.identifiers import Identifier
from survdiff.columns.precision import FIGURES, MOST_DECIMALS, Precision
from survdiff.encoding.column import AT_CEILING, AT_FLOOR, MISSING, ORDINARY, Column
from survdiff.encoding.scales import Scale
from survdiff.encoding.schema import Schema
from survdiff.limits import MOST_ROWS
from survdiff.rules.exclusions import Fact
from survdiff.rules.ordering import Ordering
from survdiff.storage.fields import (
    FLAG,
    NUMBER,
    SHARE,
    TEXT,
    Either,
    Many,
    Maybe,
    Record,
    Scalar,
    choice,
    whole,
)
from survdiff.storage.outcome_records import NUMBERS, OUTCOME, POSITION
from survdiff.storage.rule_records import DEADLINE, RULES

WIDEST_VALUE = 32  # bytes, as in NumPy's widest number; a file could otherwise ask for any amount of memory


def _is_dtype(stored: Any) -> bool:
    if type(stored) is not dict:
        return False
    # NumPy can name a type of any size.
    return "name" not in stored or getattr(build_dtype(stored), "itemsize", 0) <= WIDEST_VALUE


INTERVAL = Many(NUMBER, 2, tuple)
DTYPE = Scalar("a column's type", _is_dtype)
LABEL = Scalar("a label", lambda stored: type(stored) is not list)  # see columns/scalars.py

CODEC = Record(
    "codec",
    Codec,
    {"name": "json_name", "labels": "json_labels", "missing": "json_missing"},
    name=LABEL,
    kind=choice("number", "label", "date", "duration"),
    dtype=DTYPE,
    labels=Many(LABEL),
    categorical=FLAG,
    ordered=FLAG,
    zone=Maybe(TEXT),
    box=Maybe(choice("int", "float", "decimal", "date", "datetime", "timedelta")),
    missing=LABEL,
    digits=Maybe(choice(6, 8)),
    grouped=FLAG,
)
IDENTIFIER = Record(
    "identifier",
    Identifier,
    {"name": "json_name"},
    name=LABEL,
    dtype=DTYPE,
    categorical=FLAG,
    start=whole(-(2**53), 2**53),
    prefix=Maybe(TEXT),
)
FRAME = Record(
    "frame",
    Frame,
    {"names": "json_names", "axis_names": "json_axis_names"},
    names=Many(LABEL),
    axis_names=Many(LABEL),
    codecs=Many(CODEC),
    identifiers=Many(IDENTIFIER),
)
MONTHLY = Record("monthly", Monthly, period=whole(1, 12), first=whole(0, 11), day=whole(1, 31))
WEEKLY = Record("weekly", Weekly, weekdays=Many(whole(0, 6), may_be_empty=False))
PRECISION = Record(
    "precision",
    Precision,
    decimals=Maybe(whole(0, MOST_DECIMALS)),
    units=whole(1, 2**53),
    calendar=Maybe(Either(MONTHLY, WEEKLY)),
    exceptions=NUMBERS,
    figures=Maybe(whole(min(FIGURES), max(FIGURES))),
    keeps_units=FLAG,
)
SCALE = Record("scale", Scale, shares=NUMBERS, values=NUMBERS)
COLUMN = Record(
    "column",
    Column,
    levels=NUMBERS,
    other_states=Many(choice(MISSING, AT_FLOOR, AT_CEILING, ORDINARY)),
    missing_share=Maybe(SHARE),
    allowed=INTERVAL,
    precision=PRECISION,
    scale=Maybe(SCALE),
    placement=Maybe(choice("share", "above_floor", "below_ceiling")),
    placement_scale=Maybe(SCALE),
    tie_range=INTERVAL,
    withholds=FLAG,
    gaps=Many(INTERVAL),
)
PAIRS = Many(Many(POSITION, 2))
ORDERING = Record(
    "ordering",
    Ordering,
    pairs=PAIRS,
    strict=PAIRS,
    sequence=Many(POSITION),
    found=PAIRS,
    deadlines=Many(DEADLINE),
)
FACT = Record("fact", Fact, channel=POSITION, state=whole(0, MOST_ROWS), holds=FLAG)
SCHEMA = Record(
    "schema",
    Schema,
    frame=FRAME,
    outcome=OUTCOME,
    ordering=ORDERING,
    columns=Many(COLUMN),
    state_channel=Many(Maybe(POSITION)),
    exclusions=Many(Many(FACT, 2, tuple)),
    time_by_cause=Many(COLUMN),
    rules=RULES,
    weights=Maybe(POSITION),
)
