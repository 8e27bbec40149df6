"""Run every part of an evaluation, and share out the chance of a false warning among them."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from survdiff.cohort.clusters import without_cluster_terms
from survdiff.cohort.formulas import read_terms, without_clusters
from survdiff.cohort.roles import Roles, require_column
from survdiff.errors import DataError
from survdiff.evaluation import answers, generator, hazard_ratios, prediction, unseen, views
from survdiff.evaluation.analyses import Analyses, judge_analyses, settled
from survdiff.evaluation.comparison import Cohorts, Comparison
from survdiff.evaluation.default_terms import followers, without_followers
from survdiff.evaluation.disclosure.judgement import Disclosure, disclosure
from survdiff.evaluation.distributions import judge_distributions
from survdiff.evaluation.endpoints import judge_endpoints
from survdiff.evaluation.histories.copies import history_disclosure
from survdiff.evaluation.histories.judgement import judge_histories
from survdiff.evaluation.linked.judgement import judge_tables
from survdiff.evaluation.linked.studies import Studies
from survdiff.evaluation.notes import notes
from survdiff.evaluation.possibility import judge_possibility
from survdiff.evaluation.reading import read_cohorts, with_synthetic
from survdiff.evaluation.result import Evaluation
from survdiff.evaluation.table_one import judge_table_one, table_one
from survdiff.evaluation.tails import judge_tails
from survdiff.runtime.streams import random_stream
from survdiff.survival.terms import Term
from survdiff.wording import listing

# All nine add up to the usual 5%, which is then the chance of any false warning.
DISCLOSURE_LEVEL, DISTRIBUTIONS_LEVEL, HAZARD_RATIOS_LEVEL = 0.015, 0.011, 0.015
# Small, since their faults are gross.
FINDINGS_LEVEL, PREDICTION_LEVEL, POSSIBILITY_LEVEL = 0.003, 0.001, 0.001
UNSEEN_LEVEL, TAILS_LEVEL, TABLE_ONE_LEVEL = 0.002, 0.001, 0.001  # as gross


def assess(
    real: pd.DataFrame,
    copies: list[pd.DataFrame],
    holdout: pd.DataFrame | None,
    roles: Roles,
    terms: str | Sequence[str] | None,
    models: list[str],
    seed: int,
    model: generator.Generator | None,
    keys: list[Hashable],
    studies: Studies | None = None,
) -> Evaluation:
    """With `studies`, the tables are their first ones."""
    learners = _read_learners(models)
    cohorts = read_cohorts(real, copies, holdout, roles)
    patients, profiles = views.baselines(cohorts), views.profiles(cohorts)
    single_rows = views.random_rows(cohorts, random_stream(seed, "rows"))
    columns = [codec.name for codec in patients.codecs]
    key_columns = _read_keys(keys, columns, roles)
    if model is not None:
        generator.check_generator(model, columns)
    facts = None if model is None else model.describe()

    model_terms, left_out = _cox_terms(terms, single_rows, cohorts.timing, roles)
    ratios, unfitted = hazard_ratios.compare_ratios(patients, model_terms, views.transitions(cohorts))
    scores = prediction.held_out_scores(patients, learners, random_stream(seed, "prediction"))
    judge_exposure: Callable[..., Disclosure] = (
        disclosure if cohorts.is_flat else partial(history_disclosure, cohorts)
    )
    exposure = judge_exposure(profiles, key_columns, DISCLOSURE_LEVEL, random_stream(seed, "disclosure"))
    of_histories = judge_histories(cohorts, DISTRIBUTIONS_LEVEL)
    possibility = judge_possibility(single_rows, POSSIBILITY_LEVEL, of_histories.breaches)

    drawn = None if model is None else _more_patients(model, cohorts, roles, seed)
    # The table itself is judged even then, since it may have been altered after it was drawn.
    share = 1 if drawn is None else 1 / 2
    ratios_level = share * HAZARD_RATIOS_LEVEL / (2 if roles.endpoints else 1)
    endpoints = judge_endpoints(patients, model_terms, ratios_level, *cohorts.clusters)
    no_covariates = {*cohorts.timing, *followers(single_rows)}
    covariates = [j for j in patients.covariates if j not in no_covariates]
    linked = judge_tables(studies, patients, covariates, seed)
    exposure.concerns.extend(linked.exposures)
    possibility.concerns.extend(linked.impossibilities)
    possibility.oddities.extend(linked.oddities)
    plans = unseen.plan_analyses(patients, covariates, random_stream(seed, "unseen"))
    of_unseen, described = unseen.compare_unseen(patients, plans), table_one(patients)
    ranges, tail_measures, lost_tails = judge_tails(patients, TAILS_LEVEL, random_stream(seed, "tails"))
    parts = [
        unseen.judge_unseen(of_unseen, UNSEEN_LEVEL),
        hazard_ratios.judge(patients, ratios, ratios_level),
        *of_histories.parts,
        prediction.judge(patients, scores, PREDICTION_LEVEL),
        judge_distributions(patients, of_histories.level_left, random_stream(seed, "likeness")),
        judge_table_one(described, TABLE_ONE_LEVEL),
        (tail_measures, lost_tails),
        (linked.measures, linked.disagreements),
    ]
    of_table = judge_analyses(patients, ratios, share * FINDINGS_LEVEL)
    of_model = None if drawn is None else _judge_drawn(drawn, model_terms, share)
    disagreements = [concern for _, found in parts for concern in found] + of_table.concerns
    disagreements += endpoints.concerns + (of_model.concerns if of_model else [])

    figures = [*(found for found, _ in parts[::-1]), exposure.measures, possibility.measures]
    measures = {name: m for found in figures for name, m in found.items() if not np.isnan(m.value)}
    analyses = of_table.table if of_model is None else settled(of_table.table, of_model.table)
    further = answers.beyond_calibration(of_unseen, measures)
    further.sentences.extend(linked.tally)
    exposed = answers.exposure(profiles, exposure.concerns, measures, key_columns)
    exposed.reasons.extend(linked.remarks)
    return Evaluation(
        measures,
        exposure.concerns + possibility.concerns + disagreements,
        notes(patients, left_out | unfitted, ratios, scores.empty and bool(models), facts, roles.cluster),
        ratios,
        scores,
        patients,
        seed,
        [
            exposed,
            answers.agreement(
                disagreements,
                analyses,
                of_model.table if of_model else None,
                further,
                patients.copies,
            ),
            answers.possible_rows(
                possibility, patients.from_histories, len(linked.tables.get("linked_rules", ()))
            ),
        ],
        analyses,
        exposure.revealed,
        [] if facts is None else generator.statements(facts),
        possibility.rules,
        endpoints.summary,
        endpoints.ratios,
        endpoints.curves,
        unseen=of_unseen.drop(columns="smallest_gap"),
        table_one=described,
        ranges=ranges,
        model_analyses=of_model.table if of_model else pd.DataFrame(),
        **of_histories.tables | linked.tables,
    )


def _read_learners(models: list[str]) -> dict[str, prediction.Learner]:
    if unknown := [name for name in models if name not in prediction.LEARNERS]:
        raise ValueError(
            f"There is no model {listing(unknown)}. Choose among {listing(prediction.LEARNERS)}."
        )
    return {name: prediction.LEARNERS[name] for name in models}


def _cox_terms(
    terms: str | Sequence[str] | None, rows: Comparison, timing: list[int], roles: Roles
) -> tuple[list[Term], dict[str, str]]:
    """The terms, and the reason for each column that a model of all the others leaves out."""
    terms = without_cluster_terms(terms, roles) if roles.patient is None else without_clusters(terms)
    found, _ = read_terms(terms, rows.codecs, timing, "terms")
    unnamed = terms is None or roles.implied_terms or str(terms).strip("~ ") == "."
    return without_followers(found, rows) if unnamed else (found, {})


def _read_keys(keys: list[Hashable], columns: list[Hashable], roles: Roles) -> list[int]:
    for name in keys:
        require_column(name, [*columns, *roles.identifiers], "keys")
        if name in roles.identifiers:
            part = "ids" if name in roles.ids else "cluster" if name == roles.cluster else "patient"
            raise DataError(
                f"Column {name!r} is named in both {part} and keys. "
                "Identifiers are checked already, so leave it out of keys."
            )
    return sorted({columns.index(name) for name in keys})


def _more_patients(model: generator.Generator, cohorts: Cohorts, roles: Roles, seed: int) -> Cohorts | None:
    """None where the synthetic table is large enough by itself."""
    wanted = generator.rows_to_tell(len(cohorts.real), cohorts.real.rows.size // len(cohorts.real))
    if wanted <= len(cohorts.synthetic):
        return None
    rows = model.sample(wanted, seed=int(random_stream(seed, "more rows").integers(2**31)))
    return with_synthetic(cohorts, rows, roles)


def _judge_drawn(drawn: Cohorts, terms: list[Term], share: float) -> Analyses:
    patients = views.baselines(drawn)
    ratios, _ = hazard_ratios.compare_ratios(patients, terms, views.transitions(drawn))
    concerns, table = judge_analyses(patients, ratios, share * FINDINGS_LEVEL)
    concerns = hazard_ratios.judge(patients, ratios, share * HAZARD_RATIOS_LEVEL)[1] + concerns
    where = f"in {len(drawn.synthetic):,} more {'rows' if drawn.is_flat else 'patients'} from the model"
    return Analyses([each._replace(sentence=f"{where}, {each.sentence}") for each in concerns], table)
