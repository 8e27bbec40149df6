"""Do the analyses that a recipient might run, named or not, agree between the two tables?"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survdiff.evaluation import verdicts
from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.measures import Concern
from survdiff.evaluation.verdicts import ESTIMATES
from survdiff.findings.comparison import compare_findings

COLUMNS = ["family", "name", "measure", *ESTIMATES]
# About one analysis in twenty stands out by chance in each table, so this many at most were run for each row.
SCREENED_PER_FINDING = 20
HOPELESS = 100  # real standard errors: such a synthetic estimate is none
MOST_NAMED = 2  # examples, so that a sentence stays readable


class Analyses(NamedTuple):
    concerns: list[Concern]
    table: pd.DataFrame  # COLUMNS and `verdict`, the gravest first


def judge_analyses(comparison: Comparison, ratios: pd.DataFrame, level: float) -> Analyses:
    """`ratios` are the terms of the user's Cox model, which get a verdict here and their warnings
    elsewhere.
    """
    tables = map(comparison.in_seconds, (comparison.real, comparison.synthetic))
    found = compare_findings(comparison.codecs, comparison.outcome, *tables)
    hopeless = found.synthetic_std_error > HOPELESS * found.real_std_error
    found.loc[hopeless, ["synthetic", "synthetic_std_error"]] = np.nan
    parts = [part[COLUMNS] for part in (_as_findings(comparison, ratios), found) if len(part)]
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=COLUMNS)
    table = table.astype(dict.fromkeys(ESTIMATES, float))
    table["verdict"] = verdicts.verdicts(table)
    rank = table.verdict.map([*verdicts.DIFFERENCES, verdicts.NOISY, verdicts.KEPT].index)
    order = pd.DataFrame(
        {
            "rank": rank,
            "seen": verdicts.apparent(table) != "reversed",
            "gap": -(table.synthetic - table.real).abs() / table.real_std_error,
        }
    )
    table = table.loc[order.sort_values(list(order)).index].reset_index(drop=True)

    unnamed = table[table.family != "model"]
    analyses = SCREENED_PER_FINDING * max(len(unnamed), 1)
    unlikely = verdicts.beyond_chance(unnamed, level, analyses)
    concerns = [
        Concern("utility", summary(kind, rows))
        for kind, rows in unnamed[unlikely & unnamed.verdict.isin(verdicts.DIFFERENCES)].groupby(
            "verdict", sort=False
        )
    ]
    return Analyses(concerns, table)


def summary(verdict: str, rows: pd.DataFrame) -> str:
    """Such as "2 findings are lost: ..."."""
    count = "1 finding is" if len(rows) == 1 else f"{len(rows):,} findings are"
    return f"{count} {verdict}{examples(rows)}."


def examples(rows: pd.DataFrame, most: int = MOST_NAMED) -> str:
    named = " and ".join(
        f"“{row['name']}” ({verdicts.in_words(row)})" for _, row in rows.head(most).iterrows()
    )
    return f"{', such as' if len(rows) > most else ':'} {named}"


def _as_findings(comparison: Comparison, ratios: pd.DataFrame) -> pd.DataFrame:
    competing = len(comparison.outcome.causes) > 1
    names = [
        f"effect of {term}{'' if unit == 1 else ' per standard deviation'}"
        f"{f' on {cause}' if competing else ''} in the Cox model"
        for term, unit, cause in zip(ratios.index, ratios.unit, ratios.cause, strict=True)
    ]
    return (
        ratios[ESTIMATES].mul(ratios.unit, axis=0).assign(family="model", name=names, measure="hazard ratio")
    )
