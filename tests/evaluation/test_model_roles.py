"""What a model tells an evaluation of the columns' parts, and several copies."""

import numpy as np
import pandas as pd
import pytest

from survdiff import DataError, evaluate
from survdiff.cohort.roles import Endpoint, Roles
from survdiff.evaluation.model_roles import with_model_roles

COLUMNS = ["id", "start", "time", "status", "rtime", "recur", "age"]
FACTS = {
    "time": "time",
    "event": "status",
    "entry": "start",
    "censored": [1],
    "causes": [0, 2],
    "endpoints": [{"time": "rtime", "event": "recur", "censored": ["no"], "causes": ["yes"]}],
    "columns": [{"name": name, "role": "id" if name == "id" else "other"} for name in COLUMNS],
}


def test_what_is_left_out_comes_from_the_model():
    roles = with_model_roles(Roles("time", "status"), FACTS, COLUMNS)
    assert roles == Roles("time", "status", 1, "start", "id", endpoints=[("rtime", "recur", ["no"])])


def test_an_endpoint_or_one_cause_can_be_the_outcome():
    roles = with_model_roles(Roles("rtime", "recur"), FACTS, COLUMNS)
    assert (roles.censored, roles.endpoints) == (["no"], [Endpoint("time", "status", [1])])
    assert with_model_roles(Roles("time", "status", [1, 2]), FACTS, COLUMNS).censored == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"censored": 0}, "'status' is given as censored at 0.*censored at 1"),
        ({"entry": "age"}, "'age' is given as the entry.*'start'"),
        ({"patient": "id"}, "fitted with no patient"),
        ({"endpoints": [("rtime", "recur", "yes")]}, "'recur' is given as censored at 'yes'"),
    ],
)
def test_an_argument_that_contradicts_the_model_is_refused(arguments, message):
    with pytest.raises(DataError, match=message):
        with_model_roles(Roles("time", "status", **arguments), FACTS, COLUMNS)


@pytest.mark.usefixtures("economical")
def test_every_copy_counts(law, real):
    copies = [law(2), law(3), pd.concat([law(4), real.head(1)])]
    together, stacked = (evaluate(real, each, "time", "status") for each in (copies, pd.concat(copies)))
    pd.testing.assert_frame_equal(together.hazard_ratios, stacked.hazard_ratios)
    assert together.copies_patients
    with pytest.raises(DataError, match=r"Copies 1 and 2 .* 'age'"):
        evaluate(real, [law(2), law(3).drop(columns="age")], "time", "status")


def intervals(patients, seed):
    """Two rows a patient, with a relapse that falls in either."""
    relapse = np.random.default_rng(seed).exponential(12, len(patients)).round(2) + 0.01
    table = patients.assign(
        id=range(len(patients)), rtime=np.minimum(relapse, patients.time), recur=1 * (relapse < patients.time)
    )
    half = table.time / 2
    return pd.concat([table.assign(start=0.0, time=half, status=0), table.assign(start=half)]).sort_values(
        ["id", "start"]
    )


@pytest.mark.parametrize("late", [0, 0.001])
@pytest.mark.usefixtures("economical")
def test_copies_of_intervals_with_an_endpoint(law, late):
    real, *copies = (intervals(law(seed, 300), seed) for seed in range(3))
    for table in (real, *copies):
        table["start"] += late * (table.start == 0) * (table.id % 3)
    result = evaluate(
        real, copies, "time", "status", entry="start", patient="id", endpoints=[("rtime", "recur")]
    )
    events = [table.groupby("id").recur.max().sum() for table in (real, *copies)]
    assert result.endpoints.iloc[0, :4].tolist() == [300, events[0], 600, sum(events[1:])]
    assert not result.analyses.name.str.contains("rtime|recur|start").any()
    assert not result.copies_patients
    assert result.impossible_histories.patients.sum() == 0
