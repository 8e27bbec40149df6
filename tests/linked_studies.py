"""A simulated study with two linked tables, for tests of what surrounds the generator."""

import functools

import numpy as np
import pandas as pd

from survdiff import SurvDiff, Table

UNITS = {"ALT": "U/L", "HGB": "g/dL"}


def study(seed, size=200):
    rng = np.random.default_rng(seed)
    arm, blood = rng.integers(2, size=size), rng.normal(size=size)
    death, end = np.ceil(rng.exponential(500 * np.exp(0.6 * blood))), rng.integers(300, 700, size)
    time = np.minimum(death, end).astype(int)
    patients = pd.DataFrame(
        {"id": [f"S{seed}-{i}" for i in range(size)], "arm": arm, "time": time, "status": 1 * (death <= end)}
    )
    labs = pd.DataFrame(
        (
            patients.id[i],
            day,
            test,
            unit,
            round(rng.normal(30, 6) if test == "ALT" else rng.normal(13 + blood[i], 0.4), 1),
        )
        for i in range(size)
        for day in range(0, time[i] + 1, 150)
        for test, unit in UNITS.items()
    ).set_axis(["id", "day", "test", "unit", "value"], axis=1)
    events = pd.DataFrame(
        (patients.id[i], start, term)
        for i in range(size)
        for term, rate in {"Rash": 0.5 + 3 * arm[i], "Nausea": 1}.items()
        for start in rng.integers(1, time[i] + 1, rng.poisson(rate * time[i] / 365))
    ).set_axis(["id", "start", "term"], axis=1)
    return {"patients": patients, "labs": labs, "events": events}


def with_roles(tables):
    roles = {"labs": {"time": "day", "by": "test"}, "events": {"time": "start"}}
    return {name: Table(frame, **roles[name]) if name in roles else frame for name, frame in tables.items()}


@functools.cache
def fitted_study():
    """A study in which one patient has a rare term, and its model."""
    real = study(0, 300)
    rare = pd.DataFrame({"id": real["events"].id[0], "start": [1] * 12, "term": "Kuru"})
    real["events"] = pd.concat([real["events"], rare], ignore_index=True)
    tables = with_roles(real)
    model = SurvDiff(seed=1, calibrate=False, steps=60, sampling_steps=3)
    return real, model.fit(tables.pop("patients"), "time", "status", patient="id", tables=tables)


def with_copy(synthetic, real, tables):
    """The real patient with most laboratory rows lends `tables` to the longest followed synthetic one."""
    source = real["labs"].id.value_counts().index[0]
    target = synthetic["patients"].id[synthetic["patients"].time.idxmax()]
    return synthetic | {
        name: pd.concat(
            [
                synthetic[name][synthetic[name].id != target],
                real[name][real[name].id == source][::-1].assign(id=target),
            ],
            ignore_index=True,
        )
        for name in tables
    }
