"""Drawn clusters, by every route."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from tests.clusters.studies import clustered, pairs, practices

import survdiff
from economies import few_resamples, small_reference, small_transport
from helpers import quick_fit
from survdiff import DataError, DataWarning, SurvDiff
from survdiff.clusters.frailty import fit_frailty
from survdiff.clusters.learning import TUNING_PATIENTS
from survdiff.model import from_bytes
from survdiff.survival.follow_up import FollowUp

pytestmark = pytest.mark.filterwarnings("ignore::survdiff.DataWarning")


@pytest.fixture(scope="module", autouse=True)
def brief():
    with few_resamples(), small_transport(), small_reference(), pytest.MonkeyPatch.context() as patch:
        patch.setattr("survdiff.evaluation.generator.COHORTS_TO_TELL", 2)
        patch.setattr("survdiff.clusters.learning.TUNING_PATIENTS", 2000)
        yield


@pytest.fixture(scope="module")
def real():
    return practices()


@pytest.fixture(scope="module")
def fitted(real):
    model = SurvDiff(seed=1, steps=200, sampling_steps=5, findings=False)
    with mock.patch("survdiff.clusters.learning.TUNING_PATIENTS", TUNING_PATIENTS):
        return model.fit(real, "time", "status", cluster="site", preserve="arm + age + urban + cluster(site)")


def spread(table):
    """By moments alone, so that it shares nothing with the model."""
    by_site = table.groupby("site")

    def between(values):
        return values.groupby(table.site).transform("mean").var() / values.var()

    expected = by_site.time.sum() * table.status.sum() / table.time.sum()
    return {
        "sites": by_site.ngroups,
        "sizes": by_site.size().std(),
        "age": between(table.age),
        "follow-up": between(table.time[table.status == 0]),
        "risk": ((by_site.status.sum() - expected) ** 2 / expected).mean(),
    }


def test_new_clusters_have_the_real_spread(real, fitted):
    drawn = pd.DataFrame([spread(fitted.sample(seed=k)) for k in range(6)]).mean()
    # A variance between 50 sites has a standard error of a fifth, and the draws' mean about half of that.
    np.testing.assert_allclose(drawn, list(spread(real).values()), rtol=0.25)


def test_a_constant_column_stays_so_and_no_real_label_is_kept(real, fitted):
    rows = fitted.sample(333, seed=1)
    assert len(rows) == 333
    assert list(rows) == list(real)
    assert rows.groupby("site").urban.nunique().max() == 1 < rows.urban.nunique()
    assert set(rows.site).isdisjoint(real.site)
    assert b"real " not in fitted.to_bytes()
    assert fitted.describe()["clusters"]["constant"] == ["urban"]
    assert [len(fitted.sample(n)) for n in (0, 1)] == [0, 1]


def test_a_saved_model_draws_the_same_clusters(fitted):
    pd.testing.assert_frame_equal(from_bytes(fitted.to_bytes()).sample(60, seed=2), fitted.sample(60, seed=2))


def test_given_values_and_a_cut_hold_within_clusters(fitted):
    given = pd.DataFrame({"urban": np.tile([0, 1], 40), "arm": np.repeat([0, 1], 40)})
    cut = np.tile([0.5, 0.5, 1, 1], 20)
    rows = fitted.sample(given=given, censor_at=cut, seed=1)
    pd.testing.assert_frame_equal(rows[["urban", "arm"]], given)
    assert (rows.time <= cut).all()
    assert (rows.time == cut).any()
    assert rows.groupby("site").urban.nunique().max() == 1
    assert rows.site.nunique() < 20


def test_given_labels_group_the_rows(fitted):
    labels = np.tile(["a", "b", "c"], 10)
    rows = fitted.sample(given={"site": labels}, seed=1)
    assert pd.factorize(rows.site)[0].tolist() == pd.factorize(labels)[0].tolist()
    with pytest.raises(DataError, match="'urban' is constant"):
        fitted.sample(given={"site": labels, "urban": np.tile([0, 1], 15)})


def test_each_pair_keeps_one_treated_eye_and_its_weight():
    table = pairs().assign(w=lambda rows: 1.0 + 2 * rows.urban)
    rows = quick_fit(table, cluster="site", weights="w").sample(80, seed=1)
    by_site = rows.groupby("site")
    assert (by_site.size() == 2).all()
    assert (by_site.arm.sum() == 1).all()
    assert (rows.w == 1 + 2 * rows.urban).all()
    assert by_site.w.nunique().max() == 1


def test_the_report_has_robust_errors(real):
    other = practices(1)
    evaluation = survdiff.evaluate(real, other, "time", "status", cluster="site", terms="urban + arm")
    for name, table in {"real": real, "synthetic": other}.items():
        cox = CoxPHFitter().fit(table.drop(columns="age"), "time", "status", cluster_col="site")
        errors = evaluation.hazard_ratios[f"{name}_std_error"]
        np.testing.assert_allclose(errors, cox.standard_errors_[["urban", "arm"]], rtol=1e-3)


def test_a_further_endpoint_has_robust_errors_too(real):
    table = real.assign(relapse=real.time, relapsed=real.status)
    evaluation = survdiff.evaluate(
        table, table, "time", "status", cluster="site", terms="urban", endpoints=[("relapse", "relapsed")]
    )
    main, further = evaluation.hazard_ratios, evaluation.endpoint_ratios
    assert further.real_std_error.iloc[0] == pytest.approx(main.real_std_error.iloc[0])


def test_the_copies_of_a_release_share_no_cluster(real, fitted, tmp_path):
    evaluation = fitted.release(tmp_path / "out", real, copies=2, seed=1)
    assert any("robust standard errors, by 'site'" in note for note in evaluation.notes)
    first, second = survdiff.read_release(tmp_path / "out").copies
    assert len(first) == len(second) == len(real)
    assert set(first.site).isdisjoint(second.site)
    assert max(first.site.nunique(), second.site.nunique()) < 70


def test_a_trial_is_refused(fitted):
    with pytest.raises(DataError, match="clusters of 'site'"):
        fitted.trial(50, arm="arm")


@pytest.mark.quick
def test_the_frailty_model_finds_the_truth():
    table = clustered(np.full(800, 6), 0.5)
    follow_up = FollowUp(table.time.to_numpy(), table.status.to_numpy(), None)
    x = np.c_[table.arm, (table.age - 60) / 10]
    variance, slopes = fit_frailty(x, follow_up, pd.factorize(table.site)[0])
    # Each has a standard error of about 0.04.
    np.testing.assert_allclose([variance, *slopes], [0.5, -0.5, 0.2], atol=0.12)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("change", "roles", "message"),
    [
        ({}, {"cluster": "centre"}, "'centre'"),
        ({}, {"cluster": "time"}, "more than one"),
        ({}, {"cluster": "urban"}, "has 2 clusters"),
        ({}, {"cluster": "site", "patient": "age"}, "one row a patient"),
        ({}, {"cluster": "site", "preserve": "arm + strata(site)"}, "cannot be a term"),
        ({}, {"cluster": "site", "preserve": "arm + frailty(urban)"}, "one level"),
        ({}, {"preserve": "arm + cluster(site)"}, "cluster='site'"),
        ({"town": lambda rows: rows.site.str.upper()}, {"cluster": "site"}, "name the real ones"),
    ],
)
def test_what_is_not_supported_is_refused(real, change, roles, message):
    with pytest.raises(DataError, match=message):
        quick_fit(real.assign(**change), **roles)


@pytest.mark.quick
def test_several_rows_a_patient_are_not_taken_for_clusters():
    table = pairs()
    visits = table.assign(**table.groupby("site")[["time", "status"]].transform("first"))
    intervals = table.assign(start=table.arm * 5.0, time=table.arm * 5 + table.time)
    for rows, entry in ((visits, None), (intervals, "start")):
        with pytest.raises(DataError, match="several rows a patient"):
            quick_fit(rows, cluster="site", entry=entry)


def test_patients_may_be_numbered_within_their_cluster():
    table = pairs().assign(number=np.tile([1, 2], 100))
    assert quick_fit(table, cluster="site", ids=["site", "number"]).sample(20).number.is_unique
    with pytest.raises(DataError, match="repeats in 100 rows"):
        quick_fit(table.assign(number=1), cluster="site", ids="number")


def test_pairs_that_are_given_as_strata_draw_a_warning():
    with pytest.warns(DataWarning, match="give it as the cluster"):
        quick_fit(pairs().assign(site=np.arange(200) // 2), preserve="arm + strata(site)")


def test_a_number_that_only_one_cluster_has_draws_a_warning(real):
    table = real.assign(beds=100 + 7 * pd.factorize(real.site)[0], site=real.site.mask(real.index < 3))
    with pytest.warns(DataWarning) as caught:
        quick_fit(table, cluster="site")
    said = " ".join(str(each.message) for each in caught)
    assert "'beds' has values that only one cluster" in said
    assert "no cluster for 3" in said
