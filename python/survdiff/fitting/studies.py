"""The steps of a fit with linked tables: the patients as in any fit, then each table given them."""

import re
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survdiff.cohort import checks
from survdiff.cohort.endpoints import endpoint_columns
from survdiff.cohort.formulas import Preserve
from survdiff.cohort.loading import load_cohort
from survdiff.cohort.roles import Declared, Roles
from survdiff.columns.codecs import Codec
from survdiff.columns.scalars import to_json
from survdiff.encoding.rarity import WITHHELD
from survdiff.encoding.schema import Schema
from survdiff.errors import DataError, DataWarning, warn
from survdiff.fitting.fitted import Fitted
from survdiff.fitting.ordinary import fit_cohort
from survdiff.fitting.run import Run
from survdiff.hazards.inputs import later_columns
from survdiff.linked.aims import Aims
from survdiff.linked.associations import measure_associations, measure_prognoses
from survdiff.linked.calibrating import COURSES, calibrate
from survdiff.linked.declared import check_real_rows, share_out
from survdiff.linked.learning import learn_table
from survdiff.linked.linked_table import Drawn, LinkedTable
from survdiff.linked.patients import Patients, bare_patients, patients_of
from survdiff.linked.prognosis import intervals_of
from survdiff.linked.reading import RealTable, in_table, read_arguments, read_keys, read_table
from survdiff.linked.study import Study
from survdiff.runtime.progress import reporting
from survdiff.runtime.streams import salted
from survdiff.runtime.torch_state import own_torch_state
from survdiff.sampling.given import read_given

MOST_COLUMNS = 40  # of the patients, on which the tables depend; each is three features of every visit
MOST_ARMS = 6  # levels of a column that may be the treatment
CHECKED_PATIENTS = 4000  # fresh ones, which give a correlation a standard error of .016
REFERENCE_TIMES = 64  # fresh patients for each real one, which give its estimates to an eighth of their error
MOST_REFERENCE_PATIENTS = 20_000  # or as many as the study, since they take most of a small fit's time
MOST_REFERENCE_ROWS = 1_000_000  # of a linked table, whose values are drawn several times over
# Of a table's rows, to its rules: more would move its rates, or leave no table.
FEW_LOST, MOST_LOST = 0.02, 0.5
_ARM = re.compile(r"(^|[^a-z])(arm|rx|trt|treat|therapy|group)", re.IGNORECASE)


def fit_study(data: pd.DataFrame, roles: Roles, tables: Any, preserve: Preserve, run: Run) -> Fitted:
    tables = read_arguments(tables, roles)
    elsewhere = {name for table in tables.values() for name in table.frame.columns}
    ids = [name for name in roles.ids if name != roles.patient and (name in data or name not in elsewhere)]
    checks.check_table(data, replace(roles, ids=ids, order=(), cluster=None))
    flat, declared = share_out(replace(roles, patient=None, ids=[roles.patient, *ids]), data.columns, tables)
    keys = read_keys(data, roles.patient)
    # The tables are read before anything is trained. The fit itself gives the patients' warnings.
    with own_torch_state(1):
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            loaded = load_cohort(data, flat)
            kept = np.isin(np.arange(len(data)), checks.with_outcome(data.reset_index(drop=True), flat).index)
        codecs, rows, real = loaded.frame.codecs, loaded.cohort.rows, []
        bare = bare_patients(codecs, loaded.outcome, rows)
        for name, table in tables.items():
            with in_table(name):
                real.append(read_table(name, table, roles, keys, kept, bare, codecs))
                check_real_rows(declared[name], real[-1], bare, codecs)
    fitted = fit_cohort(data, flat, preserve, run)
    with own_torch_state(1):
        rows = _recoded(rows, codecs, fitted.source.schema.frame.codecs)
        return replace(fitted, study=_learn_study(fitted, rows, real, roles, declared, run))


