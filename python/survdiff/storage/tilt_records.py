"""Format 2: the records of calibration."""

from survdiff.calibration.moments import Moment, Moments
from survdiff.calibration.residuals import Baseline, ScoreResiduals
from survdiff.calibration.tilt import Tilt
from survdiff.cohort.outcome import MOST_CAUSES
from survdiff.storage.fields import NUMBER, SHARE, TEXT, Either, Many, Maybe, Record, choice, number, whole
from survdiff.storage.table_records import NUMBERS, OUTCOME, POSITION
from survdiff.survival.design import Design
from survdiff.survival.terms import Factor

CAUSE = whole(0, MOST_CAUSES)

FACTOR = Record(
    "factor", Factor, kind=choice("power", "log", "level"), column=POSITION, value=NUMBER, shift=NUMBER
)
DESIGN = Record(
    "design",
    Design,
    products=Many(Many(FACTOR)),
    centres=NUMBERS,
    spreads=NUMBERS,
    strata=Many(POSITION),
    required=Many(POSITION),
)
BASELINE = Record(
    "baseline", Baseline, stratum=NUMBERS, times=NUMBERS, cumulative_hazard=NUMBERS, means=Many(NUMBERS)
)
SCORE_RESIDUALS = Record(
    "score_residuals",
    ScoreResiduals,
    outcome=OUTCOME,
    cause=CAUSE,
    design=DESIGN,
    coefficients=NUMBERS,
    baselines=Many(BASELINE),
    largest_log_risk=number(0, 700),
)
MOMENT = Record(
    "moment",
    Moment,
    kind=choice("mean", "equals", "at_most", "missing"),
    column=POSITION,
    value=NUMBER,
    cause=Maybe(CAUSE),
    until=Maybe(NUMBER),
)
MOMENTS = Record("moments", Moments, outcome=OUTCOME, moments=Many(MOMENT))
TILT = Record(
    "tilt",
    Tilt,
    features=Many(Either(SCORE_RESIDUALS, MOMENTS)),
    intercept=NUMBER,
    slopes=NUMBERS,
    lowest_chance=SHARE,
    preserved=Many(TEXT),
    not_preserved=Many(TEXT),
)
