"""Run every part of the evaluation of linked tables."""

from typing import NamedTuple

import pandas as pd

from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.linked.disclosure import judge_disclosure, remarks_on_labels
from survdiff.evaluation.linked.faults import breach, judge_rows
from survdiff.evaluation.linked.figures import judge_figures, study_figures
from survdiff.evaluation.linked.reading import read_tables
from survdiff.evaluation.linked.studies import Studies
from survdiff.evaluation.measures import Concern, Measure
from survdiff.evaluation.verdicts import KEPT_WITHIN
from survdiff.runtime.streams import random_stream

# Together 2%, which linked tables add to the first table's chance of a false warning.
DISCLOSURE_LEVEL, FIGURES_LEVEL, RULES_LEVEL = 0.009, 0.01, 0.001


class OfTables(NamedTuple):
    measures: dict[str, Measure]
    exposures: list[Concern]
    remarks: list[str]
    disagreements: list[Concern]
    impossibilities: list[Concern]
    oddities: list[str]
    tally: list[str]
    tables: dict[str, pd.DataFrame]  # by their names in an `Evaluation`


def judge_tables(studies: Studies | None, patients: Comparison, covariates: list[int], seed: int) -> OfTables:
    if studies is None or not studies.layout.links:
        return OfTables({}, [], [], [], [], [], [], {})
    tables, rng = read_tables(studies, patients), random_stream(seed, "linked tables")
    figures = study_figures(tables, patients, covariates)
    measures, disagreements = judge_figures(
        figures, len(patients.synthetic) / len(patients.real), FIGURES_LEVEL
    )
    of_disclosure, exposures = judge_disclosure(tables, patients, DISCLOSURE_LEVEL, rng)
    rules, impossibilities = judge_rows(tables, patients, RULES_LEVEL, rng)
    oddities = [f"In {breach(row)}" for row in rules[rules.verdict == "unusual"].head(3).itertuples()]
    tally = (
        f"Of {figures.gap.count():,} rates, values and correlations in the linked tables, "
        f"{(figures.gap <= KEPT_WITHIN).sum():,} are within one real standard error."
    )
    found = {"linked": figures.drop(columns="smallest_gap"), "linked_rules": rules}
    remarks = remarks_on_labels(tables)
    return OfTables(
        measures | of_disclosure, exposures, remarks, disagreements, impossibilities, oddities, [tally], found
    )
