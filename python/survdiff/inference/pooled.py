"""The pooled table, and what follows from it: covariances, intervals, contrasts and joint tests."""

import json
import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr, ndtri

from survdiff.errors import DataError, warn
from survdiff.wording import listing

# The table's entry in `attrs`. It is JSON text, which pandas can compare, copy and write to Parquet.
RECORD = "survdiff_pooling"

# What a formula adds to a term's name for each level, or each column of a spline.
LEVEL = re.compile(r"(\[T\..*?\]|\[[^\[\]]*\])(?=:|$)")

# An eigenvalue of a correlation matrix below this is rounding: one contrast follows from the others.
REDUNDANT = 1e-10


def pooled_table(
    estimate: pd.Series, covariance: np.ndarray, level: float, kind: str, private: bool
) -> pd.DataFrame:
    """`kind` is "coefficients", "curves" or "contrasts"."""
    error = np.sqrt(np.diag(covariance))
    margin = ndtri((1 + level) / 2) * error
    p_value = np.nan if kind == "curves" else 2 * ndtr(-abs(estimate) / error)
    columns = {"estimate": estimate, "std_error": error, "conf_low": estimate - margin}
    table = pd.DataFrame(columns | {"conf_high": estimate + margin, "p_value": p_value})
    table = table.rename_axis("term") if table.index.nlevels == 1 else table
    figures = {"estimate": estimate.tolist(), "covariance": covariance.tolist(), "level": float(level)}
    terms = list(map(str, table.index))
    table.attrs[RECORD] = json.dumps(figures | {"terms": terms, "kind": kind, "private": private})
    return table


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"conf_level must lie between 0 and 1, as in 0.95, not {level!r}.")


def vcov(pooled: pd.DataFrame) -> pd.DataFrame:
    """The covariance matrix of the estimates in a table from `pool` or `contrast`.

    A covariance that the fits did not give is NaN.
    """
    record = _record(pooled)
    _warn_if_private(record, len(pooled) > 1)
    return pd.DataFrame(record["covariance"], pooled.index, pooled.index)


def confint(pooled: pd.DataFrame, conf_level: float | None = None) -> pd.DataFrame:
    """`conf_low` and `conf_high` of a pooled table, by default at the level that was given to `pool`."""
    record = _record(pooled)
    level = record["level"] if conf_level is None else conf_level
    check_level(level)
    margin = ndtri((1 + level) / 2) * np.sqrt(np.diag(record["covariance"]))
    return pd.DataFrame({"conf_low": pooled.estimate - margin, "conf_high": pooled.estimate + margin})


def contrast(
    pooled: pd.DataFrame, weights: Mapping[Any, Any] | pd.DataFrame, conf_level: float | None = None
) -> pd.DataFrame:
    """Weighted sums of pooled estimates, as a pooled table with a row for each.

    Parameters
    ----------
    pooled : pandas.DataFrame
        The result of `pool`.
    weights : dict or pandas.DataFrame
        Weights by term, as in `{"arm[T.C]": 1, "arm[T.B]": -1}`. For several contrasts, a dict of those by
        name, or a data frame with a row for each. A term that is left out has no weight.
    conf_level : float, optional
        By default that of `pooled`.
    """
    record = _record(pooled)
    level = record["level"] if conf_level is None else conf_level
    check_level(level)
    rows = weights.to_dict("index") if isinstance(weights, pd.DataFrame) else weights
    if not isinstance(rows, Mapping) or not rows:
        raise TypeError("weights must give numbers by term, as in {'arm[T.C]': 1, 'arm[T.B]': -1}.")
    if not all(isinstance(row, Mapping) for row in rows.values()):
        rows = {"contrast": rows}
    _check_named([term for row in rows.values() for term in row], list(pooled.index))
    matrix = np.array([[row.get(term, 0) for term in pooled.index] for row in rows.values()])
    if matrix.dtype.kind not in "iuf" or not np.isfinite(matrix).all() or not matrix.any(axis=1).all():
        raise ValueError("The weights of each contrast must be finite numbers, and not all zero.")
    used = matrix != 0
    _warn_if_private(record, used.sum(axis=1).max() > 1)
    for row in used:
        _known_covariance(pooled, record, row)
    covariance = matrix @ np.nan_to_num(record["covariance"]) @ matrix.T
    covariance[used @ np.isnan(record["covariance"]) @ used.T] = np.nan
    estimate = pd.Series(np.where(used, matrix * pooled.estimate.to_numpy(), 0).sum(axis=1), list(rows))
    return pooled_table(estimate, covariance, level, "contrasts", record["private"])


