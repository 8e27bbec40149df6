import re

import numpy as np
import pandas as pd
import pytest

import survdiff
from economies import few_resamples, small_transport
from linked_studies import fitted_study, study, with_copy, with_roles
from survdiff.cohort.roles import Roles
from survdiff.evaluation.linked.judgement import judge_tables
from survdiff.evaluation.linked.studies import read_studies
from survdiff.evaluation.reading import compare
from survdiff.linked.study import Study

REAL, FRESH, HOLDOUT = study(0), study(1), study(2)


def judged(*copies, real=REAL, holdout=None, ids=()):
    studies = read_studies(
        with_roles(real), list(copies), holdout, Roles("time", "status", patient="id", ids=ids), None
    )
    firsts = [copy["patients"] for copy in copies]
    patients = compare(
        real["patients"], firsts, holdout and holdout["patients"], Roles("time", "status", ids="id")
    )
    return judge_tables(studies, patients, patients.covariates, 0)


def sentences(concerns):
    return " ".join(concern.sentence for concern in concerns)


def test_new_patients_draw_no_warning_and_the_figures_are_the_studys_own():
    found = judged(FRESH, study(1), holdout=HOLDOUT)
    assert not found.exposures + found.disagreements + found.impossibilities
    figures = found.tables["linked"].set_index(["table", "figure"])
    patients, labs, events = FRESH.values()
    counts = events.id.value_counts().reindex(patients.id, fill_value=0)
    rows = figures.loc["events", "rows a patient"]
    assert rows.synthetic == pytest.approx(counts.mean())
    assert rows.synthetic_std_error == pytest.approx(counts.sem(ddof=0) / np.sqrt(2))
    rash = (events.term == "Rash").sum() / patients.time.sum()
    assert figures.synthetic["events", "rate of term is 'Rash'"] == pytest.approx(1000 * rash)
    hgb = labs[labs.test == "HGB"]
    assert figures.synthetic["labs", "mean value, where test is 'HGB'"] == pytest.approx(hgb.value.mean())
    assert (
        figures.real["labs", "correlation of mean value, where test is 'HGB' with the risk of the event"]
        < -0.2
    )


def test_lost_rows_shifted_values_and_lost_dependence_are_found():
    patients, labs, events = FRESH.values()
    found = judged(
        {
            "patients": patients.assign(arm=np.random.default_rng(0).permutation(patients.arm)),
            "labs": labs.assign(value=labs.value + 4 * (labs.test == "ALT")),
            "events": events[events.term != "Nausea"],
        }
    )
    for expected in ("'Rash' with arm", "rate of term is 'Nausea'", "mean value, where test is 'ALT'"):
        assert expected in sentences(found.disagreements)


def test_impossible_rows_are_counted():
    labs, events = FRESH["labs"].copy(), FRESH["events"].copy()
    events.loc[:1, "id"], events.loc[5:7, "start"] = "nobody", 5000
    labs.loc[::3, "unit"] = "U/L"
    found = judged(FRESH | {"labs": labs, "events": events})
    broken = found.tables["linked_rules"].query("verdict == 'broken'").set_index("rule").synthetic_rows
    assert broken["Every row has a patient"] == 2
    assert broken["No start is after the end of follow-up"] == 3
    assert "unit" in sentences(found.impossibilities)


def test_values_that_no_real_row_has_are_impossible():
    labs, events = FRESH["labs"].copy(), FRESH["events"].copy()
    labs.loc[::10, "value"], events.loc[::5, "term"] = -1, "(other)"
    found = sentences(judged(FRESH | {"labs": labs, "events": events}).impossibilities)
    assert "value is never negative" in found
    assert "term holds no new label" in found


def test_a_date_is_late_by_the_patients_own_start():
    def dated(tables):
        patients, _, events = tables.values()
        patients = patients.assign(
            began=pd.Timestamp("2020-01-01") + pd.to_timedelta(3 * patients.index, "D")
        )
        began = events.id.map(patients.set_index("id").began)
        events = events.assign(start=began + pd.to_timedelta(events.start, "D"))
        return {"patients": patients.assign(born=pd.Timestamp("1950-01-01")), "events": events}

    late = dated(FRESH)
    late["events"].loc[:3, "start"] += pd.Timedelta(700, "D")
    rules = judged(late, real=dated(REAL)).tables["linked_rules"].set_index("rule")
    assert rules.loc["No start is after the end of follow-up"].tolist() == ["events", 0, 4, "broken"]


