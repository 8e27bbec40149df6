"""The steps that learn one linked table."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from survdiff.cohort.roles import Declared
from survdiff.columns.codecs import Codec
from survdiff.errors import DataError, warn
from survdiff.limits import SMALLEST_GROUP
from survdiff.linked.aims import Aims, find_aims
from survdiff.linked.baselines import find_repeats
from survdiff.linked.declared import equations, read_conditions
from survdiff.linked.linked_table import LinkedTable
from survdiff.linked.margins import count_patients, learn_margin, patients_by_value
from survdiff.linked.measurements import learn_measurements
from survdiff.linked.occasions import MOST_SLOTS, learn_occasions
from survdiff.linked.orders import kept_orders, needed_orders
from survdiff.linked.patients import Patients
from survdiff.linked.planning import Planner
from survdiff.linked.rarity import without_rare_labels
from survdiff.linked.rates import MOST_FRAILTIES, OWN_FRAILTY_FROM
from survdiff.linked.reading import SLACK, RealTable
from survdiff.linked.rows import Operand
from survdiff.linked.steps import Stop
from survdiff.linked.visit_features import OF_TIME, visit_features

MOST_MEASUREMENTS = 30_000_000  # occasions times series, of which a fit holds some ten copies
TRIED_PATIENTS = 2000  # whose rows are drawn to see which orders need keeping


class Learnt(NamedTuple):
    table: LinkedTable
    summaries: np.ndarray  # of the real patients
    aims: Aims


def learn_table(
    real: RealTable,
    patients: Patients,
    codecs: list[Codec],
    named: list[int],
    rules: list[Declared],
    finds_rules: bool,
    rng: np.random.Generator,
) -> Learnt:
    """`named` are features whose effects are kept however weak."""
    real, rare = without_rare_labels(real, rng)
    own, declared = real.frame.codecs, read_conditions(rules, real, codecs, rare_withheld=True)
    occasions, skeleton, held = learn_occasions(real, patients, named, rng)
    sizes = patients_by_value(skeleton.kind, real.owner[held])[1]
    counted = [k for k in np.argsort(-sizes)[:MOST_FRAILTIES].tolist() if sizes[k] >= OWN_FRAILTY_FROM]
    has_terms = len(sizes) > 1 and (occasions.presence is None or real.clock is None)
    complete = np.flatnonzero(~np.isnan(real.values).any(axis=0)).tolist()
    table = LinkedTable(
        real.name,
        real.frame,
        real.clock,
        real.by,
        real.study_days,
        complete,
        rare,
        occasions,
        None,
        [],
        counted * has_terms,
        declared,
    )
    rows = table.rows(skeleton, real.values[held], patients)
    planner = Planner(real, rows, occasions.column, codecs, rng, equations(declared, own))
    planner.plan()
    for stop in (step for step in planner.steps if isinstance(step, Stop)):
        lengths = rows.values[:, stop.target] - rows.values[:, stop.start]
        if late := np.count_nonzero(lengths > rows[Operand("remaining")] + SLACK):
            warn(
                f"Table {real.name!r}: Column {real.frame.codecs[stop.target].name!r} is after the end of "
                f"the patient's follow-up in {late} rows. Those events are read as still going on then."
            )

    series, columns = [], []
    for j, anchor in planner.measured.items():
        values = rows.values[:, j] - (0 if anchor is None else rows[anchor])
        for kind in np.unique(rows.kind).tolist():
            some = np.flatnonzero((rows.kind == kind) & ~np.isnan(values))
            if count_patients(rows.owner[some]) >= SMALLEST_GROUP:
                series.append((j, kind, learn_margin(values[some], rows.owner[some], rng)))
                columns.append((skeleton.visit[some], values[some]))
    visits, measured, measurements = skeleton.visits, None, None
    if len(series) > 2 * MOST_SLOTS or len(series) * len(visits.rows) > MOST_MEASUREMENTS:
        raise DataError(
            f"It has {len(series):,} series on {len(visits.rows):,} occasions, beyond the limit of "
            f"{2 * MOST_SLOTS} series or {MOST_MEASUREMENTS:,} cells. Split it into several tables."
        )
    if series:
        measured = np.full((len(visits.rows), len(series)), np.nan)
        for k, (visit, values) in enumerate(columns):
            measured[visit, k] = values
        first = [
            0,
            1,
            2,
            *(OF_TIME + k + block * patients.features.shape[1] for block in (0, 1) for k in named),
        ]
        features = visit_features(visits, patients, occasions.span)
        measurements = learn_measurements(visits, features, measured, series, first, occasions.span, rng)
    open_ended = {step.target for step in planner.steps if isinstance(step, Stop) and step.open_ended}
    complete = [j for j in complete if j not in open_ended]
    table = replace(table, complete=complete, measurements=measurements, steps=planner.steps)
    if finds_rules and (pairs := kept_orders(rows, list(planner.measured), own, codecs)):
        few = patients.of(rng.permutation(len(patients))[:TRIED_PATIENTS])
        found = needed_orders(pairs, rows, table.draw(few, few, rng).rows, own, codecs)
        table = replace(table, conditions=declared + found)
    aims = Aims([], [])
    if measurements is not None and measured is not None and real.clock is not None:
        table = replace(table, repeats=find_repeats(visits, measured, patients))
        aims = find_aims(measurements.series, visits, measured, patients, named, rng)
    return Learnt(table, table.summaries(skeleton, measured, patients), aims)
