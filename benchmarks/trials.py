"""Simulated trials against rpact, `survival::survdiff`, their nominal level and their stated ratios.

rpact and jsonlite may live in another installation of R, whose Rscript is then named in RPACT_RSCRIPT.
"""

import json
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter, KaplanMeierFitter

import survdiff
from benchmarks import cells
from benchmarks.runner import cpu_seconds, markdown, run_jobs
from survdiff.trials.log_rank import event_times, log_rank

TRIALS = 10_000
SCRIPT = str(Path(__file__).with_suffix(".R"))
THREE_LOOKS = {"looks": [0.5, 0.75, 1]}
USUAL = {
    "hazard_ratio": 0.7,
    "allocation": [1, 1],
    "accrual": 18,
    "dropout": [0, 0],
    "alpha": 0.025,
    "sides": 1,
    "looks": [1],
    "spending": "obrien-fleming",
}
DESIGNS = {
    "one look, two-sided": {"n": 450, "events": 247, "alpha": 0.05, "sides": 2},
    "the same, at a ratio of 1.4": {"n": 450, "events": 250, "alpha": 0.05, "sides": 2, "hazard_ratio": 1.4},
    "two looks": {"n": 500, "events": 250, "looks": [0.5, 1]},
    "three looks, at 0.75": {"n": 700, "events": 400, "hazard_ratio": 0.75} | THREE_LOOKS,
    "three looks, two-sided": {"n": 500, "events": 300, "alpha": 0.05, "sides": 2} | THREE_LOOKS,
    "four looks, Pocock": {"n": 550, "events": 300, "looks": [0.25, 0.5, 0.75, 1], "spending": "pocock"},
    "three looks, futility at 0 and 0.5": {"n": 500, "events": 260, "futility": [0, 0.5]} | THREE_LOOKS,
    "two looks, at 0.8, dropout by arm": {
        "n": 1200,
        "events": 600,
        "hazard_ratio": 0.8,
        "looks": [0.6, 1],
        "dropout": [0.005, 0.02],
    },
    "margin 1.3, two looks, at 1": {
        "n": 800,
        "events": 460,
        "hazard_ratio": 1,
        "margin": 1.3,
        "looks": [0.5, 1],
    },
    "two looks, at 0.6": {"n": 300, "events": 120, "hazard_ratio": 0.6, "looks": [0.5, 1]},
    "two looks, two treated to one": {"n": 550, "events": 280, "allocation": [1, 2], "looks": [0.5, 1]},
}
FURTHEST = [
    "the same, at a ratio of 1.4",
    "two looks, at 0.8, dropout by arm",
    "two looks, two treated to one",
]
STRATA = {"strata": ["er_positive", "radiotherapy"]}
AT_THE_MARGIN = {"hazard_ratio": 1.3, "margin": 1.3}
NULL_DESIGNS = {
    "log-rank": {},
    "three looks": THREE_LOOKS,
    "at a margin of 1.3": AT_THE_MARGIN,
    "stratified": STRATA,
    "all three together": THREE_LOOKS | AT_THE_MARGIN | STRATA,
    "MaxCombo": {"test": "maxcombo"},
    "MaxCombo, stratified, three Pocock looks": {"test": "maxcombo", "spending": "pocock"}
    | STRATA
    | THREE_LOOKS,
    "FH(0, 1), three Pocock looks": {"test": "fh(0, 1)", "spending": "pocock"} | THREE_LOOKS,
    "restricted means, stratified": {"test": "rmst"} | STRATA,
    "adjusted Cox, stratified": {"test": "cox"} | STRATA,
}


def from_r(task: str, text: str, rscript: str | None = None) -> Any:
    settings = {name: value for name, value in os.environ.items() if not (rscript and name.startswith("R_"))}
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "input").write_text(text)
        return json.loads(subprocess.check_output([rscript or "Rscript", SCRIPT, task, path], env=settings))


