"""Which table each rule in `require` and `order` speaks of, and what it says there."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np

from survdiff.cohort.cohort import Cohort
from survdiff.cohort.frame import Frame
from survdiff.cohort.roles import Declared, Roles, require_column
from survdiff.columns.codecs import Codec
from survdiff.errors import DataError
from survdiff.linked.conditions import Condition, Expression
from survdiff.linked.patients import Patients
from survdiff.linked.reading import RealTable
from survdiff.linked.rows import Operand, Rows
from survdiff.linked.steps import Equated
from survdiff.linked.table import PATIENTS, Table
from survdiff.rules.equalities import sides_of
from survdiff.rules.parsing import names_in, plain_name, read_requirements


def share_out(
    roles: Roles, columns: Iterable[Hashable], tables: dict[str, Table]
) -> tuple[Roles, dict[str, list[Declared]]]:
    """The roles with the patients' own rules, and each table's rules. A bare name is the patients' first."""
    own = {*map(plain_name, columns)}
    known = {name: _names(name, table.frame.columns) for name, table in tables.items()}
    known_anywhere, of_patients = set().union(*known.values()), _names(PATIENTS, own)
    linked = [pair for pair in roles.order if ({*map(plain_name, pair)} - own) & known_anywhere]
    rules = [*roles.require, *(Declared(f"{a} <= {b}", f"`{a}` <= `{b}`") for a, b in linked)]
    left, by_table = [], {name: list[Declared]() for name in tables}
    for rule in rules:
        names = names_in(rule)
        for name in sorted(names - of_patients - known_anywhere):
            bare = own.union(*(map(plain_name, table.frame.columns) for table in tables.values()))
            require_column(name, sorted(bare), f"the rule `{rule.text}` in require")
        if not (wanted := (names - own) & known_anywhere):
            left.append(rule)
            continue
        holders = [name for name in tables if wanted <= known[name] | of_patients]
        if not holders:
            raise DataError(
                f"The rule `{rule.text}` in require names columns of several linked tables, whose rows do "
                "not match. Write a rule for the rows of one table, which may name the patients' columns too."
            )
        for name in holders:
            by_table[name].append(rule)
    return replace(roles, require=left, order=[pair for pair in roles.order if pair not in linked]), by_table


def read_conditions(
    rules: list[Declared], table: RealTable, codecs: list[Codec], rare_withheld: bool = False
) -> list[Condition]:
    """`codecs` are the patients'. A name that both tables have is the linked table's."""
    named: dict[str, tuple[Codec, Operand]] = {}
    for name, own in ((PATIENTS, codecs), (table.name, table.frame.codecs)):
        for j, codec in enumerate(own):
            kind = "patient" if name == PATIENTS else "study_day" if j in table.study_days else "column"
            named[str(codec.name)] = named[f"{name}.{codec.name}"] = codec, Operand(kind, j)
    joined = [replace(codec, json_name=name) for name, (codec, _) in named.items()]
    frame = Frame([*named, *(str(each.json_name) for each in table.frame.identifiers)], [None], joined, [])
    levels = [[*map(float, range(len(codec.labels) - codec.grouped))] for codec in joined]
    operands = [operand for _, operand in named.values()]
    return [
        Condition(each.text, Expression.of(each.nodes, operands), True)
        for each in read_requirements(rules, frame, levels if rare_withheld else None)
    ]


def check_real_rows(rules: list[Declared], table: RealTable, patients: Patients, codecs: list[Codec]) -> None:
    cohort, blank = Cohort(table.values, np.bincount(table.owner, minlength=len(patients))), 0 * table.owner
    rows = Rows(cohort, patients, table.times, blank, blank, blank)
    for condition in read_conditions(rules, table, codecs):
        if count := np.count_nonzero(condition.broken(rows)):
            raise DataError(
                f"It breaks a rule in require: `{condition.text}` in {count:,} of {len(blank):,} rows. "
                "Correct those rows, or change the rule."
            )


def equations(conditions: list[Condition], codecs: list[Codec]) -> list[Equated]:
    """The numbers that a declared equality gives from others, since no draw would hit them."""
    found: dict[int, Equated] = {}
    for truth in (each.truth for each in conditions if each.truth.nodes[-1].operation == "=="):
        left, right = sides_of(truth.nodes)
        for side, other in ((left, right), (right, left)):
            if len(side) > 1 or side[0].column is None or all(node.column is None for node in other):
                continue
            target, value = truth.operands[side[0].column], Expression.of(other, truth.operands)
            j = target.first
            if target.kind == "column" and codecs[j].kind != "label" and j not in {*found, *value.columns}:
                found[j] = Equated(j, value)
                break
    return list(found.values())


def _names(table: str, columns: Iterable[Hashable]) -> set[str]:
    return {plain_name(name) for column in columns for name in (column, f"{table}.{column}")}