def anova(
    pooled: pd.DataFrame, other: pd.DataFrame | None = None, *, terms: Iterable[Hashable] | None = None
) -> pd.DataFrame:
    """Wald tests that several pooled estimates are all zero.

    Each term of one model is tested with all other terms in the model, so order does not matter. The rows
    of a table from `contrast` are tested together.

    Parameters
    ----------
    pooled : pandas.DataFrame
        The result of `pool` or `contrast`.
    other : pandas.DataFrame, optional
        A second pooled model, for one test of the coefficients that only the larger of the two has.
    terms : list, optional
        Terms or coefficients, for one test of them all.

    Returns
    -------
    pandas.DataFrame
        By test: `df`, the chi-squared `statistic`, and `p_value`.
    """
    if other is not None:
        if terms is not None:
            raise ValueError("Give a second model or terms, not both.")
        _record(other)
        smaller, pooled = sorted((pooled, other), key=len)
        terms = _added_coefficients(smaller.index, pooled.index)
    record = _record(pooled)
    if record["kind"] == "curves":
        raise ValueError("Curves are tested through their differences. Give anova the result of contrast.")
    owners = [_term_of(name) for name in pooled.index]
    tests: dict[Hashable, Any]
    if terms is not None:
        named = [terms] if isinstance(terms, str) else list(terms)
        _check_named(named, [*pooled.index, *owners])
        chosen = [name in named or owner in named for name, owner in zip(pooled.index, owners, strict=True)]
        tests = {" + ".join(map(str, named)): chosen}
    elif record["kind"] == "contrasts":
        tests = {"all contrasts": [True] * len(pooled)}
    else:
        tested = [term for term in dict.fromkeys(owners) if np.ravel([term])[-1] != "Intercept"]
        tests = {term: [owner == term for owner in owners] for term in tested}
    _warn_if_private(record, any(sum(chosen) > 1 for chosen in tests.values()))
    rows = [_wald(pooled, record, np.array(chosen)) for chosen in tests.values()]
    index = pd.Index(list(tests), name="term", tupleize_cols=False)
    return pd.DataFrame(rows, index, ["df", "statistic", "p_value"])


def _record(pooled: pd.DataFrame) -> dict[str, Any]:
    """What `pooled_table` recorded, with the covariances of the rows that are still there."""
    if not isinstance(pooled, pd.DataFrame) or RECORD not in pooled.attrs or "estimate" not in pooled:
        raise TypeError(
            "Give the table that pool returned. A table that is read from text has no covariances."
        )
    record: dict[str, Any] = json.loads(pooled.attrs[RECORD])
    rows = pd.Index(record["terms"]).get_indexer(pd.Index(map(str, pooled.index)))
    if (rows < 0).any() or not np.array_equal(np.take(record["estimate"], rows), pooled.estimate, True):
        raise ValueError("The terms or estimates were changed after pooling. Give the table as pool left it.")
    return record | {"covariance": np.array(record["covariance"])[np.ix_(rows, rows)]}


def _term_of(name: Any) -> Any:
    return (*name[:-1], _term_of(name[-1])) if isinstance(name, tuple) else LEVEL.sub("", str(name))


def _added_coefficients(smaller: pd.Index, larger: pd.Index) -> list[Hashable]:
    def unordered(name: Any) -> Any:
        return (
            (name[:-1], unordered(name[-1])) if isinstance(name, tuple) else frozenset(str(name).split(":"))
        )

    shared = set(map(unordered, smaller))
    if not shared < set(map(unordered, larger)):
        raise DataError(
            "The models are not nested: the larger must have every coefficient of the smaller, under the "
            "same name, and at least one more. To test a curve, add its terms beside the linear one."
        )
    return [name for name in larger if unordered(name) not in shared]


def _check_named(named: list[Any], known: list[Any]) -> None:
    if not named:
        raise ValueError("Name at least one term.")
    if unknown := [name for name in named if name not in known]:
        raise DataError(f"There is no term {listing(unknown)}. Choose among {listing(dict.fromkeys(known))}.")


def _known_covariance(pooled: pd.DataFrame, record: dict[str, Any], chosen: np.ndarray) -> np.ndarray:
    covariance: np.ndarray = record["covariance"][np.ix_(chosen, chosen)]
    if np.isnan(covariance).any() and not np.isnan(np.diag(covariance)).any():
        raise DataError(
            f"The covariances of {listing(pooled.index[chosen])} are unknown: tables, robust lifelines fits "
            "and curves of the same patients give standard errors alone. Pool a pair of estimates and "
            "covariance matrix from each copy."
        )
    return covariance


def _wald(pooled: pd.DataFrame, record: dict[str, Any], chosen: np.ndarray) -> tuple[int, float, float]:
    covariance = _known_covariance(pooled, record, chosen)
    error = np.sqrt(np.diag(covariance))
    if not (error > 0).all():
        return len(error), np.nan, np.nan
    variances, axes = np.linalg.eigh(covariance / np.outer(error, error))
    free = variances > REDUNDANT
    scores = (pooled.estimate.to_numpy()[chosen] / error) @ axes[:, free]
    statistic = (scores**2 / variances[free]).sum()
    return int(free.sum()), statistic, chdtrc(free.sum(), statistic)


def _warn_if_private(record: dict[str, Any], joint: bool) -> None:
    if record["private"] and joint:
        warn(
            "A private model gives the variance of its noise for each coefficient alone, so the pooling rule "
            "does not hold for covariances, joint tests or contrasts of several. Read one at a time."
        )
