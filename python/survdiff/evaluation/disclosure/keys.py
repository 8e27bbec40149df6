"""Patients whom the columns that an outsider could know single out, and what their matches reveal."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survdiff.cohort.disclosure_risk import row_hashes
from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.disclosure.evidence import Evidence, more_often, scores_higher
from survdiff.evaluation.disclosure.guessing import MOST_GUESSES, is_right
from survdiff.evaluation.fidelity import subsample
from survdiff.evaluation.measures import Measure
from survdiff.evaluation.neighbours import Coordinates
from survdiff.limits import SMALLEST_GROUP

MOST_MATCHES = 10  # for each patient; coarse keys would otherwise pair everyone with everyone


class Lookup(NamedTuple):
    reappear: Evidence
    revealed: dict[int, Evidence]  # by column: how often a matching row has the patient's value


def look_up(
    comparison: Comparison, keys: list[int], coordinates: Coordinates, rng: np.random.Generator
) -> Lookup:
    """Chance is what outsiders get: held-out patients, or else synthetic rows looked up among the others."""
    synthetic, held_out = rng.permutation(comparison.synthetic), comparison.holdout is not None
    outsiders = synthetic if comparison.holdout is None else comparison.holdout
    real_keys, drawn_keys, outside_keys = (
        row_hashes(table[:, keys]) for table in (comparison.real, synthetic, outsiders)
    )
    members = (~real_keys.duplicated(keep=False) & real_keys.isin(drawn_keys)).to_numpy()
    matched = outside_keys.isin(drawn_keys) if held_out else drawn_keys.duplicated(keep=False)
    others = (~outside_keys.isin(real_keys) & matched).to_numpy()
    reappear = more_often(members, others, pairs=1 if held_out else 2)
    if members.sum() < SMALLEST_GROUP:
        return Lookup(reappear, {})

    matches = drawn_keys.rename("key").rename_axis("row").reset_index().groupby("key").head(MOST_MATCHES)
    if not held_out:
        # The first row of each kind stands for an outsider, and may not be its own match.
        others = others & ~drawn_keys.duplicated().to_numpy()
    ours, theirs = (subsample(np.flatnonzero(chosen), MOST_GUESSES, rng) for chosen in (members, others))
    our_pairs, their_pairs = _pairs(real_keys[ours], matches), _pairs(outside_keys[theirs], matches)
    if not held_out:
        their_pairs = their_pairs[their_pairs.patient != their_pairs.row]

    def right(patients: np.ndarray, pairs: pd.DataFrame, j: int) -> np.ndarray:
        hits = is_right(coordinates, synthetic[pairs.row, j], patients[pairs.patient, j], j)
        return pd.Series(hits).groupby(pairs.patient.to_numpy()).mean().to_numpy()

    revealed = {}
    for j in sorted(set(range(synthetic.shape[1])) - set(keys)):
        of_members = right(comparison.real, our_pairs, j)
        if len(theirs) >= SMALLEST_GROUP:
            baseline = right(outsiders, their_pairs, j)
            p_value = scores_higher(of_members, baseline).p_value
        else:
            # Any row's value is the only yardstick left. It ignores what keys say of everyone, so is no test.
            any_rows = our_pairs.assign(row=rng.integers(len(synthetic), size=len(our_pairs)))
            baseline, p_value = right(comparison.real, any_rows, j), 1.0
        revealed[j] = Evidence(Measure(float(of_members.mean()), float(baseline.mean())), p_value)
    return Lookup(reappear, revealed)


def _pairs(keys: pd.Series, matches: pd.DataFrame) -> pd.DataFrame:
    return keys.rename("key").rename_axis("patient").reset_index().merge(matches, on="key")
