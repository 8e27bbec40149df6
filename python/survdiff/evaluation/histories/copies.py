"""Copied histories. A short one can match by chance and a long one cannot, so each length has a test."""

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.evaluation.comparison import Cohorts, Comparison
from survdiff.evaluation.disclosure import copies
from survdiff.evaluation.disclosure.judgement import LEVEL_FOR_COPIES, Disclosure, disclosure
from survdiff.evaluation.measures import Concern, Measure
from survdiff.evaluation.views import changing_columns
from survdiff.limits import SMALLEST_GROUP

LENGTHS = (2, 3, 5, 8)  # in rows; few and spread out, since they share the level


def history_disclosure(
    cohorts: Cohorts, profiles: Comparison, keys: list[int], level: float, rng: np.random.Generator
) -> Disclosure:
    """The tests of one row a patient, on the profiles, and that of copied histories."""
    least_chance = _chance_of_equal_single_rows(cohorts.real, rng)
    usual = disclosure(profiles, keys, level * (1 - LEVEL_FOR_COPIES), rng, least_chance)
    measures, concerns = _copied_histories(cohorts, level * LEVEL_FOR_COPIES, rng)
    return Disclosure(measures | usual.measures, concerns + usual.concerns, usual.revealed)


def _copied_histories(
    cohorts: Cohorts, level: float, rng: np.random.Generator
) -> tuple[dict[str, Measure], list[Concern]]:
    """Only the first rows are compared, so that a copy with another ending is found too."""
    found = {}
    for length in LENGTHS:
        real, synthetic = (_beginnings(cohorts, each, length) for each in cohorts.tables.values())
        if len(real) >= SMALLEST_GROUP and len(synthetic):
            chance = copies.chance_of_equality(real, rng)
            real = copies.distinct(real) if copies.repeats_are_errors(real, chance) else real
            found[length] = copies.copied_patients(real, synthetic, chance)
    if not found:
        return {}, []
    length = min(found, key=lambda length: found[length].p_value)
    measure, p_value = found[length]
    sentence = (
        f"the synthetic table holds an exact copy of the first {length} rows of {measure.value:,.0f} of the "
        f"real patients. Chance would give {measure.fresh_sample:,.0f}."
    )
<<<<<<< HEAD
    concern = Concern("disclosure", sentence, is_copy=True)
    return {"copied_histories": measure}, [concern] * (p_value < level / len(found))
=======
    return {"copied_histories": measure}, [Concern("disclosure", sentence, is_copying=True)] * (
        p_value < level / len(found)
    )
>>>>>>> main


def _chance_of_equal_single_rows(real: Cohort, rng: np.random.Generator) -> float:
    """Histories of one row match far more often than the others, which hide that from an estimate on all."""
    single = real.rows[real.first[real.sizes == 1]]
    if len(single) * (len(single) - 1) <= 4 * copies.ALIKE_PAIRS:
        return 0.0
    return copies.chance_of_equality(single, rng) * (len(single) / len(real.sizes)) ** 2


def _beginnings(cohorts: Cohorts, histories: Cohort, length: int) -> np.ndarray:
    """The first rows side by side, for the patients who have as many. A visit's final outcome is left out."""
    first, later = histories.first[histories.sizes >= length], changing_columns(cohorts)
    final = [] if cohorts.timeline.visit is None else cohorts.timeline.outcome.columns
    rows = [histories.rows[first + k][:, later] for k in range(1, length)]
    return np.hstack([np.delete(histories.rows[first], final, axis=1), *rows])
