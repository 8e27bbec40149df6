"""Patients, and rows that each know their patient. One row a patient is the simple case."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from survdiff.runtime.tensors import Array, takes_arrays, tensor


@dataclass(frozen=True, eq=False)
class Cohort:
    """Each patient's rows lie together, in the order of time. All parts are arrays, or all are tensors."""

    rows: Array
    sizes: Array  # each patient's number of rows
    own: Array = None  # one row that stands for each patient; by default the first
    weight: Array = None  # by patient; by default all count alike
    _remembered: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @staticmethod
    def flat(rows: Array, weight: Array = None) -> "Cohort":
        return Cohort(rows, _ones(rows), rows, weight)

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def is_flat(self) -> bool:
        return self.own is self.rows

    @cached_property
    def patients(self) -> Array:
        return self.rows[self.first] if self.own is None else self.own

    @property
    def own_rows(self) -> "Cohort":
        """The patients, with one row each."""
        return (
            self
            if self.is_flat
            else self.remembered("own rows", lambda: Cohort.flat(self.patients, self.weight))
        )

    @cached_property
    @takes_arrays
    def owner(self) -> Array:
        """Each row's patient."""
        return torch.repeat_interleave(self.sizes, output_size=len(self.rows))

    @cached_property
    def first(self) -> Array:
        """Each patient's first row."""
        return self.sizes.cumsum(0) - self.sizes

    @cached_property
    def last(self) -> Array:
        return self.sizes.cumsum(0) - 1

    @cached_property
    def number(self) -> Array:
        """Each row's place among its patient's, from 0."""
        return _ones(self.rows).cumsum(0) - 1 - self.first[self.owner]

    @cached_property
    def is_last(self) -> Array:
        return self.number == self.sizes[self.owner] - 1

    @takes_arrays
    def of(self, patients: Array | slice) -> "Cohort":
        """With an array of positions, the result is on the host."""
        patients = patients.to(self.sizes.device) if isinstance(patients, Tensor) else patients
        own, weight = (None if part is None else part[patients] for part in (self.own, self.weight))
        if self.is_flat:
            return Cohort.flat(own, weight)
        sizes = self.sizes[patients]
        shifts = (self.first[patients] - sizes.cumsum(0) + sizes).repeat_interleave(sizes)
        return Cohort(self.rows[shifts + torch.arange(len(shifts), device=sizes.device)], sizes, own, weight)

    @takes_arrays
    def where(self, rows: Tensor) -> "Cohort":
        """The same patients, with these rows alone. A patient may then have none."""
        return Cohort(self.rows[rows], self.totals(rows).long(), self.own, self.weight)

    @takes_arrays
    def totals(self, by_row: Tensor) -> Array:
        """Sums by patient, along the last axis."""
        by_row = by_row if by_row.is_floating_point() else by_row.double()
        if self.is_flat:
            return by_row
        return by_row.new_zeros(*by_row.shape[:-1], len(self)).scatter_add_(
            -1, self.owner.expand_as(by_row), by_row
        )

    def patients_with(self, rows: Array) -> int:
        return int((self.totals(rows) != 0).sum())

    def earlier_total(self, column: Array) -> Array:
        """The sum over the patient's rows before each."""
        running = column.cumsum(0) - 1 * column
        return running - running[self.first[self.owner]]

    @takes_arrays
    def last_known(self, column: Tensor) -> Array:
        """The patient's latest value before each row, or NaN."""
        place = torch.arange(len(column), device=column.device)
        before = place.masked_fill(column.isnan(), -1).cummax(0).values.roll(1)
        return torch.where((before >= self.first[self.owner]) & (before < place), column[before], torch.nan)

    def one_each(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One of these rows at random from each patient who has any, so that patients are the unit."""
        shuffled = rng.permutation(np.flatnonzero(rows))
        return shuffled[np.unique(self.owner[shuffled], return_index=True)[1]]

    def to(self, device: torch.device) -> "Cohort":
        return self.converted(lambda part: tensor(part, device))

    def converted(self, convert: Callable[[Array], Array]) -> "Cohort":
        def cohort() -> Cohort:
            parts = (self.rows, self.sizes, None if self.is_flat else self.own, self.weight)
            rows, sizes, own, weight = (None if part is None else convert(part) for part in parts)
            return Cohort(rows, sizes, rows if self.is_flat else own, weight)

        # These tensors share the arrays' memory, so they never go stale.
        return self.remembered(tensor, cohort) if convert is tensor else cohort()

    def remembered(self, key: Hashable, work_out: Callable[[], Any]) -> Any:
        """What several analyses of these rows share, such as a view."""
        if key not in self._remembered:
            self._remembered[key] = work_out()
        return self._remembered[key]


@takes_arrays
def _ones(rows: Tensor) -> Array:
    return torch.ones(len(rows), dtype=torch.long, device=rows.device)


def joined(parts: list[Cohort]) -> Cohort:
    """The patients of several unweighted cohorts, in turn."""
    join: Callable[..., Array] = torch.cat if isinstance(parts[0].rows, Tensor) else np.concatenate
    rows = join([part.rows for part in parts])
    if parts[0].is_flat:
        return Cohort.flat(rows)
    return Cohort(rows, join([part.sizes for part in parts]), join([part.patients for part in parts]))


def varying_columns(cohort: Cohort) -> list[int]:
    """Those that differ within some patient. A missing value differs from a recorded one."""
    later = np.flatnonzero(cohort.number > 0)
    return [j for j, column in enumerate(cohort.rows.T) if differs(column[later], column[later - 1]).any()]


def differs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first != second) & ~(np.isnan(first) & np.isnan(second))