def test_rare_kinds_under_one_label_are_possible_and_under_their_own_are_remarked_on():
    def with_rare(tables, names):
        first = tables["patients"].id[:100].repeat(2).to_numpy()
        rare = pd.DataFrame(
            {"id": first, "day": 0, "test": names, "unit": ["U/L", "g/dL"] * 100, "value": 1.5}
        )
        return tables | {"labs": pd.concat([tables["labs"], rare], ignore_index=True)}

    names = [f"assay {k}" for k in range(200)]
    pooled = judged(with_rare(FRESH, "(other)"), real=with_rare(REAL, names))
    assert not pooled.impossibilities + pooled.remarks
    (remark,) = judged(with_rare(FRESH, names), real=with_rare(REAL, names)).remarks
    assert "'test' shows 200 of the labels" in remark


def test_other_identifiers_are_not_compared_or_named():
    real, fresh = (
        each | {"events": each["events"].assign(site=lambda d: d.id.str[:4])} for each in (REAL, FRESH)
    )
    found = judged(fresh, real=real, ids="site")
    assert "site" not in "".join(table.to_string() for table in found.tables.values())


@pytest.mark.parametrize("tables", [["patients", "labs", "events"], ["labs"]])
def test_one_planted_copy_is_caught(tables):
    found = judged(with_copy(FRESH, REAL, tables))
    assert found.measures["copied_in_study"].value == 1
    assert any(concern.is_copy for concern in found.exposures)


def test_a_disguised_study_shows_who_was_in_it():
    rng = np.random.default_rng(0)
    disguised = REAL | {
        "patients": REAL["patients"].assign(time=lambda d: d.time + rng.integers(1, 9, len(d))),
        "labs": REAL["labs"].assign(value=lambda d: d.value + rng.normal(0, 0.1, len(d))),
    }
    found = judged(disguised, holdout=HOLDOUT)
    assert found.measures["study_member_auc"].value > 0.9
    assert "told from an outsider" in sentences(found.exposures)


def test_nearness_to_a_models_patients_tells_no_member_until_copies_are_planted():
    real, model = fitted_study()
    drawn, holdout = model.sample(seed=1), study(2, 600)
    found = judged(drawn, real=real, holdout=holdout)
    assert found.measures["study_member_auc"].value <= 0.58  # chance has a standard error of .02
    assert not found.exposures + found.impossibilities + found.remarks

    some = real["patients"].id[:100]
    planted = {name: pd.concat([drawn[name], table[table.id.isin(some)]]) for name, table in real.items()}
    assert judged(planted, real=real, holdout=holdout).measures["study_member_auc"].value > 0.58


@few_resamples()
@small_transport()
def test_the_report_covers_the_study_and_names_no_patient_or_rare_term(monkeypatch):
    real, model = fitted_study()
    copied = with_copy(model.sample(seed=1), real, ["labs"])
    monkeypatch.setattr("survdiff.evaluation.generator.COHORTS_TO_TELL", 2)
    monkeypatch.setattr(Study, "draw", None)  # the further patients need no linked rows
    evaluation = survdiff.evaluate(real, copied, "time", "status", model=model, models=())
    assert evaluation.copies_patients
    assert evaluation.answers.standing.iloc[0] == "bad"
    page = evaluation.html()
    for expected in ("Linked table: events", "Rash", "unit follows from test", "rare labels"):
        assert expected in page
    assert "Kuru" not in page
    assert not re.search(r"S0-\d|synthetic-\d", page)


@pytest.mark.parametrize(
    ("synthetic", "options", "message"),
    [
        (FRESH, {}, "name the column that links"),
        (FRESH["patients"], {"patient": "id"}, "synthetic study must be a dict"),
        (
            FRESH | {"labs": FRESH["labs"].drop(columns="day")},
            {"patient": "id"},
            "'labs' of the synthetic .* 'day'",
        ),
    ],
)
def test_half_a_study_is_refused(synthetic, options, message):
    with pytest.raises(survdiff.DataError, match=message):
        survdiff.evaluate(with_roles(REAL), synthetic, "time", "status", **options)