def exponential_cohort() -> pd.DataFrame:
    """3,000 patients with a median of 12 months, followed for five years. Their scores tell nothing."""
    rng = np.random.default_rng(0)
    cohort = pd.DataFrame(rng.normal(size=(3000, 2)).round(2), columns=["first", "second"])
    time = rng.exponential(12 / np.log(2), len(cohort))
    return cohort.assign(time=time.clip(0.01, 60).round(2), status=(time < 60).astype(int))


@cache
def exponential_model() -> survdiff.SurvDiff:
    return survdiff.SurvDiff(seed=1).fit(exponential_cohort(), "time", "status")


@cache
def metabric_model() -> survdiff.SurvDiff:
    return survdiff.SurvDiff(seed=1).fit(survdiff.datasets.load("metabric"), "time", "status")


def from_rpact(task: str, designs: list[dict[str, Any]], **more: Any) -> Any:
    cohort = exponential_cohort()
    more["hazard"] = cohort.status.sum() / cohort.time.sum()
    return from_r(task, json.dumps([each | more for each in designs]), os.environ.get("RPACT_RSCRIPT"))


def beside_rpact(trials: int) -> dict[str, dict[str, str]]:
    designs, rows = [USUAL | each for each in DESIGNS.values()], {}
    answers = from_rpact("rpact", designs)
    for seed, (name, design, theirs) in enumerate(zip(DESIGNS, designs, answers, strict=True)):
        own = exponential_model().power(arm="arm", trials=trials, seed=seed, **design).iloc[0]
        found = (
            exponential_model().sample_size(0.8, arm="arm", seed=seed, **design | {"events": None}).iloc[0]
        )
        boundary, *stopping = (
            np.abs(own.filter(like=f"{kind}_") - theirs[kind]).max() if "max_events" in own else np.nan
            for kind in ("boundary", "efficacy", "futility")
        )
        rows[name] = {
            "boundaries' gap": f"{boundary:.0e}",
            "power": f"{own.power:.1%} / {theirs['power'][0]:.1%}",
            "stopping's gap": f"{100 * max(stopping):.1f}",
            "expected events": f"{own.events:.0f} / {theirs['events'][0]:.0f}",
            "months": f"{own.duration:.1f} / {theirs['duration'][0]:.1f}",
            "events for 80%": f"{found.max_events:.0f} / {theirs['size'][0]:.0f}",
            "their gap": f"{found.max_events / theirs['size'][0] - 1:+.1%}",
        }
    return rows


def rpact_beside_itself(trials: int) -> dict[str, dict[str, str]]:
    """Whether a gap lies in rpact's formulas: its own simulation then shows it too."""
    answers = from_rpact("simulated", [USUAL | DESIGNS[name] for name in FURTHEST], trials=trials)
    return {
        name: {
            "success at the first look, by formula": f"{each['formula'][0]:.1%}",
            "simulated": f"{each['simulated'][0]:.1%}",
            "simulated power at the formula's events for 80%": f"{each['power'][0]:.1%}",
        }
        for name, each in zip(FURTHEST, answers, strict=True)
    }


def levels(trials: int) -> dict[str, dict[str, str]]:
    usual = {"hazard_ratio": 1, "accrual": 24, "events": 250, "alpha": 0.025, "sides": 1, "trials": trials}
    rows = {}
    for seed, (name, design) in enumerate(NULL_DESIGNS.items()):
        level = metabric_model().power(600, arm="chemotherapy", seed=seed, **usual | design).power[0]
        rows[name] = {"type-1 error": f"{level:.2%}"}
    return rows


def beside_survdiff() -> dict[str, str]:
    """Whole months, so that times tie."""
    design = {"arm": "arm", "hazard_ratio": 0.7, "accrual": 24, "events": 250, "seed": 1}
    trial = metabric_model().trial(600, **design, **STRATA)
    trial = trial.assign(time=np.ceil(trial.time), stratum=trial.groupby(STRATA["strata"]).ngroup())
    time, status, arm, stratum = (
        trial[name].to_numpy()[None] for name in ("time", "status", "arm", "stratum")
    )
    times = event_times(time, status == 1, arm, np.arange(2), stratum)
    own = np.array([log_rank(times, (rho, 0))[0][0] ** 2 for rho in (0, 0.5, 1)])
    return {"largest relative gap": f"{np.abs(own / from_r('survdiff', trial.to_csv()) - 1).max():.0e}"}


