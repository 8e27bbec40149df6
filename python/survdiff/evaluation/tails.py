"""Do the synthetic rows reach as far as the real ones? Ranges are compared by counts, which show no value."""

import numpy as np
import pandas as pd

from survdiff.cohort.endpoints import endpoints_of
from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.measures import Concern, Measure
from survdiff.limits import SMALLEST_GROUP

# A generator is meant to withhold the extremes of fewer than five patients, so so many may lie beyond it.
ALLOWED_PATIENTS = SMALLEST_GROUP - 1
ALLOWED_SHARE = 0.005  # of a large cohort: less changes no figure of Table 1
RESHUFFLES = 5000  # enough for a level of a few in a thousand
DEPTH = 30  # rows of a tail that are reshuffled, among which tables of one size are sure to have both kinds
MOST_NAMED = 4  # tails, so that the sentence stays readable
COLUMNS = ["column", "side", "real_beyond", "by_chance", "synthetic_beyond"]


def judge_tails(
    comparison: Comparison, level: float, rng: np.random.Generator
) -> tuple[pd.DataFrame, dict[str, Measure], list[Concern]]:
    """Counts the real patients beyond each end of the synthetic range, and tests all tails at once.

    Whole rows are dealt to the two tables anew, so columns that go together count no more than they should.
    """
    n, m = len(comparison.real), len(comparison.synthetic)
    allowed, rows, tails = max(ALLOWED_PATIENTS, ALLOWED_SHARE * n), [], []
    depth = min(int(DEPTH * max(n / m, 1)), n)
    for j, codec in enumerate(comparison.codecs):
        pooled = np.r_[comparison.real[:, j], comparison.synthetic[:, j]]
        if codec.kind == "label" or j == comparison.outcome.event or _is_empty(pooled[:n], pooled[n:]):
            continue
        for side, sign in (("low", -1), ("high", 1)):
            if side == "high" and _ends_early(comparison, j):
                continue
            values = np.nan_to_num(sign * pooled, nan=-np.inf)
            real, synthetic = values[:n], values[n:]
            outermost = np.argpartition(-values, depth)[: depth + 1]
            outermost = outermost[np.argsort(-values[outermost], kind="stable")]
            tails.append((outermost, np.searchsorted(-values[outermost], -values[outermost])))
            beyond = np.count_nonzero(real > synthetic.max()), np.count_nonzero(synthetic > real.max())
            rows.append((comparison.names[j], side, beyond[0], 0.0, beyond[1]))
    table = pd.DataFrame(rows, columns=COLUMNS)
    if not tails:
        return table, {}, []

    involved = np.unique([outermost for outermost, _ in tails])
    is_synthetic = np.array([rng.random(RESHUFFLES) < m / (n + m) for _ in involved])
    by_chance = np.zeros(RESHUFFLES)
    for k, (outermost, strictly_beyond) in enumerate(tails):
        dealt = is_synthetic[np.searchsorted(involved, outermost)]
        dealt[-1] = True
        counts = strictly_beyond[dealt.argmax(0)]
        table.loc[k, "by_chance"] = counts.mean()
        by_chance += (counts - allowed).clip(0)
    excess = (table.real_beyond - allowed).clip(lower=0).sum()
    measures = {"tail_share": Measure(table.real_beyond.max() / n, table.by_chance.max() / n)}
    if (np.count_nonzero(by_chance >= excess) + 1) / (RESHUFFLES + 1) >= level:
        return table, measures, []
    named = ", ".join(
        f"{row.real_beyond:,} have a {row.side}er {row.column!r}"
        for row in table[table.real_beyond > allowed].nlargest(MOST_NAMED, "real_beyond").itertuples()
    )
    sentence = (
        f"the tails are cut off. Of the real patients, {named} than any synthetic row, where chance would "
        f"give about {max(table.by_chance.max(), 1):.0f} each."
    )
    return table, measures, [Concern("fidelity", sentence)]


def _is_empty(*columns: np.ndarray) -> bool:
    return any(np.isnan(column).all() for column in columns)


def _ends_early(comparison: Comparison, column: int) -> bool:
    """Follow-up that was ended for everyone at once, as by `censor_at`, is no lost tail."""
    rows = comparison.synthetic[~np.isnan(comparison.synthetic[:, column])]
    outcomes = (comparison.outcome, *endpoints_of(comparison.outcome))
    return any(each.time == column and each.study_end(rows) is not None for each in outcomes)
