"""Columns that follow from a patient's rows. pandas works each out independently."""

import numpy as np
import pytest
from tests.histories.studies import (
    INTERVAL_ROLES,
    VISIT_ROLES,
    illness_death_study,
    recurrent_study,
    staged_study,
    visit_study,
)

import survdiff
from economies import untrained_histories
from helpers import quick_fit
from survdiff.cohort.loading import load_cohort
from survdiff.cohort.roles import Roles
from survdiff.encoding.rarity import withhold_rare_levels
from survdiff.histories.design import Design
from survdiff.histories.folding import fold

pytestmark = pytest.mark.filterwarnings("ignore::survdiff.DataWarning")


@pytest.fixture(autouse=True, scope="module")
def _barely_trained():
    with untrained_histories():
        yield


def by(table, values):
    return (table[values] if isinstance(values, str) else values).groupby(table.id)


def since_event(table):
    spell = by(table, "status").cumsum() - table.status
    return (table.stop - table.start).groupby([table.id, spell]).cumsum()


OF_VISITS = {
    "highest": (lambda t: by(t, "marker").cummax(), "the greatest marker so far"),
    "nadir": (lambda t: by(t, "albumin").cummin(), "the least albumin so far"),
    "carried": (lambda t: by(t, "albumin").ffill(), "the latest recorded albumin so far"),
    "lagged": (lambda t: by(t, "marker").shift(), "the previous row's marker"),
    "change": (lambda t: (t.marker - by(t, "marker").transform("first")).round(2), "marker less the first"),
    "wait": (lambda t: by(t, "day").diff().fillna(0), "day less the previous row's day"),
    "tests": (lambda t: by(t, t.albumin.notna()).cumsum(), "the number of rows so far where albumin is rec"),
    "peak": (lambda t: by(t, "marker").transform("max"), "the greatest marker in all the patient's rows"),
    "average": (lambda t: by(t, "albumin").transform("mean").round(4), "the mean albumin in all"),
}
OF_INTERVALS = {
    "infections": (lambda t: by(t, "status").cumsum(), "the number of rows so far where an event occurs"),
    "given": (lambda t: by(t, "dose").cumsum(), "the total dose so far"),
    "clock": (since_event, "the time at risk since the latest event, up to the row's end"),
    "pauses": (
        lambda t: by(t, t.dose == 0).transform("sum"),
        "the number of the patient's rows where dose is 0",
    ),
}


def with_columns(table, recipes):
    return table.assign(**{name: recipe for name, (recipe, _) in recipes.items()})


def dosed_study():
    table, rng = recurrent_study(1, 200), np.random.default_rng(1)
    table["status"] *= rng.random(len(table)) < 0.6
    return table.assign(dose=rng.choice([0, 5, 20], len(table)))


def plan_and_sentences(table, roles):
    roles, rng = Roles(**roles), np.random.default_rng(0)
    loaded = load_cohort(table, roles)
    learnable = withhold_rare_levels(
        loaded.frame, loaded.outcome, loaded.cohort.rows, rng, loaded.cohort.owner
    )
    plan = fold(loaded, learnable, [], roles, rng)[0]
    return plan, plan.sentences(learnable.frame.codecs)


@pytest.fixture(scope="module", params=["visits", "intervals"])
def derived(request, tmp_path_factory):
    table, recipes, roles = {
        "visits": (visit_study(1, 150).drop(columns="dialysis"), OF_VISITS, VISIT_ROLES),
        "intervals": (dosed_study(), OF_INTERVALS, INTERVAL_ROLES),
    }[request.param]
    path = tmp_path_factory.mktemp("models") / "model.survdiff"
    quick_fit(with_columns(table, recipes), **roles).save(path)
    return survdiff.load(path), recipes


@pytest.mark.parametrize("route", [{}, {"censor_at": 250}, {"given": {"arm": 1}}], ids=str)
def test_derived_columns_follow_from_the_drawn_rows(derived, route):
    model, recipes = derived
    table = model.sample(200, seed=1, **route)
    assert len(table) > 250
    for name, (recipe, _) in recipes.items():
        np.testing.assert_allclose(table[name], recipe(table), atol=1.1e-4, err_msg=name)


