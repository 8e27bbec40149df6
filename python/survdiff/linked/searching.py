"""The search for columns that follow from what is already known of a row."""

from collections.abc import Iterator

import numpy as np

from survdiff.columns.precision import Precision, learn_precision
from survdiff.limits import SMALLEST_COHORT, SMALLEST_GROUP
from survdiff.linked.margins import count_patients, patients_by_value
from survdiff.linked.rows import Operand, Rows, first_of, key_codes
from survdiff.linked.steps import FORMS, Formula, evaluate

TRIED_ROWS = 400  # on which a candidate is tried before it is checked on all
HOLDS = 0.99  # of the rows of a measured column, since real tables have slips


def find_formula(
    target: int, rows: Rows, own: list[Operand], others: list[Operand], strict: bool
) -> Formula | None:
    """Of one operand or two, of which at least one is among `own`."""
    values = rows.values[:, target]
    recorded = np.flatnonzero(~np.isnan(values))
    if count_patients(rows.owner[recorded]) < SMALLEST_GROUP or not np.ptp(values[recorded]):
        return None
    precision = learn_precision(*patients_by_value(values, rows.owner))
    tried, operands = spread(recorded), own + others
    tolerance = np.subtract(*precision.cell(values)[::-1]) / 2 * (1 - 1e-6) + 1e-7 * np.abs(values).clip(
        1e-2, 100
    )
    few, needed = np.array([rows.some(operand, tried) for operand in operands]), 1 if strict else HOLDS

    def candidates() -> Iterator[tuple[str, list[list[Operand]], np.ndarray]]:
        yield "copy", [[operand] for operand in operands], few
        for form in FORMS[1:]:
            for a, first in zip(own, few, strict=False):
                yield form, [[a, b] for b in operands], evaluate(form, first, few)
                yield form, [[b, a] for b in operands], evaluate(form, few, first)

    for form, pairs, results in candidates():
        for constant in (0.0, 1.0, -1.0) if form in FORMS[:3] else (0.0,):
            # Rounding half a step either way is allowed only where the result needs rounding.
            slack = tolerance * (1 if form in FORMS[:3] else 1.001)
            close = np.abs(results + constant - values[tried]) <= slack[tried]
            for k in np.flatnonzero(close.mean(axis=1) >= 2 * needed - 1):
                formula = Formula(target, form, pairs[k], constant, precision)
                gaps = np.abs(formula.exact(rows) - values)[recorded]
                if np.mean(gaps <= slack[recorded]) >= needed:
                    is_exact = form == "copy" and gaps.max() == 0
                    return Formula(target, form, pairs[k], constant, Precision()) if is_exact else formula
    return None


def is_shared(values: np.ndarray, groups: np.ndarray, owner: np.ndarray) -> bool:
    """Whether the rows of each group agree, in enough patients who have several."""
    codes, places = key_codes([values]), np.arange(len(values))
    first = first_of(places, groups)
    return bool((codes == codes[first]).all()) and count_patients(owner[first != places]) >= SMALLEST_COHORT


def spread(rows: np.ndarray, most: int = TRIED_ROWS) -> np.ndarray:
    # At random, since even steps could fall on one kind of row each time. The choice changes no result.
    return rows[np.random.default_rng(0).choice(len(rows), min(len(rows), most), replace=False)]
