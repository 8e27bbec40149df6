"""What a model holds of its clusters. Every figure rests on many of them, and is perturbed."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from survdiff.clusters.scores import FOLLOW_UP, RISK, Scores, Trait
from survdiff.clusters.sizes import Sizes
from survdiff.cohort.frame import Frame
from survdiff.columns.codecs import Codec
from survdiff.columns.scalars import from_json


class Pattern(NamedTuple):
    """Values that every cluster deals out among its members, such as one treated eye and one control."""

    columns: list[int]
    members: list[list[float]]


@dataclass(frozen=True)
class ClusterPlan:
    identifier: int  # its position among the frame's
    sizes: Sizes
    constant: list[int]
    patterns: list[Pattern]
    scores: Scores
    correlation: list[list[float]]  # between the latent scores of two members
    real: list[float]  # each score's likeness within the real clusters
    drawn: list[float]  # and within drawn ones

    def name(self, frame: Frame) -> Hashable:
        return from_json(frame.identifiers[self.identifier].json_name)

    def labelled(self, table: pd.DataFrame, frame: Frame, cluster: np.ndarray) -> pd.DataFrame:
        labels = frame.identifiers[self.identifier].fresh(int(cluster.max(initial=-1)) + 1)
        table[self.name(frame)] = labels.take(cluster).set_axis(table.index)
        return table

    def figure_names(self, codecs: list[Codec]) -> list[str]:
        names = [*(_trait_name(trait, codecs[trait.column]) for trait in self.scores.traits), "", ""]
        names[FOLLOW_UP] = "censoring times"
        names = [f"intraclass correlation of {name}" for name in names]
        names[RISK] = "frailty variance"
        return names

    def describe(self, frame: Frame, columns: list[dict[str, Any]]) -> dict[str, Any]:
        name, codecs = self.name(frame), frame.codecs
        figures = zip(self.figure_names(codecs), self.real, self.drawn, strict=True)
        return {
            "cluster": name,
            "columns": [each | {"role": "cluster"} if each["name"] == name else each for each in columns],
            "clusters": {
                "mean_size": round(self.sizes.mean, 1),
                "constant": [codecs[j].name for j in self.constant],
                "balanced": [codecs[j].name for pattern in self.patterns for j in pattern.columns],
                "figures": [{"figure": text, "real": real, "drawn": drawn} for text, real, drawn in figures],
            },
        }


def _trait_name(trait: Trait, codec: Codec) -> str:
    if trait.kind == "level":
        return f"{codec.name} = {codec.show(trait.level)}"
    return f"missing {codec.name}" if trait.kind == "missing" else str(codec.name)
