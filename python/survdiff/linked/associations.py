"""The clearest correlations of a table's summaries with the patients and with earlier tables, and
its values' hazard ratios.
"""

import numpy as np
from scipy.stats import norm, rankdata

from survdiff.columns.codecs import Codec
from survdiff.encoding.schema import Schema
from survdiff.linked.aims import Aims
from survdiff.linked.describing import series_names, summary_names
from survdiff.linked.linked_table import Drawn, LinkedTable
from survdiff.linked.patients import Patients
from survdiff.linked.prognosis import intervals_of
from survdiff.linked.study import Association
from survdiff.perturbation import perturbation_in_errors
from survdiff.survival.cox import fit_cox

LEVEL = 0.05  # the usual one, for all of a table's correlations together
MOST_LISTED = 20  # for each table
SLIGHT_SHARE = 0.1  # of a log hazard ratio, by which fresh draws may differ however large the study
SLIGHT_GAP = 0.03  # between two correlations, which no analyst would notice


def measure_associations(
    tables: list[LinkedTable],
    codecs: list[Codec],
    time: int,
    real: Patients,
    synthetic: Patients,
    rng: np.random.Generator,
) -> list[Association]:
    """`codecs` and `time` are of the patients' columns. One is kept if it is within two standard errors."""
    # Every count grows with follow-up, which would fill the list.
    shown = [k for k, j in enumerate(real.sources) if j not in (-1, time)]
    ours, theirs = (_standard_ranks(_figures(tables, each, shown)) for each in (real, synthetic))
    labels = [str(codecs[real.sources[k]].name) for k in shown]
    found, error = list[Association](), 1 / np.sqrt(len(real))
    for table in tables:
        own, start = summary_names(table), len(labels)
        before, after = (x[:, start : start + len(own)].T @ x[:, :start] for x in (ours, theirs))
        before += perturbation_in_errors(len(real)) * error * rng.normal(size=before.shape)
        clear, listed = (
            norm.isf(LEVEL / 2 / max(before.size, 1)) * error,
            dict[tuple[int, str], Association](),
        )
        for a, b in zip(*np.unravel_index(np.argsort(-np.abs(before), axis=None), before.shape), strict=True):
            if abs(before[a, b]) < clear or len(listed) == MOST_LISTED:
                break
            pair = [round(float(np.clip(x[a, b], -1, 1)), 2) for x in (before, after)]
            kept = abs(pair[0] - pair[1]) <= max(2 * error * (1 - pair[0] ** 2), SLIGHT_GAP)
            listed.setdefault(
                (a, labels[b]), Association(table.name, own[a], labels[b], pair[0], pair[1], bool(kept))
            )
        found += listed.values()
        labels += [f"{name} in {table.name}" for name in own]
    return found


def measure_prognoses(table: LinkedTable, drawn: Drawn, aims: Aims, schema: Schema) -> list[Association]:
    """The log hazard ratio of each clear series alone, for one standard deviation."""
    if drawn.measured is None or not aims.estimates:
        return []
    intervals = intervals_of(aims.predictors, drawn.visits, drawn.measured[None], drawn.rows.patients)
    status, found = schema.frame.codecs[schema.outcome.event], []
    for each in (each for each in aims.estimates if len(each.terms) == 1):
        refitted = fit_cox(intervals.x[0, each.terms], intervals.risk_sets(each.cause))
        real, synthetic = float(each.coefficients[0]), float(refitted.coefficients[0])
        predictor = aims.predictors[each.terms[0]]
        name = f"the latest {'log ' * predictor.logged}{series_names(table)[predictor.series]}"
        hazard = f"the hazard of {status.name} {status.show(schema.outcome.causes[each.cause - 1][0])!r}"
        kept = abs(real - synthetic) <= max(2 * each.errors[0], SLIGHT_SHARE * abs(real))
        found.append(Association(table.name, name, hazard, round(real, 2), round(synthetic, 2), bool(kept)))
    return found


def _figures(tables: list[LinkedTable], patients: Patients, shown: list[int]) -> np.ndarray:
    """With counts in place of rates, since a rate of no rows tells only of follow-up."""
    parts, start = [patients.features[:, shown]], patients.sources.index(-1)
    for table in tables:
        own = patients.features[:, start : start + len(summary_names(table))].copy()
        own[:, : 1 + len(table.counted)] += table.exposure(patients)
        parts.append(own.round(9))
        start += own.shape[1]
    return np.hstack(parts)


def _standard_ranks(features: np.ndarray) -> np.ndarray:
    ranks = rankdata(features, axis=0) - (len(features) + 1) / 2
    return ranks / np.linalg.norm(ranks, axis=0).clip(1e-12)
