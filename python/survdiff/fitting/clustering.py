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
from survdiff.fitting.fitted import Fitted
from survdiff.hazards.inputs import later_columns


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
