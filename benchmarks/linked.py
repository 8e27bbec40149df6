"""Linked tables: the PBC trial with its laboratory values, and a simulated trial in the ADaM layout."""

import io
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import survdiff
from benchmarks import adam, cells
from benchmarks.runner import cpu_seconds, markdown, run_jobs
from benchmarks.scaling import in_fresh_process, peak_megabytes
from benchmarks.versions import ALL_SOURCES, depends_on

SEEDS, COPIES = 3, 20
PBC_COPIES = 60  # one copy's estimate for protime varies by nearly 2 real standard errors
SCRIPT = Path(__file__).with_suffix(".R")
SOURCES = (*ALL_SOURCES, Path(__file__), SCRIPT, Path(adam.__file__))
PBC_TESTS = ["bili", "albumin", "protime", "alk.phos", "ast", "platelet", "chol"]
PBC_MODELS = ("log(bili) + log(protime)", "age + log(bili) + log(protime) + log(albumin)")
ADAM_PATIENTS, SIZES = 600, (2000, 20_000)
COMMON = 0.05  # of patients, from which a term is listed in a trial's report

Study = dict[str, pd.DataFrame]


def from_r(*arguments: str) -> pd.DataFrame:
    written = subprocess.run(["Rscript", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout
    return pd.read_csv(io.StringIO(written))


def pbc_study() -> Study:
    """The randomised patients. `pbcseq` followed them for longer, so its later visits are left out."""
    patients, visits = (
        from_r("-e", f"write.csv(survival::{name}, row.names = FALSE)") for name in ("pbc[1:312, ]", "pbcseq")
    )
    visits = visits[visits.day <= visits.id.map(patients.set_index("id").time)]
    return {"patients": patients, "labs": visits.melt(["id", "day"], PBC_TESTS, "test").dropna()}


def time_varying_gaps(real: Study, copies: list[Study], terms: str) -> dict[str, float]:
    """The copies' mean estimates less the real ones, in real standard errors."""
    with tempfile.TemporaryDirectory() as folder:
        for name in real:
            stacked = pd.concat(each[name].assign(study=k) for k, each in enumerate([real, *copies]))
            stacked.to_csv(Path(folder) / f"{name}.csv", index=False)
        fits = from_r(str(SCRIPT), folder, terms).set_index("term")
    own, drawn = fits[fits.study == 0], fits[fits.study > 0].groupby("term").estimate.mean()
    return ((drawn - own.estimate) / own.error).to_dict()


@depends_on(lambda *_: SOURCES)
def score_pbc(seed: int) -> dict[str, float]:
    real = pbc_study()
    tables = {"labs": survdiff.Table(real["labs"], time="day", by="test")}
    model = survdiff.SurvDiff(seed=seed, device="cpu")
    model.fit(real["patients"], "time", "status", censored=0, patient="id", tables=tables)
    drawn = model.sample(PBC_COPIES * len(real["patients"]), seed=seed)
    number = pd.Series(np.arange(PBC_COPIES).repeat(len(real["patients"])), drawn["patients"].id)
    copies = [
        {name: rows[rows.id.map(number) == k] for name, rows in drawn.items()} for k in range(PBC_COPIES)
    ]
    return {
        f"{term}, among {len(gaps)} terms": gap
        for gaps in (time_varying_gaps(real, copies, terms) for terms in PBC_MODELS)
        for term, gap in gaps.items()
    }


def adam_tables(real: Study) -> dict[str, survdiff.Table]:
    return {
        "adae": survdiff.Table(real["adae"], time="ASTDT"),
        "adlb": survdiff.Table(real["adlb"], time="ADT", by="PARAMCD"),
    }


def fit_adam(real: Study, seed: int) -> survdiff.SurvDiff:
    model = survdiff.SurvDiff(seed=seed, device="cpu")
    return model.fit(
        real["patients"], "AVAL", "CNSR", censored=1, patient="USUBJID", tables=adam_tables(real)
    )


@depends_on(lambda *_: SOURCES)
def score_adam(seed: int) -> dict[str, float]:
    real, holdout = (adam.adam_study(ADAM_PATIENTS, 2 * seed + k) for k in (0, 1))
    model = fit_adam(real, seed)
    drawn = model.sample(COPIES * ADAM_PATIENTS, seed=seed)
    before = adam.incidence_by_arm(real)
    before = before[before.max(axis=1) >= COMMON]
    after = adam.incidence_by_arm(drawn).reindex(before.index, fill_value=0)
    shares = before.clip(lower=1 / ADAM_PATIENTS)
    gaps = (after - before).abs() / np.sqrt(shares * (1 - shares) / real["patients"].TRT01A.value_counts())
    report = survdiff.evaluate(
        real, model.sample(seed=seed), "AVAL", "CNSR", model=model, holdout=holdout, seed=seed
    )
    return {
        "adverse events a patient, drawn over real": len(drawn["adae"]) / len(real["adae"]) / COPIES,
        "laboratory rows a patient, drawn over real": len(drawn["adlb"]) / len(real["adlb"]) / COPIES,
        "incidence by term and arm, mean gap in SEs": gaps.mean(axis=None),
        "incidence by term and arm, largest gap in SEs": gaps.max(axis=None),
        "impossible rows": sum(adam.impossible_rows(drawn).values()),
        "membership AUC on whole patients": report.metrics["study_member_auc"],
    }


@depends_on(lambda *_: SOURCES)
def study_cost(patients: int) -> dict[str, float]:
    return in_fresh_process(_study_cost, patients)


def _study_cost(patients: int) -> dict[str, Any]:
    real = adam.adam_study(patients)
    cost = {"linked rows": len(real["adae"]) + len(real["adlb"])}
    with cpu_seconds(cost, "fit, CPU s"):
        model = fit_adam(real, 0)
    with cpu_seconds(cost, "draw, CPU s"):
        model.sample(seed=0)
    return cost | {"peak of the process, MB": peak_megabytes()}


def study(seeds: int | None) -> str:
    cases, tables = [(seed,) for seed in range(seeds or SEEDS)], []
    for heading, job in (("PBC: gap in real SEs", score_pbc), ("ADaM", score_adam)):
        runs = pd.DataFrame(run_jobs(job, cases)).agg(["mean", "min", "max"]).T
        tables.append(runs.map("{:.2f}".format).rename_axis(heading))
    costs = run_jobs(study_cost, [(size,) for size in SIZES])
    rows = {
        f"{size:,}": {name: f"{value:,.0f}" for name, value in cost.items()}
        for size, cost in zip(SIZES, costs, strict=True)
    }
    return "\n\n".join(map(markdown, [*tables, cells.table(rows, "patients")]))
