import numpy as np
import pandas as pd
import pytest

import survdiff
from linked_studies import study, with_copy, with_roles
from survdiff.cohort.roles import Roles
from survdiff.evaluation.linked.judgement import judge_tables
from survdiff.evaluation.linked.studies import read_studies
from survdiff.evaluation.reading import compare

REAL, FRESH, HOLDOUT = study(0), study(1), study(2)


def judged(*copies, real=REAL, holdout=None):
    studies = read_studies(
        with_roles(real), list(copies), holdout, Roles("time", "status", patient="id"), None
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


def test_the_report_covers_the_study_and_names_no_rare_term():
    events = REAL["events"]
    rare = pd.DataFrame({"id": events.id[0], "start": [1] * 12, "term": "Kuru"})
    real = REAL | {"events": pd.concat([events, rare], ignore_index=True)}
    copied = with_copy(FRESH, REAL, ["labs"])
    evaluation = survdiff.evaluate(with_roles(real), copied, "time", "status", patient="id", models=())
    assert evaluation.copies_patients
    assert evaluation.answers.standing.iloc[0] == "bad"
    page = evaluation.html()
    assert "Linked table: events" in page and "Rash" in page
    assert "Kuru" not in page and "S0-" not in page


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
