from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tests.histories.studies import INTERVAL_ROLES, VISIT_ROLES, recurrent_study, visit_study

import survdiff
from helpers import quick_fit
from survdiff import DataError, Privacy, SurvDiff

pytestmark = pytest.mark.quick

VISITS, INTERVALS = visit_study(0, 120), recurrent_study(0, 120)
SECOND_ROWS = VISITS.index[VISITS.groupby("id").cumcount() == 1][:3]
LATER_INTERVALS = INTERVALS.index[INTERVALS.start > 5][:4]


def changed(table, rows, name, value):
    return table.assign(**{name: table[name].mask(table.index.isin(rows), value)})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            changed(VISITS, SECOND_ROWS, "time", 5000),
            "'time' varies within 3 patients.*repeat the patient's final",
        ),
        (changed(VISITS, SECOND_ROWS, "status", 1 - VISITS.status), "'status' varies within 3 patients"),
        (
            changed(VISITS, SECOND_ROWS, "day", 5000),
            "'day' is after 'time'.* in 3 rows.*leave those visits out",
        ),
        (
            changed(VISITS, SECOND_ROWS, "day", 0),
            "'day' repeats within a patient in 3 rows.*one row for each visit",
        ),
        (changed(VISITS, SECOND_ROWS, "day", np.nan), "'day' is missing in 3 rows.*Fill it in"),
        (changed(VISITS, SECOND_ROWS, "status", np.nan), "'status' is missing in 3 rows.*Fill it in"),
        (changed(VISITS, SECOND_ROWS, "id", np.nan), "'id' is missing in 3 rows.*Repeat the identifier"),
        (
            changed(
                VISITS.assign(id="P" + VISITS.id.astype(str)), SECOND_ROWS, "id", "p" + VISITS.id.astype(str)
            ),
            "'id' has 3 identifiers that differ from another only in letter case",
        ),
        (
            VISITS.assign(day=pd.to_datetime(VISITS.day, unit="D")),
            "'day' must be on the time scale of 'time'",
        ),
        (VISITS.drop_duplicates("id"), "each patient has one row. Pass ids='id'"),
        (
            pd.concat([VISITS, VISITS.iloc[[0] * 500].assign(day=-1 - np.arange(500))]),
            "'id' has 1 patients with more than the limit of 500 rows",
        ),
    ],
)
def test_bad_visits_are_refused(table, message):
    with pytest.raises(DataError, match=message):
        quick_fit(table, **VISIT_ROLES)


def test_overlapping_intervals_are_refused():
    with pytest.raises(
        DataError, match="'start' starts before the patient's previous interval stops in 4 rows"
    ):
        quick_fit(changed(INTERVALS, LATER_INTERVALS, "start", INTERVALS.start - 1), **INTERVAL_ROLES)


@pytest.mark.parametrize("entry", [None, "start"])
def test_two_eyes_are_refused_with_a_remedy(entry):
    eyes = INTERVALS.drop_duplicates("id")
    eyes = pd.concat([eyes, eyes.assign(stop=eyes.stop + 3)])
    with pytest.raises(DataError, match=r"two eyes.*endpoints"):
        quick_fit(eyes, **INTERVAL_ROLES | {"entry": entry})


def test_privacy_is_refused():
    privacy = Privacy(8, 1e-5, n=120, bounds={"stop": (0, 600)}, levels={"status": [0, 1]})
    with pytest.raises(
        DataError, match=r"'id' is named in patient.*protects one row.*Keep each patient's baseline"
    ):
        SurvDiff(privacy=privacy).fit(INTERVALS, **INTERVAL_ROLES)


def test_repeated_rows_point_to_patient():
    with pytest.raises(DataError, match="Name the identifier in patient"):
        quick_fit(VISITS, ids="id")
    with pytest.raises(DataError, match=r"'day' is named in visit.*Name the identifier in patient"):
        quick_fit(VISITS, visit="day")


def test_a_trial_is_refused():
    model = survdiff.load(Path(__file__).parents[1] / "models" / "format-2-visits.survdiff")
    with pytest.raises(DataError, match="A trial needs a model of one row a patient"):
        model.trial(100, arm="arm")
