"""Simulated trials whose truth is known, and estimators from lifelines for what they hide."""

import numpy as np
import pandas as pd
from lifelines import AalenJohansenFitter, CoxPHFitter

CROSSING_TIME = 6.0


def covariates(rng, size):
    age = rng.normal(size=size)
    return pd.DataFrame(
        {
            "arm": rng.integers(2, size=size),
            "subgroup": (rng.random(size) < 0.4).astype(int),
            "age": np.round(60 + 10 * age),
            "marker": np.round(0.4 * age + np.sqrt(0.84) * rng.normal(size=size), 2),
            "stage": rng.choice(["I", "II", "III"], size, p=[0.5, 0.3, 0.2]),
            "weight": np.round(rng.lognormal(4.3, 0.2, size), 1),
        }
    )


def observe(table, event_time, censoring_time):
    time = np.round(np.minimum(event_time, censoring_time) + 0.01, 2)
    return table.assign(time=time, status=(event_time <= censoring_time).astype(int))


def proportional_trial(seed, size, log_hazard=lambda x: 0, log_censoring=lambda x: 0):
    """Log hazard ratios of 0.03 a year of age and 0.5 for stage III, beside those passed in."""
    rng = np.random.default_rng(seed)
    x = covariates(rng, size)
    risk = np.exp(0.03 * (x.age - 60) + 0.5 * (x.stage == "III") + log_hazard(x))
    return observe(x, rng.exponential(15 / risk), rng.exponential(30 / np.exp(log_censoring(x)), size))


def crossing_trial(seed, size):
    """The treated arm's hazard is doubled at first, and halved later."""
    rng = np.random.default_rng(seed)
    x = covariates(rng, size)
    early, late = (np.exp(0.03 * (x.age - 60) + sign * 0.7 * x.arm) / 15 for sign in (1, -1))
    hazard = rng.exponential(size=size)
    later = CROSSING_TIME + (hazard - early * CROSSING_TIME) / late
    return observe(
        x, np.where(hazard < early * CROSSING_TIME, hazard / early, later), rng.exponential(30, size)
    )


def cox(table, formula, **options):
    return CoxPHFitter().fit(table, "time", "status", formula=formula, **options)


def incidence(table, cause, censored, times):
    codes = np.select([table.status == cause, table.status != censored], [1, 2], 0)
    untied = table.time + np.random.default_rng(0).uniform(0, 1e-4, len(table))
    return AalenJohansenFitter(calculate_variance=False).fit(untied, codes, 1).predict(times).to_numpy()


def crossing(table):
    early = table.assign(
        time=table.time.clip(upper=CROSSING_TIME), status=table.status * (table.time <= CROSSING_TIME)
    )
    return (
        cox(early, "arm + age").params_["arm"]
        - cox(table[table.time > CROSSING_TIME], "arm + age").params_["arm"]
    )


# By name: a trial from (seed, size), and the estimate of its structure from any table.
STRUCTURES = {
    "interaction": (
        lambda seed, size: proportional_trial(
            seed, size, lambda x: 0.3 * x.subgroup - 0.8 * x.arm * x.subgroup
        ),
        lambda table: cox(table, "arm * subgroup + age").params_["arm:subgroup"],
    ),
    "u_shape": (
        lambda seed, size: proportional_trial(seed, size, lambda x: 0.3 * x.marker**2),
        lambda table: cox(table.assign(square=table.marker**2), "marker + square + age").params_["square"],
    ),
    "crossing_hazards": (crossing_trial, crossing),
    "dependent_censoring": (
        lambda seed, size: proportional_trial(seed, size, log_censoring=lambda x: 0.7 * x.marker),
        lambda table: cox(table.assign(status=1 - table.status), "marker + age").params_["marker"],
    ),
}


def ruled_cohort(seed, patients):
    """A trial that was cut on 2018-11-01, with one rule of each kind. `advanced` is wrong in 1.5% of rows."""
    rng = np.random.default_rng(seed)
    start, arm, site = (rng.integers(count, size=patients) for count in (1000, 2, 12))
    event = np.ceil(rng.exponential(900 * np.exp(0.5 * arm)))
    time, nodes = (
        np.minimum(event, 1400 - start),
        rng.geometric(0.2, patients) * rng.integers(2, size=patients),
    )
    height, weight = rng.normal(170, 9, patients).round(), rng.normal(78, 12, patients).round(1)
    enrolled = pd.Timestamp("2015-01-01") + pd.to_timedelta(start, "D")
    columns = {
        "arm": arm,
        "enrolled": enrolled,
        "ended": enrolled + pd.to_timedelta(time - 1, "D"),
        "time": time,
        "status": 1 * (event <= 1400 - start),
        "progression": np.minimum(np.ceil(rng.exponential(600, patients)), time),
        "height": height,
        "weight": weight,
        "bmi": (weight / (height / 100) ** 2).round(1),
        "site": [f"S{number}" for number in site],
        "country": [["DE", "FR", "NL"][number % 3] for number in site],
        "nodes": nodes,
        "advanced": (nodes > 4) ^ (np.arange(patients) < 0.015 * patients),
        "chemo": (nodes > 0) & (rng.random(patients) < 0.6),
    }
    return pd.DataFrame(columns).join(
        pd.get_dummies(rng.choice(4, patients, p=[0.5, 0.25, 0.15, 0.1]), prefix="origin")
    )
