from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, NelsonAalenFitter
from tests.histories.studies import (
    DEATH_TRUTH,
    INTERVAL_ROLES,
    VISIT_ROLES,
    illness_death_study,
    recurrent_study,
    visit_study,
    visits_as_intervals,
)

from survdiff import DataError, evaluate
from survdiff.cohort.roles import Roles
from survdiff.evaluation.histories.faults import find_faults
from survdiff.evaluation.histories.figures import history_figures
from survdiff.evaluation.reading import read_cohorts

STUDIES = {
    "visits": (visit_study, VISIT_ROLES),
    "recurrent": (recurrent_study, INTERVAL_ROLES),
    "illness": (illness_death_study, INTERVAL_ROLES),
}


@pytest.fixture(scope="module", autouse=True)
def few_resamples():
    """Likeness at baseline has its own tests, and would take most of the time here."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("survdiff.evaluation.distributions.MOST_SINKHORN_ROWS", 50)
        patch.setattr("survdiff.evaluation.distributions.RESAMPLES", 30)
        yield


def evaluated(study, synthetic, **options):
    simulate, roles = STUDIES[study]
    return evaluate(simulate(0), synthetic, models=[], **roles, **options)


@pytest.fixture(scope="module")
def fresh():
    return {name: evaluated(name, draw(1), holdout=draw(2, 200)) for name, (draw, _) in STUDIES.items()}


def about(result, topic):
    return " ".join(finding.sentence for finding in result.findings if finding.topic == topic)


@pytest.mark.parametrize("study", STUDIES)
def test_new_patients_draw_no_warning(fresh, study):
    assert fresh[study].warnings == []
    assert not fresh[study].impossible_histories.patients.any()
    assert fresh[study].metrics["member_auc"] < 0.6


def test_a_visit_holds_until_the_next_in_the_cox_model(fresh):
    rows = visits_as_intervals(visit_study(0)).drop(columns=["id", "time", "day"]).dropna()
    expected = CoxPHFitter().fit(rows, "stop", "status", entry_col="start").params_
    pd.testing.assert_series_equal(fresh["visits"].hazard_ratios.real, expected, check_names=False, atol=1e-4)


def test_each_transition_has_its_own_cox_model_and_curve(fresh):
    result, rows = fresh["illness"], illness_death_study(0).query("relapsed == 1")
    assert list(result.hazard_ratios.cause.unique()) == [
        "entry to relapse",
        "entry to death",
        "relapse to death",
    ]
    rows = rows[["arm", "age", "start", "stop"]].assign(dead=rows.status == "death")
    expected = CoxPHFitter().fit(rows, "stop", "dead", entry_col="start").params_
    assert result.hazard_ratios.query("cause == 'relapse to death'").real.to_dict() == pytest.approx(
        expected.to_dict(), abs=1e-4
    )
    curve = result.transition_curves.query("transition == 'relapse to death' and source == 'real'")
    hazard = NelsonAalenFitter(nelson_aalen_smoothing=False).fit(rows.stop, rows.dead, entry=rows.start)
    assert curve.cumulative_hazard.to_numpy() == pytest.approx(
        hazard.predict(curve.time).to_numpy(), abs=0.01
    )


def test_errors_are_by_patient_as_under_cluster():
    # From R: coxph(Surv(start, stop, status) ~ arm + severity + cluster(id)).
    ratios = evaluated("recurrent", recurrent_study(1), terms="arm + severity + cluster(id)").hazard_ratios
    assert ratios.real_std_error.to_list() == pytest.approx([0.11474, 0.06073], rel=0.01)
    assert ratios.patients.to_list() == [400, 400]


def test_the_figures_and_their_errors_match_their_spread_over_samples():
    samples = [visit_study(seed, 150) for seed in range(40)]
    tables = [history_figures(read_cohorts(s, s, None, Roles(**VISIT_ROLES))) for s in samples]
    by_figure = pd.concat(tables).groupby("figure")
    # A standard deviation from 40 samples has a relative error of 11%.
    assert (by_figure.real_std_error.mean() / by_figure.real.std()).between(0.65, 1.5).all()
    first, figures = samples[0], tables[0].real
    previous = first.marker.corr(first.groupby("id").marker.shift(), method="spearman")
    assert figures["rank correlation of 'marker' with its previous value"] == pytest.approx(previous)
    assert figures["mean time between visits"] == pytest.approx(first.groupby("id").day.diff().mean())


def test_a_trajectory_is_the_mean_of_the_latest_values(fresh):
    point = fresh["visits"].trajectories.query("column == 'albumin' and source == 'real'").iloc[4]
    latest = visit_study(0).query("day <= @point.time < time").groupby("id").albumin.last()
    assert (point["mean"], point.patients) == (pytest.approx(latest.mean()), latest.count())


def test_markers_that_forget_the_patient_and_drift_are_caught():
    rows = visit_study(1)
    rows["marker"] = np.random.default_rng(0).permutation(rows.marker) + rows.day / 500
    found = about(evaluated("visits", rows), "utility")
    assert "rank correlation of 'marker' with its previous value" in found
    assert "the mean of 'marker'" in found


def test_events_that_never_recur_are_caught():
    found = about(evaluated("recurrent", recurrent_study(1).groupby("id").head(1)), "utility")
    assert "share of patients with a repeat of event '1' is 0 against" in found


def longest(rows):
    return rows.index[rows.id == rows.groupby("id").size().idxmax()]


def changed(column, place, change):
    def plant(rows):
        rows.loc[longest(rows)[place], column] = change(rows.loc[longest(rows)[place]])
        return rows

    return plant


def off_dialysis(rows):
    rows.loc[longest(rows), "dialysis"] = np.arange(len(longest(rows)))[::-1].clip(max=1)
    return rows


def resurrected(rows):
    dead = rows.query("status == 'death' and relapsed == 1").head(1)
    return pd.concat([rows, dead.assign(start=dead.stop, stop=dead.stop + 5)])


FAULTS = [
    ("visits", changed("age", 1, lambda row: 99), "a constant column that varies"),
    ("visits", changed("status", 1, lambda row: 1 - row.status), "a constant column that varies"),
    ("visits", off_dialysis, "a column that goes back"),
    ("visits", changed("day", -1, lambda row: row.time + 1), "a visit after follow-up"),
    ("visits", changed("day", 3, lambda row: 1), "a visit out of order"),
    ("visits", changed("day", 2, lambda row: np.nan), "a row without a valid time and status"),
    ("visits", lambda rows: rows.drop(longest(rows)[0]), "a first row at another time"),
    ("recurrent", changed("stop", 0, lambda row: row.stop + 1), "overlapping intervals"),
    ("recurrent", lambda rows: rows.drop(longest(rows)[1]), "intervals that do not chain"),
    ("recurrent", changed("stop", -1, lambda row: row.start), "a row without a valid time and status"),
    ("illness", changed("status", 1, lambda row: "relapse"), "an unseen transition"),
    ("illness", resurrected, "a row after a final state"),
]


@pytest.mark.parametrize(("study", "plant", "fault"), FAULTS)
def test_one_impossible_history_is_counted_under_its_kind(study, plant, fault):
    simulate, roles = STUDIES[study]
    breaches, table = find_faults(read_cohorts(simulate(0), plant(simulate(1)), None, Roles(**roles)))
    assert table.patients[table.patients > 0].to_dict() == {fault: 1, "any of these": 1}
    assert [breach.outright for breach in breaches if breach.rows.any()] == [True]


def test_real_gaps_and_any_order_of_rows_are_no_faults():
    for study, roles in [
        (lambda seed: recurrent_study(seed, days_off_risk=14), INTERVAL_ROLES),
        (visit_study, VISIT_ROLES),
    ]:
        real, synthetic = (study(seed).sample(frac=1, random_state=seed) for seed in range(2))
        assert not find_faults(read_cohorts(real, synthetic, None, Roles(**roles)))[1].patients.any()


def test_a_generator_that_knows_nothing_of_histories_gets_warnings_and_a_report():
    rows, rng = illness_death_study(1), np.random.default_rng(0)
    result = evaluated("illness", rows.apply(lambda column: column.iloc[rng.permutation(len(rows))].array))
    assert "overlapping intervals" in about(result, "fidelity")
    assert result.answers.standing["Are the rows possible?"] == "bad"
    assert result.metrics["impossible_share"] >= result.impossible_histories.share["any of these"] > 0.3
    assert "a row after a final state" in result.html()


def with_copies(study, patients, disguise=lambda rows: rows):
    simulate, _ = STUDIES[study]
    copies = disguise(simulate(0).query("id in @patients"))
    return pd.concat([simulate(1), copies.assign(id=copies.id + 400)], ignore_index=True)


@pytest.mark.parametrize("study", STUDIES)
def test_one_copied_history_is_caught(study):
    real = STUDIES[study][0](0)
    result = evaluated(study, with_copies(study, [real.id[longest(real)[0]]]))
    assert result.metrics["copied_histories"] == 1
    assert "an exact copy of the first" in about(result, "disclosure")


def test_disguised_histories_give_their_patients_away():
    rng = np.random.default_rng(0)

    def disguise(rows):
        return rows.assign(marker=rows.marker + rng.normal(0, 0.05, len(rows)), time=rows.time + 3)

    result = evaluated("visits", with_copies("visits", range(200), disguise), holdout=visit_study(2, 200))
    assert result.metrics["copied_histories"] == 0
    assert result.metrics["member_auc"] > 0.7
    assert "can be told from an outsider" in about(result, "disclosure")


def test_real_identifiers_are_caught():
    real, synthetic = (
        recurrent_study(seed, 100).assign(id=lambda d: "P" + d.id.astype(str)) for seed in (0, 1)
    )
    assert "'id' holds real identifiers" in about(evaluate(real, synthetic, **INTERVAL_ROLES), "disclosure")


def test_a_holdout_of_rows_and_not_of_patients_is_refused():
    rows = visit_study(0)
    with pytest.raises(DataError, match=r"'id' puts \d+ patients in both.*Hold whole patients out"):
        evaluate(rows[::2], visit_study(1), holdout=rows[1::2], **VISIT_ROLES)


def test_nothing_shown_rests_on_fewer_than_five_patients():
    real, synthetic = (recurrent_study(seed, 100) for seed in range(2))
    prone = real.groupby("id").status.transform("sum") == real.groupby("id").status.sum().max()
    assert real.status[prone].sum() >= 5 > real.id[prone].nunique()
    real = real.assign(prone=prone + 0, ward=np.where(prone & (real.start > 0), "isolation", "general"))
    real["dose"] = np.where(real.id <= 4, real.start, np.nan)
    result = evaluate(real, synthetic.assign(prone=0, ward="general", dose=np.nan), **INTERVAL_ROLES)
    assert list(result.hazard_ratios.index) == ["arm", "severity"]
    assert set(result.trajectories.column) == {"ward = general"}
    for table in (result.trajectories, result.transition_curves, result.histories):
        assert table.patients.min() >= 5
    for since, until in pairwise(result.transition_curves.query("source == 'real'").time):
        assert real.id[(real.status == 1) & (since < real.stop) & (real.stop <= until)].nunique() >= 5
    assert result.counts.query("source == 'real'").share.min() >= 0.05
    assert result.counts.groupby(["counted", "source"]).share.sum().to_numpy() == pytest.approx(1)
    assert "isolation" not in result.html()
    with pytest.raises(ValueError, match="no plot 'embedding'"):
        result.plot("embedding")


def test_a_further_endpoint_counts_each_patient_once_and_is_no_covariate():
    def with_endpoint(rows):
        first = rows.day.where(rows.dialysis == 1).groupby(rows.id).transform("min")
        return rows.assign(until=(first + 1).fillna(rows.time), reached=first.notna() + 0).drop(
            columns="dialysis"
        )

    real, synthetic = (with_endpoint(visit_study(seed)) for seed in range(2))
    result = evaluate(real, synthetic, **VISIT_ROLES, endpoints=[("until", "reached")])
    counts = result.endpoints.loc["until", ["real_patients", "real_events"]]
    assert counts.to_list() == [400, real.groupby("id").reached.max().sum()]
    assert list(result.hazard_ratios.index) == ["arm", "age", "marker", "albumin"]


def test_the_model_names_the_patient_and_gives_more_histories():
    class Population:
        def sample(self, n=None, *, seed=None):
            return visit_study(seed, n)

        def describe(self):
            columns = [{"name": name} for name in visit_study(0, 1)]
            facts = {"patient": "id", "visit": "day", "patients": 100, "epsilon": None, "columns": columns}
            return facts | {"preserved": [], "not_preserved": []}

    result = evaluate(visit_study(0, 100), visit_study(1, 100), "time", "status", model=Population())
    assert result.histories.patients.max() == 100
    of_marker = result.model_analyses.set_index("name").loc[
        "effect of marker per standard deviation in the Cox model"
    ]
    assert of_marker.synthetic_std_error < of_marker.real_std_error / 3


def test_a_column_that_follows_from_the_start_stays_in_the_default_model():
    real, synthetic = (
        illness_death_study(seed).assign(status=lambda rows: rows.status == "death") for seed in range(2)
    )
    ratios = evaluate(real, synthetic, **INTERVAL_ROLES).hazard_ratios.loc["relapsed"]
    assert abs(ratios.real - DEATH_TRUTH["relapsed"]) < 3 * ratios.real_std_error