def _learn_study(
    fitted: Fitted,
    rows: np.ndarray,
    real: list[RealTable],
    roles: Roles,
    declared: dict[str, list[Declared]],
    run: Run,
) -> Study:
    schema, rng = fitted.source.schema, salted(run.stream, rows)
    codecs, columns = schema.frame.codecs, _telling_columns(schema, rows, real)
    patients = patients_of(schema, rows, columns)
    timing = [*schema.outcome.columns, *endpoint_columns(schema.outcome)]
    told = {*timing, schema.weights, *schema.rules.following_from(timing), *later_columns(schema, rows)}
    patients = replace(patients, covariates=patients.features_of([j for j in columns if j not in told]))
    named = patients.features_of([j for j in columns if _may_be_arm(schema, j)][:1])
    study, aims = Study(to_json(roles.patient), columns, [], [table.name for table in real], [], []), []
    with reporting(run.progress, "Linked tables", "table") as report:
        # Values come before events, whose rates they explain more simply than the other way round.
        for table in sorted(real, key=lambda table: -len(table.owner)):
            with in_table(table.name):
                learnt, summaries, own = learn_table(
                    table,
                    patients,
                    codecs,
                    named,
                    declared[table.name],
                    roles.rules,
                    salted(rng, table.values),
                )
            if run.calibrated and own.estimates:
                learnt = _calibrated(learnt, own, len(table.owner) / len(rows), study, fitted, rng)
            study, patients = (
                replace(study, tables=[*study.tables, learnt]),
                patients.with_summaries(summaries),
            )
            aims.append(own)
            report(len(study.tables), len(real))
    parts, synthetic = _fresh(study, fitted, CHECKED_PATIENTS, rng)
    findings = measure_associations(study.tables, codecs, schema.outcome.time, patients, synthetic, rng)
    for learnt, part, own in zip(study.tables, parts, aims, strict=True):
        _check_attainable(learnt, part)
        findings += measure_prognoses(learnt, part, own, schema)
    sizes = [float(f"{len(part.rows.clock) / len(synthetic):.3g}") for part in parts]
    return replace(study, rows_a_patient=sizes, associations=findings)


def _fresh(
    study: Study, fitted: Fitted, count: int, rng: np.random.Generator
) -> tuple[list[Drawn], Patients]:
    schema = fitted.source.schema
    rows = fitted.drawer(rng)(read_given(schema, None, count, count), None, True).patients
    return study.draw(schema, rows, rows, rng)


def _calibrated(
    table: LinkedTable, aims: Aims, size: float, earlier: Study, fitted: Fitted, rng: np.random.Generator
) -> LinkedTable:
    """`size` is the table's rows a patient."""
    count = fitted.source.patients
    wanted = min(REFERENCE_TIMES * count, max(MOST_REFERENCE_PATIENTS, count))
    patients = _fresh(earlier, fitted, min(wanted, round(MOST_REFERENCE_ROWS / size)), rng)[1]
    skeleton = table.occasions.draw(patients, rng)
    courses = table.courses(skeleton, patients, COURSES, rng)
    drawn = intervals_of(aims.predictors, skeleton.visits, courses, patients)
    return replace(table, prognosis=calibrate(aims, drawn, count, rng))


def _check_attainable(table: LinkedTable, drawn: Drawn) -> None:
    share = drawn.lost / max(drawn.lost + len(drawn.rows.clock), 1)
    rules = ", ".join(f"`{each.text}`" for each in table.conditions)
    text = (
        f"Table {table.name!r}: {share:.0%} of its generated rows cannot be made to obey {rules}, and are "
        "left out. Widen the rule, or write it as `column == expression`."
    )
    if share > MOST_LOST:
        raise DataError(text)
    if share > FEW_LOST:
        warn(text)


def _may_be_arm(schema: Schema, j: int) -> bool:
    column = schema.columns[j]
    has_arms = column.scale is None and 1 < len(column.levels) <= MOST_ARMS
    return has_arms and bool(_ARM.search(str(schema.frame.codecs[j].name)))


def _recoded(rows: np.ndarray, read: list[Codec], learnt: list[Codec]) -> np.ndarray:
    """With the codes that labels have once the rare ones are withheld or grouped."""
    rows = rows.copy("F")
    for column, before, after in zip(rows.T, read, learnt, strict=True):
        if before.kind == "label":
            codes = {label: code for code, label in enumerate(after.labels)}
            rare = len(codes) - 1 if after.grouped else WITHHELD
            new = np.array([*(codes.get(label, rare) for label in before.labels), np.nan])
            column[:] = new[np.nan_to_num(column, nan=-1).astype(int)]
    return rows


def _telling_columns(schema: Schema, rows: np.ndarray, tables: list[RealTable]) -> list[int]:
    """In a wide table: the outcome, the arm, and those most correlated with a table's counts and means."""
    columns = list(range(rows.shape[1]))
    if len(columns) <= MOST_COLUMNS:
        return columns
    patients, summaries = patients_of(schema, rows, columns), []
    for table in tables:
        kind = 0 * table.owner if table.by is None else table.values[:, table.by]
        groups = pd.DataFrame(table.values).assign(rows=1).groupby([table.owner, kind])
        summaries += [groups.mean().unstack().rank(), groups.size().unstack(fill_value=0)]
    joined = pd.concat(summaries, axis=1, ignore_index=True).reindex(range(len(rows)))
    ours, theirs = (
        ((x - x.mean()) / x.std()).fillna(0).to_numpy() for x in (pd.DataFrame(patients.features), joined)
    )
    strength = np.zeros(len(columns))
    np.maximum.at(strength, patients.sources, np.abs(ours.T @ theirs).max(axis=1))
    strength[[*schema.outcome.columns, *(j for j in columns if _may_be_arm(schema, j))]] = np.inf
    return sorted(np.argsort(-strength)[:MOST_COLUMNS].tolist())
