"""The record of a model's clusters."""

import numpy as np

from survdiff.clusters.plan import ClusterPlan, Pattern
from survdiff.clusters.scores import Scores, Trait
from survdiff.clusters.sizes import LEAST_VARIATION, Sizes
from survdiff.cohort.frame import Frame
from survdiff.limits import MOST_ROWS
from survdiff.storage.fields import NUMBER, SHARE, InvalidFieldError, Many, Record, choice, number, whole
from survdiff.storage.outcome_records import NUMBERS, POSITION

TRAITS = Many(
    Record("trait", Trait, column=POSITION, kind=choice("number", "level", "missing"), level=NUMBER)
)
CLUSTERS = Record(
    "clusters",
    ClusterPlan,
    identifier=POSITION,
    sizes=Record(
        "cluster_sizes",
        Sizes,
        common=Many(whole(1, MOST_ROWS)),
        shares=Many(SHARE),
        other_mean=number(1, MOST_ROWS),
        other_variation=number(LEAST_VARIATION, 1000),
    ),
    constant=Many(POSITION),
    patterns=Many(
        Record("pattern", Pattern, columns=Many(POSITION), members=Many(NUMBERS, may_be_empty=False))
    ),
    scores=Record("cluster_scores", Scores, traits=TRAITS, adjusted=TRAITS),
    correlation=Many(Many(number(-100, 100))),
    real=NUMBERS,
    drawn=NUMBERS,
)


def check_clusters(plan: ClusterPlan, frame: Frame) -> None:
    width, sizes = len(plan.scores.traits) + 2, plan.sizes
    columns = [*plan.constant, *(trait.column for trait in plan.scores.traits + plan.scores.adjusted)]
    columns += [j for pattern in plan.patterns for j in pattern.columns]
    if not (
        plan.identifier < len(frame.identifiers)
        and all(j < len(frame.codecs) for j in columns)
        and np.shape([*plan.correlation, plan.real, plan.drawn]) == (width + 2, width)
        and all(np.shape(members)[1] == len(dealt) > 0 for dealt, members in plan.patterns)
        and len(sizes.common) == len(sizes.shares)
        and sum(sizes.shares) < 1 + 1e-9
    ):
        raise InvalidFieldError("model.clusters", "those of the model's own columns")
    plan.figure_names(frame.codecs)
