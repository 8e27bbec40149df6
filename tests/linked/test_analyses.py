"""Analyses across tables give the study's answers."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxTimeVaryingFitter
from tests.linked.studies import beside_patients, only, with_roles

from economies import small_reference
from survdiff import SurvDiff

SIZE, COPIES = 400, 10
# The copies' own error is .32 of the study's, and the fit's perturbation and reference add about .2.
TOLERANCE = 3 * np.hypot(COPIES**-0.5, 0.2)


def worsening_study():
    """The hazard follows the latest marker, which wanders. Sepsis comes in the last days before a death."""
    rng = np.random.default_rng(0)
    arm, marker = rng.integers(2, size=SIZE), rng.normal(0, 0.6, (SIZE, 8)).cumsum(axis=1)
    waits = np.ceil(rng.exponential(2000 * np.exp(-1.5 * marker)))
    time = np.minimum(
        np.where(waits <= 100, 100 * np.arange(8) + waits, 800).min(axis=1), rng.integers(500, 800, SIZE)
    )
    status = time == np.where(waits <= 100, 100 * np.arange(8) + waits, 800).min(axis=1)
    who, visit = np.nonzero(100 * np.arange(8) < time[:, None])
    labs = pd.DataFrame(
        {"id": who, "day": 100 * visit, "test": "CRP", "value": np.exp(2 + marker[who, visit]).round(2)}
    )
    rash = np.arange(SIZE).repeat(rng.poisson((1 + 2 * arm) * time / 365))
    sepsis = np.flatnonzero(status & (time > 10) & (rng.random(SIZE) < 0.5))
    events = [
        pd.DataFrame({"id": rash, "term": "Rash", "start": rng.integers(1, time[rash] + 1)}),
        pd.DataFrame(
            {"id": sepsis, "term": "Sepsis", "start": time[sepsis] - rng.integers(10, size=len(sepsis))}
        ),
    ]
    patients = pd.DataFrame({"id": range(SIZE), "arm": arm, "time": time, "status": 1 * status})
    return {"patients": patients, "labs": labs, "events": pd.concat(events, ignore_index=True)}


@pytest.fixture(scope="module")
def studies():
    real = only(worsening_study(), "labs", "events")
    with small_reference():
        model = SurvDiff(seed=0, findings=False)
        model.fit(real["patients"], "time", "status", patient="id", tables=with_roles(real))
    return real, model.sample(COPIES * SIZE, seed=0), model


def marker_effect(study):
    rows = beside_patients(study, "labs")
    rows = rows.assign(stop=rows.groupby("id").day.shift(-1).fillna(rows.time), x=np.log(rows.value))
    rows = rows.assign(death=(rows.stop == rows.time) & (rows.status == 1)).query("stop > day")
    fit = CoxTimeVaryingFitter().fit(
        rows[["id", "day", "stop", "death", "x"]], "death", "day", "stop", id_col="id"
    )
    return fit.params_.x, fit.standard_errors_.x


def test_the_time_varying_cox_model_agrees_and_is_listed(studies):
    real, drawn, model = studies
    (before, error), (after, _) = marker_effect(real), marker_effect(drawn)
    assert abs(after - before) < TOLERANCE * error
    findings = model.describe()["tables"]["labs"]["findings"]
    assert [each["kept"] for each in findings if each["finding"].startswith("the latest log value")] == [True]


def test_the_rates_by_arm_agree(studies):
    counts, rates = [], []
    for study in studies[:2]:
        counts.append(beside_patients(study, "events").query("term == 'Rash'").groupby("arm").size())
        rates.append(counts[-1] / study["patients"].groupby("arm").time.sum())
    assert (np.abs(np.log(rates[1] / rates[0])) < TOLERANCE / np.sqrt(counts[0])).all()


def test_an_event_that_heralds_death_still_does(studies):
    sepsis = beside_patients(studies[1], "events").query("term == 'Sepsis'")
    # By chance, one in ten would lie in the last three weeks.
    assert ((sepsis.status == 1) & (sepsis.time - sepsis.start <= 21)).mean() > 0.8
