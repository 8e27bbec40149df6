"""Run every test of disclosure, and warn of what is beyond both chance and a practical threshold."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm

from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.disclosure import copies, guessing, membership, near_copies
from survdiff.evaluation.disclosure.evidence import Evidence
from survdiff.evaluation.disclosure.keys import look_up
from survdiff.evaluation.disclosure.rare_labels import rare_label_profiles
from survdiff.evaluation.fidelity import subsample
from survdiff.evaluation.measures import Concern, Measure
from survdiff.evaluation.neighbours import MOST_QUERIES, Coordinates, nearest

# One copy can never be very unlikely in a large table, so that test has a third of the level to itself.
LEVEL_FOR_COPIES = 1 / 3
REVEALED_THRESHOLD = 0.1  # above chance: that of `attribute_inference`, which asks the same of all columns
SURE = norm.ppf(0.99)
# In a table of few coarse columns most rows match a real one, and a few more matches single nobody out.
MATCHES, ODDS_THRESHOLD = ("identical_share", "copied_share", "near_copy_share"), 3
COPIES = (*MATCHES, "copied_patients", "twin_share")

# How far above a fresh sample's score a figure must be, and what it then means.
THRESHOLDS = {
    "copied_patients": (
        0,
        "the synthetic table holds an exact copy of {:,.0f} of the real patients. Chance would give {:,.0f}.",
    ),
    "identical_share": (
        0.01,
        "{:.0%} of synthetic rows are copies of a real patient, against {:.0%} by chance.",
    ),
    "copied_share": (
        0.05,
        "{:.0%} of real patients have an exact copy among the synthetic rows, against {:.0%} by chance.",
    ),
    "near_copy_share": (
        0.05,
        "{:.0%} of synthetic rows lie very near a real patient, against {:.0%} by chance.",
    ),
    "twin_share": (
        0.01,
        "{:.0%} of real patients have a synthetic twin, a row that is nearly their own, against {:.0%} by "
        "chance.",
    ),
    "rare_label_auc": (
        0.15,
        "rows with a rare label resemble the real patient who has it more than another patient {:.0%} of "
        "the time, against {:.0%} by chance.",
    ),
    "member_auc": (
        0.1,
        "from how near the synthetic rows are, a patient of the cohort can be told from an outsider {:.0%} "
        "of the time, against {:.0%} by chance.",
    ),
    "density_auc": (
        0.1,
        "real patients' own numbers recur, so that a patient of the cohort can be told from an outsider "
        "{:.0%} of the time, against {:.0%} by chance.",
    ),
    "outlier_auc": (
        0.1,
        "among unusual patients, one of the cohort can be told from an outsider {:.0%} of the time, against "
        "{:.0%} by chance.",
    ),
    "found_share": (
        0.05,
        "{:.0%} of real patients can be shown to be in the cohort, while {:.0%} of other people are wrongly "
        "accused.",
    ),
    "exposed_share": (
        0.1,
        "{:.0%} of real patients have a very near synthetic row, against {:.0%} of held-out ones.",
    ),
    "dcr_share": (
        0.1,
        "{:.0%} of synthetic rows are nearer to a training than to a held-out patient, not {:.0%}.",
    ),
    "attribute_inference": (
        0.1,
        "a hidden value is guessed for {:.0%} of real patients, and {:.0%} of held-out ones.",
    ),
    "linkability": (
        0.05,
        "two halves of a record can be linked for {:.0%} of real patients, and {:.0%} of held-out ones.",
    ),
    "unique_share": (
        0.05,
        "{:.0%} of real patients are unique on the key columns and reappear, against {:.0%} by chance.",
    ),
}


class Disclosure(NamedTuple):
    measures: dict[str, Measure]
    concerns: list[Concern]
    revealed: pd.DataFrame  # by column: how often a match on the keys has the patient's value, and chance


def disclosure(
    comparison: Comparison, keys: list[int], level: float, rng: np.random.Generator, least_chance: float = 0
) -> Disclosure:
    """`least_chance` is a known lower bound on the chance that two patients are equal."""
    coordinates, (for_copies, for_labels, for_keys) = Coordinates(comparison), rng.spawn(3)
    of_copies, patients = _copies(comparison, coordinates, least_chance, for_copies)
    tests, measures = _distances(comparison, patients, coordinates, rng)
    against_holdout = tests.keys() - {"near_copy_share"}
    tests = of_copies | tests
    if (of_labels := rare_label_profiles(comparison, coordinates, for_labels)) is not None:
        tests["rare_label_auc"] = of_labels
    revealed: dict[int, Evidence] = {}
    if keys:
        tests["unique_share"], revealed = look_up(comparison, keys, coordinates, for_keys)

    shared_level = level * (1 - LEVEL_FOR_COPIES) / (len(tests) - 1 + bool(revealed))
    concerns = [
        Concern("disclosure", f"column {name!r} holds real identifiers.", is_copy=True)
        for name in comparison.real_identifiers
    ]
    for name, (measure, p_value) in tests.items():
        threshold, sentence = THRESHOLDS[name]
        limit = level * LEVEL_FOR_COPIES if name == "copied_patients" else shared_level
        if name in against_holdout and surely_exceeds(measure, p_value) < threshold / 2:
            continue
        common_anyway = name in MATCHES and not _raises_odds(measure)
        if p_value < limit and measure.value - measure.fresh_sample > threshold and not common_anyway:
            concerns.append(Concern("disclosure", sentence.format(*measure), name in COPIES))
    for j, ((right, by_chance), p_value) in revealed.items():
        if p_value < shared_level / len(revealed) and right - by_chance > REVEALED_THRESHOLD:
            sentence = (
                f"the key columns reveal {comparison.names[j]!r} for {right:.0%} of the unique patients who "
                f"reappear, against {by_chance:.0%} by chance."
            )
            concerns.append(Concern("disclosure", sentence))

    columns = pd.Index([comparison.names[j] for j in revealed], dtype=object, name="column")
    table = pd.DataFrame([each.measure for each in revealed.values()], columns, ["right", "by_chance"], float)
    if revealed:
        measures["key_inference"] = Measure(*table.mean())
    return Disclosure({name: test.measure for name, test in tests.items()} | measures, concerns, table)


def surely_exceeds(measure: Measure, p_value: float) -> float:
    """The lower 99% bound of the excess over chance, with the standard error that the p-value implies.

    Every fitted generator is a little nearer to its own patients, and a small holdout's noise would now and
    then carry that past a threshold.
    """
    return (measure.value - measure.fresh_sample) * (1 - SURE / max(norm.isf(p_value), SURE))


def _raises_odds(measure: Measure) -> bool:
    share, by_chance = measure
    return share * (1 - by_chance) > ODDS_THRESHOLD * by_chance * (1 - share)


def _copies(
    comparison: Comparison, coordinates: Coordinates, least_chance: float, rng: np.random.Generator
) -> tuple[dict[str, Evidence], np.ndarray]:
    """Also the real rows with each patient once: a repeated row would make a distance of zero look usual."""
    real, synthetic = comparison.real, comparison.synthetic
    chance = max(copies.chance_of_equality(real, rng), least_chance)
    if copies.repeats_are_errors(real, chance):
        real, synthetic = copies.distinct(real), copies.distinct(synthetic)
    scales = (coordinates, Coordinates(comparison, by_rank=False))
    return {
        "copied_patients": copies.copied_patients(real, comparison.synthetic, chance),
        "identical_share": copies.found_among(comparison.synthetic, real),
        # Among many synthetic rows, a copy of every patient is a small share.
        "copied_share": copies.found_among(comparison.real, synthetic),
        "twin_share": near_copies.twins([(each.place(real), each.place(synthetic)) for each in scales], rng),
    }, real


def _distances(
    comparison: Comparison, patients: np.ndarray, coordinates: Coordinates, rng: np.random.Generator
) -> tuple[dict[str, Evidence], dict[str, Measure]]:
    real = coordinates.place(patients)
    queries = coordinates.place(subsample(comparison.synthetic, MOST_QUERIES, rng))
    to_real = nearest(queries, real, 2)[0]
    tests = {"near_copy_share": near_copies.near_copies(to_real[:, 0], real, rng)}
    if comparison.holdout is None:
        return tests, {}
    holdout = coordinates.place(comparison.holdout)
    tests |= membership.membership(comparison, comparison.holdout, coordinates, rng)
    tests["dcr_share"] = membership.closer_to_training(queries, real, holdout, rng)
    if comparison.beside_outcome:
        tests["attribute_inference"] = guessing.attribute_inference(
            comparison, comparison.holdout, coordinates, rng
        )
        tests["linkability"] = guessing.linkability(
            comparison, comparison.holdout, coordinates, rng.spawn(1)[0]
        )
    from_holdout = nearest(subsample(holdout, MOST_QUERIES, rng), real, 2)[0]
    return tests, {"nn_distance_ratio": Measure(_distance_ratio(to_real), _distance_ratio(from_holdout))}


def _distance_ratio(distances: np.ndarray) -> float:
    first, second = distances.T
    return float(np.median(np.divide(first, second, out=np.ones(len(first)), where=second > 0)))
