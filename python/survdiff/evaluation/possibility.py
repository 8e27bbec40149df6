"""Could each synthetic row be a patient?"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from survdiff.evaluation.broken_rules import broken_rules
from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.empty_regions import filled_regions
from survdiff.evaluation.measures import Concern, Measure

SHARE_THRESHOLD = 0.01  # of rows: fewer strange values are an oddity, however large the table
RULE_THRESHOLD = 2  # times the real share of violations, which a model keeps only to one digit
# A rule was chosen because the real rows happen to obey it, so new patients break it a little more often.
LUCKY_ROWS = 2
UNUSUAL_LEVEL = 0.01  # not shared among the rules, since it gives a remark and no warning
REGIONS_TRIED = 20_000  # about as many as a search has independent chances to find one empty
UNUSUAL_REGION_LEVEL = 0.05  # the usual level, for all regions together
MOST_NAMED_RULES = 5  # the table of rules has the rest


class Breach(NamedTuple):
    """Synthetic rows that do what real ones do not."""

    rows: np.ndarray
    what: str  # follows "n synthetic rows"
    real_rows: int = 0  # that would look the same, if they were judged by the other real rows
    outright: bool = False  # no new patient could do it, however rarely


class Possibility(NamedTuple):
    measures: dict[str, Measure]
    concerns: list[Concern]
    oddities: list[str]  # new patients could show as many by chance
    rules: pd.DataFrame  # each rule of the real rows, the rows that break it, and a verdict


def judge_possibility(
    comparison: Comparison, level: float, breaches: list[Breach] | None = None
) -> Possibility:
    """With histories, `comparison` has one of each patient's rows, and `breaches` tell of all of them."""
    n, m = len(comparison.real), len(comparison.synthetic)
    breaches = list(strange_values(comparison)) if breaches is None else breaches
    one, many = ("history", "histories") if comparison.from_histories else ("row", "rows")
    concerns, oddities, impossible = [], [], np.zeros(m, bool)
    if comparison.impossible:
        subject = f"{one} was" if comparison.impossible == 1 else f"{many} were"
        sentence = (
            f"{comparison.impossible} synthetic {subject} left out for a missing or impossible outcome."
        )
        concerns.append(Concern("fidelity", sentence))
    for breach in breaches:
        if not (count := int(breach.rows.sum())):
            continue
        sentence = f"{count:,} synthetic {f'{one} has' if count == 1 else f'{many} have'} {breach.what}."
        p_value = _p_value(count, breach.real_rows, comparison)
        if breach.outright or (
            p_value < level / 2 / len(breaches) and count / m - breach.real_rows / n > SHARE_THRESHOLD
        ):
            concerns.append(Concern("fidelity", sentence))
            impossible |= breach.rows
        elif not breach.real_rows:
            oddities.append(sentence)
    rules, breaking = _judge_rules(comparison, level / 2, impossible)
    concerns += [Concern("fidelity", sentence) for sentence in _about(rules[rules.verdict == "broken"], m)]
    oddities += _about(rules[rules.verdict == "unusual"], m)
    impossible |= breaking
    share = (impossible.sum() + comparison.impossible) / (m + comparison.impossible)
    return Possibility({"impossible_share": Measure(float(share), 0.0)}, concerns, oddities, rules)


def _p_value(count: int, real_rows: int, comparison: Comparison) -> float:
    n, m = len(comparison.real), len(comparison.synthetic)
    return float(hypergeom.sf(count - 1, n + m, count + min(real_rows, n), m))


def _judge_rules(
    comparison: Comparison, level: float, strange: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    """The table of rules, the most broken first, and the rows behind those that are broken beyond chance.

    An empty region of the cohort is listed as a rule only where the synthetic rows fill it.
    """
    n, m = len(comparison.real), len(comparison.synthetic)
    judged, impossible, each_level = [], np.zeros(m, bool), level / max(len(comparison.rules.all), 1)
    for sentence, real_rows, rows in broken_rules(comparison):
        count = int(rows.sum())
        verdict = "unusual" if count and not real_rows else "kept"
        if count / m > RULE_THRESHOLD * real_rows / n:
            if _p_value(count, real_rows + LUCKY_ROWS, comparison) < each_level:
                verdict = "broken"
                impossible |= rows
            elif _p_value(count, real_rows, comparison) < UNUSUAL_LEVEL:
                verdict = "unusual"
        judged.append((sentence, real_rows, count, real_rows / n, count / m, verdict))
    for sentence, real_rows, rows in filled_regions(comparison, strange | impossible):
        count = int(rows.sum())
        p_value = _p_value(count, real_rows, comparison) * REGIONS_TRIED
        if p_value < UNUSUAL_REGION_LEVEL and count / m > SHARE_THRESHOLD:
            verdict = "broken" if p_value < level else "unusual"
            impossible |= rows & (verdict == "broken")
            judged.append((sentence, real_rows, count, real_rows / n, count / m, verdict))
    types = {"rule": str, "real_rows": int, "synthetic_rows": int}
    types |= {"real_share": float, "synthetic_share": float, "verdict": str}
    table = pd.DataFrame(judged, columns=list(types)).astype(types)
    return table.sort_values("synthetic_rows", ascending=False, kind="stable", ignore_index=True), impossible


def _about(rules: pd.DataFrame, rows: int) -> list[str]:
    named = rules.head(MOST_NAMED_RULES)
    sentences = [
        f"{count:,} of {rows:,} synthetic rows {'breaks' if count == 1 else 'break'} the rule “{rule}”, "
        + (f"against {real_rows:,} of the real rows." if real_rows else "which every real row obeys.")
        for rule, real_rows, count in zip(named.rule, named.real_rows, named.synthetic_rows, strict=True)
    ]
    rest = len(rules) - len(named)
    return sentences + [f"The table of rules has {rest:,} more like these."] * (rest > 0)


def strange_values(comparison: Comparison) -> Iterator[Breach]:
    for j, (codec, name) in enumerate(zip(comparison.codecs, comparison.names, strict=True)):
        real, drawn = comparison.real[:, j], comparison.synthetic[:, j]
        known, counts = np.unique(real[~np.isnan(real)], return_counts=True)
        if counts.sum() == len(real):
            yield Breach(np.isnan(drawn), f"no value of {name!r}, which every real patient has")
        if codec.kind == "label":
            # Good and Turing: a new patient has a new label about as often as a real one has a label alone.
            unseen = ~np.isin(drawn, known) & ~np.isnan(drawn)
            yield Breach(unseen, f"a label of {name!r} that no real patient has", int((counts == 1).sum()))
        elif len(known):
            yield from _strange_numbers(known, drawn, name, is_date=codec.kind == "date")


def _strange_numbers(known: np.ndarray, drawn: np.ndarray, name: str, is_date: bool) -> Iterator[Breach]:
    negative = (drawn < 0) & (known[0] >= 0) & (not is_date)
    yield Breach(negative, f"a negative {name!r}, which no real patient has", outright=True)
    far = (drawn < known[0] - np.ptp(known)) | (drawn > known[-1] + np.ptp(known))
    yield Breach(far & ~negative, f"a value of {name!r} far outside the real range")
    if not is_date and not (known % 1).any():
        yield Breach(drawn % 1 > 0, f"a fraction in {name!r}, where real patients have whole numbers")
