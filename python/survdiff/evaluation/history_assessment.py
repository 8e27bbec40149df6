"""Run every part of an evaluation on tables with several rows a patient."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from survdiff.cohort.endpoints import endpoint_columns
from survdiff.cohort.formulas import read_terms, without_clusters
from survdiff.cohort.roles import Roles
from survdiff.evaluation import answers, assessment, generator, hazard_ratios, prediction
from survdiff.evaluation.analyses import judge_analyses
from survdiff.evaluation.comparison import check_held_out
from survdiff.evaluation.default_terms import without_followers
from survdiff.evaluation.disclosure.judgement import disclosure
from survdiff.evaluation.distributions import judge_distributions
from survdiff.evaluation.endpoints import judge_endpoints
from survdiff.evaluation.histories import courses, views
from survdiff.evaluation.histories.copies import chance_of_equal_single_rows, copied_histories
from survdiff.evaluation.histories.faults import find_faults
from survdiff.evaluation.histories.figures import history_figures, judge_figures
from survdiff.evaluation.histories.reading import Cohorts, compare_histories, with_other_histories
from survdiff.evaluation.notes import notes
from survdiff.evaluation.possibility import judge_possibility
from survdiff.evaluation.result import Evaluation
from survdiff.runtime.streams import random_stream

COPIES_SHARE = 1 / 3  # of the level for disclosure


def assess_histories(
    real: pd.DataFrame,
    synthetic: pd.DataFrame,
    holdout: pd.DataFrame | None,
    roles: Roles,
    terms: str | Sequence[str] | None,
    models: list[str],
    seed: int,
    model: generator.Generator | None,
    keys: list[Hashable],
) -> Evaluation:
    learners = assessment.read_learners(models)
    cohorts = compare_histories(real, synthetic, holdout, roles)
    baselines, profiles = views.baselines(cohorts), views.profiles(cohorts)
    if profiles.holdout is not None:
        check_held_out(profiles.real, profiles.holdout)
    columns = [codec.name for codec in baselines.codecs]
    key_columns = assessment.read_keys(keys, columns, roles)
    if model is not None:
        generator.check_generator(model, columns)
    facts = None if model is None else model.describe()

    single_rows = views.random_rows(cohorts, random_stream(seed, "rows"))
    further = endpoint_columns(baselines.outcome)
    model_terms, _ = read_terms(without_clusters(terms), baselines.codecs, cohorts.clock + further, "terms")
    left_out: dict[str, str] = {}
    if assessment.names_no_terms(without_clusters(terms), roles):
        model_terms, left_out = without_followers(model_terms, single_rows)
    ratios, unfitted = hazard_ratios.compare_ratios(baselines, model_terms, views.cox_analyses(cohorts))
    scores = prediction.held_out_scores(baselines, learners, random_stream(seed, "prediction"))

    level, rng = assessment.DISCLOSURE_LEVEL, random_stream(seed, "disclosure")
    least_chance = chance_of_equal_single_rows(cohorts.real, rng)
    exposure = disclosure(profiles, key_columns, level * (1 - COPIES_SHARE), rng, least_chance)
    of_copies, copies = copied_histories(cohorts, level * COPIES_SHARE, rng)
    breaches, impossible = find_faults(cohorts)
    possibility = judge_possibility(single_rows, assessment.POSSIBILITY_LEVEL, breaches)

    drawn = None if model is None else _more_patients(model, cohorts, roles, seed)
    share, level = 1 if drawn is None else 1 / 2, assessment.DISTRIBUTIONS_LEVEL / 3
    of_histories, trajectories = history_figures(cohorts), courses.trajectories(cohorts)
    ratios_level = share * assessment.HAZARD_RATIOS_LEVEL / (2 if further else 1)
    endpoints = judge_endpoints(baselines, model_terms, ratios_level)
    parts = [
        hazard_ratios.judge(baselines, ratios, ratios_level),
        judge_figures(of_histories, level),
        courses.judge_trajectories(trajectories, level),
        prediction.judge(baselines, scores, assessment.PREDICTION_LEVEL),
        judge_distributions(baselines, level, random_stream(seed, "likeness")),
    ]
    of_table = judge_analyses(baselines, ratios, share * assessment.FINDINGS_LEVEL)
    of_model = None
    if drawn is not None:
        of_model = assessment.judge_drawn(
            views.baselines(drawn), model_terms, share, views.cox_analyses(drawn)
        )
    disagreements = [concern for _, found in parts for concern in found] + of_table.concerns
    disagreements += endpoints.concerns
    disagreements += of_model.concerns if of_model else []

    figures = [*(found for found, _ in parts[::-1]), of_copies, exposure.measures, possibility.measures]
    measures = {name: m for found in figures for name, m in found.items() if not np.isnan(m.value)}
    return Evaluation(
        measures,
        copies + exposure.concerns + possibility.concerns + disagreements,
        notes(baselines, left_out | unfitted, ratios, scores.empty and bool(models), facts),
        ratios,
        scores,
        baselines,
        seed,
        [
            answers.exposure(profiles, copies + exposure.concerns, measures, key_columns),
            answers.agreement(disagreements, of_table.table, of_model.table if of_model else None),
            answers.possible_rows(possibility, of_histories=True),
        ],
        (of_model or of_table).table,
        exposure.revealed,
        [] if facts is None else generator.statements(facts),
        possibility.rules,
        endpoints.summary,
        endpoints.ratios,
        endpoints.curves,
        histories=of_histories,
        impossible_histories=impossible,
        trajectories=trajectories,
        transition_curves=courses.transition_curves(cohorts),
        counts=courses.counts_a_patient(cohorts),
    )


def _more_patients(model: generator.Generator, cohorts: Cohorts, roles: Roles, seed: int) -> Cohorts | None:
    """None where the synthetic table is large enough by itself."""
    patients = len(cohorts.real.sizes)
    wanted = generator.rows_to_tell(patients, cohorts.real.rows.size // patients)
    if wanted <= len(cohorts.synthetic.sizes):
        return None
    rows = model.sample(wanted, seed=int(random_stream(seed, "more rows").integers(2**31)))
    return with_other_histories(cohorts, rows, roles)
