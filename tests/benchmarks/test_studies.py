"""The studies' own statistics, on releases whose right answer is known."""

import numpy as np
import pandas as pd
import pytest
from benchmarks.ablations import verdict
from benchmarks.cohorts import in_half, split
from lifelines import CoxPHFitter

from benchmarks import exposure, findings, generators
from trials import proportional_trial

PATIENTS, FITS = 400, 8
# Three standard errors of an AUC between two halves, averaged over the splits.
CHANCE = 3 * (1 / (3 * PATIENTS * FITS / 2)) ** 0.5


def attacked(release):
    patients = proportional_trial(0, PATIENTS)
    releases = (release(patients[in_half(PATIENTS, seed)], seed) for seed in range(FITS))
    return exposure.success([exposure.suspicions(patients, rows) for rows in releases]).mean()


def test_two_seeds_learn_the_two_halves_of_one_split():
    (first, rest), (second, _), (third, _) = (split("gbsg2-half", seed) for seed in range(3))
    pd.testing.assert_frame_equal(rest, second)
    assert len(first) == 343
    assert not first.equals(third)


def test_fresh_patients_expose_nobody():
    figures = attacked(lambda _, seed: proportional_trial(seed + 1, 2000))
    np.testing.assert_allclose(figures.filter(like="auc"), 0.5, atol=CHANCE)
    assert figures.filter(like="found").max() < 0.03


def test_copies_expose_everyone():
    figures = attacked(lambda members, seed: members.sample(2000, replace=True, random_state=seed))
    assert figures[["distance_auc", "shadow_auc", "distance_found"]].min() > 0.95
    assert figures.density_auc > 0.5 + CHANCE


def test_the_shadow_test_sees_moments_that_were_matched_without_any_copy():
    def release(members, seed):
        numbers = members.select_dtypes(float)
        rng = np.random.default_rng(seed)
        drawn = rng.multivariate_normal(numbers.mean(), numbers.cov(), 8000)
        return proportional_trial(seed + 1, 8000).assign(**dict(zip(numbers, drawn.T, strict=True)))

    figures = attacked(release)
    assert figures.distance_auc < 0.5 + CHANCE < figures.shadow_auc


def test_the_findings_study_fits_the_cox_model_of_lifelines():
    trial = proportional_trial(0, 300, lambda x: 0.5 * x.arm)[["age", "arm", "time", "status"]]
    # Without ties, which the two break differently.
    trial = trial.assign(time=trial.time.rank(method="first")).sort_values("time", ascending=False)
    ours = findings.cox(
        trial[["age", "arm"]].to_numpy(float), trial.time.to_numpy(), trial.status.to_numpy() > 0
    )
    theirs = CoxPHFitter().fit(trial, "time", "status").summary.loc["arm", ["coef", "se(coef)"]]
    np.testing.assert_allclose(ours, theirs, rtol=1e-3)


def test_a_finding_is_kept_lost_or_invented():
    real = proportional_trial(0, 600, lambda x: 1.0 * x.arm)
    same = findings.agreement(findings.z_scores(real, real))
    assert [same[name] for name in findings.FIGURES] == pytest.approx([0, 0, 1, 0, 0])

    z = findings.z_scores(real, proportional_trial(1, 6000, lambda x: -1.0 * x.arm))
    assert z.real["crude: arm"] > findings.FINDING > -findings.FINDING > z.synthetic["crude: arm"]
    by_hand = pd.DataFrame({"real": [4, -4, 0.5, 0.5], "synthetic": [4, 2, -2.5, 0.5]})
    assert [findings.agreement(by_hand)[name] for name in findings.FIGURES] == [2.25, 3, 0.25, 0.5, 0.5]


def test_an_ablation_names_only_the_steady_changes():
    steady = [0.1, 0.11, 0.09, 0.1]
    change = pd.DataFrame({"c_index": steady, "hr_error": steady, "gap": [1, -1, 2, -1], "brier": 0.0})
    assert list(verdict(change).values()) == ["c_index", "hr_error"]


def test_our_generator_gives_its_copies_and_their_times(monkeypatch):
    monkeypatch.setitem(generators.OURS, "quick", {"steps": 2, "sampling_steps": 2, "calibrate": False})
    monkeypatch.setattr(generators, "_warm_up", lambda: None)
    generated = generators.generate("quick", "gbsg2-200", 0)
    assert pd.DataFrame(generated.pop("rows")).shape == (20 * 160, 10)
    assert generated.keys() == {"fit_seconds", "sample_seconds", "more_seconds"}
