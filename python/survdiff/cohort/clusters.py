"""The column that says which cluster each patient is in."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from survdiff.cohort.roles import Roles, as_list
from survdiff.errors import DataError, warn
from survdiff.limits import SMALLEST_GROUP
from survdiff.survival.follow_up import FollowUp
from survdiff.wording import argument

NEARLY_ALL = 0.9  # of rows, since a few may be out of place by mistake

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


def check_not_histories(follow_up: FollowUp, cluster: np.ndarray, name: Hashable) -> None:
    """One patient's rows follow each other, or all repeat that patient's event."""
    order = np.lexsort((follow_up.time, cluster))
    same = np.diff(cluster[order]) == 0
    earlier, later = follow_up.select(order[:-1][same]), follow_up.select(order[1:][same])
    one_time = np.bincount(cluster[order[1:][same]], earlier.time != later.time, cluster.max() + 1) == 0
    signs = [one_time[(np.bincount(cluster) > 1) & (np.bincount(cluster, follow_up.cause > 0) > 0)]]
    if later.entry is not None:
        signs.append(later.entry >= earlier.time)
    if any(len(sign) >= SMALLEST_GROUP and sign.mean() > NEARLY_ALL for sign in signs):
        raise DataError(
            f"Column {name!r} is given as the cluster, but the rows of each follow each other or repeat one "
            f"event: it shows several rows a patient. Pass {argument('patient', name)}, with the visit's "
            "time in visit if each row is a visit."
        )


def without_cluster_terms(terms: Any, roles: Roles) -> Any:
    """The Cox model that is preserved and compared is the marginal one, with robust errors."""
    if roles.patient is not None or terms is None:
        return terms
    if isinstance(terms, Mapping):
        return {name: without_cluster_terms(own, roles) for name, own in terms.items()}
    if not isinstance(terms, str):
        return [
            without_cluster_terms(each, roles) if isinstance(each, str) else each for each in as_list(terms)
        ]
    for match in _GROUPING.finditer(terms):
        name = match[1].strip("` ")
        if roles.cluster is None and name not in map(str, roles.ids):
            raise DataError(
                f"Column {name!r} stands in {match[0]}, but is not named as the cluster. Pass "
                f"cluster={name!r}, or patient={name!r} if a patient has several rows."
            )
        if name not in map(str, roles.identifiers):
            raise DataError(
                f"Column {name!r} stands in {match[0]}, but the clusters are those of {roles.cluster!r}. "
                "Use one level of clusters."
            )
    terms = re.sub(r"\s*\+\s*1$", "", _GROUPING.sub("1", terms))
    name = roles.cluster
    if isinstance(name, str) and re.search(
        rf"(?:^|[+*:(,~])\s*(`?){re.escape(name)}\1\s*(?:$|[-+*:),])", terms
    ):
        raise DataError(
            f"Column {name!r} gives the clusters, which are drawn anew, so it cannot be a term or "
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
