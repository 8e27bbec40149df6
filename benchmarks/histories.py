"""Cohorts with several rows a patient: three simulations, and three from R's survival package."""

import functools
import io
import json
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tests.histories import studies

import survdiff
from benchmarks import cells, schedule
from benchmarks.cohorts import COPIES
from benchmarks.peers import client
from benchmarks.runner import cpu_seconds, markdown, run_jobs
from benchmarks.versions import GENERATOR_SOURCES, ROOT, depends_on

SEEDS, PEER_SEEDS = 3, 1
SIMULATED_PATIENTS = 1000
HELD_OUT = 0.2
CLEAR = 4  # real standard errors from zero; a share of a smaller figure is mostly noise
PEER = ROOT / "benchmarks/peers/sequences.py"
SOURCES = (Path(__file__), Path(studies.__file__))
NAMES = {"default": "SurvDiff", "argn": "mostlyai-engine"}
SIMULATIONS = {
    "visits": studies.visit_study,
    "recurrent": studies.recurrent_study,
    "illness": studies.illness_death_study,
}


class Study(NamedTuple):
    roles: dict[str, Any]
    model: str


STUDIES = {
    "visits": Study(studies.VISIT_ROLES, "marker + arm"),
    "recurrent": Study(studies.INTERVAL_ROLES, "arm + severity"),
    "illness": Study(studies.INTERVAL_ROLES, "arm + age"),
    "pbcseq": Study(studies.VISIT_ROLES | {"time": "futime", "censored": [0, 1]}, "log(bili) + log(protime)"),
    "heart": Study(studies.INTERVAL_ROLES | {"event": "event"}, "age + year + surgery + transplant"),
    "cgd": Study(studies.INTERVAL_ROLES | {"time": "tstop", "entry": "tstart"}, "treat + inherit + age"),
}


@functools.cache
def cohort(name: str) -> pd.DataFrame:
    if name in SIMULATIONS:
        return SIMULATIONS[name](0, SIMULATED_PATIENTS)
    command = ["Rscript", "-e", f"write.csv(survival::{name}, row.names = FALSE)"]
    written = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    # cgd's date of randomisation would not pass through JSON as a date.
    return pd.read_csv(io.StringIO(written)).drop(columns="random", errors="ignore")


def split(name: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = cohort(name)
    held_out = rows.id.isin(rows.id.drop_duplicates().sample(frac=HELD_OUT, random_state=seed))
    return rows[~held_out], rows[held_out]


def _records(rows: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(rows.to_json(orient="records", double_precision=15))


@depends_on(lambda generator, *_: (*SOURCES, *(GENERATOR_SOURCES if generator == "default" else [PEER])))
def generate_histories(generator: str, name: str, seed: int) -> dict[str, Any]:
    real, _ = split(name, seed)
    patients, result = COPIES * real.id.nunique(), {}
    if generator == "default":
        with cpu_seconds(result, "fit_seconds"):
            model = survdiff.SurvDiff(seed=seed, device="cpu")
            model.fit(real, **STUDIES[name].roles, preserve=STUDIES[name].model)
        with cpu_seconds(result, "sample_seconds"):
            rows = model.sample(patients, seed=seed)
        return result | {"rows": _records(rows)}
    return client.call("argn_histories", "argn", records=_records(real), patients=patients, seed=seed)


def score_histories(generated: dict[str, Any], generator: str, name: str, seed: int) -> dict[str, Any]:
    (real, holdout), (roles, model) = split(name, seed), STUDIES[name]
    # In the order of time, so that no generator is blamed for the order of its rows.
    rows = pd.DataFrame(generated.pop("rows")).sort_values(["id", roles.get("visit") or roles["entry"]])
    result = survdiff.evaluate(real, rows, **roles, holdout=holdout, terms=model, models=[], seed=seed)
    ratios = result.hazard_ratios
    figures = pd.concat(
        [result.histories, ratios.set_axis("effect of " + ratios.index + " on " + ratios.cause)]
    )
    clear = figures[figures.real.abs() > CLEAR * figures.real_std_error]
    return generated | {
        **{figure: result.metrics[figure] for figure in ("hr_error", "history_error", "member_auc")},
        "kept": (clear.synthetic / clear.real).to_dict(),
        "impossible": result.impossible_histories.share.to_dict(),
    }


def _row(runs: list[dict[str, Any]]) -> dict[str, str]:
    table = pd.DataFrame(runs)
    kept, impossible = (pd.DataFrame(list(table[part])).mean() for part in ("kept", "impossible"))
    return {
        "seeds": str(len(runs)),
        "figures kept": f"{kept.min():.0%} to {kept.max():.0%}",
        "hr_error": cells.with_spread(table.hr_error, "hr_error"),
        "history_error": cells.with_spread(table.history_error, "hr_error"),
        "member_auc": cells.with_spread(table.member_auc, "member_auc"),
        "impossible": f"{impossible['any of these']:.0%}" if impossible.any() else "none",
        "fit, s": f"{np.mean(table.fit_seconds):.0f}",
        "draw, s": f"{np.mean(table.sample_seconds):.1f}",
    }


def study(seeds: int | None) -> str:
    counts = {"default": seeds or SEEDS}
    if schedule.is_run("argn"):
        counts["argn"] = seeds or PEER_SEEDS
    rows, details = {}, []
    for name in STUDIES:
        kept = {}
        for generator, count in counts.items():
            cases = [(generator, name, seed) for seed in range(count)]
            runs = run_jobs(score_histories, cases, after=generate_histories)
            rows[f"{name}, {NAMES[generator]}"] = _row(runs)
            shares = pd.DataFrame([run["kept"] | run["impossible"] for run in runs]).mean()
            kept[NAMES[generator]] = shares.map("{:.1%}".format)
        details.append(markdown(pd.DataFrame(kept).rename_axis(f"{name}: kept, then impossible")))
    return "\n\n".join([markdown(cells.table(rows, "cohort and generator")), *details])
