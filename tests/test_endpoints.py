"""Further times to an event, on a simulated illness-death cohort."""

import numpy as np
import pandas as pd
import pytest
import torch
from lifelines import KaplanMeierFitter
from lifelines.statistics import logrank_test

import survdiff
from economies import blind_hazards
from efron import gaps
from helpers import assert_same_share, quick_fit
from survdiff import DataError, DataWarning, Privacy, SurvDiff
from survdiff.calibration.models import model_targets
from survdiff.calibration.sample import Sample
from survdiff.cohort.cohort import Cohort
from survdiff.cohort.formulas import read_models
from survdiff.cohort.roles import Roles
from survdiff.cohort.views import View, later_survival
from survdiff.evaluation.reading import compare
from survdiff.model import from_bytes
from trials import cox

pytestmark = pytest.mark.filterwarnings("error::survdiff.DataWarning")
RELAPSE = [("rtime", "recur")]
PATIENTS, ROWS = 300, 9000


def illness_death(seed, size):
    """The arm delays a relapse, and shortens life after one."""
    rng = np.random.default_rng(seed)
    arm, age = rng.integers(2, size=size), rng.normal(60, 10, size).round()
    relapse = rng.exponential(600 * np.exp(0.8 * arm - 0.02 * (age - 60)))
    other = rng.exponential(4000, size)
    death = np.where(relapse < other, relapse + rng.exponential(500 * np.exp(-0.6 * arm)), other)
    end = rng.uniform(700, 2000, size)
    time = np.minimum(death, end)
    columns = {
        "time": time,
        "status": death <= end,
        "rtime": np.minimum(relapse, time),
        "recur": relapse < time,
    }
    return np.ceil(pd.DataFrame({"arm": arm, "age": age} | columns).astype(float)).astype(int)


def relapse_of(table):
    return table.dropna().assign(time=lambda t: t.rtime, status=lambda t: t.recur)


def after_relapse(table):
    return table.query("recur == 1").assign(time=lambda t: t.time - t.rtime)


@pytest.fixture(scope="module")
def cohort():
    return illness_death(0, PATIENTS)


@pytest.fixture(scope="module")
def with_gaps(cohort):
    return cohort.assign(**cohort[["rtime", "recur"]][20:])


@blind_hazards()
def undertrained(table, calibrate):
    model = SurvDiff(seed=1, steps=60, sampling_steps=4, findings=False, calibrate=calibrate)
    return from_bytes(model.fit(table, "time", "status", endpoints=RELAPSE).to_bytes())


@pytest.fixture(scope="module")
def calibrated(with_gaps):
    return undertrained(with_gaps, True)


@pytest.fixture(scope="module")
def uncalibrated(with_gaps):
    return undertrained(with_gaps, False).sample(ROWS, seed=1)


@pytest.fixture(scope="module")
def drawn(calibrated):
    return calibrated.sample(ROWS, seed=1)


@pytest.mark.parametrize("view", [relapse_of, after_relapse])
def test_an_endpoint_keeps_its_curve_and_hazard_ratios(with_gaps, drawn, uncalibrated, view):
    def largest_gap(table):
        real, synthetic = view(with_gaps), view(table)
        curves = logrank_test(real.time, synthetic.time, real.status, synthetic.status).test_statistic
        return max(np.sqrt(curves), *(gaps(real, synthetic, each).max() for each in ("arm", "arm + age")))

    # Three times the noise of the draw, of the perturbation and of the reference, in real standard errors.
    tolerance = 3 * np.sqrt(PATIENTS / ROWS + 4 / PATIENTS + 0.1**2)
    assert largest_gap(drawn) < tolerance < largest_gap(uncalibrated)


def test_order_ties_and_shared_censoring_are_kept(with_gaps, drawn):
    assert not (drawn.rtime > drawn.time).any()
    assert drawn.query("recur == 0").eval("rtime == time").all()
    assert_same_share(with_gaps.rtime == with_gaps.time, drawn.rtime == drawn.time, errors=1)


def test_an_endpoint_is_described_and_is_no_covariate(calibrated):
    facts = calibrated.describe()
    assert facts["endpoints"] == [{"time": "rtime", "event": "recur", "censored": [0], "causes": [1]}]
    terms = {model["name"]: model["preserved"] for model in facts["models"]}
    assert terms == {"main": ["arm", "age"], "main, for rtime": ["arm", "age"]}


@pytest.mark.parametrize("relapse_first", [False, True])
@pytest.mark.parametrize("censor_at", [365, np.resize([100, 900, np.inf], 600)], ids=["one", "by row"])
def test_censor_at_cuts_every_endpoint(cohort, relapse_first, censor_at):
    table = cohort.assign(recur=cohort.recur.map({0: "no", 1: "relapse"}))
    outcomes = [("time", "status", 0), ("rtime", "recur", "no")][:: -1 if relapse_first else 1]
    model = quick_fit(table, *outcomes[0][:2], censored=outcomes[0][2], endpoints=outcomes[1:], rules=False)
    free, cut = model.sample(600, seed=1), model.sample(600, seed=1, censor_at=censor_at)
    assert (free.rtime <= free.time).all()
    assert (free.rtime == free.time).any()
    for time, event, censored in outcomes:
        assert (cut[time] == np.minimum(free[time], censor_at)).all()
        assert (cut[event] == free[event].where(free[time] <= censor_at, censored)).all()


def test_a_short_study_has_the_relapses_of_its_time(with_gaps, calibrated):
    cut, real = calibrated.sample(2000, seed=2, censor_at=200).dropna(), with_gaps.dropna()
    assert_same_share((real.recur == 1) & (real.rtime <= 200), cut.recur == 1, errors=1.5)


