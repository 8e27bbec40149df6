"""A status that is read backwards draws a warning, and no hint leads to one."""

import ast
import re
import warnings

import numpy as np
import pandas as pd
import pytest

import survdiff
from helpers import quick_fit
from survdiff import DataError, DataWarning
from survdiff.cohort.reading import read_cohort
from survdiff.cohort.roles import Roles

RNG = np.random.default_rng(0)
EVENT, END = RNG.exponential(700, 400), RNG.uniform(200, 1500, 400)
TIME, DIED = np.ceil(np.minimum(EVENT, END)), EVENT <= END


def cohort(name, events, censored):
    own = (np.resize(np.array(labels, object), 400) for labels in (events, censored))
    return pd.DataFrame({"time": TIME, name: np.where(DIED, *own).tolist()})


def said(table, censored=None):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        read_cohort(table, Roles("time", table.columns[1], censored))
    return [str(each.message) for each in caught]


def proposed(message):
    return [ast.literal_eval(code) for code in re.findall(r"censored=(\[.*?\]|'.*?'|\w+)", message)]


# The column's name, the values of those who had the event, and those of the censored.
CODINGS = [
    ("status", ["DECEASED"], ["LIVING"]),
    ("OS_STATUS", ["1:DECEASED"], ["0:LIVING"]),
    ("DFS_STATUS", ["1:Recurred/Progressed"], ["0:DiseaseFree"]),
    ("status", ["1:Recurred"], ["0:Not Recurred"]),
    ("status", ["Dead of disease"], ["No evidence of disease"]),
    ("status", ["DIED_OF_DISEASE"], ["well"]),
    ("status", ["cancer"], ["(alive)"]),
    ("status", ["relapse"], ["Relapse-free"]),
    ("status", ["uncensored"], ["censored"]),
    ("status", ["Died without relapse", "Relapsed"], ["Alive without relapse"]),
    ("status", ["Death"], ["Completed study", "Lost to follow-up", "Withdrew consent"]),
    ("status", ["Yes"], ["No"]),
    ("alive", ["No"], ["Yes"]),
    ("isCensored", [False], [True]),
    ("censor", ["N"], ["Y"]),
    ("CNSR", [0], [1]),
    ("os.cnsr", [0], [1, 2, 3]),
    ("death", [1], [0]),
    ("cens", [1], [0]),
    ("censor", [0], [1]),
]


@pytest.mark.parametrize(("name", "events", "censored"), CODINGS)
@pytest.mark.quick
def test_a_reversed_reading_warns_and_the_right_one_does_not(name, events, censored):
    table = cohort(name, events, censored)
    assert said(table, censored) == []
    (message,) = said(table, events)
    assert repr(name) in message
    assert proposed(message) == [censored if len(censored) > 1 else censored[0]]


@pytest.mark.parametrize(("name", "events", "censored"), [c for c in CODINGS if isinstance(c[1][0], str)])
def test_a_hint_censors_the_censored_and_draws_no_warning(name, events, censored):
    table = cohort(name, events, censored)
    with pytest.raises(DataError) as refusal:
        said(table)
    hints = proposed(str(refusal.value))
    assert hints[-1] == (censored if len(censored) > 1 else censored[0])
    assert not any(said(table, hint) for hint in hints)


@pytest.mark.parametrize(("events", "censored"), [(["A"], ["B"]), ([1, 3], [2])])
def test_no_hint_is_a_guess(events, censored):
    with pytest.raises(DataError, match="not clear") as refusal:
        said(cohort("status", events, censored))
    assert proposed(str(refusal.value)) == []


@pytest.mark.parametrize(
    ("name", "events", "censored"), [("CNSR", [0], [1, 2, 3]), ("status", ["dead"], ["alive", "emigrated"])]
)
def test_a_reason_for_censoring_is_not_silently_a_cause(name, events, censored):
    (message,) = said(cohort(name, events, censored), censored[0])
    assert proposed(message) == [censored]


@pytest.mark.parametrize(
    ("name", "events", "censored"),
    [
        ("status", ["Died of Disease"], ["Living", "Died of Other Causes"]),
        ("status", ["death", "ltx", "withdraw"], ["censored"]),
        ("status", ["Died", "Discharged alive"], ["In hospital"]),
        ("status", ["Lost to follow-up"], ["Alive", "Dead"]),
        ("status", ["1:DEAD WITH TUMOR"], ["0:ALIVE OR DEAD TUMOR FREE"]),
        ("relapse_free_status", [1], [0]),
        ("death_censored_failure", [1], [0]),
    ],
)
def test_a_deliberate_reading_does_not_warn(name, events, censored):
    assert said(cohort(name, events, censored), censored) == []


def test_events_at_the_end_of_a_study_warn_under_any_name():
    table = pd.DataFrame({"time": np.ceil(EVENT).clip(max=900), "status": np.where(EVENT < 900, 1, 2)})
    assert proposed(*said(table)) == [2]
    assert said(table, 2) == []


@pytest.mark.usefixtures("economical")
def test_each_way_in_warns():
    table = cohort("CNSR", [0], [1])
    privacy = survdiff.Privacy(8, 1e-5, n=400, bounds={"time": (0, 1500)}, levels={"CNSR": [0, 1]})
    private = survdiff.SurvDiff(privacy=privacy, steps=2, sampling_steps=2)
    for call in (quick_fit, private.fit, lambda *roles: survdiff.evaluate(table[:200], *roles)):
        with pytest.warns(DataWarning, match="'CNSR' is read with 0 as censored"):
            call(table, "time", "CNSR")


@pytest.mark.parametrize(
    ("arguments", "answer"),
    [
        ({"duration_col": "time", "event_col": "status"}, "(?s)follow-up time in time.*status in event"),
        ({"weights_col": "w"}, "sampling weights"),
        ({"na.action": "omit"}, "dropna"),
        ({"strata": "site"}, "preserve='arm"),
        ({"wieghts": "w"}, "unexpected keyword"),
    ],
)
def test_a_cox_argument_gets_its_own_answer(trial, arguments, answer):
    with pytest.raises(TypeError, match=answer):
        survdiff.SurvDiff().fit(trial, **arguments)


def test_evaluate_answers_with_its_own_argument(trial):
    with pytest.raises(TypeError, match="formula in terms"):
        survdiff.evaluate(trial, trial, "time", "status", formula="age")
