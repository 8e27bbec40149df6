"""Could each synthetic row be a patient?"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom

from survdiff.evaluation.comparison import Comparison
from survdiff.evaluation.measures import Concern, Measure

SHARE_THRESHOLD = 0.01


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


def judge_possibility(comparison: Comparison, level: float) -> Possibility:
    n, m = len(comparison.real), len(comparison.synthetic)
    breaches = [breach for check in CHECKS for breach in check(comparison)]
    concerns, oddities, impossible = [], [], np.zeros(m, bool)
    if comparison.impossible:
        sentence = f"{_rows(comparison.impossible)} left out for a missing or impossible outcome."
        concerns.append(Concern("fidelity", sentence))
    for breach in breaches:
        if not (count := int(breach.rows.sum())):
            continue
        sentence = f"{count:,} synthetic {'row has' if count == 1 else 'rows have'} {breach.what}."
        p_value = hypergeom.sf(count - 1, n + m, count + breach.real_rows, m)
        if breach.outright or (
            p_value < level / len(breaches) and count / m - breach.real_rows / n > SHARE_THRESHOLD
        ):
            concerns.append(Concern("fidelity", sentence))
            impossible |= breach.rows
        elif not breach.real_rows:
            oddities.append(sentence)
    share = (impossible.sum() + comparison.impossible) / (m + comparison.impossible)
    return Possibility({"impossible_share": Measure(float(share), 0.0)}, concerns, oddities)


def _rows(count: int) -> str:
    return f"{count} synthetic {'row was' if count == 1 else 'rows were'}"


def _strange_values(comparison: Comparison) -> Iterator[Breach]:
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


# Each yields the breaches of one kind. A check of the rules between columns belongs in this list.
CHECKS = (_strange_values,)
