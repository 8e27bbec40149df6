"""Columns that follow from others. A missing value on either side breaks no rule."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from survdiff.columns.codecs import Codec
from survdiff.rules.requirements import Equation
from survdiff.rules.rule import shown, unit_of
from survdiff.runtime.tensors import Array, constant, takes_arrays

MOST_NAMED_BANDS = 4  # more would not read as a sentence
DOUBLE_ERROR = 1e-12  # relative: what arithmetic in double precision leaves
_FLAGS = (["False", "True"], ["0", "1"])  # labels that read as numbers already


@dataclass(frozen=True)
class Formula:
    """target = constant + Σ weight · source, or constant · Π source ^ weight."""

    kind: str  # sum or product
    target: int
    sources: list[int]
    weights: list[float]
    constant: float
    tolerance: float  # half of the step to which the target is rounded
    source_errors: list[float]  # the same for each source, if the target was worked out before that rounding
    violation_rate: float = 0.0
    arithmetic_error: float = 1e-6  # relative, since a column may have been worked out in single precision

    @property
    def columns(self) -> list[int]:
        return [*self.sources, self.target]

    @property
    def standardises(self) -> bool:
        return self.kind == "sum" and len(self.sources) == 1 and self.arithmetic_error <= DOUBLE_ERROR

    @takes_arrays
    def derive(self, values: Tensor) -> Array:
        x, weights = values[:, self.sources], constant(self.weights, values)
        if self.standardises:
            # As the analyst wrote it, so that equal ages give the real table's score to the last bit.
            centre, spread = (float(f"{each / self.weights[0]:.12g}") for each in (-self.constant, 1))
            return (x[:, 0] - centre) / spread
        return self.constant + x @ weights if self.kind == "sum" else self.constant * (x**weights).prod(1)

    @takes_arrays
    def solve(self, values: Tensor, source: int) -> Array:
        """The source's values that give the target's."""
        weight, target = self.weights[self.sources.index(source)], values[:, self.target]
        neutral = values.clone()
        neutral[:, source] = float(self.kind == "product")
        if self.kind == "sum":
            return (target - self.derive(neutral)) / weight
        solved = (target / self.derive(neutral)) ** (1 / weight)
        return solved.where(solved.isfinite(), torch.nan)

    @takes_arrays
    def room(self, values: Tensor) -> Array:
        """How far rounding can leave the target from the formula."""
        x, size = values[:, self.sources].abs(), values[:, self.target].abs()
        weights, errors = constant([self.weights, self.source_errors], values).abs()
        if self.kind == "sum":
            return (
                self.tolerance
                + errors @ weights
                + self.arithmetic_error * (size + x @ weights).clamp(max=1e3)
            )
        return self.tolerance + size * ((errors / x).where(x > 0, 0) @ weights + self.arithmetic_error)

    @takes_arrays
    def broken(self, values: Tensor) -> Array:
        return (values[:, self.target] - self.derive(values)).abs() > self.room(values)

    def sentence(self, codecs: list[Codec]) -> str:
        target, names = codecs[self.target], [_as_number(codecs[j]) for j in self.sources]
        if self.kind == "product":
            right = f"{self.constant:.10g}" + "".join(
                f" {'×' if weight > 0 else '/'} {name}" + f"^{abs(weight):g}" * (abs(weight) != 1)
                for name, weight in sorted(
                    zip(names, self.weights, strict=True), key=lambda pair: pair[1] < 0
                )
            )
            return f"{target.name} = {right.removeprefix('1 × ')}"
        weights = [
            w * unit_of(codecs[j]) / unit_of(target) for j, w in zip(self.sources, self.weights, strict=True)
        ]
        constant, days = self.constant / unit_of(target), any(unit_of(codecs[j]) > 1 for j in self.columns)
        if set(weights) == {-1} and not days:
            return f"{' + '.join([*names, _as_number(target)])} = {constant:.10g}"
        parts = [(w, _multiple(abs(w), name)) for name, w in zip(names, weights, strict=True)]
        if target.kind == "date" and all(codecs[j].kind != "date" for j in self.sources):
            parts, constant = [(1, shown(target, self.constant)), *parts], 0
        parts = sorted(parts, key=lambda part: part[0] < 0) + [(constant, f"{abs(constant):.10g}")] * bool(
            constant
        )
        right = "".join(f" {'+' if sign > 0 else '-'} {text}" for sign, text in parts)
        return f"{_as_number(target)} = {right.removeprefix(' + ').strip()}{', with dates in days' * days}"


def _as_number(codec: Codec) -> str:
    """Text counts as 1 where it has its second label."""
    is_text = codec.kind == "label" and len(codec.labels) == 2 and list(map(str, codec.labels)) not in _FLAGS
    return f"({codec.name} is {codec.labels[1]})" if is_text else str(codec.name)


def _multiple(weight: float, name: str) -> str:
    options = [f"{weight:.10g} × {name}", f"{name} / {1 / weight:.10g}"]
    return name if np.isclose(weight, 1, 1e-9) else min(options, key=len)


@dataclass(frozen=True)
class Lookup:
    """Each of the source's `keys` has one value of the target."""

    target: int
    source: int
    keys: list[float]
    results: list[float]
    violation_rate: float = 0.0

    @property
    def columns(self) -> list[int]:
        return [self.source, self.target]

    @takes_arrays
    def derive(self, values: Tensor) -> Array:
        (keys, results), x = constant([self.keys, self.results], values), values[:, self.source].contiguous()
        index = torch.searchsorted(keys[:-1], x)
        return results[index].where(keys[index] == x, torch.nan)

    def broken(self, values: Array) -> Array:
        return abs(values[:, self.target] - self.derive(values)) > 0

    def sentence(self, codecs: list[Codec]) -> str:
        return f"{codecs[self.target].name} follows from {codecs[self.source].name}"


@dataclass(frozen=True)
class Bands:
    """The target steps from one result to the next where the source reaches each cut."""

    target: int
    source: int
    cuts: list[float]
    results: list[float]
    violation_rate: float = 0.0

    @property
    def columns(self) -> list[int]:
        return [self.source, self.target]

    @takes_arrays
    def derive(self, values: Tensor) -> Array:
        x = values[:, self.source].contiguous()
        band = torch.searchsorted(constant(self.cuts, x), x, right=True)
        return constant(self.results, x)[band].masked_fill(x.isnan(), torch.nan)

    def broken(self, values: Array) -> Array:
        return abs(values[:, self.target] - self.derive(values)) > 0

    def sentence(self, codecs: list[Codec]) -> str:
        target, source = codecs[self.target], codecs[self.source]
        if len(self.results) > MOST_NAMED_BANDS:
            return f"{target.name} follows from {source.name}, in {len(self.results)} bands"
        starts = [
            f"below {shown(source, self.cuts[0])}",
            *(f"from {shown(source, cut)}" for cut in self.cuts),
        ]
        bands = [
            f"{shown(target, result)} {start}" for result, start in zip(self.results, starts, strict=True)
        ]
        return f"{target.name} follows from {source.name}: {', '.join(bands)}"


Derivation = Formula | Lookup | Bands | Equation
