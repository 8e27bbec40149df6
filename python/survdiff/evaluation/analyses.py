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
    table: pd.DataFrame  # COLUMNS, `gap` and `verdict`, the gravest first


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
    table["gap"] = verdicts.gaps(table)
    table["verdict"] = verdicts.verdicts(table)
    table = _gravest_first(table)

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


def settled(of_table: pd.DataFrame, of_model: pd.DataFrame) -> pd.DataFrame:
    """A difference that could be the table's noise stands, if the model's further rows show one too."""
    further = (
        of_model.drop_duplicates("name").set_index("name").reindex(of_table.name).set_axis(of_table.index)
    )
    stands = (of_table.verdict == verdicts.NOISY) & further.verdict.isin(verdicts.DIFFERENCES)
    stands &= (of_table.synthetic - of_table.real) * (further.synthetic - further.real) > 0
    verdict = of_table.verdict.mask(stands, verdicts.apparent(of_table))
    return _gravest_first(of_table.assign(verdict=verdict, model_gap=further.gap))


def _gravest_first(table: pd.DataFrame) -> pd.DataFrame:
    rank = table.verdict.map([*verdicts.DIFFERENCES, verdicts.NOISY, verdicts.SHIFTED, verdicts.KEPT].index)
    order = pd.DataFrame({"rank": rank, "seen": verdicts.apparent(table) != "reversed", "gap": -table.gap})
    return table.loc[order.sort_values(list(order)).index].reset_index(drop=True)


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
