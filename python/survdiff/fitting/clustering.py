"""The steps of a fit that concern clusters. The generator itself never sees their labels."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survdiff.clusters.learning import learn_plan, tuned
from survdiff.clusters.structure import check_no_second_label, constant_columns
from survdiff.cohort.checks import lacking_outcome
from survdiff.cohort.clusters import check_not_histories, read_clusters
from survdiff.cohort.loading import Loaded
from survdiff.cohort.roles import Roles
from survdiff.errors import warn
from survdiff.fitting.fitted import Fitted
from survdiff.hazards.inputs import later_columns
from survdiff.limits import SMALLEST_GROUP
from survdiff.survival.terms import Model


@dataclass(frozen=True)
class RealClusters:
    loaded: Loaded
    roles: Roles
    numbers: np.ndarray
    labelled: np.ndarray

    @staticmethod
    def read(data: pd.DataFrame, roles: Roles, loaded: Loaded) -> "RealClusters | None":
        if roles.cluster is None:
            return None
        numbers, labelled = read_clusters(data[roles.cluster][~lacking_outcome(data, roles).any(axis=1)])
        rows, codecs = loaded.cohort.rows, loaded.frame.codecs
        check_not_histories(loaded.outcome.follow_up(rows), numbers, roles.cluster)
        constant = constant_columns(rows, numbers, [j for j in range(len(codecs)) if j not in loaded.timing])
        check_no_second_label(codecs, rows, numbers, constant, roles.cluster)
        return RealClusters(loaded, roles, numbers, labelled)

    def added_to(self, fitted: Fitted, rows: np.ndarray, rng: np.random.Generator) -> Fitted:
        schema, cluster = fitted.source.schema, self.numbers[self.labelled]
        timing = [j for j in self.loaded.timing if j != schema.outcome.entry]
        told = {*timing, *schema.rules.following_from(timing), *later_columns(schema, rows)}
        covariates, rows = [j for j in range(len(schema.columns)) if j not in told], rows[self.labelled]
        plan = learn_plan(schema, rows, cluster, self.roles.cluster, covariates, rng)
        return replace(fitted, clusters=tuned(plan, schema, rows, cluster, fitted.drawer(rng), rng))


def warn_of_matched_sets(models: list[Model], loaded: Loaded) -> None:
    """Strata are drawn like any other column, so the members of a small one do not stay together."""
    factors = [factor for model in models for term in model.terms for factor in term.factors]
    for j in sorted({factor.column for factor in factors if factor.kind == "strata"}):
        sizes = pd.Series(loaded.cohort.patients[:, j]).value_counts()
        if sizes[sizes < SMALLEST_GROUP].sum() > sizes.sum() / 2:
            warn(
                f"Column {loaded.frame.codecs[j].name!r} has strata of under {SMALLEST_GROUP} patients, "
                "which are not drawn as sets. For pairs or matched sets, give it as the cluster instead, "
                "and stratify on it in your own analysis."
            )