def test_each_is_listed_in_words(derived):
    model, recipes = derived
    for name, (_, words) in recipes.items():
        assert any(rule.startswith(f"{name} is {words}") for rule in model.describe()["rules"]), name


def test_a_total_may_be_given_and_tells_the_hazards_nothing():
    real = illness_death_study(2, 200)
    real["relapses"] = by(real, real.status == "relapse").transform("sum")
    model = quick_fit(real, **INTERVAL_ROLES)
    table = model.sample(given={"relapses": [0, 1] * 30}, seed=1)
    assert by(table, table.status == "relapse").sum().tolist() == [0, 1] * 30
    assert table.relapses.equals(by(table, table.status == "relapse").transform("sum"))
    assert real.columns.drop("id").get_loc("relapses") not in model._fitted.source.hazards.earlier


@pytest.mark.parametrize("name", ["peak", "average"])
def test_a_measured_total_may_be_given(name):
    real = visit_study(1, 150).drop(columns="dialysis").assign(**{name: OF_VISITS[name][0]})
    wanted = real.drop_duplicates("id")[[name]].dropna().head(40)
    table = quick_fit(real, **VISIT_ROLES).sample(given=wanted, seed=1)
    assert by(table, name).first().tolist() == wanted[name].tolist()
    np.testing.assert_allclose(table[name], OF_VISITS[name][0](table), atol=1.1e-4)


def test_derived_columns_are_no_covariates():
    table = with_columns(dosed_study(), OF_INTERVALS)
    names = table.columns.drop("id")
    followers = {names[j] for j in plan_and_sentences(table, INTERVAL_ROLES)[0].followers(set())}
    assert followers == {"status", *OF_INTERVALS}


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_found_where_nothing_follows(seed):
    rng, visits = np.random.default_rng(seed), visit_study(seed, 300)
    visits["grade"] = (visits.marker + rng.normal(size=len(visits))).clip(-1, 2).round()
    visits["fever"] = 1 * (rng.random(len(visits)) < 0.03)
    visits["smoker"] = 1 * (visits.id % 11 == 0)
    for table, roles in [
        (visits, VISIT_ROLES),
        (recurrent_study(seed), INTERVAL_ROLES),
        (illness_death_study(seed), INTERVAL_ROLES),
    ]:
        plan, _ = plan_and_sentences(table, roles)
        assert plan.running == []
        assert plan.design == Design()
        assert not any(process.barred or process.stays_recorded for process in plan.processes)


def test_a_slip_does_not_hide_a_rule_but_a_tendency_is_none():
    table = visit_study(3, 200)
    exact, last = by(table, "marker").cummax(), ~table.id.duplicated(keep="last")
    for every, found in [(100, 1), (8, 0)]:
        plan, _ = plan_and_sentences(
            table.assign(highest=exact + last * (table.id % every == 0)), VISIT_ROLES
        )
        assert len(plan.running) == found


@pytest.mark.parametrize(
    ("days", "closing_visit"), [(range(0, 100, 7), False), ([0, 3, *range(10, 100, 14)], True)]
)
def test_schedules_and_barred_changes_are_kept(days, closing_visit):
    model = quick_fit(staged_study(days, closing_visit), **VISIT_ROLES)
    whole, cut = model.sample(300, seed=1), model.sample(300, seed=1, censor_at=40)
    for _, rows in whole.groupby("id"):
        end = rows.time.iloc[0]
        assert rows.day.tolist() == [day for day in days if day < end] + [end] * closing_visit
    for table in (whole, cut):
        assert by(table, "stage").diff().abs().max() == 1
        assert by(table, "state").diff().min() == 0
        assert table.value.isna().any()
        assert table.value.isna().equals(by(table, "value").ffill().isna())
    assert (cut.status[cut.state == 3] == 1).all()
    assert "stage never goes straight from 0 to 2, or from 2 to 0." in model.describe()["rules"]
