"""Baseline values that the patients' table repeats, as a trial's does for its laboratory tests."""

from itertools import product

import numpy as np

from survdiff.columns.codecs import Codec
from survdiff.limits import SMALLEST_COHORT
from survdiff.linked.conditions import Expression
from survdiff.linked.rows import BASELINES, Operand, Rows
from survdiff.linked.steps import Equated
from survdiff.rules.arithmetic import Node

REPEATED = 0.9  # of baseline values; the two tables are often cleaned apart, and chance gives far fewer


def repeated_baselines(
    rows: Rows, j: int, by: int | None, own: list[Codec], codecs: list[Codec]
) -> list[Equated]:
    """For column `j`, in each kind of row of column `by`. `codecs` are the patients'."""
    alike = np.array([k for k, codec in enumerate(codecs) if codec.kind == own[j].kind], int)
    kinds, found = np.zeros(len(rows.clock)) if by is None else rows.values[:, by], {}
    for kind, definition in product(np.unique(kinds).tolist(), range(len(BASELINES))):
        baseline = Operand("at_baseline", 0, definition)
        chosen = np.flatnonzero((rows[baseline] == 1) & (kinds == kind) & ~np.isnan(rows.values[:, j]))
        values, theirs = rows.values[chosen, j], rows.patients.values[np.ix_(rows.owner[chosen], alike)]
        equal, known = (theirs == values[:, None]).sum(axis=0), (~np.isnan(theirs)).sum(axis=0)
        matches = alike[(equal >= REPEATED * known) & (equal >= SMALLEST_COHORT)].tolist()
        if kind in found or not matches or np.mean(values == np.median(values)) > 0.5:
            continue
        operands = [
            baseline,
            Operand("patient", matches[0]),
            Operand("column", j),
            Operand("column", by or 0),
        ]
        is_baseline, copy, drawn, of_row = (Node("column", k, (1.0,)) for k in range(len(operands)))
        of_kind = () if by is None else (of_row, Node("among", None, (kind,)), Node("and"))
        where = "" if by is None else f" where {own[by].name} is {own[by].show(kind)!r}"
        found[kind] = Equated(
            j,
            Expression.of((is_baseline, *of_kind, copy, drawn, Node("if")), operands),
            f"The baseline of {own[j].name}{where} is the patient's {codecs[matches[0]].name}",
        )
    return list(found.values())
