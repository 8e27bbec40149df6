"""What several rows a patient add to an evaluation."""

from typing import Any, NamedTuple

from survdiff.evaluation.comparison import Cohorts
from survdiff.evaluation.histories import courses
from survdiff.evaluation.histories.faults import find_faults
from survdiff.evaluation.histories.figures import history_figures, judge_figures
from survdiff.evaluation.measures import Concern, Measure
from survdiff.evaluation.possibility import Breach


class OfHistories(NamedTuple):
    level_left: float  # for the likeness of the patients' own rows
    parts: list[tuple[dict[str, Measure], list[Concern]]]
    breaches: list[Breach] | None
    tables: dict[str, Any]  # by their names in an `Evaluation`


def judge_histories(cohorts: Cohorts, level: float) -> OfHistories:
    if cohorts.is_flat:
        return OfHistories(level, [], None, {})
    figures, trajectories = history_figures(cohorts), courses.trajectories(cohorts)
    parts = [judge_figures(figures, level / 3), courses.judge_trajectories(trajectories, level / 3)]
    breaches, impossible = find_faults(cohorts)
    tables = {
        "histories": figures,
        "impossible_histories": impossible,
        "trajectories": trajectories,
        "transition_curves": courses.transition_curves(cohorts),
        "counts": courses.counts_a_patient(cohorts),
    }
    return OfHistories(level / 3, parts, breaches, tables)
