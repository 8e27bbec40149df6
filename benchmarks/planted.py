"""Random cohorts with planted rules, and with none, for the search of a fit's own output.

A planted rule is a function of the table alone. The product is told nothing of it.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import survdiff
from benchmarks.runner import markdown, run_jobs

COHORTS, DRAWN = 10, 5000
RULES_A_COHORT = 4
KEPT = 0.005  # of rows, at most, that break a rule which counts as kept
Broken = Callable[[pd.DataFrame], pd.Series]


def lawless(seed: int) -> pd.DataFrame:
    """Correlated, skewed, rounded and partly missing covariates, in which every combination can occur."""
    rng = np.random.default_rng(seed)
    patients, columns = int(rng.integers(400, 1500)), int(rng.integers(8, 16))
    loadings = rng.normal(0, 0.6, (2, columns))
    z = rng.normal(size=(patients, 2)) @ loadings + rng.normal(size=(patients, columns))
    z /= z.std(0)
    shapes = [
        lambda x: (60 + 11 * x).round(),
        lambda x: np.exp(1 + 0.6 * x).round(2),
        lambda x: np.array(list("abcd"))[
            np.digitize(x, np.sort(rng.uniform(-1, 1, 3)) + np.r_[-0.3, 0, 0.3])
        ],
        lambda x: (x > rng.uniform(-1, 1)) * 1,
        lambda x: np.where(rng.random(patients) < 0.15, np.nan, (120 + 15 * x).round(1)),
        lambda x: rng.poisson(np.exp(0.7 + 0.5 * x)),
    ]
    table = pd.DataFrame({f"x{j}": shapes[j % len(shapes)](z[:, j]) for j in range(columns)})
    event = 900 * rng.weibull(1.2, patients) * np.exp(z[:, :4] @ rng.normal(0, 0.3, 4))
    end = rng.exponential(1500, patients)
    return table.assign(time=np.ceil(np.minimum(event, end)), status=(event <= end) * 1)


def _threshold_for_a_label(d: pd.DataFrame, rng: np.random.Generator) -> Broken:
    cut = rng.integers(55, 66)
    d["eligible"] = ((d.x0 < cut) & (rng.random(len(d)) < 0.5)) * 1
    return lambda s: (s.eligible == 1) & (s.x0 >= cut)


def _parts_within_a_total(d: pd.DataFrame, rng: np.random.Generator) -> Broken:
    d["part1"], d["part2"] = rng.gamma(9, 6, len(d)).round(), rng.gamma(12, 10, len(d)).round()
    d["total"] = d.part1 + d.part2 + rng.exponential(15, len(d)).round()
    return lambda s: s.part1 + s.part2 > s.total


def _shares_of_a_whole(d: pd.DataFrame, rng: np.random.Generator) -> Broken:
    d["share1"], d["share2"], _ = np.floor(100 * rng.dirichlet([4, 3, 1], len(d))).T
    return lambda s: s.share1 + s.share2 > 100


def _largest_dose_for_a_weight(d: pd.DataFrame, rng: np.random.Generator) -> Broken:
    d["weight"], most = rng.normal(75, 14, len(d)).round(), rng.choice([2, 5, 8])
    d["dose"] = np.floor(most * d.weight * rng.beta(4, 1, len(d)))
    return lambda s: s.dose > most * s.weight


def _three_flags(d: pd.DataFrame, rng: np.random.Generator) -> Broken:
    flags = np.array(np.unravel_index(rng.integers(7, size=len(d)), (2, 2, 2)))
    d["drug1"], d["drug2"], d["drug3"] = flags
    return lambda s: s.drug1 + s.drug2 + s.drug3 == 3


def _either_criterion(d: pd.DataFrame, rng: np.random.Generator) -> Broken:
    d["size"], d["nodes"] = rng.gamma(5, 6, len(d)).round(), rng.poisson(2, len(d))
    d["advanced"] = np.where((d["size"] > 35) | (d.nodes > 2), "yes", "no")
    return lambda s: (s.advanced == "yes") != ((s["size"] > 35) | (s.nodes > 2))


def _asked_only_of_some(d: pd.DataFrame, rng: np.random.Generator) -> Broken:
    d["screened"] = rng.integers(2, size=len(d))
    d["result"] = pd.Series(rng.gamma(3, 2, len(d)).round(1)).where((d.screened == 1) & (d.x0 > 55))
    return lambda s: s.result.notna() & ((s.screened == 0) | (s.x0 <= 55))


def _waiting_period(d: pd.DataFrame, rng: np.random.Generator) -> Broken:
    d["referred"] = pd.Timestamp("2015-01-01") + pd.to_timedelta(rng.integers(1500, size=len(d)), "D")
    d["urgent"], wait = rng.integers(2, size=len(d)), rng.choice([14, 30])
    days = rng.exponential(25, len(d)).round() + wait * (1 - d.urgent)
    d["operated"] = d.referred + pd.to_timedelta(days, "D")
    return lambda s: (s.operated - s.referred).dt.days < wait * (1 - s.urgent)


def _order_among_the_dead(d: pd.DataFrame, rng: np.random.Generator) -> Broken:
    d["supplied"] = np.ceil(d.time * rng.uniform(0.2, np.where(d.status == 1, 1, 1.6)))
    return lambda s: (s.status == 1) & (s.supplied > s.time)


def _greater_of_two(d: pd.DataFrame, rng: np.random.Generator) -> Broken:
    d["left"], d["right"] = rng.integers(4, size=(2, len(d)))
    d["worse"] = np.maximum(d.left, d.right)
    return lambda s: s.worse != np.maximum(s.left, s.right)


def _range_by_site(d: pd.DataFrame, rng: np.random.Generator) -> Broken:
    opened = dict(zip("ABC", [2000, 2006, 2011], strict=True))
    d["site"] = rng.choice(list(opened), len(d))
    d["year"] = rng.integers(d.site.map(opened), 2020)
    return lambda s: s.year < s.site.map(opened)


def _years_since_an_age(d: pd.DataFrame, rng: np.random.Generator) -> Broken:
    d["smoked"] = np.floor((d.x0 - 15).clip(0) * rng.random(len(d)))
    return lambda s: s.smoked > s.x0 - 15


KINDS = [
    _threshold_for_a_label,
    _parts_within_a_total,
    _shares_of_a_whole,
    _largest_dose_for_a_weight,
    _three_flags,
    _either_criterion,
    _asked_only_of_some,
    _waiting_period,
    _order_among_the_dead,
    _greater_of_two,
    _range_by_site,
    _years_since_an_age,
]


def _fit(table: pd.DataFrame, seed: int, **options: Any) -> survdiff.SurvDiff:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return survdiff.SurvDiff(seed=seed, device="cpu").fit(table, "time", "status", **options)


def false_rules(seed: int) -> list[str]:
    return list(_fit(lawless(seed), seed).describe()["rules"])


def broken_shares(seed: int) -> dict[str, float]:
    """Each kind is planted in a third of the cohorts."""
    table, rng = lawless(seed).iloc[:, [0, 1, 2, 3, -2, -1]].copy(), np.random.default_rng([seed, 1])
    kinds = np.random.default_rng(seed // 3).permutation(len(KINDS)).reshape(3, RULES_A_COHORT)[seed % 3]
    rules = {KINDS[k].__name__.strip("_").replace("_", " "): KINDS[k](table, rng) for k in kinds}
    assert not any(broken(table).any() for broken in rules.values())
    rows = _fit(table, seed).sample(DRAWN, seed=seed)
    return {name: float(broken(rows).mean()) for name, broken in rules.items()}


def study(seeds: int | None) -> str:
    found = run_jobs(false_rules, [(seed,) for seed in range(seeds or COHORTS)])
    shares = pd.DataFrame(run_jobs(broken_shares, [(100 + seed,) for seed in range(2, 2 + (seeds or 9))]))
    table = pd.DataFrame({"planted": shares.count(), "kept": (shares <= KEPT).sum()})
    table["rows that break it, mean"] = shares.mean().map("{:.2%}".format)
    table["worst"] = shares.max().map("{:.2%}".format)
    return (
        f"{markdown(table.rename_axis('Rule'))}\n\n{table.kept.sum()} of {table.planted.sum()} planted rules "
        f"were kept. In {len(found)} cohorts with no rule, {sum(map(len, found))} rules were found."
    )
