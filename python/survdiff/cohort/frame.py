"""The way from a matrix of doubles back to the user's data frame."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survdiff.columns.codecs import Codec
from survdiff.columns.identifiers import Identifier
from survdiff.columns.scalars import from_json, to_json


@dataclass(frozen=True)
class Frame:
    """The columns of the user's table. The matrix has one column for each codec."""

    json_names: list[Any]
    json_axis_names: list[Any]
    codecs: list[Codec]
    identifiers: list[Identifier]

    @property
    def names(self) -> list[Hashable]:
        return [from_json(name) for name in self.json_names]

    def restore(self, values: np.ndarray) -> pd.DataFrame:
        columns = {codec.name: codec.decode(values[:, j]) for j, codec in enumerate(self.codecs)}
        columns |= {from_json(each.json_name): each.fresh(len(values)) for each in self.identifiers}
        table = pd.DataFrame({j: columns[name] for j, name in enumerate(self.names)}, copy=False)
        axis_names = [from_json(name) for name in self.json_axis_names]
        table.columns = pd.Index(self.names, tupleize_cols=len(axis_names) > 1).set_names(axis_names)
        return table


def frame_of(data: pd.DataFrame, codecs: list[Codec], identifiers: list[Identifier]) -> Frame:
    names, axis_names = ([to_json(name) for name in group] for group in (data.columns, data.columns.names))
    return Frame(names, axis_names, codecs, identifiers)
