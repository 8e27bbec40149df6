"""Simulated studies whose truth is known."""

import numpy as np
import pandas as pd

from economies import few_fresh_patients
from helpers import quick_fit
from survdiff import Table

ROLES = {"labs": {"time": "day", "by": "test"}, "events": {"time": "start"}, "stays": {"time": "admitted"}}
ROLES |= {"vitals": {"time": "day"}, "history": {}}


def hospital(size=200, seed=0):
    """A table of every layout. HGB predicts death, and the arm raises the rate of rash."""
    rng = np.random.default_rng(seed)
    arm, blood = rng.integers(2, size=size), rng.normal(size=size)
    death, end = np.ceil(rng.exponential(500 * np.exp(0.8 * blood))), rng.integers(300, 700, size)
    time, ids = np.minimum(death, end).astype(int), np.array([f"P-{7000 + i}" for i in range(size)])

    who, visit = np.nonzero(150 * np.arange(5) <= time[:, None])
    visits = pd.DataFrame({"id": ids[who], "day": 150 * visit})
    hgb = visits.assign(test="HGB", unit="g/dL", value=rng.normal(13 + blood[who], 0.5).round(1))
    alt = visits.assign(test="ALT", unit="U/L", value=rng.normal(30, 6, len(who)).round(1))
    labs = pd.concat([hgb, alt], ignore_index=True)
    sbp = rng.normal(120, 20, len(who)).round()
    vitals = visits.assign(sbp=sbp, dbp=np.minimum(sbp - 1, rng.normal(100, 15, len(who)).round()))
    vitals = vitals.assign(
        mean=((vitals.sbp + 2 * vitals.dbp) / 3).round(), cuff=rng.choice(["S", "L"], size)[who]
    )

    rates = np.c_[0.5 + 3 * arm, np.ones(size), np.full((size, 40), 0.01)]
    counts = rng.poisson(rates * time[:, None] / 365)
    who, term = (index.repeat(counts[counts > 0]) for index in np.nonzero(counts))
    start = rng.integers(1, time[who] + 1)
    stop = start + rng.exponential(25, len(who)).round()
    terms = np.array(["Rash", "Nausea", *(f"Rare {k}" for k in range(40))])
    events = pd.DataFrame({"id": ids[who], "term": pd.Categorical(terms[term]), "start": start})
    events = events.assign(stop=np.where(stop <= time[who], stop, np.nan), length=lambda x: x.stop - x.start)

    days = [np.unique(rng.integers(0, each + 1, 6)) for each in time]
    stays = [
        (key, *pair)
        for key, own in zip(ids, days, strict=True)
        for pair in zip(own[::2], own[1::2], strict=False)
    ]
    who, illness = np.nonzero(rng.random((size, 3)) < [0.5, 0.3, 0.2])
    patients = {"id": ids, "arm": arm, "hgb": hgb.value[hgb.day == 0].to_numpy(), "time": time}
    return {
        "patients": pd.DataFrame(patients | {"status": 1 * (death <= end)}),
        "labs": labs.assign(grade=grades(labs)),
        "events": events,
        "vitals": vitals,
        "stays": pd.DataFrame(stays, columns=["id", "admitted", "left"]),
        "history": pd.DataFrame({"id": ids[who], "illness": np.array(["Gout", "Asthma", "Angina"])[illness]}),
    }


def grades(labs):
    return np.where(
        labs.test == "ALT", np.digitize(labs.value, [30, 35]), 2 - np.digitize(labs.value, [12, 13])
    )


def with_roles(study):
    return {name: Table(table, **ROLES[name]) for name, table in study.items() if name != "patients"}


@few_fresh_patients()
def quick_study(study, **roles):
    """Its patients are barely learnt, and its linked tables in full."""
    return quick_fit(study["patients"], patient="id", tables=with_roles(study), **roles)


def only(study, *names):
    return {name: study[name] for name in ("patients", *names)}


def beside_patients(study, name):
    return study[name].merge(study["patients"], on="id", validate="many_to_one")
