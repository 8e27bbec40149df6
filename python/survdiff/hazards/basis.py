"""The numbers that the hazards are linear in: each covariate on its plain scale, and further terms."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from survdiff.encoding.schema import Schema
from survdiff.findings.variables import Variable, coded, plain_variable
from survdiff.runtime.tensors import constant

QUANTILES = 201  # of a scale, which stand in for the patients' own values


@dataclass(frozen=True)
class Basis:
    """The inputs are the levels' indicators, the standardised variables, and products of earlier inputs."""

    variables: list[Variable]
    centres: list[float]
    spreads: list[float]
    products: list[tuple[int, int]]

    @property
    def size(self) -> int:
        return len(self.variables) + len(self.products)

    def __call__(self, values: Tensor, indicators: Tensor) -> Tensor:
        """(inputs, rows). A missing value is at the centre, and has an indicator of its own."""
        centres, spreads = constant([self.centres, self.spreads], values, torch.float32)[..., None]
        standard = coded(self.variables, values).sub_(centres).div_(spreads).nan_to_num_()
        inputs = torch.cat([indicators, standard, standard.new_empty(len(self.products), len(values))])
        for row, (first, second) in enumerate(self.products, len(inputs) - len(self.products)):
            torch.mul(inputs[first], inputs[second], out=inputs[row])
        return inputs


def smooth_values(schema: Schema, j: int) -> np.ndarray:
    """A column's values as its scale has them, so that nothing made from them is a patient's own."""
    column = schema.columns[j]
    if column.scale is None:
        return np.array(column.levels)
    return np.sort(
        np.r_[column.precision.round(column.scale.quantile(np.linspace(0, 1, QUANTILES))), column.levels]
    )


def standardised(variables: list[Variable], schema: Schema) -> tuple[list[float], list[float]]:
    values = [each.of(torch.from_numpy(smooth_values(schema, each.column))).double() for each in variables]
    return [float(each.mean()) for each in values], [float(each.std(correction=0)) or 1.0 for each in values]


def backbone(schema: Schema, columns: list[int]) -> list[Variable]:
    """Each measurement, or its logarithm if it is skewed; and a trend over codes that have an order."""
    graded = [j for j in columns if schema.frame.codecs[j].kind != "label" or schema.frame.codecs[j].ordered]
    values = {j: smooth_values(schema, j) for j in graded}
    return [plain_variable(j, own) for j, own in values.items() if len(np.unique(own)) > 2]
