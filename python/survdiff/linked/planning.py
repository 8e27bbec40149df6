"""How each column of a linked table is filled, once its rows have their times and kinds.

A column that follows from those before it is worked out. Of the others, the stop comes first, then the
measured values, which are drawn together, and last the labels and codes.
"""

from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from survdiff.columns.codecs import MOST_CODES, Codec
from survdiff.columns.precision import Precision
from survdiff.encoding.rarity import WITHHELD
from survdiff.limits import SMALLEST_GROUP
from survdiff.linked.keys import KeySearch
from survdiff.linked.margins import count_patients, patients_by_value
from survdiff.linked.reading import RealTable
from survdiff.linked.rows import BASELINES, Operand, Rows, key_codes, places_in
from survdiff.linked.searching import find_formula, is_shared
from survdiff.linked.steps import SHARED_BY, Choice, Equated, Formula, Lookup, Shared, Step, groups_of
from survdiff.linked.stops import find_stop, learn_stop
from survdiff.linked.trees import Node, grow_tree

TREE_ROWS = 50_000  # more would only add splits that are too slight to matter
MOST_COMPARED = 6  # numbers whose order is a feature, as of a value and its normal range
MOST_KEYS = 30  # of the patients' columns, in the search for pairs of keys


@dataclass
class Planner:
    table: RealTable
    rows: Rows
    term: int | None
    patient_codecs: list[Codec]
    rng: np.random.Generator
    equations: list[Equated]
    steps: list[Step] = field(default_factory=list)
    measured: dict[int, Operand | None] = field(default_factory=dict)  # with what each is counted from
    known: list[int] = field(default_factory=list)

    def plan(self) -> None:
        start = None if self.table.clock is None else self.table.clock.column
        self.known = [j for j in (self.term, start) if j is not None]
        columns = [j for j in range(len(self.codecs)) if j not in self.known]
        self.shared = {j: self._shared_by(j) for j in columns}
        self.many = {j: self._has_many_values(j) for j in range(len(self.codecs))}
        self.keys = KeySearch(self.rows, self._usable())
        for j in [j for j in columns if self._is_sequence(j)]:
            first = float(self.table.values[:, j].min())
            self._add(Formula(j, "copy", [Operand("number")], first, Precision()))
        has_stop = start is None
        while left := self._underived(sorted(set(columns) - set(self.known), key=self._priority)):
            numbers = [j for j in left if self.many[j]]
            if not has_stop and start is not None:
                has_stop = True
                if (k := find_stop(self.rows, start, numbers, self.codecs)) is not None:
                    self._add(learn_stop(self.rows, k, start, self.term, self.codecs[k].whole, self.rng))
                    continue
            j = (numbers or left)[0]
            self._add(self._measurement(j) if numbers else self._choice(j, self.rows.values[:, j]))
            if (by := self.shared[j]) and len(np.unique(self.rows.values[:, j])) > 1:
                self.steps.append(Shared(j, by))

    @property
    def codecs(self) -> list[Codec]:
        return self.table.frame.codecs

    def _add(self, step: Step) -> None:
        self.steps.append(step)
        self.known.append(step.target)
        self.steps += [
            each
            for each in self.equations
            if step.target in (needed := {each.target, *each.value.columns}) and needed <= {*self.known}
        ]

    def _priority(self, j: int) -> tuple[bool, bool, float, float, int]:
        """A value comes before its baseline and its change, and a detailed label before its group."""
        values = self.rows.values[:, j]
        detail = float((values < 0).any()) if self.many[j] else -len(np.unique(values))
        missing = float(np.isnan(values).mean().round(1)) * self.many[j]
        is_equated = any(each.target == j for each in self.equations)
        return is_equated, self.shared[j] in ("series", "patient"), missing, detail, j

    def _has_many_values(self, j: int) -> bool:
        if self.codecs[j].kind == "label" or j == self.term:
            return False
        values = self.rows.values[:, j]
        distinct, patients = patients_by_value(values, self.rows.owner)
        if count_patients(self.rows.owner[~np.isnan(values)]) < SMALLEST_GROUP:
            return False
        return len(distinct) > MOST_CODES or bool((patients < SMALLEST_GROUP).all())

    def _shared_by(self, j: int) -> str | None:
        rows = self.rows
        found = (
            by for by in SHARED_BY[::-1] if is_shared(rows.values[:, j], groups_of(rows, by), rows.owner)
        )
        return next(found, None)

    def _is_sequence(self, j: int) -> bool:
        values, owner = self.table.values[:, j], self.table.owner
        if self.codecs[j].kind != "number" or values.min() not in (0, 1) or not np.ptp(values):
            return False
        return bool((values[np.lexsort((values, owner))] - values.min() == places_in(owner)).all())

    def _usable(self) -> dict[Operand, np.ndarray]:
        usable = {}
        for kind, codecs in (("column", self.codecs), ("patient", self.patient_codecs)):
            for j, codec in enumerate(codecs):
                if codec.kind == "label":
                    codes = self.rows[Operand(kind, j)]
                    pooled = codec.grouped & (codes == len(codec.labels) - 1)
                    if (rare := (codes == WITHHELD) | pooled).any():
                        usable[Operand(kind, j)] = ~rare
        return usable

    def _underived(self, left: list[int]) -> list[int]:
        """Adds the steps of all that follow from the known columns, and gives the others."""
        before = None
        while before != len(left):
            before = len(left)
            for j in list(left):
                if step := self._formula(j) or self._lookup(j):
                    self._add(step)
                    left.remove(j)
        return left

    def _baselines(self, columns: list[int]) -> list[Operand]:
        return [Operand("baseline", j, k) for j in columns for k in self._definitions]

    @property
    def _definitions(self) -> list[int]:
        """The last row before treatment is tried ahead of the first row."""
        return [] if self.table.clock is None else list(range(len(BASELINES)))[::-1]

    def _formula(self, j: int) -> Formula | None:
        if self.codecs[j].kind == "label":
            return None
        own = [Operand("column", k) for k in self.known if self.codecs[k].kind != "label"]
        own += self._baselines(list(self.measured))
        others = [
            Operand("patient", k) for k, codec in enumerate(self.patient_codecs) if codec.kind != "label"
        ]
        formula = find_formula(j, self.rows, own, [*others, Operand("turn")], strict=not self.many[j])
        return formula and self._with_gaps(formula, ~np.isnan(formula.exact(self.rows)))

    def _with_gaps(self, formula: Formula, possible: np.ndarray) -> Formula:
        recorded = ~np.isnan(self.rows.values[:, formula.target])
        if recorded[possible].all():
            return formula
        return replace(formula, recorded=self._choice(formula.target, 1.0 * recorded, possible))

    def _own_operands(self) -> tuple[list[Operand], list[Operand]]:
        """Those with few values, and the others."""
        numbers = [j for j in self.known if self.many[j]]
        # A normal range that follows from the test may have few values.
        compared = [j for j in self.known if self.codecs[j].kind == "number" and j not in self.measured]
        limits = [j for j in compared if self.shared.get(j) in ("series", "patient")][:MOST_COMPARED]
        measured = list(self.measured)[:MOST_COMPARED]
        pairs = [*((a, b) for a in measured for b in limits), *combinations(measured, 2)]
        codes = [j for j in self.known if not self.many[j]]
        few = [Operand("column", j) for j in codes] + [Operand("window")]
        few += [Operand("missing", j) for j in numbers if np.isnan(self.rows.values[:, j]).any()]
        few += [Operand("at_baseline", 0, k) for k in self._definitions]
        few += [Operand("sign", a, b) for a, b in pairs]
        lengths = [Operand("difference", s.target, s.start) for s in self.steps if hasattr(s, "start")]
        return few, [*(Operand("column", j) for j in numbers), *lengths, Operand("turn")]

    def _lookup(self, j: int) -> Lookup | None:
        few, numbers = self._own_operands()
        if self.shared[j] in ("series", "patient"):
            few += self._baselines([k for k in self.known if not self.many[k] and k != self.term])
        values = self.rows.patients.values
        counts = [len(np.unique(values[:, k])) for k in range(values.shape[1])]
        # Labels first, so that a copied label is tied to its source.
        columns = sorted(
            range(len(counts)), key=lambda k: (self.patient_codecs[k].kind != "label", counts[k])
        )
        others = [Operand("patient", k) for k in columns[:MOST_KEYS]] + numbers
        if (found := self.keys.find(j, few, others)) is None:
            return None
        (operands, covered), column = found, self.rows.values[:, j]
        keys = [self.rows[operand][covered] for operand in operands]
        table = np.unique(
            np.c_[(*keys, column[covered])][np.unique(key_codes(keys), return_index=True)[1]], axis=0
        )
        listed = [[None if np.isnan(x) else x for x in row] for row in table.tolist()]
        rest = np.ones(len(column), bool)
        rest[covered] = False
        if count_patients(self.rows.owner[rest]) < SMALLEST_GROUP:
            rest[:] = True
        # Where every row is covered, the tree serves only keys that the study lacks.
        otherwise = self._choice(j, column, rest, split=not rest.all())
        return Lookup(j, operands, [row[:-1] for row in listed], [row[-1] for row in listed], otherwise)

    def _measurement(self, j: int) -> Formula:
        """Its step adds what it is counted from, and leaves gaps."""
        anchor, values = None, self.rows.values[:, j]
        if self.codecs[j].kind == "date":
            dates = [Operand("column", k) for k in self.known if self.codecs[k].kind == "date"]
            dates += [Operand("patient", k) for k, c in enumerate(self.patient_codecs) if c.kind == "date"]
            gaps = {each: (values - self.rows[each])[~np.isnan(values)].std() for each in dates}
            anchor = min(
                (each for each in dates if np.isfinite(gaps[each])), key=gaps.__getitem__, default=None
            )
        operands = [Operand("column", j), *([anchor] if anchor else [])]
        step = Formula(j, "sum" if anchor else "copy", operands, 0.0, Precision())
        step = self._with_gaps(step, np.ones(len(values), bool))
        self.measured[j] = anchor
        return step

    def _choice(
        self, j: int, values: np.ndarray, among: np.ndarray | None = None, split: bool = True
    ) -> Choice:
        rows, owner = self.rows, self.rows.owner
        distinct, classes = np.unique(values, return_inverse=True)
        common = patients_by_value(classes, owner)[1] >= SMALLEST_GROUP
        common &= (distinct != WITHHELD) | (self.codecs[j].kind != "label")
        chosen = np.flatnonzero(common[classes] & (True if among is None else among))
        if count_patients(owner[chosen]) < SMALLEST_GROUP:
            # A whole number cannot be missing, so it takes a common value.
            chosen = np.flatnonzero(common[classes] & self.codecs[j].whole)
        if not len(chosen):
            return Choice(j, [0.0 if self.codecs[j].whole else None], [], [Node(classes=(0,), shares=(1.0,))])
        if len(chosen) > TREE_ROWS:
            chosen = chosen[(self.rng.random(len(rows.patients)) < TREE_ROWS / len(chosen))[owner[chosen]]]
        classes = np.where(common, np.cumsum(common) - 1, np.nan)[classes]
        few, numbers = self._own_operands()
        operands = [*few, *numbers, Operand("clock"), Operand("remaining")]
        operands += [Operand("feature", k) for k in range(rows.patients.features.shape[1])]
        operands = operands if split else few
        features = [rows.some(operand, chosen) for operand in operands]
        unordered = [
            o.kind == "window" or (o.kind == "column" and self.codecs[o.first].kind == "label")
            for o in operands
        ]
        previous = np.r_[classes, np.nan][rows.previous[chosen]]
        # A value that a patient's rows share is drawn once, so the row before must not explain it.
        previous = np.zeros(len(chosen)) if self.shared[j] in ("series", "patient") else previous
        kind = None if self.table.by is None else operands.index(Operand("column", self.table.by))
        nodes = grow_tree(
            [*features, previous],
            [*unordered, True],
            classes[chosen].astype(int),
            owner[chosen],
            kind,
            self.rng,
        )
        used = sorted({node.feature for node in nodes if not node.classes} | {len(operands)})
        nodes = [node if node.classes else replace(node, feature=used.index(node.feature)) for node in nodes]
        listed = [None if np.isnan(x) else x for x in distinct[common].tolist()]
        return Choice(j, listed, [operands[k] for k in used[:-1]], nodes)