def test_times_for_each_row_set_the_rows_and_are_checked(calibrated):
    assert len(calibrated.sample(censor_at=[100, 200, 300])) == 3
    with pytest.raises(DataError, match="one for each of the 5 rows"):
        calibrated.sample(5, censor_at=[100, 200])
    with pytest.raises(DataError, match="positive time"):
        calibrated.sample(censor_at=[100, np.nan])
    with pytest.raises(DataError, match="'rtime' is given as later than censor_at in 1 rows"):
        calibrated.sample(given={"rtime": 150}, censor_at=[100, 200])


@pytest.mark.usefixtures("economical")
def test_a_private_fit_keeps_the_declared_order_and_cuts(cohort):
    bounds = {"age": (18, 110), "time": (0, 2000), "rtime": (0, 2000)}
    levels = {name: [0, 1] for name in ("arm", "status", "recur")}
    model = SurvDiff(
        privacy=Privacy(8, 1e-5, n=PATIENTS, bounds=bounds, levels=levels), steps=3, sampling_steps=3
    )
    with pytest.warns(DataWarning) as said:
        model.fit(cohort, "rtime", "recur", endpoints=[("time", "status")])
    assert any("order=[('rtime', 'time')]" in str(each.message) for each in said)
    model.fit(cohort, "time", "status", endpoints=RELAPSE)
    free, cut = (model.sample(300, seed=1, censor_at=end) for end in (None, 365))
    assert (free.rtime <= free.time).all()
    assert cut.recur.equals(free.recur * (free.rtime <= 365))


def test_an_undeclared_endpoint_draws_a_hint(cohort):
    with pytest.warns(DataWarning, match=r"endpoints=\[\('rtime', 'recur'\)\]"):
        quick_fit(cohort)


@pytest.mark.parametrize(
    ("endpoints", "change", "message"),
    [
        (("rtime", "recur"), {}, "list of pairs"),
        ([("rtme", "recur")], {}, "Did you mean 'rtime'"),
        ([("rtime", "status")], {}, "another part"),
        ([("recur", "rtime")], {}, "swapped"),
        (RELAPSE, {"rtime": lambda t: t.rtime - 100}, "negative times"),
        (RELAPSE, {"rtime": lambda t: pd.to_timedelta(t.rtime, "D")}, "one time scale"),
        (RELAPSE, {"rtime": lambda t: t.rtime.where(t.recur == 1)}, "a time for censored patients too"),
    ],
)
def test_mistakes_are_refused(cohort, endpoints, change, message):
    with pytest.raises(DataError, match=message):
        quick_fit(cohort.assign(**change), endpoints=endpoints)


def test_another_unit_draws_a_warning(cohort):
    with pytest.warns(DataWarning, match="different units"):
        quick_fit(cohort.assign(rtime=(cohort.rtime / 30.4).round(2)), endpoints=RELAPSE)


@pytest.mark.usefixtures("economical")
def test_evaluate_shows_each_endpoint(cohort):
    fresh = illness_death(1, PATIENTS)
    altered = fresh.assign(recur=fresh.recur * (1 - fresh.arm))
    good, bad = (survdiff.evaluate(cohort, t, "time", "status", endpoints=RELAPSE) for t in (fresh, altered))
    assert list(good.hazard_ratios.index) == ["arm", "age"]
    assert not [warning for warning in good.warnings if "rtime'," in warning]
    assert any("for 'rtime'," in warning and "free of the event" in warning for warning in bad.warnings)
    for name, view in (("rtime", relapse_of), ("time after rtime", after_relapse)):
        ratios, curve = (t[t.endpoint == name] for t in (good.endpoint_ratios, good.endpoint_curves))
        np.testing.assert_allclose(ratios.synthetic, cox(view(fresh), "arm + age").params_, atol=1e-3)
        curve, real = curve.query("source == 'real'"), view(cohort)
        expected = KaplanMeierFitter().fit(real.time, real.status).predict(curve.time.to_numpy())
        np.testing.assert_allclose(curve.survival, expected)
    assert [axes.get_title() for axes in good.plot("endpoints").axes] == ["rtime", "time after rtime"]
    assert "Further endpoints" in good.html()


def test_a_death_without_progression_starts_no_later_survival(cohort):
    table = cohort.assign(progressed=cohort.recur | cohort.status).drop(columns="recur")
    comparison = compare(table, table, None, Roles("rtime", "progressed", endpoints=[("time", "status")]))
    (view,) = later_survival(comparison.outcome, comparison.real)
    assert view.of(Cohort.flat(comparison.real)).sizes.tolist() == (cohort.rtime < cohort.time).tolist()


@pytest.mark.usefixtures("economical")
def test_default_terms_leave_out_an_undeclared_endpoint(cohort):
    noisy = cohort.assign(recur=cohort.recur.where(cohort.index % 15 > 0, 1))
    evaluation = survdiff.evaluate(noisy, noisy[:100], "time", "status")
    assert list(evaluation.hazard_ratios.index) == ["arm", "age"]


def test_a_reason_names_the_status_that_it_is_about(cohort):
    table = cohort.assign(status=cohort.status * np.where(cohort.arm == 1, 7, 3))
    comparison = compare(table, table, None, Roles("time", "status", censored=0))
    (model,) = read_models("arm", comparison.codecs, comparison.outcome.columns)
    rows, view = Cohort.flat(torch.tensor(comparison.real)), View(comparison.outcome)
    found = model_targets(model, view, Sample(rows, rows), comparison.codecs, np.random.default_rng(0))
    assert found.reasons["arm"].endswith("where 'status' is 3")
