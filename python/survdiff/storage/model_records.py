"""The record of a whole model."""

from dataclasses import dataclass
from typing import Any

from survdiff.calibration.tilt import Tilt
from survdiff.clusters.plan import ClusterPlan
from survdiff.config import Settings
from survdiff.encoding.schema import Schema
from survdiff.hazards.basis import Basis
from survdiff.hazards.clock import Clock
from survdiff.hazards.stage import HazardPlan
from survdiff.histories.plan import CoursePlan
from survdiff.limits import MOST_ROWS, SMALLEST_COHORT
from survdiff.linked.study import Study
from survdiff.privacy.accounting import Guarantee
from survdiff.sampling.plan import SamplingPlan
from survdiff.storage.cluster_records import CLUSTERS
from survdiff.storage.fields import (
    FLAG,
    MAPPING,
    NUMBER,
    SHARE,
    TEXT,
    Many,
    Maybe,
    Record,
    choice,
    number,
    whole,
)
from survdiff.storage.history_records import COURSE
from survdiff.storage.linked_records import STUDY
from survdiff.storage.outcome_records import NUMBERS, POSITION
from survdiff.storage.table_records import SCALE, SCHEMA
from survdiff.storage.tilt_records import TILT, VARIABLES
from survdiff.version import FORMAT

COUNT = whole(0, 2**53)
CHUNK_ROWS = whole(1, 2**17)
ATTEMPTS = whole(1, 100_000)


@dataclass(frozen=True)
class Description:
    """All of a model but its tensors."""

    preset: str
    schema: Schema
    settings: Settings
    plan: SamplingPlan
    hazards: HazardPlan | None
    first_format: int
    patients: int
    events: int | None
    tilt: Tilt | None
    guarantee: Guarantee | None
    study: Study | None
    annotations: dict[str, Any]
    course: CoursePlan | None  # with several rows a patient. The schema is then that of their own rows
    clusters: ClusterPlan | None


# `Settings` checks the range of each.
SETTINGS = Record(
    "settings",
    Settings,
    network=choice("gated", "transformer"),
    outcome=choice("hazards", "diffusion"),
    **dict.fromkeys(
        ["shortcut", "survival_moves_categories", "masks_by_step", "fused", "cuda_graph", "tf32"], FLAG
    ),
    **dict.fromkeys([
        "width", "depth", "transformer_layers", "one_hot_levels", "level_waves", "token_width",
        "feed_forward_factor", "head_width", "head_layers", "steps", "batch_size", "weighing_steps",
        "noise_draws", "sampling_steps", "threads", "factors", "hazard_width", "hazard_waves",
        "time_octaves",
    ], COUNT),
    **dict.fromkeys([
        "dropout", "time_frequency", "logit_limit", "sigma_min", "sigma_max", "rho", "middle_start",
        "middle_end", "middle_share", "mask_weight_max", "conditional_share", "learning_rate", "weight_decay",
        "average_decay", "survival_share", "survival_weight_max", "warmup_share", "tail_decay",
        "tail_quantile", "clip_norm", "histogram_share", "hazard_penalty", "extreme_rank", "step_spacing",
    ], NUMBER),
)  # fmt: skip
PLAN = Record(
    "sampling_plan",
    SamplingPlan,
    cpu_chunk_rows=CHUNK_ROWS,
    gpu_chunk_rows=CHUNK_ROWS,
    most_chunk_values=whole(1, 2**26),
    fewest_chunk_rows=whole(1, 1024),
    exclusion_attempts=ATTEMPTS,
    most_attempts=ATTEMPTS,
    rank_tolerance=SHARE,
    far_tolerance=SHARE,
    attempts_per_widening=ATTEMPTS,
    status_attempts=ATTEMPTS,
    most_serial_rows=COUNT,
)
CLOCK = Record("clock", Clock, cuts=NUMBERS, shares=Many(SHARE), scales=Many(Maybe(SCALE)))
HAZARDS = Record(
    "hazards",
    HazardPlan,
    clock=CLOCK,
    later=Many(POSITION),
    study_end=Maybe(NUMBER),
    code_shares=Many(Many(SHARE)),
    ways=Many(NUMBERS),
    basis=Maybe(
        Record(
            "basis",
            Basis,
            variables=VARIABLES,
            centres=NUMBERS,
            spreads=NUMBERS,
            products=Many(Many(COUNT, 2, tuple)),
        )
    ),
)
GUARANTEE = Record(
    "guarantee",
    Guarantee,
    epsilon=NUMBER,
    delta=SHARE,
    histograms=COUNT,
    histogram_noise=number(0),
    steps=COUNT,
    sample_rate=SHARE,
    noise_multiplier=number(0),
    unit=TEXT,
    calibration_noise=Many(number(0), None, tuple),
)
MODEL = Record(
    "model",
    Description,
    preset=choice("default", "paper"),
    schema=SCHEMA,
    settings=SETTINGS,
    plan=PLAN,
    hazards=Maybe(HAZARDS),
    first_format=whole(1, FORMAT),
    patients=whole(SMALLEST_COHORT, MOST_ROWS),
    events=Maybe(whole(0, MOST_ROWS)),
    tilt=Maybe(TILT),
    guarantee=Maybe(GUARANTEE),
    study=Maybe(STUDY),
    annotations=MAPPING,
    course=Maybe(COURSE),
    clusters=Maybe(CLUSTERS),
)
