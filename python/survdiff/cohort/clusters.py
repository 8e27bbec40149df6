"""The column that says which cluster each patient is in."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from survdiff.cohort.roles import Roles, as_list
from survdiff.errors import DataError, warn
from survdiff.limits import SMALLEST_GROUP

_GROUPING = re.compile(
    r"(?<![\w.`])(?:survival::)?(?:cluster|frailty(?:\.\w+)?)\(\s*(`[^`]*`|[^(),`]*)[^()]*\)"
)


def cluster_numbers(labels: pd.Series) -> np.ndarray:
    """From 0. A patient without a label is a cluster of their own."""
    numbers = _numbers(labels)
    numbers[numbers < 0] = numbers.max(initial=-1) + 1 + np.arange(np.count_nonzero(numbers < 0))
    return numbers


def read_clusters(labels: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each patient's cluster, and whether they had a label."""
    numbers = _numbers(labels)
    if (count := numbers.max(initial=-1) + 1) < SMALLEST_GROUP:
        raise DataError(
            f"Column {labels.name!r} has {count} clusters, and their spread can be learnt only from "
            f"{SMALLEST_GROUP} or more. Keep it as a covariate, or as strata."
        )
    if lacking := np.count_nonzero(numbers < 0):
        warn(
            f"Column {labels.name!r} gives no cluster for {lacking} of the patients. They are learnt, but "
            "say nothing of the clusters, and every synthetic patient has one."
        )
    return cluster_numbers(labels), numbers >= 0


def without_cluster_terms(terms: Any, roles: Roles) -> Any:
    """The Cox model that is preserved and compared is the marginal one, with robust errors."""
    if roles.cluster is None or terms is None:
        return terms
    if isinstance(terms, Mapping):
        return {name: without_cluster_terms(own, roles) for name, own in terms.items()}
    if not isinstance(terms, str):
        return [
            without_cluster_terms(each, roles) if isinstance(each, str) else each for each in as_list(terms)
        ]
    for match in _GROUPING.finditer(terms):
        if (name := match[1].strip("` ")) != str(roles.cluster):
            raise DataError(
                f"Column {name!r} stands in {match[0]}, but the clusters are those of {roles.cluster!r}. "
                "Use one level of clusters."
            )
    terms = re.sub(r"\s*\+\s*1$", "", _GROUPING.sub("1", terms))
    if re.search(rf"(?<![\w.]){re.escape(str(roles.cluster))}(?![\w.(])", terms) and isinstance(
        roles.cluster, str
    ):
        raise DataError(
            f"Column {roles.cluster!r} gives the clusters, which are drawn anew, so it cannot be a term or "
            "strata too. Leave it out of the terms, or keep the real groups by not naming it as the cluster."
        )
    return terms


def _numbers(labels: pd.Series) -> np.ndarray:
    """-1 where there is no label. Spaces around one make no other cluster."""
    numbers, distinct = pd.factorize(labels)
    tidy = pd.Series(
        [each.strip() or None if isinstance(each, str) else each for each in distinct], dtype=object
    )
    return np.r_[pd.factorize(tidy)[0], -1][numbers]
