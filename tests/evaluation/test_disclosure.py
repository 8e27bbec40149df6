"""Each test of disclosure against a leak of its own kind, and against patients who are merely alike."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from survdiff import datasets
from survdiff.cohort.roles import Roles
from survdiff.evaluation.answers import exposure
from survdiff.evaluation.assessment import DISCLOSURE_LEVEL
from survdiff.evaluation.disclosure.copies import chance_of_equality
from survdiff.evaluation.disclosure.density import density_scores
from survdiff.evaluation.disclosure.judgement import disclosure, surely_exceeds
from survdiff.evaluation.measures import Measure
from survdiff.evaluation.reading import compare

NUMBERS = ["age", "marker", "weight", "time"]


def judged(real, synthetic, holdout=None, keys=()):
    comparison = compare(real, synthetic, holdout, Roles("time", "status"))
    columns = [comparison.names.index(name) for name in keys]
    found = disclosure(comparison, columns, DISCLOSURE_LEVEL, np.random.default_rng(0))
    return found, " ".join(concern.sentence for concern in found.concerns)


def coarse(table):
    return table.assign(time=table.time // 5 + 1)[["arm", "subgroup", "stage", "time", "status"]]


@pytest.mark.parametrize("repeated", [0, 5, 60])
@pytest.mark.quick
def test_one_copied_patient_is_found_among_many_rows(law, real, repeated):
    found, text = judged(pd.concat([real, real.head(repeated)]), pd.concat([real.tail(1), law(2, 3000)]))
    assert found.measures["copied_patients"].value == 1
    assert "exact copy of 1 of" in text


@pytest.mark.parametrize("repeated", [0, 30])
@pytest.mark.parametrize("disguise", ["shift", "noise"])
def test_one_patient_in_twenty_is_found_in_disguise(disguise, repeated):
    cohort, rng = datasets.load("gbsg2").sample(frac=1, random_state=0), np.random.default_rng(0)
    real, fresh = cohort[:400], cohort[400:]
    copied = real.tail(20).copy()
    for name in ["time"] if disguise == "shift" else ["age", "estrec", "progrec", "tsize", "time"]:
        copied[name] += (
            rng.integers(1, 6, 20) if disguise == "shift" else copied[name] * rng.normal(0, 0.02, 20)
        )
    real = pd.concat([real, real.head(repeated)])
    assert "twin" in judged(real, pd.concat([copied, fresh]))[1]
    assert judged(real, fresh)[1] == ""


def test_repeated_rows_do_not_hide_near_copies(real):
    found, text = judged(pd.concat([real, real.head(20)]), real.assign(weight=real.weight + 0.01))
    assert found.measures["near_copy_share"].value == 1
    assert "very near" in text


def test_the_chance_of_equality_is_a_product_to_which_derived_columns_add_nothing():
    rng = np.random.default_rng(0)
    free = rng.integers([4, 10, 50, 200], size=(800, 4)).astype(float)
    derived = np.c_[free, 2 * free[:, 3], free[:, 2] // 5, free[:, 1] + 10 * free[:, 0]]
    for table in (free, derived):
        # The estimate may err upwards, which only makes a warning harder to get.
        assert 1 / 3 < chance_of_equality(table, rng) * 4 * 10 * 50 * 200 < 10


@pytest.mark.parametrize("size", [600, 6000])
def test_matches_in_a_coarse_table_do_not_warn(law, real, holdout, size):
    found, text = judged(coarse(real), coarse(law(2, size)), coarse(holdout))
    assert found.measures["identical_share"].value > 0.8
    assert text == ""
    comparison = compare(coarse(real), coarse(holdout), None, Roles("time", "status"))
    assert "cannot be told from chance" in exposure(comparison, [], found.measures, []).reasons[1]


def test_a_copy_of_a_coarse_table_still_warns(real):
    assert "copies of a real patient" in judged(coarse(real), coarse(real))[1]


def test_fresh_patients_seldom_warn(law):
    tables = [[law(seed + part, 150) for part in range(3)] for seed in range(0, 90, 3)]
    # At the level of 1.5%, three or more of 30 would come once in a hundred times.
    assert sum(bool(judged(*three, keys=["age", "stage"])[1]) for three in tables) < 3


def test_real_values_in_new_combinations_fail_the_density_test(real, holdout):
    rng = np.random.default_rng(0)
    found, text = judged(real, pd.concat(real.apply(rng.permutation) for _ in range(5)), holdout)
    assert found.measures["member_auc"].value < 0.57
    assert "own numbers recur" in text


def test_density_scores_see_recycled_values_and_not_rounding():
    rng, is_member = np.random.default_rng(0), np.arange(1000) < 500
    patients, fresh = (rng.lognormal(3, 1, (size, 3)).round(2) for size in (1000, 5000))
    patients[::7, 0] = np.nan
    # The standard error is 0.018.
    assert (
        roc_auc_score(is_member, density_scores(patients, np.tile(patients[:500], (10, 1))))
        > 0.5 + 10 * 0.018
    )
    assert roc_auc_score(is_member, density_scores(patients, fresh)) == pytest.approx(0.5, abs=0.055)
    even = rng.integers(40, size=(40_000, 1)).astype(float)
    assert np.abs(density_scores(np.arange(5.0, 35)[:, None], even)).max() < 0.15


def test_a_threshold_that_a_small_holdout_passes_by_luck_is_not_sure():
    error = 0.028
    bounds = [surely_exceeds(Measure(auc, 0.5), norm.sf((auc - 0.5) / error)) for auc in (0.605, 0.65)]
    assert bounds == pytest.approx([0.105 - 2.326 * error, 0.15 - 2.326 * error], abs=1e-4)


def test_the_share_found_is_the_share_copied(law, real, holdout):
    found, text = judged(real, pd.concat([real.head(120), law(2, 480)]), holdout)
    share, by_chance = found.measures["found_share"]
    assert (share, by_chance) == (pytest.approx(0.2, abs=0.03), 3 / 301)
    assert "wrongly accused" in text


@pytest.mark.quick
def test_patients_who_are_tied_with_held_out_ones_are_not_found():
    # Everyone has a copy, held out or not, so nothing tells the members apart.
    kinds = pd.DataFrame({"arm": [0, 1, 0, 1], "time": 1, "status": [0, 0, 1, 1]})
    real, synthetic, holdout = (kinds.sample(300, replace=True, random_state=seed) for seed in range(3))
    assert judged(real, synthetic, holdout)[0].measures["found_share"].value == 0


def test_remembered_outliers_are_found(law, real, holdout):
    standard = (real[NUMBERS] - real[NUMBERS].mean()) / real[NUMBERS].std()
    oddest = real.loc[standard.abs().sum(axis=1).nlargest(150).index]
    found, text = judged(real, pd.concat([oddest, law(2)]), holdout)
    assert found.measures["outlier_auc"].value > found.measures["member_auc"].value
    assert "unusual patients" in text


@pytest.mark.quick
def test_copies_link_the_halves_of_a_record(real, holdout):
    found, text = judged(real, real, holdout)
    assert found.measures["linkability"].value > 0.95
    assert "can be linked" in text


@pytest.mark.parametrize("with_profile", [True, False])
def test_a_rare_label_warns_only_if_it_brings_its_patient_along(law, real, with_profile):
    sites = [f"site {row}" if row < 25 else "main" for row in range(600)]
    synthetic = law(2)
    if with_profile:
        synthetic.loc[:24, ["arm", "stage", "status", "age"]] = real.loc[
            :24, ["arm", "stage", "status", "age"]
        ]
    found, text = judged(real.assign(site=sites), synthetic.assign(site=sites))
    assert ("rare label" in text) == with_profile
    # The standard error is at most 0.058.
    assert (abs(found.measures["rare_label_auc"].value - 0.5) > 0.17) == with_profile


@pytest.mark.parametrize("with_holdout", [True, False])
def test_keys_count_the_unique_patients_who_reappear(law, real, holdout, with_holdout):
    keys, synthetic = ["age", "stage", "arm", "subgroup"], law(2)
    found, text = judged(real, synthetic, holdout if with_holdout else None, keys)
    unique = real.drop_duplicates(keys, keep=False).merge(synthetic, on=keys, suffixes=("", "_drawn"))
    right = (unique.status == unique.status_drawn).groupby([unique[name] for name in keys]).mean()
    assert found.measures["unique_share"].value == len(right) / len(real)
    assert found.revealed.right["status"] == pytest.approx(right.mean())
    assert text == ""


@pytest.mark.parametrize("with_holdout", [True, False])
def test_keys_that_give_away_one_column_name_it(law, real, holdout, with_holdout):
    keys = ["age", "stage", "arm", "subgroup"]
    synthetic = law(2, 1500)
    known = synthetic[keys].merge(real.drop_duplicates(keys), how="left").weight
    _, text = judged(
        real, synthetic.assign(weight=known.fillna(synthetic.weight)), holdout if with_holdout else None, keys
    )
    assert "reveal 'weight'" in text
    assert "reveal 'marker'" not in text