def illness_and_death(size: int, longest: float) -> pd.DataFrame:
    """Progression triples the hazard of death. Follow-up is uniform, up to `longest`."""
    rng = np.random.default_rng(0)
    score = rng.normal(size=size).round(2)
    progression, death, after = rng.exponential([[14], [45], [15]] / np.exp(0.6 * score))
    pfs, os_, end = (
        np.minimum(progression, death),
        np.where(death < progression, death, progression + after),
        rng.uniform(0.1, 1, size) * longest,
    )
    times = {name: (np.minimum(time, end) + 0.01).round(2) for name, time in (("pfs", pfs), ("os", os_))}
    return pd.DataFrame({"score": score, **times, "progressed": 1 * (pfs < end), "died": 1 * (os_ < end)})


def endpoints(patients: int) -> dict[str, dict[str, str]]:
    cohort = illness_and_death(2000, 70)
    model = survdiff.SurvDiff(seed=1).fit(cohort, "os", "died", endpoints=[("pfs", "progressed")])
    ratios = {"os": 0.8, "pfs": 0.6}
    trial = model.trial(patients, arm="arm", hazard_ratio=ratios, follow_up=40, dropout=0, seed=1)
    rows, control = {}, trial[trial.arm == 0]
    for time, status in (("os", "died"), ("pfs", "progressed")):
        cox = CoxPHFitter().fit(trial[[time, status, "arm"]], time, status)
        own, real = (
            KaplanMeierFitter().fit(each[time], each[status]).predict(range(40)) for each in (control, cohort)
        )
        ratio = cox.hazard_ratios_["arm"]
        rows[time] = {
            "stated": f"{ratios[time]}",
            "estimated": f"{ratio:.3f} ± {ratio * cox.standard_errors_['arm']:.3f}",
            "control curve's gap": f"{(own - real).abs().max():.3f}",
        }
    truth = illness_and_death(patients, 1e4)[["os", "pfs"]].clip(upper=40)
    rows["Kendall's tau"] = dict.fromkeys(rows["os"], "") | {
        name: f"{each.os.corr(each.pfs, 'kendall'):.2f}"
        for name, each in (("stated", truth), ("estimated", control))
    }
    return rows


def speed(trials: int) -> dict[str, dict[str, str]]:
    model, rows = exponential_model(), {}
    for test, count in (
        ("logrank", trials // 10),
        ("logrank", trials),
        ("maxcombo", trials // 10),
        ("cox", trials // 10),
    ):
        design = {"arm": "arm", "hazard_ratio": 0.7, "accrual": 12, "test": test, "trials": count, "seed": 1}
        seconds: dict[str, float] = {}
        with cpu_seconds(seconds, "one look"):
            model.power(600, events=250, **design)
        with cpu_seconds(seconds, "three looks"):
            model.power(600, events=250, **design, **THREE_LOOKS)
        with cpu_seconds(seconds, "sample_size"):
            model.sample_size(0.8, n=600, **design)
        rows[f"{test}, {count:,}"] = {
            name: f"{value:.1f} ({value / seconds['one look']:.1f}×)" for name, value in seconds.items()
        }
    return rows


def study(seeds: int | None) -> str:
    trials = seeds or TRIALS
    tables = {
        "design; ours / rpact's": run_jobs(beside_rpact, [(trials,)])[0],
        "rpact alone": run_jobs(rpact_beside_itself, [(2 * trials,)])[0],
        "METABRIC": run_jobs(levels, [(trials,)])[0],
        "beside survdiff": {"stratified, at rho 0, 0.5 and 1": run_jobs(beside_survdiff, [()])[0]},
        "endpoint": run_jobs(endpoints, [(2 * trials,)])[0],
        "CPU s, by test and trials": run_jobs(speed, [(max(trials, 10),)])[0],
    }
    return "\n\n".join(markdown(cells.table(rows, heading)) for heading, rows in tables.items())
