"""Labels of too few patients, such as rare adverse events. None is stored or generated."""

from dataclasses import dataclass, replace

import numpy as np

from survdiff.columns.labels import group_label
from survdiff.columns.scalars import to_json
from survdiff.encoding.rarity import WITHHELD
from survdiff.limits import SMALLEST_GROUP
from survdiff.linked.margins import count_patients, patients_by_value
from survdiff.linked.reading import RealTable
from survdiff.perturbation import perturbed_counts


@dataclass(frozen=True)
class Rare:
    column: int
    labels: int | None  # about how many; None where they rest on too few patients to say
    share: float | None  # of the rows


def without_rare_labels(table: RealTable, rng: np.random.Generator) -> tuple[RealTable, list[Rare]]:
    """They share one new label, where it has enough patients. Otherwise their code becomes `WITHHELD`."""
    codecs, found = list(table.frame.codecs), []
    for j, codec in enumerate(codecs):
        if codec.kind != "label" and j != table.by:
            continue
        column = table.values[:, j]
        distinct, patients = patients_by_value(column, table.owner)
        rare = distinct[patients < SMALLEST_GROUP]
        if not len(rare):
            continue
        rows = np.isin(column, rare)
        enough = count_patients(table.owner[rows]) >= SMALLEST_GROUP
        labels, count = perturbed_counts(np.array([len(rare), rows.sum()]), rng).tolist()
        share = min(round(count / len(rows), 3), 1.0)
        found.append(Rare(j, max(round(labels), 1), share) if enough else Rare(j, None, None))
        if codec.kind != "label" or codec.ordered or isinstance(codec.labels[0], bool):
            column[rows] = WITHHELD
            continue
        # A factor's own list of levels would give the rare ones away too.
        common = distinct[patients >= SMALLEST_GROUP].astype(int)
        listed = [codec.json_labels[code] for code in common]
        pooled = enough and all(isinstance(label, str) for label in codec.labels)
        codes = np.full(len(codec.labels), len(common) if pooled else WITHHELD)
        codes[common] = np.arange(len(common))
        column[~np.isnan(column)] = codes[column[~np.isnan(column)].astype(int)]
        listed += [to_json(group_label(codec.labels))] * pooled
        codecs[j] = replace(codec, json_labels=listed, grouped=pooled)
    return table._replace(frame=replace(table.frame, codecs=codecs)), found
