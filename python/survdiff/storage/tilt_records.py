"""The records of calibration."""

from survdiff.calibration.diagnostics import Check, Diagnostics, ModelDiagnostics
from survdiff.calibration.endpoint_targets import Courses
from survdiff.calibration.moments import Moment, Moments
from survdiff.calibration.noisy_moments import Spreads
from survdiff.calibration.residuals import Baseline, ScoreResiduals
from survdiff.calibration.tilt import Tilt
from survdiff.cohort.outcome import MOST_CAUSES
from survdiff.cohort.views import View, Viewed
from survdiff.findings.analyses import WIDTHS, Analysis
from survdiff.findings.influence import CorrelationInfluence, CoxInfluence
from survdiff.findings.variables import Variable
from survdiff.limits import MOST_ROWS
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
    number,
    whole,
)
from survdiff.storage.history_records import SUMMARIES
from survdiff.storage.outcome_records import NUMBERS, OUTCOME, POSITION, TIMELINE
from survdiff.survival.design import Design
from survdiff.survival.splines import Spline
from survdiff.survival.terms import Factor

CAUSE = whole(0, MOST_CAUSES)

KNOTS = Many(NUMBER, None, tuple)
COUNT = whole(0, MOST_ROWS)

SPLINE = Record(
    "spline",
    Spline,
    natural=FLAG,
    degree=whole(1, 5),
    inner=whole(0, 100),
    knots=KNOTS,
    boundary=KNOTS,
    index=whole(0, 100),
)
FACTOR = Record(
    "factor",
    Factor,
    kind=choice("power", "log", "level", "missing"),
    column=POSITION,
    value=NUMBER,
    shift=NUMBER,
    spline=Maybe(SPLINE),
    fill=Maybe(NUMBER),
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
    baselines=Many(BASELINE, may_be_empty=False),
    largest_log_risk=number(0, 700),
)
MOMENT = Record(
    "moment",
    Moment,
    kind=choice("mean", "square", "equals", "at_most", "missing"),
    column=POSITION,
    value=NUMBER,
    cause=Maybe(CAUSE),
    until=Maybe(NUMBER),
)
MOMENTS = Record("moments", Moments, outcome=OUTCOME, moments=Many(MOMENT))
VARIABLES = Many(
    Record(
        "variable",
        Variable,
        kind=choice("value", "log", "rank", "above", "cut", "level", "missing"),
        column=POSITION,
        knots=NUMBERS,
        ranks=NUMBERS,
        shift=NUMBER,
    )
)
ANALYSES = Many(
    Record(
        "analysis",
        Analysis,
        family=choice(*WIDTHS),
        cause=CAUSE,
        first=COUNT,
        second=COUNT,
        side=FLAG,
        quarter=whole(1, 3),
    )
)
MATRIX = Many(NUMBERS)
COX_INFLUENCE = Record(
    "cox_influence",
    CoxInfluence,
    outcome=OUTCOME,
    variables=VARIABLES,
    analyses=ANALYSES,
    edges=NUMBERS,
    late=COUNT,
    coefficients=MATRIX,
    directions=MATRIX,
    hazards=MATRIX,
    means=MATRIX,
    largest=number(0, 1e30),
)
CORRELATION_INFLUENCE = Record(
    "correlation_influence",
    CorrelationInfluence,
    variables=VARIABLES,
    analyses=ANALYSES,
    summaries=MATRIX,
    largest=number(0, 1e30),
)
VIEW = Record(
    "view",
    View,
    weights=Maybe(POSITION),
    outcome=OUTCOME,
    after=Maybe(OUTCOME),
    with_ties=FLAG,
    timeline=Maybe(TIMELINE),
    state=Maybe(CAUSE),
)
VIEWED = Record("viewed", Viewed, view=VIEW, features=Either(SCORE_RESIDUALS, MOMENTS, COX_INFLUENCE))
COURSES = Record("courses", Courses, first=OUTCOME, second=OUTCOME, courses=Many(whole(0, 7)))
SPREADS = Record("spreads", Spreads, design=DESIGN, centre=NUMBERS, whitening=MATRIX, radius=number(1))
NAMES = Many(TEXT)
BY_TERM = Scalar(
    "a number from zero up for each term",
    lambda x: type(x) is dict and all(map(number(0).accepts, x.values())),
)
MODEL_DIAGNOSTICS = Record(
    "model_diagnostics",
    ModelDiagnostics,
    name=TEXT,
    patients=Maybe(COUNT),
    preserved=NAMES,
    not_preserved=NAMES,
    added_variance=BY_TERM,
    gaps=BY_TERM,
)
DIAGNOSTICS = Record(
    "diagnostics",
    Diagnostics,
    models=Many(MODEL_DIAGNOSTICS),
    findings_kept=NAMES,
    findings_not_kept=NAMES,
    findings_unexamined=COUNT,
    finding_gaps=BY_TERM,
    check=Maybe(Record("check", Check, rows=COUNT, within=number(0))),
)
TILT = Record(
    "tilt",
    Tilt,
    features=Many(
        Either(
            SCORE_RESIDUALS,
            MOMENTS,
            COX_INFLUENCE,
            CORRELATION_INFLUENCE,
            VIEWED,
            COURSES,
            SUMMARIES,
            SPREADS,
        )
    ),
    intercept=NUMBER,
    slopes=NUMBERS,
    lowest_chance=SHARE,
    diagnostics=DIAGNOSTICS,
)
