"""Simulated studies with several rows a patient. Times are whole days, and effects are log hazard ratios."""

import numpy as np
import pandas as pd

VISIT_ROLES = {"time": "time", "event": "status", "patient": "id", "visit": "day"}
INTERVAL_ROLES = {"time": "stop", "event": "status", "entry": "start", "patient": "id"}

VISIT_TRUTH = {"marker": 0.6, "arm": -0.25}
YEARLY_SLOPES = (0.5, 0.15)  # of the marker, by arm
RECURRENT_TRUTH = {"arm": -0.6, "severity": 0.35}
FRAILTY_VARIANCE = 0.6
RELAPSE_TRUTH = {"arm": -0.7}
DEATH_TRUTH = {"relapsed": 1.3, "age": 0.035}


def _whole_days(rng, rates):
    return np.ceil(rng.exponential(1 / rates)).astype(int)


def visit_study(seed, n=400):
    """A visit about every 120 days, of which one in eight is missed. The last recorded marker drives death.

    `dialysis` never goes back, and `albumin` is missing at one visit in five.
    """
    rng, planned = np.random.default_rng(seed), 12
    arm, age = rng.integers(2, size=(n, 1)), rng.normal(55, 12, (n, 1)).round().astype(int)
    day = 120 * np.arange(planned) + rng.integers(-14, 15, (n, planned))
    attended = rng.random((n, planned)) > 1 / 8
    day[:, 0], attended[:, 0] = 0, True
    slope = rng.normal(np.take(YEARLY_SLOPES, arm), 0.3)
    course = rng.normal(0.02 * (age - 55), 0.9) + slope * day / 365
    marker = (course + rng.normal(0, 0.4, day.shape)).round(2)
    albumin = np.where(rng.random(day.shape) < 0.2, np.nan, rng.normal(40 - 2 * course, 3).round())
    dialysis = np.maximum.accumulate(course + rng.logistic(size=day.shape) > 4, axis=1).astype(int)

    latest = np.maximum.accumulate(np.where(attended, np.arange(planned), 0), axis=1)
    risk = VISIT_TRUTH["marker"] * np.take_along_axis(marker, latest, 1) + VISIT_TRUTH["arm"] * arm
    wait = _whole_days(rng, 4e-4 * np.exp(risk))
    death = np.where(wait <= np.diff(day, append=10_000), day + wait, 10_000).min(axis=1, keepdims=True)
    end = rng.integers(500, 1450, (n, 1))
    time = np.minimum(death, end)
    columns = {
        "id": np.arange(1, n + 1)[:, None],
        "arm": arm,
        "age": age,
        "time": time,
        "status": (death <= end).astype(int),
        "day": day,
        "marker": marker,
        "albumin": albumin,
        "dialysis": dialysis,
    }
    return _long(columns, attended & (day < time))


def recurrent_study(seed, n=400, days_off_risk=0):
    """Infections, with a gamma frailty. After each, the patient is off risk for `days_off_risk`."""
    rng, most = np.random.default_rng(seed), 40
    arm, severity = rng.integers(2, size=(n, 1)), rng.normal(size=(n, 1)).round(2)
    frailty = rng.gamma(1 / FRAILTY_VARIANCE, FRAILTY_VARIANCE, (n, 1))
    rate = frailty * np.exp(RECURRENT_TRUTH["arm"] * arm + RECURRENT_TRUTH["severity"] * severity) / 250
    wait = _whole_days(rng, np.broadcast_to(rate, (n, most)))
    infection = (wait + days_off_risk).cumsum(axis=1) - days_off_risk
    start, end = infection - wait, rng.integers(240, 600, (n, 1))
    columns = {
        "id": np.arange(1, n + 1)[:, None],
        "arm": arm,
        "severity": severity,
        "start": start,
        "stop": np.minimum(infection, end),
        "status": (infection <= end).astype(int),
    }
    return _long(columns, start < end)


def illness_death_study(seed, n=400):
    """Relapse, and death with or without it. `relapsed` flags the interval after a relapse."""
    rng = np.random.default_rng(seed)
    arm, age = rng.integers(2, size=(n, 1)), rng.normal(62, 11, (n, 1)).round().astype(int)
    dying = np.exp(DEATH_TRUTH["age"] * (age - 62)) / 2800
    relapse, death = _whole_days(rng, np.exp(RELAPSE_TRUTH["arm"] * arm) / 800), _whole_days(rng, dying)
    later_death = relapse + _whole_days(rng, dying * np.exp(DEATH_TRUTH["relapsed"]))
    end = rng.integers(600, 1500, (n, 1))
    relapses = relapse < np.minimum(death, end)
    first_stop = np.where(relapses, relapse, np.minimum(death, end))
    columns = {
        "id": np.arange(1, n + 1)[:, None],
        "arm": arm,
        "age": age,
        "relapsed": np.array([0, 1]),
        "start": np.c_[0 * relapse, relapse],
        "stop": np.c_[first_stop, np.minimum(later_death, end)],
        "status": np.c_[np.where(relapses, 1, 2 * (death <= end)), 2 * (later_death <= end)],
    }
    table = _long(columns, np.c_[np.ones(n, bool), relapses])
    return table.assign(status=pd.Categorical.from_codes(table.status, ["censor", "relapse", "death"]))


def staged_study(days, closing_visit):
    """A stage moves by one step at most, a state only worsens, and a value is carried forward."""
    rng, rows = np.random.default_rng(4), []
    for i in range(300):
        end, dead, stage, state, value = rng.integers(5, 100), int(rng.random() < 0.4), i % 3, 0, np.nan
        for day in [*(day for day in days if day < end), *[end] * closing_visit]:
            stage, state = np.clip(stage + rng.integers(-1, 2), 0, 2), min(state + (rng.random() < 0.3), 2)
            value = rng.integers(100) if rng.random() < 0.3 else value
            rows.append((i, day, stage, 3 if dead and day == end else state, value, end, dead))
    return pd.DataFrame(rows, columns=["id", "day", "stage", "state", "value", "time", "status"])


def visits_as_intervals(visits):
    """Each visit's values hold from `start` to `stop`, and the event falls in the last interval."""
    following = visits.groupby("id", sort=False).day.shift(-1)
    return visits.assign(
        start=visits.day, stop=following.fillna(visits.time), status=visits.status * following.isna()
    )


def _long(columns, happened):
    """Each column has a row for a patient, a column for a visit or interval, or both."""
    return pd.DataFrame({name: np.broadcast_to(v, happened.shape)[happened] for name, v in columns.items()})
