"""What is wrong with a study is said before anything is trained."""

import pandas as pd
import pytest
from tests.linked.studies import hospital, only, quick_study, with_roles

from survdiff import DataError, Privacy, SurvDiff

STUDY = only(hospital(100), "labs", "events")
EVENTS = STUDY["events"]


@pytest.fixture
def untrained(monkeypatch):
    monkeypatch.delattr("survdiff.fitting.studies.fit_cohort")


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        (EVENTS.assign(id=EVENTS.id.mask(EVENTS.index < 3, "nobody")), "3 rows have no patient"),
        (EVENTS.assign(id=EVENTS.id.mask(EVENTS.index < 2)), "2 rows have no patient: 'id' is missing"),
        (EVENTS.assign(id=EVENTS.id.str[2:].astype(int)), "keys are of different types"),
        (EVENTS.assign(start=EVENTS.start + 700), "'start' is after the end of the patient's follow-up"),
        (EVENTS.assign(start=pd.Timestamp("2020")), "has no date at which follow-up starts"),
        (EVENTS.drop(columns="id"), "'id', named in patient, is not in the table"),
        (EVENTS[EVENTS.id.isin(EVENTS.id.unique()[:4])], "belong to 4 patients"),
    ],
)
def test_a_fault_names_its_table_and_cause(untrained, events, cause):
    with pytest.raises(DataError, match=f"Table 'events': .*{cause}"):
        quick_study(STUDY | {"events": events})


@pytest.mark.parametrize(
    ("roles", "cause"),
    [
        ({"require": "value < 20"}, "Table 'labs': It breaks a rule in require"),
        ({"order": [("stop", "start")]}, "Table 'events': It breaks a rule in require: `stop <= start`"),
        ({"require": "day < start"}, "columns of several linked tables"),
        ({"require": "valu > 0"}, "Did you mean 'value'"),
        ({"visit": "hgb"}, "Pass the visits as another linked table"),
    ],
)
def test_roles_that_do_not_suit_the_tables_are_refused(untrained, roles, cause):
    with pytest.raises(DataError, match=cause):
        quick_study(STUDY, **roles)


def test_tables_need_a_key_and_no_privacy(untrained):
    arguments, tables = (STUDY["patients"], "time", "status"), with_roles(STUDY)
    with pytest.raises(DataError, match="Linked tables need a key"):
        SurvDiff().fit(*arguments, tables=tables)
    private = SurvDiff(privacy=Privacy(1, 1e-5, n=100, bounds={"time": (0, 700)}, levels={"status": [0, 1]}))
    with pytest.raises(DataError, match="cannot be learnt under differential privacy"):
        private.fit(*arguments, patient="id", tables=tables)


def test_a_trial_is_refused():
    with pytest.raises(DataError, match="this one has linked tables"):
        quick_study(only(STUDY, "events")).trial(10, arm="arm")


def test_a_rule_that_no_draw_meets_is_refused():
    study = only(hospital(), "vitals")
    vitals = study["vitals"][["id", "day"]].assign(sbp=lambda x: 120 + x.index / 7, root=lambda x: x.sbp**0.5)
    with pytest.raises(DataError, match=r"Table 'vitals': .* cannot be made to obey"):
        quick_study(study | {"vitals": vitals}, require="abs(root * root - sbp) < 1e-9")
