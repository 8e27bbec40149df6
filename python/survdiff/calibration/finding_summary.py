"""The cohort's findings as a person would list them, and which of them the calibrated generator keeps."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from survdiff.calibration.finding_targets import Examined
from survdiff.calibration.sample import Sample
from survdiff.calibration.targets import in_chunks
from survdiff.columns.codecs import Codec
from survdiff.errors import warn
from survdiff.findings.screening import STANDS_OUT
from survdiff.runtime.tensors import on_host
from survdiff.wording import listing

# All in real standard errors.
KEPT, FAR = 0.5, 2.0  # half of a real estimate's own noise, and beyond it
SMALL_PART = 0.05  # of a finding's own size, which also counts as kept
LISTED_FROM = {
    "crude": STANDS_OUT,
    "curve": 2.3,
    "interaction": 2.5,
}  # higher, the more of a family are tried
CLEAR = 3.0  # for the others, of which there are hundreds


class Listed(NamedTuple):
    group: int
    position: int
    z: float


def distinct_findings(examined: list[Examined]) -> list[np.ndarray]:
    """Each once: on the scale on which it was recorded if it stands out there, and otherwise on its clearest.

    An adjusted effect, or one within a subgroup or a period, only restates a crude one that stands out.
    """
    best: dict[tuple[Hashable, ...], tuple[tuple[bool, float], Listed]] = {}
    for group, each in enumerate(examined):
        for position, (analysis, z) in enumerate(zip(each.batch.analyses, each.z.tolist(), strict=True)):
            pair = analysis.family in ("interaction", "association")
            variables = [each.batch.variables[k] for k in (analysis.first, analysis.second)[: 1 + pair]]
            about = (each.screen.suffix, analysis.cause, frozenset(variable.column for variable in variables))
            key = (analysis.family, *about, analysis.family == "period" and analysis.side)
            merit = all(variable.kind in ("value", "level") for variable in variables), abs(z)
            if abs(z) > LISTED_FROM.get(analysis.family, CLEAR) and merit > best.get(key, [(False, 0)])[0]:
                best[key] = merit, Listed(group, position, z)
    chosen = [np.zeros(len(each.z), bool) for each in examined]
    for (family, *subject, _), (_, listed) in best.items():
        chosen[listed.group][listed.position] = (
            family not in ("adjusted", "subgroup", "period") or ("crude", *subject, False) not in best
        )
    return chosen


def summarise_findings(
    examined: list[Examined], unexamined: int, codecs: list[Codec], sample: Sample, weights: Tensor
) -> tuple[list[str], list[str]]:
    """The names of those kept and of those not: the outcome's first, and then by strength."""
    rows, chunks = [], in_chunks(sample.reference)
    # Those that were picked from many for differing most would differ by this much in a second real cohort.
    limit = max(FAR, math.sqrt(2 * math.log1p(unexamined)))
    for each in (
        each.select(own) for each, own in zip(examined, distinct_findings(examined), strict=True) if own.any()
    ):
        parts = zip(chunks, (weights / weights.sum()).float().split(len(chunks[0])), strict=True)
        means = on_host(
            torch.stack([each.target.features.by_patient(chunk) @ own for chunk, own in parts]).sum(0)
        )
        gaps = np.abs(each.target.units @ (means - each.target.means)) * np.sqrt(len(sample.real))
        for analysis, z, gap in zip(each.batch.analyses, np.abs(each.z), gaps, strict=True):
            name = analysis.name(each.batch.variables, codecs, each.screen.view.outcome) + each.screen.suffix
            kept = gap <= max(KEPT, SMALL_PART * z)
            rows.append((analysis.family == "association", -z, name, kept, not kept and gap > limit))
    rows.sort()
    if far := [name for *_, name, _, is_far in rows if is_far]:
        warn(
            f"Calibration could not keep {len(far)} of the cohort's findings to within {limit:.2g} "
            f"standard errors, such as {listing(far[:3])}. Name those that matter in preserve."
        )
    return [name for *_, name, kept, _ in rows if kept], [name for *_, name, kept, _ in rows if not kept]
