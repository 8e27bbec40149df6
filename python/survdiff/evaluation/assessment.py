"""Run every part of an evaluation, and share out the chance of a false warning among them."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from survdiff.cohort.endpoints import endpoint_columns
from survdiff.cohort.formulas import read_terms
from survdiff.cohort.roles import Roles, require_column
from survdiff.errors import DataError
from survdiff.evaluation import answers, generator, hazard_ratios, prediction
from survdiff.evaluation.analyses import Analyses, judge_analyses
from survdiff.evaluation.comparison import Comparison, compare, with_other_rows
from survdiff.evaluation.default_terms import without_followers
from survdiff.evaluation.disclosure.judgement import disclosure
from survdiff.evaluation.distributions import judge_distributions
from survdiff.evaluation.endpoints import judge_endpoints
from survdiff.evaluation.notes import notes
from survdiff.evaluation.possibility import judge_possibility
from survdiff.evaluation.result import Evaluation
from survdiff.runtime.streams import random_stream
from survdiff.survival.terms import Term
from survdiff.wording import listing

# These add up to 5%.
DISCLOSURE_LEVEL, DISTRIBUTIONS_LEVEL, HAZARD_RATIOS_LEVEL = 0.015, 0.015, 0.015
FINDINGS_LEVEL, PREDICTION_LEVEL, POSSIBILITY_LEVEL = 0.003, 0.001, 0.001


def assess(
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
    learners = read_learners(models)
    comparison = compare(real, synthetic, holdout, roles)
    columns = [codec.name for codec in comparison.codecs]
    key_columns = read_keys(keys, columns, roles)
    if model is not None:
        generator.check_generator(model, columns)
    facts = None if model is None else model.describe()

    further = endpoint_columns(comparison.outcome)
    model_terms, _ = read_terms(terms, comparison.codecs, comparison.outcome.columns + further, "terms")
    left_out: dict[str, str] = {}
    if names_no_terms(terms, roles):
        model_terms, left_out = without_followers(model_terms, comparison)
    ratios, unfitted = hazard_ratios.compare_ratios(comparison, model_terms)
    scores = prediction.held_out_scores(comparison, learners, random_stream(seed, "prediction"))
    exposure = disclosure(comparison, key_columns, DISCLOSURE_LEVEL, random_stream(seed, "disclosure"))
    possibility = judge_possibility(comparison, POSSIBILITY_LEVEL)
    drawn = None if model is None else _more_rows(model, comparison, roles, seed)
    # The table itself is judged even then, since it may have been altered after it was drawn.
    share = 1 if drawn is None else 1 / 2
    ratios_level = share * HAZARD_RATIOS_LEVEL / (2 if further else 1)
    endpoints = judge_endpoints(comparison, model_terms, ratios_level)
    parts = [
        hazard_ratios.judge(comparison, ratios, ratios_level),
        prediction.judge(comparison, scores, PREDICTION_LEVEL),
        judge_distributions(comparison, DISTRIBUTIONS_LEVEL, random_stream(seed, "likeness")),
    ]
    of_table = judge_analyses(comparison, ratios, share * FINDINGS_LEVEL)
    of_model = None if drawn is None else judge_drawn(drawn, model_terms, share)
    disagreements = [concern for _, found in parts for concern in found] + of_table.concerns
    disagreements += endpoints.concerns
    disagreements += of_model.concerns if of_model else []

    figures = [*(found for found, _ in parts[::-1]), exposure.measures, possibility.measures]
    measures = {name: m for found in figures for name, m in found.items() if not np.isnan(m.value)}
    return Evaluation(
        measures,
        exposure.concerns + possibility.concerns + disagreements,
        notes(comparison, left_out | unfitted, ratios, scores.empty and bool(models), facts),
        ratios,
        scores,
        comparison,
        seed,
        [
            answers.exposure(comparison, exposure.concerns, measures, key_columns),
            answers.agreement(disagreements, of_table.table, of_model.table if of_model else None),
            answers.possible_rows(possibility),
        ],
        (of_model or of_table).table,
        exposure.revealed,
        [] if facts is None else generator.statements(facts),
        possibility.rules,
        endpoints.summary,
        endpoints.ratios,
        endpoints.curves,
    )


def read_learners(models: list[str]) -> dict[str, prediction.Learner]:
    if unknown := [name for name in models if name not in prediction.LEARNERS]:
        raise ValueError(
            f"There is no model {listing(unknown)}. Choose among {listing(prediction.LEARNERS)}."
        )
    return {name: prediction.LEARNERS[name] for name in models}


def names_no_terms(terms: str | Sequence[str] | None, roles: Roles) -> bool:
    return terms is None or roles.implied_terms or str(terms).strip("~ ") == "."


def read_keys(keys: list[Hashable], columns: list[Hashable], roles: Roles) -> list[int]:
    for name in keys:
        require_column(name, [*columns, *roles.identifiers], "keys")
        if name in roles.identifiers:
            raise DataError(
                f"Column {name!r} is named in both {'ids' if name in roles.ids else 'patient'} and keys. "
                "Identifiers are checked already, so leave it out of keys."
            )
    return sorted({columns.index(name) for name in keys})


def _more_rows(
    model: generator.Generator, comparison: Comparison, roles: Roles, seed: int
) -> Comparison | None:
    """None where the synthetic table is large enough by itself."""
    wanted = generator.rows_to_tell(*comparison.real.shape)
    if wanted <= len(comparison.synthetic):
        return None
    rows = model.sample(wanted, seed=int(random_stream(seed, "more rows").integers(2**31)))
    return with_other_rows(comparison, rows, roles)


def judge_drawn(
    drawn: Comparison, terms: list[Term], share: float, analyses: list[hazard_ratios.Analysis] | None = None
) -> Analyses:
    ratios, _ = hazard_ratios.compare_ratios(drawn, terms, analyses)
    concerns, table = judge_analyses(drawn, ratios, share * FINDINGS_LEVEL)
    concerns = hazard_ratios.judge(drawn, ratios, share * HAZARD_RATIOS_LEVEL)[1] + concerns
    where = (
        f"in {len(drawn.synthetic):,} more {'patients' if drawn.from_histories else 'rows'} from the model"
    )
    return Analyses([each._replace(sentence=f"{where}, {each.sentence}") for each in concerns], table)
