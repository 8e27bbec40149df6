"""Write a model of each kind in the current format, with the rows that it must give.

    ./run.sh exec env PYTHONPATH=tests:. python tests/models/write_fixtures.py

A model that exists is left alone, since it stands for what users hold.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from tests.histories.studies import INTERVAL_ROLES, VISIT_ROLES, recurrent_study, visit_study

from survdiff import DataWarning, Privacy, SurvDiff, load
from survdiff.storage.container import FORMAT
from trials import proportional_trial, ruled_cohort

SIZE = 400
ROWS = 400  # enough for a small change in the chance of keeping a row to show
SMALL = {"seed": 1, "device": "cpu", "steps": 100, "width": 16}


def simulated():
    return proportional_trial(0, SIZE, lambda x: 0.4 * x.marker**2 - 1.2 * x.arm * x.subgroup)


def registry():
    """Competing causes, a study end, gaps, a rare label, columns drawn after the outcome, every target."""
    table, rng = simulated(), np.random.default_rng(0)
    failed, time = (table.status == 1) & (table.time < 20), table.time.clip(upper=20)
    table = table.assign(
        time=time,
        status=np.where(failed, rng.choice(["relapse", "death"], SIZE), rng.choice(["alive", "lost"], SIZE)),
        stage=table.stage.mask(table.index < 2, "IV"),
        weight=table.weight.mask(rng.random(SIZE) < 0.3),
        site=pd.Series(rng.choice(["bone", "liver"], SIZE)).where(failed),
        response=(time * rng.random(SIZE)).round(2),
        patient=range(SIZE),
    )
    preserve = {"crude": "bs(marker) + strata(subgroup)", "adjusted": "arm + ns(age, 2) + log(weight)"}
    roles = {"censored": ["alive", "lost"], "ids": "patient", "order": [("response", "time")]}
    return SurvDiff(**SMALL).fit(table, "time", "status", preserve=preserve, **roles)


def entry():
    """Delayed entry, and a column of so many levels that they are embedded."""
    table = simulated()[["arm", "age", "time", "status"]]
    table = table.assign(time=(table.age + table.time).round(2), centre=pd.Categorical(table.index % 40))
    return SurvDiff(**SMALL).fit(table, "time", "status", entry="age", preserve="arm")


def rules():
    """Every kind of rule, one of them with violations."""
    return SurvDiff(**SMALL).fit(ruled_cohort(0, SIZE), "time", "status")


def endpoints():
    """A relapse before the main outcome."""
    table = simulated()[["arm", "age", "time", "status"]]
    relapse = np.random.default_rng(0).exponential(8, SIZE).round(2)
    table = table.assign(rtime=np.minimum(relapse, table.time), recur=(relapse < table.time).astype(int))
    return SurvDiff(**SMALL).fit(table, "time", "status", endpoints=[("rtime", "recur")])


def visits():
    """Gaps, a column that never goes back, and one that moves with the time."""
    table = visit_study(0, 200)
    return SurvDiff(**SMALL).fit(table.assign(age=(table.age + table.day / 365.25).round(1)), **VISIT_ROLES)


def intervals():
    """Two kinds of event, time off risk, counts, a milestone, a flag of the last row, and a row's rule."""
    table = recurrent_study(0, 200, days_off_risk=6)
    table = table.assign(
        status=table.status * (1 + table.stop % 2),
        length=table.stop - table.start,
        episode=table.groupby("id").cumcount() + 1,
        died=(~table.id.duplicated(keep="last") & (table.id % 3 == 0)).astype(int),
    )
    by_patient = table.groupby("id")
    table = table.assign(first=by_patient.stop.transform("min"), episodes=by_patient.stop.transform("size"))
    return SurvDiff(**SMALL).fit(table, **INTERVAL_ROLES, censored=0)


def wide():
    """Common factors and the linear shortcut."""
    rng = np.random.default_rng(0)
    genes = pd.DataFrame((rng.normal(size=(150, 16)) + rng.normal(size=(150, 1)) + 10).round(2))
    table = genes.add_prefix("gene").join(simulated()[["time", "status"]])
    return SurvDiff(calibrate=False, **SMALL).fit(table, "time", "status")


def paper():
    model = SurvDiff("paper", transformer_layers=1, sampling_steps=10, threads=1, **SMALL)
    return model.fit(simulated(), "time", "status")


def private():
    bounds, levels = {"age": (18, 100), "time": (0, 100)}, {"stage": ["I", "II", "III"], "status": [0, 1]}
    model = SurvDiff(privacy=Privacy(8, 1e-5, n=SIZE, bounds=bounds, levels=levels), **SMALL)
    return model.fit(simulated()[[*bounds, *levels]], "time", "status")


if __name__ == "__main__":
    warnings.simplefilter("ignore", DataWarning)
    for kind in (registry, entry, rules, endpoints, visits, intervals, wide, paper, private):
        path = Path(__file__).with_name(f"format-{FORMAT}-{kind.__name__}.survdiff")
        if path.exists():
            continue
        kind().save(path)
        patients = ROWS // 4 if kind in (visits, intervals) else ROWS
        load(path, device="cpu").sample(patients, seed=1).to_csv(path.with_suffix(".csv"), index=False)
