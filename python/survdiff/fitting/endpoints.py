"""The order of a cohort's endpoints: found in the rows, or taken from a private fit's declaration."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from survdiff.cohort.endpoints import check_same_scale, endpoints_of, successions, with_endpoints
from survdiff.cohort.outcome import Outcome
from survdiff.cohort.roles import Roles
from survdiff.columns.codecs import Codec
from survdiff.encoding.schema import Schema
from survdiff.errors import DataError, warn
from survdiff.limits import SMALLEST_GROUP
from survdiff.privacy.declared import declared_schema
from survdiff.privacy.domains import Domain
from survdiff.rules.ordering import build_ordering
from survdiff.rules.orders import Order
from survdiff.rules.rule import violation_rate_of
from survdiff.rules.rule_set import Rules
from survdiff.wording import either


def with_endpoint_orders(
    rules: Rules, outcome: Outcome, values: np.ndarray, declared: list[list[int]]
) -> Rules:
    """Declared endpoints keep their order, however few the rows, and without a search for rules."""
    related = [*declared, *(rule.columns for rule in [*rules.orders, *rules.derivations])]
    pairs = [(first.time, second.time) for first, second in successions(outcome, values)]
    if outcome.entry is not None:
        pairs += [(outcome.entry, endpoint.time) for endpoint in endpoints_of(outcome)]
    orders = list(rules.orders)
    for smaller, larger in pairs:
        if not any({smaller, larger} <= set(columns) for columns in related):
            moves_larger = smaller in outcome.columns or (larger != outcome.time and larger > smaller)
            broken = int(np.count_nonzero(values[:, smaller] > values[:, larger]))
            orders.append(Order(smaller, larger, moves_larger, violation_rate_of(broken, len(values))))
    return replace(rules, orders=orders)


def check_statuses_kept(outcome: Outcome, read: list[Codec], learnt: list[Codec]) -> None:
    """A withheld label renumbers the others, and would leave its patients without a status."""
    for endpoint in endpoints_of(outcome):
        if len(learnt[endpoint.event].labels) < len(read[endpoint.event].labels):
            raise DataError(
                f"Column {read[endpoint.event].name!r} is an endpoint's status, but has a label of fewer "
                f"than {SMALLEST_GROUP} patients. Group it with another."
            )


def declared_with_endpoints(data: pd.DataFrame, roles: Roles, domains: dict[Hashable, Domain]) -> Schema:
    """No row may tell the order, so an endpoint ends by the main time unless `order` has it come after."""
    schema = declared_schema(data, roles, domains)
    codecs, time = schema.frame.codecs, schema.outcome.time
    endpoints = [declared_schema(data, own, domains).outcome for own in roles.of_endpoints]
    order = list(roles.order)
    for endpoint in endpoints:
        check_same_scale(codecs[endpoint.time], codecs[time])
        if [time, endpoint.time] not in schema.ordering.pairs:
            order.append((codecs[endpoint.time].name, roles.time))
        if roles.entry is not None:
            order.append((roles.entry, codecs[endpoint.time].name))
    outcome = with_endpoints(schema.outcome, endpoints)
    return replace(
        schema, outcome=outcome, ordering=build_ordering(codecs, outcome, replace(roles, order=order))
    )


def warn_of_later_endpoints(schema: Schema, values: np.ndarray) -> None:
    outcome, codecs = schema.outcome, schema.frame.codecs
    for first, second in successions(outcome, values):
        if first is outcome and [second.time, outcome.time] in schema.ordering.pairs:
            a, b = codecs[outcome.time].name, codecs[second.time].name
            warn(
                f"A private fit takes {b!r} to end no later than {a!r}, but the rows say the opposite. Add "
                + either(python=f"order=[({a!r}, {b!r})].", r=f"order = list(c({a!r}, {b!r})).")
            )
