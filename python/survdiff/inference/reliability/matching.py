"""Grade fits, once each is shown to be of one copy's own rows. Its twin is `r-package/R/influence.R`."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from survdiff.inference.reliability.grades import NOT_GRADED, all_alike, grade, shares_of
from survdiff.inference.reliability.influence import influence_of, rows_used

# In standard errors. A fit's own rows have influences that sum to 0, and other rows miss that by about 1.
LARGEST_SUM = 0.02
ROWS_A_LEVEL = 5  # with fewer, a variable could follow a column's levels by chance
OTHER_KIND = "only unpenalised Cox, parametric survival and generalised linear models are graded"
OTHER_ROWS = (
    "the fits could not be matched to the copies' rows: fit each copy once, keep its index, and make new "
    "variables in the formula"
)


def grade_fits(
    fits: Sequence[Any],
    terms: Sequence[Hashable],
    copies: Sequence[pd.DataFrame],
    bases: Sequence[np.ndarray],
    doubts: Mapping[str, Any],
) -> pd.DataFrame:
    """By term: `reliability` and `reliability_reason`."""
    used = [each for fit in fits if (each := rows_used(fit))]
    if len(used) < len(fits):
        return all_alike(terms, NOT_GRADED, OTHER_KIND)
    if doubts["all_low"]:
        return all_alike(terms, "low", doubts["all_low"])
    waiting, by_copy = list(range(len(copies))), []
    for fit in fits:
        for k in waiting:
            if (influence := influence_by_patient(fit, copies[k], doubts["patient"])) is not None:
                break
        else:
            return all_alike(terms, NOT_GRADED, OTHER_ROWS)
        waiting.remove(k)
        by_copy.append(shares_of(influence.reindex(columns=terms).to_numpy(), bases[k]))
    return grade(terms, used[0].response, by_copy, doubts)


def influence_by_patient(fit: Any, copy: pd.DataFrame, patient: Hashable | None) -> pd.DataFrame | None:
    """With 0 for the patients whom the fit left out. None if it is not a fit of this copy."""
    used = rows_used(fit)
    if used is None or not used.labels.is_unique or not used.labels.isin(copy.index).all():
        return None
    rows = copy.loc[used.labels]
    if not any(_follows_from(rows[name], used.variables) for name in rows):
        return None
    try:
        influence = influence_of(fit, rows)
    except Exception:  # a formula may fail in any way on rows that lack one of its variables
        return None
    values = influence.to_numpy()
    if not (np.abs(values.sum(0)) <= LARGEST_SUM * np.linalg.norm(values, axis=0)).all():
        return None
    # The index still gives each row's place in the copy as it was written, if the copy has since been sorted.
    written = copy.sort_index()
    owner = np.asarray(written.index if patient is None else pd.factorize(written[patient])[0])
    totals = influence.groupby(owner[written.index.get_indexer(used.labels)]).sum()
    return totals.reindex(range(owner.max() + 1), fill_value=0)


def _follows_from(column: pd.Series, variables: np.ndarray) -> bool:
    """Whether a variable that varies is a monotone function of the column, or a function of its levels."""
    codes, levels = pd.factorize(column, sort=True, use_na_sentinel=False)
    order = np.argsort(codes, kind="stable")
    steps, tied = np.diff(variables[order], axis=0), np.diff(codes[order]) == 0
    signs = np.sign(steps) * (np.abs(steps) > 1e-9 * np.abs(variables).max(0))
    monotone = (signs >= 0).all(0) | (signs <= 0).all(0)
    few_levels = len(levels) * ROWS_A_LEVEL <= len(codes)
    return bool((signs.any(0) & ~signs[tied].any(0) & (monotone | few_levels)).any())
