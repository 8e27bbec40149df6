"""Each history folded into one row, the patient's own, which the generator learns as any other."""

from dataclasses import replace

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.cohort.loading import Loaded
from survdiff.cohort.roles import Roles
from survdiff.encoding.rarity import Learnable, is_measurement
from survdiff.histories.learning import learn_plan, settle_varying
from survdiff.histories.plan import CoursePlan
from survdiff.limits import SMALLEST_GROUP
from survdiff.rules.orders import Order


def fold(
    loaded: Loaded, learnable: Learnable, declared: list[list[int]], roles: Roles, rng: np.random.Generator
) -> tuple[CoursePlan, Cohort, Learnable, Roles]:
    """The plan of the rows, the cohort with its own rows, and what is to be learnt of those."""
    timeline, cohort, codecs = loaded.timeline, loaded.cohort, learnable.frame.codecs
    assert timeline is not None
    varying = settle_varying(cohort, timeline, codecs, learnable.levels)
    orders = [Order(a, b, b in varying) for a, b in declared if {a, b} & set(varying)]
    plan, extended = learn_plan(cohort, timeline, codecs, learnable.levels, varying, orders, roles.rules, rng)
    plan, own = (
        replace(plan, row_identifiers=list(loaded.row_identifiers)),
        np.asfortranarray(cohort.rows[cohort.first]),
    )
    own[:, plan.from_last_row] = cohort.rows[cohort.last][:, plan.from_last_row]

    levels = list(learnable.levels)
    for j in plan.varying:
        distinct, counts = np.unique(own[~np.isnan(own[:, j]), j], return_counts=True)
        common = distinct[(counts >= SMALLEST_GROUP) | (j == timeline.outcome.event)].tolist()
        if is_measurement(codecs[j], distinct, counts, counts.sum()) and j != timeline.outcome.event:
            levels[j] = None
        elif common or counts.sum() < len(own):
            levels[j] = common
    # This row holds a closing column's last value beside the others' first, so no order binds the two.
    closing = {plan.added.codecs(codecs)[process.position].name for process in plan.closing}
    order = [pair for pair in roles.order if closing.isdisjoint(pair)]
    if timeline.visit is not None and np.ptp(own[:, timeline.visit]) > 0:
        order.append((roles.visit, roles.time))
    return (
        plan,
        replace(extended, own=own),
        Learnable(learnable.frame, own, levels),
        replace(roles, order=order),
    )
