"""Lay out new clusters, draw patients for their places, and match the two."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survdiff.clusters.matching import matched
from survdiff.clusters.plan import ClusterPlan
from survdiff.cohort.clusters import cluster_numbers
from survdiff.cohort.cohort import Cohort, differs
from survdiff.errors import DataError
from survdiff.sampling.censoring import Horizon
from survdiff.sampling.given import Given, fixing
from survdiff.wording import given_argument

# Matching needs a choice. Where places of one kind are fewer, spare clusters are filled and thrown away.
FEWEST_PLACES, FEWEST_CLUSTERS = 48, 8
FEWEST_PATIENTS = 500  # from whom the scores' ranks and hazards are taken
PROFILES = 1000  # beyond which clusters share their constant values, so that a long draw needs no spares

Draw = Callable[[Given, Horizon | None, bool], Cohort]  # the last says whether it is quasi-random


class Layout(NamedTuple):
    """What the caller asks of the clusters."""

    given: np.ndarray | None = None  # each row's
    copies: int = 1  # studies of one size, in turn, which share no cluster


ONE_STUDY = Layout()


class Pool(NamedTuple):
    """The places that were asked for come first, and then the spare ones."""

    rows: np.ndarray
    cluster: np.ndarray
    kind: np.ndarray
    horizon: Horizon


@dataclass(frozen=True)
class ClusterSource:
    plan: ClusterPlan
    draw: Draw
    rng: np.random.Generator

    def sample(self, given: Given, horizon: Horizon | None, layout: Layout) -> tuple[Cohort, np.ndarray]:
        """The patients, and the cluster of each."""
        if not given.rows:
            return self.draw(given, horizon, False), np.zeros(0, np.intp)
        copy = np.arange(given.rows) * layout.copies // given.rows
        if layout.given is None:
            cluster = self.layout(given, horizon, copy)
        else:
            cluster = self._checked(given, _kinds([copy, layout.given], given.rows))
        pool = self.pool(given, horizon, cluster, PROFILES)
        scores = self.plan.scores.latent(pool.rows, given.schema.outcome, pool.horizon, self.rng)
        chosen = matched(scores, np.array(self.plan.correlation), pool.cluster, pool.kind, self.rng)
        return Cohort.flat(np.asfortranarray(pool.rows[chosen[: given.rows]])), cluster

    def unmatched(self, given: Given) -> Cohort:
        """Patients as `sample` gives them, but independent of each other."""
        alone = np.arange(given.rows)
        return self.draw(self._with_shared_values(given, None, alone, given.rows), None, False)

    def layout(self, given: Given, horizon: Horizon | None, copy: np.ndarray) -> np.ndarray:
        """Each row's cluster. Rows that are given different values of a constant column never share one."""
        values = given.exact | given.matched
        apart = _kinds([copy, *(values[j] for j in self.plan.constant if j in values)], given.rows)
        sizes = np.concatenate([self.plan.sizes.draw(count, self.rng) for count in np.bincount(apart)])
        cluster = np.repeat(np.arange(len(sizes)), sizes)
        if not _kinds([*values.values(), *_by_row(horizon)], given.rows).any():
            return cluster
        # The order of the user's rows must not become likeness within clusters.
        return cluster[np.lexsort((self.rng.random(given.rows), apart)).argsort()]

    def pool(self, given: Given, horizon: Horizon | None, cluster: np.ndarray, profiles: int) -> Pool:
        given = self._with_shared_values(given, horizon, cluster, profiles)
        kind = _kinds([*(given.exact | given.matched).values(), *_by_row(horizon)], given.rows)
        count = cluster.max() + 1
        clusters = np.bincount(np.unique(kind * count + cluster) // count)
        wanted = np.maximum(FEWEST_PLACES / np.bincount(kind), FEWEST_CLUSTERS / clusters)
        spares = np.ceil(wanted.clip(FEWEST_PATIENTS / given.rows)).astype(np.intp)[kind] - 1
        places = np.r_[np.arange(given.rows), np.repeat(np.arange(given.rows), spares)]
        copy = np.r_[np.zeros(given.rows, np.intp), _numbers_within(spares) + 1]
        horizon = horizon[places] if isinstance(horizon, np.ndarray) else horizon
        return Pool(
            self.draw(given.of(places), horizon, False).rows,
            np.unique(copy * count + cluster[places], return_inverse=True)[1],
            kind[places],
            np.inf if horizon is None else horizon,
        )

    def _with_shared_values(
        self, given: Given, horizon: Horizon | None, cluster: np.ndarray, profiles: int
    ) -> Given:
        """A cluster takes its constant values from one drawn patient, and deals out its patterns."""
        fixed, sizes = given.exact | given.matched, np.bincount(cluster)
        if free := [j for j in self.plan.constant if j not in fixed]:
            heads = np.unique(cluster, return_index=True)[1]
            alike = _kinds([column[heads] for column in fixed.values()], len(heads))
            enough = max(FEWEST_CLUSTERS, FEWEST_PLACES * (self._dealt / sizes.mean()))
            sharing = min(math.ceil(len(heads) / profiles), math.ceil(enough))
            turn = pd.Series(alike).groupby(alike).cumcount().to_numpy() // sharing
            _, first, profile = np.unique(alike * len(heads) + turn, return_index=True, return_inverse=True)
            own = horizon[heads[first]] if isinstance(horizon, np.ndarray) else horizon
            drawn = self.draw(given.of(heads[first]), own, True).rows
            fixed |= {j: drawn[profile[cluster], j] for j in free}
        for columns, members in self.plan.patterns:
            if given.columns.isdisjoint(columns):
                number = np.empty_like(cluster)
                number[np.lexsort((self.rng.random(len(cluster)), cluster))] = _numbers_within(sizes)
                number += self.rng.integers(len(members), size=len(sizes))[cluster]
                fixed |= dict(zip(columns, np.array(members)[number % len(members)].T, strict=True))
        return fixing(given.schema, given.rows, fixed)

    @property
    def _dealt(self) -> int:
        """The kinds of place in one cluster."""
        return math.prod(len(np.unique(members, axis=0)) for _, members in self.plan.patterns)

    def _checked(self, given: Given, cluster: np.ndarray) -> np.ndarray:
        heads, frame = np.unique(cluster, return_index=True)[1], given.schema.frame
        for j, values in (given.exact | given.matched).items():
            if j in self.plan.constant and differs(values, values[heads][cluster]).any():
                raise DataError(
                    f"Column {frame.codecs[j].name!r} is constant within the cohort's clusters, but varies "
                    f"within {self.plan.name(frame)!r} in {given_argument()}. Give each cluster one value."
                )
        return cluster


def given_clusters(given: Any, name: Hashable, rows: int) -> np.ndarray | None:
    """Rows that are given the same label share a cluster. One without a label has its own."""
    if name is None or not isinstance(given, pd.DataFrame | Mapping) or name not in given:
        return None
    labels = given[name]
    return cluster_numbers(pd.Series(labels if pd.api.types.is_list_like(labels) else [labels] * rows))


def _by_row(horizon: Horizon | None) -> list[np.ndarray]:
    return [horizon] if isinstance(horizon, np.ndarray) else []


def _kinds(columns: list[np.ndarray], rows: int) -> np.ndarray:
    """A number for each combination of values, from 0."""
    kind = np.zeros(rows, np.intp)
    for column in columns:
        kind = pd.factorize(kind * (rows + 1) + pd.factorize(column)[0] + 1)[0]
    return kind


def _numbers_within(sizes: np.ndarray) -> np.ndarray:
    return np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
