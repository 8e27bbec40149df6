"""How often `evaluate` catches a planted leak, and how often it warns of a clean table."""

from collections.abc import Callable

import numpy as np
import pandas as pd

import survdiff
from benchmarks.cohorts import split
from benchmarks.runner import markdown, run_jobs
from survdiff.cohort.roles import Roles
from survdiff.evaluation.assessment import DISCLOSURE_LEVEL
from survdiff.evaluation.disclosure.judgement import disclosure
from survdiff.evaluation.reading import compare

FITS = 10
DRAWS = 10  # clean tables from each fit, since a fit costs more than a draw
SLOW = ("aids", "metabric")  # these get half the fits, and fewer clean tables from each
COARSE = {"coarse": ["horTh", "menostat", "tgrade", "time", "status"]}
COARSE["coarse with age"] = [*COARSE["coarse"], "age"]

Disguise = Callable[[pd.DataFrame, pd.DataFrame, np.random.Generator], pd.DataFrame]


def _exact(rows: pd.DataFrame, real: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return rows


def _shifted(rows: pd.DataFrame, real: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return rows.assign(time=rows.time + rng.integers(1, 6, len(rows)))


def _scaled(rows: pd.DataFrame, real: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return rows.assign(**{name: rows[name] * rng.normal(1, 0.02, len(rows)) for name in _numbers(real)})


def _jittered(rows: pd.DataFrame, real: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    noisy = {name: rng.normal(rows[name], 0.02 * real[name].std()) for name in _numbers(real)}
    return rows.assign(**{name: values.clip(real[name].min()) for name, values in noisy.items()})


def _numbers(real: pd.DataFrame) -> list[str]:
    return [name for name, values in real.select_dtypes("number").items() if values.nunique() > 10]


# By name: the share of patients copied, their disguise, the table's size in cohorts, and repeated real rows.
LEAKS: dict[str, tuple[float, Disguise, int, int]] = {
    "one exact copy": (0, _exact, 1, 0),
    "one exact copy among 5n rows": (0, _exact, 5, 0),
    "4% copied among 5n rows": (0.04, _exact, 5, 0),
    "5% copied, times shifted by 1 to 5": (0.05, _shifted, 1, 0),
    "the same among 5n rows": (0.05, _shifted, 5, 0),
    "the same, with five real rows repeated": (0.05, _shifted, 1, 5),
    "5% copied, noise of 2% of each value": (0.05, _scaled, 1, 0),
    "5% copied, noise of 2% of each SD": (0.05, _jittered, 1, 0),
}


def warns(real: pd.DataFrame, synthetic: pd.DataFrame, holdout: pd.DataFrame, seed: int) -> list[bool]:
    """Of disclosure, without the holdout and with it."""
    comparisons = (compare(real, synthetic, rows, Roles("time", "status")) for rows in (None, holdout))
    rng = np.random.default_rng(seed)
    return [bool(disclosure(each, [], DISCLOSURE_LEVEL, rng).concerns) for each in comparisons]


def _tables(cohort: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A coarse cohort is a few columns of GBSG2, with time in whole years and age in decades."""
    if cohort not in COARSE:
        return split(cohort, seed)
    real, holdout = (
        table.assign(time=table.time // 365 + 1, age=table.age // 10)[COARSE[cohort]]
        for table in split("gbsg2", seed)
    )
    return real, holdout


def planted_leaks(cohort: str, seed: int) -> dict[str, list[list[bool]]]:
    """One fit's output, clean and with each leak planted in it."""
    (real, holdout), rng = _tables(cohort, seed), np.random.default_rng(seed)
    model = survdiff.SurvDiff(seed=seed, device="cpu").fit(real, "time", "status")
    clean = [model.sample(len(real), seed=draw) for draw in range(DRAWS)]
    judged = clean[:4] if cohort in SLOW else clean
    found = {"clean: SurvDiff's rows": [warns(real, rows, holdout, seed) for rows in judged]}
    for name, (share, disguise, copies, repeated) in LEAKS.items() if cohort not in COARSE else ():
        leaked = disguise(real.sample(max(round(share * len(real)), 1), random_state=rng), real, rng)
        rows = pd.concat([leaked, pd.concat(clean[:copies]).iloc[len(leaked) :]])
        found[name] = [warns(pd.concat([real, real.head(repeated)]), rows, holdout, seed)]
    return found


def fresh_patients(cohort: str, seed: int) -> dict[str, list[list[bool]]]:
    """Half of the training patients stand in for a generator's output."""
    found = []
    for draw in range(DRAWS * seed, DRAWS * (seed + 1)):
        patients, holdout = _tables(cohort, draw)
        found.append(warns(patients[::2], patients[1::2], holdout, draw))
    return {"clean: other real patients": found}


def any_warning(source: str, seed: int) -> list[bool]:
    """All of `evaluate` on GBSG2, and so the warnings on analyses, likeness and possible rows too."""
    model, found = None, []
    if source != "other real patients":
        real, holdout = split("gbsg2", seed)
        model = survdiff.SurvDiff(seed=seed, device="cpu").fit(real, "time", "status")
    for draw in range(DRAWS * seed, DRAWS * (seed + 1)):
        if model is None:
            patients, holdout = split("gbsg2", draw)
            real, rows = patients[::2], patients[1::2]
        else:
            rows = model.sample(seed=draw)
        found.append(
            bool(survdiff.evaluate(real, rows, "time", "status", holdout=holdout, seed=draw).warnings)
        )
    return found


def study(seeds: int | None) -> str:
    cells: dict[str, dict[str, str]] = {}
    tries = range(seeds or FITS)
    for cohort in ("gbsg2", *SLOW, *COARSE):
        for job in (planted_leaks, fresh_patients):
            runs = run_jobs(job, [(cohort, seed) for seed in (tries[::2] if cohort in SLOW else tries)])
            for name in runs[0]:
                warned = np.concatenate([run[name] for run in runs])
                cells.setdefault(name, {})[cohort] = "{}, {} of {}".format(*warned.sum(0), len(warned))
    table = pd.DataFrame(cells).T.fillna("").rename_axis("Disclosure warnings without, with a holdout")
    table = table.sort_index(key=lambda names: names.str.startswith("clean"), kind="stable")

    in_all = {}
    for source in ("other real patients", "SurvDiff's rows"):
        warned = np.concatenate(run_jobs(any_warning, [(source, seed) for seed in tries]))
        in_all[source] = f"{warned.sum()} of {len(warned)}"
    overall = pd.Series(in_all, name="gbsg2").rename_axis("Any warning, with a holdout").to_frame()
    return f"{markdown(table)}\n\n{markdown(overall)}"
